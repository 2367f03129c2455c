import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tondo.geometry.transforms import look_at, placed_at, rigid, rotation_from_wxyz, wxyz_from_rotation

quaternions = st.tuples(*[st.floats(-2, 2)] * 4).filter(lambda q: np.linalg.norm(q) > 0.1)
places = st.tuples(*[st.floats(-10, 10)] * 3)


@given(quaternions)
@example((0, 1, 0, 0))
@example((0, 0, -1, 1))
def test_quaternions_agree_with_scipy_both_ways(wxyz):
    theirs = Rotation.from_quat(wxyz, scalar_first=True)
    np.testing.assert_allclose(rotation_from_wxyz(wxyz), theirs.as_matrix(), atol=1e-12)
    assert abs(wxyz_from_rotation(theirs.as_matrix()) @ theirs.as_quat(scalar_first=True)) == pytest.approx(1)


def test_leading_dimensions_are_kept():
    wxyz = Rotation.random(24, 0).as_quat(canonical=True, scalar_first=True).reshape(2, 3, 4, 4)
    matrices = rigid(rotation_from_wxyz(wxyz), [1, 2, 3])
    np.testing.assert_allclose(wxyz_from_rotation(matrices[..., :3, :3]), wxyz, atol=1e-12)
    assert matrices[1, 2, 3, :, 3].tolist() == [1, 2, 3, 1]


@given(places.filter(lambda eye: np.linalg.norm(eye) > 0.1))
@example((0, 0, 5))
def test_a_camera_faces_its_target_with_up_on_top(eye):
    camera_from_world = look_at(eye, (0, 0, 0), (0, 0, 1))
    np.testing.assert_allclose(camera_from_world @ (0, 0, 0, 1), (0, 0, np.linalg.norm(eye), 1), atol=1e-9)
    assert camera_from_world[1, 2] <= 1e-9
    assert np.linalg.det(camera_from_world) == pytest.approx(1)


def test_rounded_and_scaled_axes_do_not_move_a_camera_in_map_coordinates():
    position, axes = (500_000, 5_000_000, 100), Rotation.random(None, 0).as_matrix()
    camera_from_world = placed_at(position, 3 * axes.round(5))
    np.testing.assert_allclose(-camera_from_world[:3, 3] @ camera_from_world[:3, :3], position, rtol=0, atol=1e-6)
    with pytest.raises(ValueError, match="mirrored"):
        placed_at(position, -axes)
