from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tondo.geometry.camera import Camera
from tondo.geometry.transforms import placed_at
from tondo.scene.views import Scene, View
from tondo.simulation.rig import rings
from tondo.simulation.truth import compare_cameras

CAMERAS = rings(200, (64, 48), (0, 0, 0), 0.2, np.random.default_rng(0))
TRUTH = Scene.of(View(f"{number:03}", camera, Path()) for number, camera in enumerate(CAMERAS))


def moved(view, position, turn):
    axes = turn.as_matrix() @ view.camera.camera_from_world[:3, :3].T
    return replace(view, camera=Camera(view.camera.lens, placed_at(position, axes)))


@given(st.integers(0, 1000), st.floats(1e-3, 1e3))
def test_only_real_errors_count_whatever_the_frame(seed, scale):
    views = list(TRUTH.views[1:])
    views[7] = moved(
        views[7], views[7].camera.position + np.array([0, 0.01, 0]), Rotation.from_euler("x", 2, degrees=True)
    )
    turn = Rotation.random(random_state=seed)
    errors = compare_cameras(Scene.of(moved(v, scale * turn.apply(v.camera.position) + 5, turn) for v in views), TRUTH)
    assert errors.cameras == 199
    assert (errors.worst_position, errors.worst_rotation_degrees) == pytest.approx((0.01, 2), rel=0.02)
    assert errors.median_position < 2e-4 and errors.median_rotation_degrees < 0.02


def test_a_mirror_image_is_not_a_match():
    mirrored = Scene.of(moved(view, view.camera.position * (1, 1, -1), Rotation.identity()) for view in TRUTH.views)
    assert compare_cameras(mirrored, TRUTH).median_position > 0.1
