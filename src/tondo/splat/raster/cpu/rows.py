"""Reading, writing and rearranging Gaussians by row, although they are stored in blocks."""

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.kernels.compile import kernel
from tondo.kernels.lanes import WIDTH
from tondo.kernels.memory import aligned_zeros, claimed
from tondo.kernels.pool import launch
from tondo.splat.raster.cpu.buffers import CHUNK, count_chunks


def read(blocks: Floats, size: int, columns: slice) -> Floats:
    part = blocks[:, columns]
    return part.transpose(0, 2, 1).copy().reshape(-1, part.shape[1])[:size]


def write(blocks: Floats, rows: Ints, columns: slice, values: Floats | float) -> None:
    blocks[rows // WIDTH, columns, rows % WIDTH] = values


def pack(rows: Floats) -> Floats:
    blocks = aligned_zeros((-(-len(rows) // WIDTH), rows.shape[1], WIDTH))
    write(blocks, np.arange(len(rows)), slice(None), rows)
    return blocks


def take(blocks: Floats, sources: Ints) -> Floats:
    taken = aligned_zeros((-(-len(sources) // WIDTH), *blocks.shape[1:]))
    launch(_take, blocks, sources.astype(np.uint32), taken)
    return taken


@kernel
def _take(tickets: Ints, blocks: Floats, sources: Ints, taken: Floats) -> None:
    for chunk in claimed(tickets, count_chunks(len(sources))):
        for row in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(sources))):
            source, target = np.int64(sources[row]), np.int64(np.uint32(row))
            for column in range(blocks.shape[1]):
                taken[target // WIDTH, column, target % WIDTH] = blocks[source // WIDTH, column, source % WIDTH]
