"""Lenses, by COLMAP's names and parameters. The first pixel's centre is (0.5, 0.5)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lens:
    model: str
    width: int
    height: int
    params: tuple[float, ...]
