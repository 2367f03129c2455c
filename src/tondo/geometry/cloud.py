"""Coloured points."""

from dataclasses import dataclass

from tondo.arrays import Bytes, Floats


@dataclass(frozen=True, eq=False)
class Cloud:
    """`points` (N, 3) and their sRGB `colours` (N, 3)."""

    points: Floats
    colours: Bytes

    def __len__(self) -> int:
        return len(self.points)
