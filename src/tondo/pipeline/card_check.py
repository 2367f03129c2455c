"""The card's kernels against their references, on a tiny scene. It runs in a child, since a driver may crash."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike

from tondo.arrays import Floats
from tondo.child import Message, serve
from tondo.device import CPU, Device
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at
from tondo.nerf.gpu import plain
from tondo.nerf.layout import START_OF, grid_levels
from tondo.progress import Progress
from tondo.scene.pictures import Picture
from tondo.splat.raster import reference
from tondo.splat.raster.back_end import PARTS, back_end_on
from tondo.splat.raster.cpu.back_end import CpuBackEnd
from tondo.splat.raster.layout import (
    CORRECTIONS,
    HIGHER_BANDS,
    ROTATION,
    SCALE,
    Dropout,
    Loss,
    Rates,
    columns,
    viewpoint,
)
from tondo.stereo.depth import estimate_depth, refine_depth

TOLERANCE = 0.003  # a Gaussian at the very edge of 1/255 may count on one side only
_WIDTH, _HEIGHT, _GAUSSIANS = 45, 27, 200
_BACKGROUND = 0.2, 0.5, 0.7


def errors(card: Device) -> Iterator[tuple[str, float]]:
    """What was compared, and the size of the difference as a share of the size of the right answer."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(_GAUSSIANS, columns(3))).astype(np.float32)
    rows[:, SCALE:ROTATION] = 0.7 * rows[:, SCALE:ROTATION] - 2.5
    rows[:3, SCALE:ROTATION] += 2  # larger than the picture
    rows[:, HIGHER_BANDS:] *= 0.3
    picture = Picture(_camera(0.0), random.integers(0, 256, (_HEIGHT, _WIDTH, 3), np.uint8))
    yield from _against_reference(card, rows, picture, Loss(0.7, 2.0, 0.3, 5), Loss())
    for model, params in ("FISHEYE", (0.29, 0.27, 0.47, 0.32)), ("EQUIRECTANGULAR", (2, _HEIGHT / _WIDTH)):
        lens = Lens(model, _WIDTH, _HEIGHT, tuple(_WIDTH * value for value in params))
        among = Camera(lens, look_at(np.array([0.3, -0.6, 0.1]), np.zeros(3)))
        yield from _against_reference(card, rows[3:40], Picture(among, picture.colour), Loss(window=5))
    yield from _against_cpu(card, rows, picture, random.standard_normal(480, np.float32))
    yield from _stereo(card, picture)
    yield from _hash_encoding(random)


def _against_reference(card: Device, rows: Floats, picture: Picture, *losses: Loss) -> Iterator[tuple[str, float]]:
    view, back_end = viewpoint(picture.camera, 3, 0.2, (1.1, 0.9, 1.0)), back_end_on(card, rows)
    leaves = torch.tensor(rows).double().requires_grad_(), torch.zeros(CORRECTIONS).double().requires_grad_()
    image = reference.render(leaves[0], view, (*_BACKGROUND, 0.0, 0.0), leaves[1])
    yield "the picture", _error(back_end.render(view, (*_BACKGROUND, 0.0, 0.0)), image.detach())
    photo = torch.tensor(picture.colour / 255).permute(2, 0, 1)
    for weights in losses:
        # With no memory in the first moment, a step leaves its gradient there.
        back_end.step(view, back_end.prepare(picture), _BACKGROUND, weights, Rates(betas=(0.0, 0.9)))
        [result], loss = (
            back_end.results(wait=True),
            reference.loss(image[:3], photo, torch.ones_like(photo[0]), weights),
        )
        gradients = torch.autograd.grad(loss, leaves, retain_graph=True)
        yield "the loss", _error(result.loss, loss.item())
        yield "the gradients", _error(back_end.read("first"), gradients[0])
        yield "the camera's gradients", _error(result.d_corrections, gradients[1])


def _against_cpu(card: Device, rows: Floats, picture: Picture, noise: Floats) -> Iterator[tuple[str, float]]:
    pair = back_end_on(card, rows), CpuBackEnd(rows)
    for back_end in pair:
        back_end.write("second", slice(None), 1e-6)  # or Adam's first step would be the mere sign of rounding errors
        rates = Rates(0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 1e-4, 1e-4)
        view = viewpoint(picture.camera, 2, 0.2)._replace(dropout=Dropout(0.2, 0.375, 0.0625, 0.3))
        back_end.step(view, back_end.prepare(picture), _BACKGROUND, Loss(), rates)
        back_end.shake(noise, 3, 1e3)
    for part, start in zip(PARTS, (rows, *np.array([0, 0.999e-6, 0])), strict=True):
        yield f"the update of {part}", _error(pair[0].read(part) - start, pair[1].read(part) - start)


def _stereo(card: Device, picture: Picture) -> Iterator[tuple[str, float]]:
    others = [Picture(_camera(0.2 * side), np.roll(picture.colour, 3 * side, 1)) for side in (-1, 1)]
    base = np.full((_HEIGHT, _WIDTH), 0.4, np.float32)
    # Sweeps of 16, 32, 48 and 96 planes each compile differently.
    sweeps = [partial(estimate_depth, picture, others, near, 9.0) for near in (1.0, 0.13, 0.06)]
    for sweep in partial(refine_depth, picture, others, base, 0.4), *sweeps:
        ours, right = sweep(card).nearness, sweep(CPU).nearness  # a tie between two depths may go either way
        yield "stereo", float(np.quantile(np.abs(ours / right - 1), 0.9))


def _hash_encoding(random: Generator) -> Iterator[tuple[str, float]]:
    from tondo.kernels.gpu import CARD
    from tondo.nerf.gpu.grid import encode

    levels = grid_levels(128)
    arrays = random.random((3, 45), np.float32), levels[:-1], random.random(levels[-1, START_OF], np.float32)
    found = []
    for function, device in (encode, CARD), (plain.encode, torch.device("cpu")):
        positions, rows, grids = (torch.tensor(array, device=device) for array in arrays)
        features = function(positions.requires_grad_(), rows, grids.requires_grad_())
        found.append([features, *torch.autograd.grad(features.square().sum(), (positions, grids))])
    for ours, right in zip(*found, strict=True):
        yield "the hash encoding", _error(ours.numpy(force=True), right.numpy(force=True))


def _camera(sideways: float) -> Camera:
    lens = Lens.pinhole(_WIDTH, _HEIGHT, 40, 37, 21.1, 14.3)
    return Camera(lens, look_at(np.array([-sideways, -2.7, 0.1]), np.array([-sideways, 0, 0])))


def _error(ours: ArrayLike, right: ArrayLike) -> float:
    return float(np.linalg.norm(np.asarray(ours) - np.asarray(right)) / np.linalg.norm(right))


def _check(request: Message, progress: Progress) -> Message:
    wrong = (what for what, error in errors(Device(request["card"], 2**20)) if not error < TOLERANCE)
    return {"wrong": next(wrong, None)}


if __name__ == "__main__":
    serve(_check)
