"""A small random field and rays through it, for checking one back end against another."""

from itertools import pairwise

import numpy as np
import torch

from tondo.geometry.similarity import Similarity
from tondo.nerf.field import Field
from tondo.nerf.gpu import plain
from tondo.nerf.gpu.back_end import TorchBackEnd
from tondo.nerf.layout import (
    CELLS,
    CODE,
    CODE_SIZE,
    D_CODE,
    D_ORIGIN,
    D_WAY,
    DEPTH,
    LAYERS,
    START_OF,
    TARGET,
    grid_levels,
)
from tondo.nerf.space import Space

LEVELS = grid_levels(128)


def lumpy(seed, count, bounded=False, contrast=2.0):
    """Arrays for a back end, live cells and rays. Some rays start inside the unit cube, and some miss it."""
    random = np.random.default_rng(seed)
    live = np.kron(random.random((8,) * 3) < 0.7, np.ones((CELLS // 8,) * 3, np.uint8)).ravel()
    space = Space(Similarity(), 0.1, 128, bounded, live)
    field = Field.untrained(space, random)
    arrays = {"grids": field.grids * np.float32(1e4 * contrast), "weights": field.weights}
    for name in "grid", "weight":
        arrays[f"{name}_moments"] = np.zeros((2, *arrays[f"{name}s"].shape), np.float32)
    origins = 1.5 * random.normal(size=(3, count))
    ways = random.normal(size=(3, count)) - origins
    rays = space.batch(origins, ways / np.linalg.norm(ways, axis=0), random)
    rays[TARGET:CODE], rays[CODE:] = random.random((6, count)), random.normal(size=(CODE_SIZE, count))
    return arrays, live, rays


def in_plain_torch(arrays):
    return TorchBackEnd(LEVELS, arrays, plain.encode, torch.device("cpu"))


def mismatch(ours, theirs):
    assert np.linalg.norm(theirs) > 0
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def assert_same_picture(found, expected):
    """A median may fall on either of two neighbouring samples."""
    assert mismatch(found[:DEPTH], expected[:DEPTH]) < 1e-3
    assert np.isclose(found[DEPTH], expected[DEPTH], rtol=1e-3).mean() > 0.95


def assert_same_step(ours, arrays, rays, live, plan, tolerance):
    """After a first step, Adam's first moments are the gradients. A sample on a rectifier's knee may go either way."""
    theirs = in_plain_torch(arrays)
    found, expected = ours.follow(rays, live, plan), theirs.follow(rays, live, plan)
    assert_same_picture(found, expected)
    for rows in slice(D_ORIGIN, D_WAY), slice(D_WAY, D_CODE), slice(D_CODE, None):
        assert mismatch(found[rows], expected[rows]) < tolerance
    found, expected = ours.arrays(), theirs.arrays()
    for start, end in pairwise(LEVELS[:, START_OF]):
        assert mismatch(found["grid_moments"][0, start:end], expected["grid_moments"][0, start:end]) < tolerance
    for row, column, outputs, inputs in LAYERS:
        layer = np.s_[0, row : row + outputs, column : column + inputs]
        assert mismatch(found["weight_moments"][layer], expected["weight_moments"][layer]) < tolerance
    for name in "grids", "weights":
        assert mismatch(found[name] - arrays[name], expected[name] - arrays[name]) < 0.5
