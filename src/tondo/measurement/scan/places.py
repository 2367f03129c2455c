"""Where a model may lie in a scan, for a given size and rotation.

Each of its points votes for every shift that would put it on a part of the scan that faces the same way. The grid
scales with the model, so that shrinking it onto one wall wins nothing.
"""

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.geometry.similarity import Similarity
from tondo.kernels.compile import kernel
from tondo.measurement.registration.patches import dots
from tondo.measurement.scan.sparse import Sparse
from tondo.measurement.scan.surface import Surface
from tondo.measurement.scan.turns import commonness
from tondo.measurement.scan.voxels import one_per_cell

_CELLS = 9  # in the smaller one's radius
_VOTERS, _FARTHEST_VOTER = 300, 2.2  # radii
_ALIKE = 0.92  # the cosine between normals
_APART = 3  # cells, between two winners
_DIRECTIONS = 120


def voted(sparse: Sparse, surface: Surface, scale: float, turns: Floats, each: int) -> list[tuple[float, Similarity]]:
    """The `each` best poses for every rotation in `turns`, with their shares of the votes, best first."""
    cell = min(scale, surface.radius) / _CELLS
    flat = sparse.flat[dots(sparse.flat.points, sparse.flat.points) < _FARTHEST_VOTER**2]
    voters = flat[one_per_cell(flat.points, cell / scale)[: int(_VOTERS * max(1, scale / surface.radius) ** 2)]]
    weights = commonness(voters.normals, voters.normals[:_VOTERS]) + 0.02
    weights = (weights**-0.5 / (weights**-0.5).sum()).astype(np.float32)  # a floor must not outvote the walls

    points, normals = surface.one_per_cell(cell)
    directions = _half_sphere()
    facing = np.abs(normals @ directions.T).argmax(axis=1)
    order = np.argsort(facing, kind="stable")
    starts, cells = np.searchsorted(facing[order], np.arange(_DIRECTIONS + 1)), np.floor(points[order] / cell)
    found, tally = [], np.zeros(0, np.float32)
    for turn in turns if len(voters) and len(cells) else ():
        steps = np.rint(voters.points @ turn.T * (scale / cell))
        lowest = cells.min(axis=0) - steps.max(axis=0) - 1
        sides = (cells.max(axis=0) - steps.min(axis=0) - lowest + 2).astype(np.int64)
        strides = np.array([sides[1] * sides[2], sides[2], 1])
        if len(tally) < sides.prod():
            tally = np.empty(2 * sides.prod(), np.float32)
        alike = np.abs(voters.normals @ turn.T @ directions.T) > _ALIKE
        theirs, ours = ((cells - lowest) @ strides).astype(np.int64), (steps @ strides).astype(np.int64)
        bins, shares = _vote(tally[: sides.prod()], strides, theirs, starts, ours, alike, weights)
        corners = np.column_stack(np.unravel_index(bins, sides))
        for _ in range(each):
            if shares.any():
                corner = corners[shares.argmax()]
                found.append((float(shares.max()), Similarity(scale, turn, (lowest + corner + 1) * cell)))
                shares[np.abs(corners - corner).max(axis=1) <= _APART] = 0
    return sorted(found, key=lambda entry: -entry[0])


def _half_sphere() -> Floats:
    heights, turns = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS, np.arange(_DIRECTIONS) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([*np.sqrt(1 - heights**2) * [np.cos(turns), np.sin(turns)], heights])


@kernel
def _vote(
    tally: Floats, strides: Ints, theirs: Ints, starts: Ints, ours: Ints, alike: Ints, weights: Floats
) -> tuple[Ints, Floats]:
    """The promising bins, and the votes in the block of eight that begins at each: a wall may straddle two."""
    tally.fill(0)
    for voter in range(len(ours)):
        step, weight = ours[voter], weights[voter]
        for direction in range(len(starts) - 1):
            if alike[voter, direction]:
                for place in theirs[starts[direction] : starts[direction + 1]]:
                    tally[np.uint64(place - step)] += weight  # unsigned, which spares the test for negative indices
    x, y = strides[0], strides[1]
    bins = np.flatnonzero(tally[: len(tally) - x - y - 1] > 0.4 * tally.max())
    shares = np.zeros(len(bins), np.float32)
    for at in range(len(bins)):
        for step in (0, y, x, x + y):
            shares[at] += (tally[bins[at] + step] + tally[bins[at] + step + 1]) / 4
    return bins, shares
