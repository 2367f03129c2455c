"""The arrays that the CPU's kernels work in, and the formulas bound to its vectors."""

from typing import NamedTuple

import numpy as np

from tondo.arrays import Bytes, Floats, Ints
from tondo.kernels import lanes
from tondo.kernels.compile import inlined
from tondo.kernels.elementary import Real, Reals, bind
from tondo.kernels.lanes import WIDTH
from tondo.kernels.memory import aligned_zeros, load, store
from tondo.kernels.ragged import packed
from tondo.nerf import formulas as formulas_module
from tondo.nerf.layout import MAIN, SAMPLES, WEIGHT_ROWS, WIDE

formulas = bind(formulas_module, lanes, inlined)

SHARE = 8 * WIDTH  # rays. Each share keeps its own gradients, so that the number of threads changes no result.
MOST_BLOCKS = SAMPLES[MAIN]  # of sixteen samples, which is all that sixteen rays can have

# Rows of one block's activations. Going backward, each is replaced by its gradient.
FEATURES, INNER, OUTER, WHICH_RAY, FIRST_COLOUR, SECOND_COLOUR, RGB = 0, 32, 96, 112, 128, 192, 256
BLOCK_ROWS = 265  # odd, or the same row of every block would compete for one set of the cache

# Rows of a list of samples, after the position
LENGTH, NUMBER = 3, 4  # while they wait for their densities
THICKNESS, RAY, DISTANCE, MIDDLE, BREADTH, WEIGHT, CLEAR, SHOWN, D_OUTPUT = 3, 4, 5, 6, 7, 8, 9, 10, 13  # to be shaded
D_FEATURES = 3  # once they have been learned from
COLUMNS = 0, SHARE * SAMPLES[0] + WIDTH, SHARE * sum(SAMPLES[:MAIN]) + 2 * WIDTH  # where each network's start


class Networks(NamedTuple):
    levels: Ints
    grids: Floats
    weights: Floats  # flat
    live: Bytes


class Gradients(NamedTuple):
    """For each share: samples with the gradients of their features, how many for each network, and the weights'."""

    samples: Floats
    counts: Ints
    weights: Floats

    @classmethod
    def for_rays(cls, rays: int) -> "Gradients":
        shares, columns = rays // SHARE, SHARE * sum(SAMPLES) + 3 * WIDTH
        samples, weights = (
            aligned_zeros((shares, D_FEATURES + 32, columns)),
            aligned_zeros((shares, WEIGHT_ROWS * WIDE)),
        )
        return cls(samples, np.zeros((shares, len(SAMPLES)), np.int64), weights)


class Desks(NamedTuple):
    """Room to work, with a part of each array for every thread."""

    work: Floats  # flat blocks
    edges: Floats  # for each network, of its samples along one ray, from 0 to 1
    thickness: Floats  # of those samples
    clear: Floats  # the light that reaches each edge
    spare: Floats
    waiting: Floats
    kept: Floats

    @classmethod
    def for_threads(cls, threads: int) -> "Desks":
        along = len(SAMPLES), SAMPLES[0] + 2 * WIDTH
        lists = (NUMBER + 1, 2 * WIDTH), (D_OUTPUT + 1, WIDTH * (MOST_BLOCKS + 1))
        shapes = ((MOST_BLOCKS + 1) * BLOCK_ROWS * WIDTH,), along, along, along, along, *lists
        return cls(*(aligned_zeros((threads, *shape)) for shape in shapes))


@inlined
def fetch(work: Floats, block: int, row: int) -> Real:
    return load(work, ((block * BLOCK_ROWS + row) * WIDTH,))


@inlined
def put(work: Floats, block: int, row: int, value: Real) -> None:
    store(work, ((block * BLOCK_ROWS + row) * WIDTH,), value)


@inlined
def three_rows(array: Floats, row: int, at: int) -> Reals:
    return load(array, (row, at)), load(array, (row + 1, at)), load(array, (row + 2, at))


@inlined
def append(samples: Floats, at: int, chosen: Real, rows: Reals) -> None:
    for row in range(len(rows)):
        store(samples, (row, at), packed(chosen, rows[row]))
