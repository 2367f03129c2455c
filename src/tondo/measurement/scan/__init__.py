"""Laser scans: thinning one of any size, and finding where a sparse model lies in it."""
