"""The eight EXIF orientations. 1 is upright; 5 to 8 swap width and height."""

import numpy as np

from tondo.arrays import Bytes

# Whether to transpose, then the direction of the rows and of the columns.
_STEPS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def turn_upright(stored: Bytes, orientation: int) -> Bytes:
    transpose, rows, columns = _STEPS[orientation]
    return np.ascontiguousarray((stored.swapaxes(0, 1) if transpose else stored)[::rows, ::columns])


def turn_back(upright: Bytes, orientation: int) -> Bytes:
    """Undo `turn_upright`. Every orientation is its own inverse, apart from the two quarter turns."""
    return turn_upright(upright, {6: 8, 8: 6}.get(orientation, orientation))


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return size[::-1] if _STEPS[orientation][0] else size


def same_shape(size: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether one size is a scaled copy of the other, allowing each side of the smaller to be a pixel out."""
    (width, height), (larger_width, larger_height) = sorted((size, other))
    return abs(width * larger_height - height * larger_width) <= larger_width + larger_height
