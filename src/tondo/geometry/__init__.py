"""Transforms, lenses and shapes, in COLMAP's axes: x right, y down, z forward."""
