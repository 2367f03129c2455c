"""The formulas that kernels share, against other libraries and against autograd."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from tondo.geometry import harmonics, projections, vectors
from tondo.kernels.elementary import bind

DIRECTIONS = Rotation.random(50, rng=0).apply([0, 0, 1.0])


def test_harmonics_are_scipys_in_the_order_and_signs_of_3dgs():
    x, y, z = DIRECTIONS.T
    expected = []
    for degree in range(4):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x))
            expected.append(value.real if order == 0 else np.sqrt(2) * (value.imag if order < 0 else value.real))
    assert np.array(harmonics.basis((x, y, z))) == pytest.approx(np.array(expected))


def test_the_harmonics_gradient_is_autograds():
    points, weights = torch.tensor(DIRECTIONS.T, requires_grad=True), np.random.default_rng(0).normal(size=(16, 50))
    basis = bind(harmonics, torch).basis(tuple(points / points.norm(dim=0)))
    (torch.stack(basis) * torch.tensor(weights)).sum().backward()
    assert np.array(harmonics.basis_backward(tuple(DIRECTIONS.T), tuple(weights))) == pytest.approx(points.grad.numpy())


def test_a_quaternion_of_any_length_turns_the_axes_as_scipy_does():
    wxyz = np.random.default_rng(1).normal(size=(50, 4)) * 3
    expected = Rotation.from_quat(wxyz, scalar_first=True).as_matrix()
    assert np.array(vectors.turned_axes(tuple(wxyz.T))).transpose(2, 1, 0) == pytest.approx(expected)


def test_the_pinhole_jacobian_is_the_pixels_derivative():
    point, lens = np.array([0.3, -0.2, 2.0]), (500.0, 450.0, 320.0, 240.0, 1.0, 1.0, 0.1, projections.PINHOLE, 0, 0, 0)
    pixel, jacobian, _, _ = projections.pinhole(tuple(point), lens)
    moved = np.array(projections.pinhole(tuple(point[:, None] + 1e-7 * np.eye(3)), lens)[0])
    assert (moved - np.array(pixel)[:, None]) / 1e-7 == pytest.approx(np.array(jacobian), abs=1e-3)
