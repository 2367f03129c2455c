"""Board photos through fisheyes: the circle that one lens fills, and the two lenses of a 360° camera."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from tondo.arrays import Floats
from tondo.calibration.board_photos import BoardPhoto, samples
from tondo.errors import TondoError
from tondo.scene.circles import Circle, find_circle
from tondo.scene.dual_fisheye import LENSES, find_circles

_SIDE = 800  # pixels, at which circles are looked for
_FILLS = 0.4  # of the shorter side: the least radius of a lens's circle, as against some round thing in the picture


def image_circle(photos: Sequence[BoardPhoto]) -> Circle | None:
    """Of one camera's photos."""
    if (usual := _usual(photos)) is None or not (circle := find_circle(usual)):
        return None
    return circle.scaled(photos[0].size[0] / usual.shape[1]) if circle.radius > _FILLS * min(usual.shape) else None


def split_pairs(
    cameras: dict[str, list[BoardPhoto]], stated: bool, fisheye: bool, where: str, left_out: dict[str, str]
) -> dict[str, list[BoardPhoto]] | None:
    """The front and back lenses' pictures, if the photos are a dual fisheye's. They must be, if that was `stated`.

    Folders called front/ and back/ count only if the lens is known to be a `fisheye`.
    """
    if not cameras:
        return None
    frames, *others = cameras.values()
    if (usual := _usual(frames)) is not None and find_circles(usual):
        left_out |= {photo.name: "it is not like the dual fisheye's frames" for group in others for photo in group}
        return {
            lens: [replace(photo, name=f"{lens}/{photo.name}", half=half) for photo in frames]
            for half, lens in enumerate(LENSES)
        }
    every = [photo for group in cameras.values() for photo in group]
    split = {lens: [photo for photo in every if lens in photo.name.lower().split("/")[:-1]] for lens in LENSES}
    if (stated or fisheye) and all(len({photo.size for photo in own}) == 1 for own in split.values()):
        return split
    if not stated:
        return None
    raise TondoError(
        f"The photos in {where} do not show two round pictures on black. Give the camera's unstitched frames, or each "
        "lens's photos in front/ and back/. For a single lens, give --model fisheye in place of --dual-fisheye."
    )


def without_blind_halves(left_out: dict[str, str], seen: Collection[str], no_board: str) -> dict[str, str]:
    """A board before one lens is behind the other, which is no fault."""
    frames = {name.partition("/")[2] for name in seen}
    return {name: why for name, why in left_out.items() if why != no_board or name.partition("/")[2] not in frames}


def _usual(photos: Sequence[BoardPhoto]) -> Floats | None:
    pictures = samples(photos, _SIDE)
    return np.mean(pictures, axis=0) if pictures else None
