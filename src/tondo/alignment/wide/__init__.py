"""Alignment through lenses that see sideways and behind: fisheyes, pairs of them, and panoramas."""
