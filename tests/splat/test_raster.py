"""The CPU kernels against the torch reference."""

import numpy as np
import pytest
import torch

from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at
from tondo.scene.pictures import Picture
from tondo.splat.raster import layout, reference
from tondo.splat.raster.cpu.back_end import CpuBackEnd
from tondo.splat.raster.layout import Loss, Rates

# With no memory in the first moment, a step leaves exactly its gradient there.
KEEP_GRADIENT = Rates(betas=(0.0, 0.999))


def random_rows(seed, count, log_scale=-2.5):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, layout.columns(3))).astype(np.float32)
    rows[:, layout.SCALE : layout.ROTATION] = rows[:, layout.SCALE : layout.ROTATION] * 0.7 + log_scale
    rows[:, layout.OPACITY] *= 3
    rows[:, layout.HIGHER_BANDS :] *= 0.3
    return rows


def camera(width, height):
    lens = Lens.pinhole(width, height, 0.9 * width, 0.8 * width, 0.47 * width, 0.55 * height)
    return Camera(lens, look_at(np.array([2.0, -1.5, 1.0]), np.zeros(3), np.array([0.1, 0.0, 1.0])))


def view(width, height, degree=3):
    return layout.viewpoint(camera(width, height), degree, near=0.2, gain=(1.1, 0.9, 1.0))


def leaves(rows):
    return torch.tensor(rows, dtype=torch.float64, requires_grad=True), torch.zeros(9).double().requires_grad_()


def assert_gradients_match(ours, theirs):
    error = np.linalg.norm(ours - theirs.numpy(), axis=0)
    assert (error <= 2e-3 * np.linalg.norm(theirs.numpy(), axis=0) + 1e-12).all()


SCENES = {
    "ordinary": (random_rows(0, 300), 70, 45),
    "huge": (random_rows(1, 40, log_scale=0.0), 33, 65),
    "smaller than a pixel": (random_rows(2, 300, log_scale=-6.0), 64, 32),
    "several chunks": (random_rows(3, 4200, log_scale=-3.5), 35, 19),
    "a sliver of a picture": (random_rows(4, 100), 9, 3),
}


@pytest.mark.parametrize("name", SCENES)
def test_colour_depth_alpha_and_their_gradients_match_the_reference(name):
    rows, width, height = SCENES[name]
    background, back_end, (parameters, corrections) = (0.2, 0.5, 0.7, 0.0, 0.0), CpuBackEnd(rows), leaves(rows)
    expected = reference.render(parameters, view(width, height), background, corrections)
    image = back_end.forward(view(width, height), background)
    difference = np.abs(image[:, :height, :width] - expected.detach().numpy())
    assert expected[4].max() > 0.3
    assert np.quantile(difference, 0.999) < 1e-3
    assert difference.max() < 0.02  # a Gaussian at the very edge of 1/255 may count on one side only

    d_image = np.zeros_like(image)
    d_image[:, :height, :width] = np.random.default_rng(0).normal(1, 1, size=expected.shape)
    expected.backward(torch.tensor(d_image[:, :height, :width]))
    d_corrections = back_end.backward(view(width, height), background, image, d_image, KEEP_GRADIENT)
    assert_gradients_match(back_end.read("first"), parameters.grad)
    assert_gradients_match(d_corrections.reshape(3, 3).T, corrections.grad.reshape(3, 3).T)


@pytest.mark.parametrize(
    ("width", "height", "masked", "window"), [(150, 21, False, 11), (47, 40, True, 11), (64, 9, True, 5)]
)
def test_a_step_has_the_references_loss_and_gradients(width, height, masked, window):
    rng, rows, background = np.random.default_rng(5), random_rows(5, 200), (0.9, 0.1, 0.4)
    alpha = rng.integers(0, 256, (height, width), dtype=np.uint8) if masked else np.full((height, width), 255, np.uint8)
    known = rng.random((height, width)) > 0.2 * masked
    colour = (rng.random((height, width, 3)) * alpha[..., None]).astype(np.uint8)
    picture = Picture(camera(width, height), colour, *((alpha, known * np.uint8(255)) if masked else ()))
    weights, back_end, (parameters, corrections) = Loss(0.7, 2.0, 0.3, window), CpuBackEnd(rows), leaves(rows)

    result = back_end.step(view(width, height, 2), back_end.prepare(picture), background, weights, KEEP_GRADIENT)

    photo = torch.tensor((colour + (255 - alpha[..., None]) * np.array(background)) / 255).permute(2, 0, 1)
    image = reference.render(parameters, view(width, height, 2), background, corrections)
    expected = reference.loss(image, photo, torch.tensor(known).double(), weights)
    expected.backward()
    assert result.loss == pytest.approx(expected.item(), rel=1e-4)
    assert_gradients_match(back_end.read("first"), parameters.grad)
