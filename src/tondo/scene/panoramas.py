"""Telling a stitched 360° panorama from an ordinary photo of the same shape."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tondo.scene.photos import PhotoInfo, UnreadablePhoto, describe_photo, read_photo

_STATED = re.compile(rb"ProjectionType\W{1,4}equirectangular")
_SAMPLED = 5


def has_panorama_shape(size: tuple[int, int]) -> bool:
    return size[0] >= 16 and abs(size[0] - 2 * size[1]) <= 1


def states_panorama(info: PhotoInfo) -> bool:
    """Whether its XMP tags say so, which they also do for a part of a sphere."""
    return bool(_STATED.search(info.xmp))


def are_panoramas(files: Sequence[Path]) -> bool:
    """Whether most of a sample of these photos, which have a panorama's shape, say so or have side edges that meet."""
    sample = files[:: 1 + len(files) // _SAMPLED]
    return 2 * sum(states_panorama(describe_photo(file)) or _wraps(file) for file in sample) > len(sample)


def _wraps(file: Path) -> bool:
    try:
        pixels = read_photo(file, 512)[..., :3].astype(np.float32)
    except UnreadablePhoto:  # it is named when it is converted
        return False
    inward = pixels.shape[1] // 16
    seam, beside, apart = (
        np.abs(pixels[:, one] - pixels[:, other]).mean() for one, other in ((0, -1), (0, 2), (inward, -1 - inward))
    )
    # A plain backdrop is alike at both edges too, but it stays so further in. Two fisheyes leave the edges black.
    lit = np.median(pixels[:, 0].max(axis=1)) > 0.1 * np.median(pixels[:, 4 * inward].max(axis=1))
    return bool(lit and seam < 1.5 * beside + 0.2 and apart > 2 * seam + 0.5)
