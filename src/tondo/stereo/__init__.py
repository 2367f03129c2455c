"""Depth from overlapping photos."""
