"""Projection and harmonics, and the list of Gaussians that may touch each cell."""

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.kernels.compile import inlined, kernel
from tondo.kernels.lanes import WIDTH, bits, repeat, total, where
from tondo.kernels.memory import claim, claimed, lowest_bit, scratch, store
from tondo.splat.raster.cpu.buffers import (
    CELL,
    CENTRE,
    CHUNK,
    KEY,
    LEVEL,
    RIDGES,
    SHAPE,
    Bins,
    Table,
    blocks_of,
    count_chunks,
)
from tondo.splat.raster.cpu.gaussian import formulas, shade, view_block
from tondo.splat.raster.layout import CHANNELS, Viewpoint

ridges, sight_line, tiles_spanned = formulas.ridges, formulas.sight_line, formulas.tiles_spanned
_COLUMNS = CHANNELS + 5  # red, green, blue, depth, and a 1 that blends into alpha


@kernel
def project(tickets: Ints, table: Table, view: Viewpoint, bins: Bins) -> None:
    boxes = np.empty((CHUNK, 6), np.uint32)
    for chunk in claimed(tickets, count_chunks(table.size)):
        visible, members = _project_chunk(table, chunk, view, bins.footprints, boxes)
        first = claim(bins.used, members)
        if first + members <= len(bins.owners):
            _list_members(boxes, visible, (view.width + CELL - 1) // CELL, first, bins.starts[chunk], bins)


@inlined
def _project_chunk(table: Table, chunk: int, view: Viewpoint, footprints: Floats, boxes: Ints) -> tuple[int, int]:
    """Fill `footprints`, and a row of `boxes` for each visible Gaussian: index, first cell, size in cells, key."""
    record, box, rows = scratch(_COLUMNS), scratch(4), scratch(16)
    visible_count = members = 0
    for block in blocks_of(chunk, table.size):
        point, _, centre, shape, level, half, key, visible = view_block(table, block, view)
        remaining = bits(visible)
        if not remaining:
            continue
        colour = shade(table.values, block, view, sight_line(point, view.rotation)[0], rows)
        ridge = ridges(shape)
        for axis in range(2):
            store(record, (CENTRE + axis, 0), centre[axis])
            store(record, (RIDGES + axis, 0), ridge[axis])
        for index in range(3):
            store(record, (SHAPE + index, 0), shape[index])
            store(record, (CHANNELS + index, 0), colour[index])
        store(record, (LEVEL, 0), level)
        store(record, (KEY, 0), key)
        store(record, (CHANNELS + 3, 0), key)
        store(record, (CHANNELS + 4, 0), repeat(1.0))

        cells = repeat(1.0)
        for axis, pixels in enumerate((view.width, view.height)):
            low, spanned = tiles_spanned(centre[axis], half[axis], pixels, 1 / CELL)
            store(box, (axis, 0), low)
            store(box, (2 + axis, 0), spanned)
            cells = cells * spanned
        members += int(total(where(visible, cells, 0.0)))

        while remaining:
            lane = lowest_bit(remaining)
            remaining &= remaining - 1
            row = np.uint64(block * WIDTH + lane)
            for column in range(_COLUMNS):
                footprints[row, column] = record[column, lane]
            boxes[visible_count, 0] = row
            for column in range(4):
                boxes[visible_count, 1 + column] = np.int32(box[column, lane])
            boxes[visible_count, 5] = np.float32(record[KEY, lane]).view(
                np.uint32
            )  # positive floats sort as their bits
            visible_count += 1
    return visible_count, members


@inlined
def _list_members(boxes: Ints, count: int, across: int, first: int, starts: Ints, bins: Bins) -> None:
    """A counting sort by cell. Filling each cell from its end leaves `starts` at the beginnings."""
    for cell in range(len(starts)):
        starts[cell] = 0
    for row in range(count):
        for y in range(boxes[row, 2], boxes[row, 2] + boxes[row, 4]):
            for x in range(boxes[row, 1], boxes[row, 1] + boxes[row, 3]):
                starts[np.uint32(y * across + x)] += 1
    for cell in range(len(starts)):
        first += starts[cell]
        starts[cell] = first
    for row in range(count - 1, -1, -1):
        for y in range(boxes[row, 2], boxes[row, 2] + boxes[row, 4]):
            for x in range(boxes[row, 1], boxes[row, 1] + boxes[row, 3]):
                place = np.uint32(starts[np.uint32(y * across + x)] - 1)
                starts[np.uint32(y * across + x)] = place
                bins.owners[place], bins.keys[place] = boxes[row, 0], boxes[row, 5]
