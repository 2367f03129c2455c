"""A held-out photo, the model's render of it, and where they differ."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from tondo.arrays import Bytes
from tondo.reporting.embedding import embed_pixels
from tondo.scene.pictures import Picture

FULL_ERROR = 0.25  # the same in every report, so that maps can be compared
_COLOURS = colormaps["inferno"]
ERROR_GRADIENT = ", ".join(to_hex(_COLOURS(step / 16)) for step in range(17))
_IGNORED = 128
_LONGEST_SIDE = 720


@dataclass(frozen=True)
class Comparison:
    photo: str
    render: str
    error: str


def error_map(picture: Picture, render: Bytes) -> Bytes:
    """The mean difference of the three channels, in false colour. Pixels that do not count are grey."""
    difference = np.abs(picture.colour.astype(np.float32) - render).mean(axis=2) / 255
    coloured = np.ascontiguousarray(_COLOURS(difference / FULL_ERROR, bytes=True)[..., :3])
    if picture.known is not None:
        coloured[picture.known == 0] = _IGNORED
    return coloured


def compare(picture: Picture, render: Bytes) -> Comparison:
    return Comparison(*(embed_pixels(p, _LONGEST_SIDE) for p in (picture.colour, render, error_map(picture, render))))


def showcase(count: int, most: int) -> dict[int, str]:
    """Which of `count` photos to show, by rank from the best, and what to call each. The worst is always there."""
    ranks = sorted({round(rank) for rank in np.linspace(count - 1, 0, min(count, most))})
    if count == 1:
        return {0: "Held out"}
    return {rank: {0: "Best", count - 1: "Worst"}.get(rank, f"{rank + 1:,} of {count:,}") for rank in ranks}
