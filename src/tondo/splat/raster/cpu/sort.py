"""Putting one cell's members in order of depth."""

import numpy as np

from tondo.arrays import Ints
from tondo.kernels.compile import inlined
from tondo.kernels.memory import prefetch
from tondo.splat.raster.cpu.buffers import Bins


@inlined
def count_members(bins: Bins, cell: int) -> int:
    count = 0
    for chunk in range(len(bins.starts)):
        count += len(range(bins.starts[chunk, cell], bins.starts[chunk, cell + 1]))
    return count


@inlined
def sort_members(bins: Bins, cell: int, first: int, pairs: Ints, counts: Ints) -> None:
    """A stable radix sort into `bins.order[first:]`, on only the bits in which the cell's keys differ.

    `pairs` (2, members) and `counts` (4, 256) are room to work in.
    """
    size, low, high = 0, np.int64(1) << 31, np.int64(0)
    for chunk in range(len(bins.starts)):
        for member in range(bins.starts[chunk, cell], bins.starts[chunk, cell + 1]):
            key = np.int64(bins.keys[member])
            prefetch(bins.footprints, (bins.owners[member], 0))
            low, high = min(low, key), max(high, key)
            pairs[0, np.uint64(size)] = key << 32 | member
            size += 1
    passes = 0
    while size and (high - low) >> 8 * passes:
        passes += 1
    for digit in range(passes):
        for value in range(256):
            counts[digit, value] = 0
    for index in range(size):
        key = (pairs[0, index] >> 32) - low
        for digit in range(passes):
            counts[digit, key >> 8 * digit & 255] += 1
    for digit in range(passes):
        before = 0
        for value in range(256):
            before, counts[digit, value] = before + counts[digit, value], before
        for index in range(size):
            pair = pairs[digit & 1, index]
            value = ((pair >> 32) - low) >> 8 * digit & 255
            pairs[~digit & 1, counts[digit, value]] = pair
            counts[digit, value] += 1
    for index in range(size):
        member, place = pairs[passes & 1, index] & 0xFFFFFFFF, np.uint64(first + index)
        bins.order[place, 0], bins.order[place, 1] = member, bins.owners[member]
