"""The fused kernels against the same model in plain torch, whose gradients come from autograd."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from field_samples import LEVELS, assert_same_picture, assert_same_step, in_plain_torch, lumpy, mismatch
from hypothesis import given
from hypothesis import strategies as st

from tondo.nerf import formulas
from tondo.nerf.cpu.back_end import CpuBackEnd
from tondo.nerf.gpu import plain
from tondo.nerf.layout import ALPHA, FIRST_LEVELS, MAIN, MASK, RESOLUTION, START_OF, Plan, grid_levels


@pytest.mark.parametrize(
    ("bounded", "samples"), [(False, (256, 96, 48)), (True, (256, 96, 48)), (False, (128, 48, 32))]
)
def test_a_step_matches_autograd(bounded, samples):
    arrays, live, rays = lumpy(int(bounded), 150, bounded)
    assert_same_step(
        CpuBackEnd(LEVELS, arrays), arrays, rays, live, Plan(0.01, samples, 1e-3, teach=True, aim=True), 0.05
    )


def test_a_render_matches_and_changes_nothing():
    arrays, live, rays = lumpy(2, 300)
    ours = CpuBackEnd(LEVELS, arrays)
    assert_same_picture(ours.follow(rays, live, Plan()), in_plain_torch(arrays).follow(rays, live, Plan()))
    assert all(np.array_equal(ours.arrays()[name], arrays[name]) for name in arrays)
    positions = np.random.default_rng(0).random((3, 5001), np.float32)
    assert mismatch(ours.densities(positions), in_plain_torch(arrays).densities(positions)) < 1e-5


def test_proposals_learn_only_when_taught_and_empty_space_shows_nothing():
    arrays, live, rays = lumpy(3, 128)
    ours, main = CpuBackEnd(LEVELS, arrays), LEVELS[FIRST_LEVELS[MAIN], START_OF]
    assert ours.follow(rays, live, Plan(0.01))[ALPHA].mean() > 0.5
    changed = ours.arrays()["grids"] != arrays["grids"]
    assert changed[main:].any() and not changed[:main].any()
    assert not ours.follow(rays, np.zeros_like(live), Plan(0.01, teach=True)).any()


def test_rays_that_are_not_finite_leave_the_field_finite():
    arrays, live, rays = lumpy(4, 128)
    rays[np.arange(len(rays)), np.arange(len(rays))] = np.nan
    rays[np.arange(len(rays)), 60 + np.arange(len(rays))] = np.inf
    (ours := CpuBackEnd(LEVELS, arrays)).follow(rays, live, Plan(0.01, teach=True, aim=True))
    assert all(np.isfinite(array).all() for array in ours.arrays().values())


def test_the_full_size_grids_are_nerfactos():
    levels = grid_levels(2048)
    grids = [levels[first:end] for first, end in pairwise(FIRST_LEVELS)]
    found = [(len(own), own[0, RESOLUTION], own[-1, RESOLUTION], own[-1, MASK] + 1) for own in grids]
    assert found == [(5, 16, 128, 2**17), (5, 16, 256, 2**17), (16, 16, 2048, 2**19)]


def test_a_coarse_level_gives_every_corner_its_own_entry():
    side, random = LEVELS[0, RESOLUTION] + 1, np.random.default_rng(0)
    entries = formulas.entry_of(*np.indices((side,) * 3).reshape(3, -1), LEVELS[0, 1:4])
    assert len(set(entries)) == side**3
    grids = np.zeros(LEVELS[-1, START_OF], np.float32)
    grids[2 * entries] = [1, 2, 3] @ np.indices((side,) * 3).reshape(3, -1)
    positions = random.random((3, 50), np.float32)
    found = plain.encode(*map(torch.tensor, (positions, LEVELS[:1], grids)))[0]
    assert found.numpy() == pytest.approx([1, 2, 3] @ positions * (side - 1), abs=1e-4)


@given(st.tuples(*[st.floats(-500, 500)] * 3))
def test_contraction_keeps_the_unit_cube_and_a_rays_stretch_undoes_it(point):
    contracted = 4 * np.array(formulas.position_of(point)) - 2
    size = np.abs(point).max()
    assert np.abs(contracted).max() == pytest.approx(size if size <= 1 else 2 - 1 / size, abs=1e-9)
    assert formulas.distance_at(formulas.squeezed(point[0]), (0, 1, 0, 1)) == pytest.approx(point[0])
