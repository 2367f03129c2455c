"""Sums over the cells of a grid without bounds. Only occupied cells take memory, however far apart they lie."""

import math

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.kernels.compile import kernel

_MOST_CELLS = 2.0**60  # from the origin. Some scanners mark a missed return with the largest float


class Numbering:
    """Numbers cells of `size` in the order that points first fall in them, for up to `room` cells."""

    def __init__(self, size: float, room: int) -> None:
        self.size, self.count = size, 0
        self._keys = np.empty(room, np.uint64)
        self._slots = np.full(2 ** math.ceil(math.log2(2 * room + 2)), -1, np.int32)

    def __call__(self, points: Floats) -> Ints:
        """The cell of each of `points` (N, 3), or −1 for one that is not finite."""
        cells = np.empty(len(points), np.int32)
        self.count = _number(np.ascontiguousarray(points, float), self.size, self._keys, self._slots, self.count, cells)
        return cells


def cells_of(points: Floats, size: float) -> Ints:
    return Numbering(size, len(points))(points)


def one_per_cell(points: Floats, size: float) -> Ints:
    """The index of the first point in each cell."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(cells_of(points, size)), prepend=-1))


def add_rows(sums: Floats, cells: Ints, column: int, values: Floats | Ints) -> None:
    """Add `values` (N, K), or (1, K) for all alike, to the rows `cells` of `sums`, from `column` on."""
    _add(sums, cells, column, np.ascontiguousarray(values, float))


@kernel
def _number(points: Floats, size: float, keys: Ints, slots: Ints, count: int, cells: Ints) -> int:
    mask, per = np.uint64(len(slots) - 1), 1 / size
    for at in range(len(points)):
        key, finite = np.uint64(0), True
        for axis in range(3):  # 64 well-mixed bits tell millions of cells apart
            place = points[at, axis] * per
            finite = finite and abs(place) < _MOST_CELLS
            key = (key + np.uint64(np.int64(math.floor(place if finite else 0.0)))) * np.uint64(0x9E3779B97F4A7C15)
            key = (key ^ (key >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
            key ^= key >> np.uint64(32)
        slot = key & mask
        while slots[slot] >= 0 and keys[slots[slot]] != key:
            slot = (slot + np.uint64(1)) & mask
        if finite and slots[slot] < 0:
            slots[slot], keys[count] = count, key
            count += 1
        cells[at] = slots[slot] if finite else -1
    return count


@kernel
def _add(sums: Floats, cells: Ints, column: int, values: Floats) -> None:
    step = int(len(values) > 1)
    for at in range(len(cells)):
        if cells[at] >= 0:
            for offset in range(values.shape[1]):
                sums[cells[at], column + offset] += values[at * step, offset]
