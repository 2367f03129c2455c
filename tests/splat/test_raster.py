"""Each back end's kernels against the torch reference."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.special import expit
from splat_samples import camera, random_rows, view

from tondo.kernels.pool import launch
from tondo.scene.pictures import Picture
from tondo.splat.raster import layout, reference
from tondo.splat.raster.cpu.back_end import CpuBackEnd
from tondo.splat.raster.cpu.blend import blend, unblend
from tondo.splat.raster.layout import CHANNELS, Loss, Rates

# With no memory in the first moment, a step leaves exactly its gradient there.
KEEP_GRADIENT = Rates(betas=(0.0, 0.999))


def leaves(rows):
    return torch.tensor(rows, dtype=torch.float64, requires_grad=True), torch.zeros(9).double().requires_grad_()


def assert_gradients_match(ours, theirs):
    error = np.linalg.norm(ours - theirs.numpy(), axis=0)
    assert (error <= 2e-3 * np.linalg.norm(theirs.numpy(), axis=0) + 1e-12).all()


@pytest.fixture(params=["cpu", "gpu"])
def made(request):
    """The class of the back end."""
    return CpuBackEnd if request.param == "cpu" else request.getfixturevalue("gpu_back_end")


def go_backward(back_end, seen, background, d_image, rates):
    """The picture, and the corrections' gradients after a step against `d_image`."""
    drawn = back_end.forward(seen, background)
    if not isinstance(back_end, CpuBackEnd):
        return drawn.image.cpu().numpy(), back_end.backward(seen, drawn, drawn.image.new_tensor(d_image), rates)
    padded, inner = np.zeros_like(drawn), np.s_[:, : seen.height, : seen.width]
    padded[inner] = d_image
    return drawn[inner], back_end.backward(seen, background, drawn, padded, rates)


SCENES = {
    "ordinary": (random_rows(0, 300), 70, 45),
    "huge": (random_rows(1, 40, log_scale=0.0), 33, 65),
    "smaller than a pixel": (random_rows(2, 300, log_scale=-6.0), 64, 32),
    "several chunks": (random_rows(3, 4200, log_scale=-3.5), 35, 19),
    "empty tiles": (random_rows(12, 6), 131, 77),
    "a sliver of a picture": (random_rows(4, 100), 9, 3),
    "fisheye": (random_rows(13, 400), 64, 60),
    "panorama": (random_rows(14, 400), 48, 50),
}


@pytest.mark.parametrize("name", SCENES)
def test_colour_depth_alpha_and_their_gradients_match_the_reference(made, name):
    rows, width, height = SCENES[name]
    background, back_end, (parameters, corrections) = (0.2, 0.5, 0.7, 0.0, 0.0), made(rows), leaves(rows)
    seen = view(width, height, kind=name if name in ("fisheye", "panorama") else "pinhole")
    expected = reference.render(parameters, seen, background, corrections)
    d_image = np.random.default_rng(0).normal(1, 1, size=expected.shape)
    image, d_corrections = go_backward(back_end, seen, background, d_image, KEEP_GRADIENT)
    difference = np.abs(image - expected.detach().numpy())
    assert expected[4].max() > 0.3
    assert np.quantile(difference, 0.999) < 1e-3
    assert difference.max() < 0.02  # a Gaussian at the very edge of 1/255 may count on one side only

    expected.backward(torch.tensor(d_image))
    assert_gradients_match(back_end.read("first"), parameters.grad)
    assert_gradients_match(d_corrections.reshape(3, 3).T, corrections.grad.reshape(3, 3).T)


@pytest.mark.parametrize(
    ("width", "height", "masked", "window"), [(150, 21, False, 11), (47, 40, True, 11), (64, 9, True, 5)]
)
def test_a_step_has_the_references_loss_and_gradients(made, width, height, masked, window):
    rng, rows, background = np.random.default_rng(5), random_rows(5, 200), (0.9, 0.1, 0.4)
    alpha = rng.integers(0, 256, (height, width), dtype=np.uint8) if masked else np.full((height, width), 255, np.uint8)
    known = rng.random((height, width)) > 0.2 * masked
    colour = (rng.random((height, width, 3)) * alpha[..., None]).astype(np.uint8)
    picture = Picture(camera(width, height), colour, *((alpha, known * np.uint8(255)) if masked else ()))
    weights, back_end, (parameters, corrections) = Loss(0.7, 2.0, 0.3, window), made(rows), leaves(rows)

    back_end.step(view(width, height, 2), back_end.prepare(picture), background, weights, KEEP_GRADIENT)
    [result] = back_end.results(wait=True)

    photo = torch.tensor((colour + (255 - alpha[..., None]) * np.array(background)) / 255).permute(2, 0, 1)
    image = reference.render(parameters, view(width, height, 2), background, corrections)
    expected = reference.loss(image, photo, torch.tensor(known).double(), weights)
    expected.backward()
    assert result.loss == pytest.approx(expected.item(), rel=1e-4)
    assert_gradients_match(back_end.read("first"), parameters.grad)


def test_a_slant_changes_the_order_as_in_the_reference(made):
    rows, fisheye, (black, still) = random_rows(13, 200, -1.5), camera(32, 30, "fisheye"), ((0.0,) * 3, torch.zeros(9))
    slanted = layout.viewpoint(fisheye, 3, 0.2, slant=(0.4, -0.2, 0.3))
    image = made(rows).render(slanted, black)
    assert np.abs(image - reference.render(torch.tensor(rows), slanted, black, still).numpy()).mean() < 1e-4
    assert np.abs(image - made(rows).render(layout.viewpoint(fisheye, 3, 0.2), black)).mean() > 1e-3


def test_blending_takes_any_number_of_channels():
    rows, channels = random_rows(6, 200), 11
    narrow = CpuBackEnd(rows)
    expected = narrow.forward(view(40, 30), (0.0,) * 3)
    d_image = np.ones_like(expected)
    narrow.backward(view(40, 30), (0.0,) * 3, expected, d_image, Rates())

    # Every extra channel repeats red, and the last takes over red's gradient.
    bins = narrow._bins
    footprints = np.hstack([bins.footprints[:, : CHANNELS + 3], bins.footprints[:, [CHANNELS] * 20]])
    wide = bins._replace(footprints=footprints.copy(), gradients=np.zeros((len(bins.owners), 32), np.float32))
    wide.sorted_used[0] = 0
    image, d_wide = np.zeros((2, channels, *expected.shape[1:]), np.float32)
    d_wide[[1, 2, -1]] = 1
    launch(blend, wide, view(40, 30).shortcuts, (0.0,) * channels, image)
    launch(unblend, wide, (0.0,) * channels, image, d_wide)

    assert image[-1] == pytest.approx(expected[0], abs=1e-6)
    assert wide.gradients[:, CHANNELS + channels - 1] == pytest.approx(bins.gradients[:, CHANNELS], abs=1e-4)
    assert wide.gradients[:, :CHANNELS] == pytest.approx(bins.gradients[:, :CHANNELS], abs=1e-3)


def test_steps_follow_torchs_adam(made):
    rows, black = random_rows(7, 60), (0.0, 0.0, 0.0)
    colour = np.random.default_rng(7).integers(0, 256, (24, 32, 3), dtype=np.uint8)
    back_end, (parameters, corrections) = made(rows), leaves(rows)
    optimiser = torch.optim.Adam([parameters], lr=1e-3, eps=1e-15)
    for step in range(1, 6):
        rate = 1e-3 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        rates = Rates(rate, 0.0, *[rate] * 5, opacity_penalty=1e-5, scale_penalty=2e-5)
        back_end.step(view(32, 24), back_end.prepare(Picture(camera(32, 24), colour)), black, Loss(), rates)
        optimiser.zero_grad()
        image = reference.render(parameters, view(32, 24), black, corrections)
        loss = reference.loss(image, torch.tensor(colour / 255).permute(2, 0, 1), torch.ones(24, 32), Loss())
        scales, opacity = parameters[:, layout.SCALE : layout.ROTATION].exp(), parameters[:, layout.OPACITY].sigmoid()
        (loss + 1e-5 * opacity.sum() + 2e-5 * scales.sum()).backward()
        optimiser.step()
    moved, expected = back_end.read("values") - rows, parameters.detach().numpy() - rows
    assert np.linalg.norm(moved - expected) < 0.02 * np.linalg.norm(expected)


def test_growth_statistics_are_the_centres_gradient(made):
    rows = random_rows(8, 1, log_scale=-1.0)
    rows[0, :3], rows[0, layout.OPACITY] = 0, 1
    back_end, black = made(rows), (0.0, 0.0, 0.0)
    d_image = np.random.default_rng(8).normal(size=(30, 40))
    go_backward(back_end, view(40, 30), black, np.stack([d_image] * 3), Rates())

    def shifted(dx, dy):
        fx, fy, cx, cy, *rest = view(40, 30).lens
        moved = view(40, 30)._replace(lens=(fx, fy, cx + dx, cy + dy, *rest))
        return (reference.render(leaves(rows)[0], moved, black, torch.zeros(9).double()).detach().numpy()).sum(0)

    pulls = [(shifted(*step) - shifted(0, 0)) / 1e-7 * d_image for step in 1e-7 * np.eye(2)]
    [statistics] = back_end.read("statistics")
    assert statistics[layout.IN_VIEW] == 1
    assert statistics[layout.PULL] == pytest.approx(np.hypot(20 * pulls[0].sum(), 15 * pulls[1].sum()), rel=1e-2)
    absolute = np.hypot(20 * np.abs(pulls[0]).sum(), 15 * np.abs(pulls[1]).sum())
    assert statistics[layout.ABSOLUTE_PULL] == pytest.approx(absolute, rel=1e-2)


def test_a_gaussians_weight_is_its_share_of_the_picture_even_where_it_spills_over(made):
    rows = random_rows(8, 1, log_scale=0.5)
    rows[0, :3], rows[0, layout.OPACITY] = 0, 1
    back_end = made(rows)
    image, _ = go_backward(back_end, view(37, 21), (0.0,) * 5, np.ones((5, 21, 37)), Rates())
    assert back_end.read("statistics")[0, layout.WEIGHT] == pytest.approx(image[4].mean(), rel=1e-4)


def test_dropout_is_a_step_without_some_gaussians_and_with_the_rest_more_opaque(made):
    rows, dropout, black = random_rows(13, 90), layout.Dropout(0.3, 0.375, 0.125, 0.5), (0.0,) * 3
    rows[:, layout.OPACITY] = -np.abs(rows[:, layout.OPACITY] / 3)
    kept, (parameters, corrections) = (np.arange(90) * 0.375 + 0.125) % 1 >= 0.3, leaves(rows)
    boosted = parameters.clone()
    boosted[:, layout.OPACITY] = (parameters[:, layout.OPACITY].sigmoid() * 2**0.5).logit()
    expected = reference.render(boosted[kept], view(40, 30), black, corrections)
    expected.sum().backward()
    back_end, seen = made(rows), view(40, 30)._replace(dropout=dropout)
    image, _ = go_backward(back_end, seen, black, np.ones((3, 30, 40)), KEEP_GRADIENT)
    assert image == pytest.approx(expected.detach().numpy(), abs=5e-3)
    assert_gradients_match(back_end.read("first"), parameters.grad)


def test_a_view_that_sees_nothing_renders_the_background_and_changes_nothing(made):
    rows = random_rows(9, 50)
    rows[:, :3] += 3 * camera(20, 20).position + 10 * np.sign(camera(20, 20).position)
    for back_end in made(rows), made(rows[:0]):
        before = back_end.read("values")
        assert (back_end.render(view(20, 20), (0.25, 0.5, 1.0)).reshape(3, -1).T == [0.25, 0.5, 1.0]).all()
        photo = back_end.prepare(Picture(camera(20, 20), np.full((20, 20, 3), 255, np.uint8)))
        back_end.step(view(20, 20), photo, (0.0, 0.0, 0.0), Loss(), Rates(*[0.1] * 7, only_visible=True))
        assert back_end.results(wait=True)[0].squared_error == pytest.approx(1)
        assert (back_end.read("values") == before).all()


def test_mcmc_noise_is_the_covariance_times_a_deviate_for_clear_gaussians_only(made):
    rows, noise = random_rows(10, 16, log_scale=0.0), np.random.default_rng(10).normal(size=48).astype(np.float32)
    rows[:, layout.OPACITY] = np.linspace(-8, 0, 16)
    back_end = made(rows)
    back_end.shake(noise, 0, 2.0)
    axes = Rotation.from_quat(rows[:, layout.ROTATION : layout.OPACITY], scalar_first=True).as_matrix()
    axes *= np.exp(rows[:, None, layout.SCALE : layout.ROTATION])
    gate = expit(-100 * (expit(rows[:, [layout.OPACITY]]) - 0.005))
    expected = 2 * gate * np.einsum("nia,nja,jn->ni", axes, axes, noise.reshape(3, 16))
    assert back_end.read("values")[:, :3] - rows[:, :3] == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_rows_are_taken_and_written_as_in_a_plain_array(made):
    rows, sources = random_rows(11, 5000), np.random.default_rng(11).integers(0, 5000, 7001)
    back_end = made(rows)
    back_end.take(sources)
    back_end.write("values", slice(3, 6), rows[:2, :3], np.array([7000, 17]))
    expected = rows[sources]
    expected[[7000, 17], 3:6] = rows[:2, :3]
    assert (back_end.read("values") == expected).all()


@pytest.mark.system
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it emulates an older x86 processor")
def test_the_kernels_are_right_on_a_processor_with_only_avx2():
    older = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-k", "not gpu", __file__], env=older, check=True)
