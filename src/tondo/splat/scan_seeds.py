"""Seeds from a laser scan. It gives the depths, and the photos give the colours and say where detail is needed."""

from dataclasses import replace

import numpy as np

from tondo.arrays import Bools, Floats
from tondo.geometry.cloud import Cloud
from tondo.geometry.shape import Shape
from tondo.splat.model import SplatModel
from tondo.splat.raster.layout import Shortcuts
from tondo.splat.seeds import round_gaussians, sampled, spacing_of
from tondo.stereo.checks import on_patches
from tondo.stereo.depth import DepthMap

_MOST_DISCS = 250_000
_NEAR_SIDE = Shortcuts(opaque=0.5)
_CLEARLY_NEARER, _GOOD_MATCH, _LEAST_PIXELS = 3, 0.4, 60


def as_discs(scan: Shape) -> SplatModel:
    """The scan as a closed surface that can be rendered."""
    part = sampled(scan, _MOST_DISCS)
    assert part.normals is not None
    grey = np.full(part.points.shape, 128, np.uint8)
    discs = round_gaussians(Cloud(part.points, grey), 0.8 * spacing_of(part.points) + 1e-9, 0.9, bands=1)
    x, y, z = (part.normals * np.copysign(1, part.normals[:, 2:])).T
    discs.wxyz[:], discs.log_scales[:, 2] = np.column_stack([1 + z, -y, x, 0 * z]), discs.log_scales[:, 2] - 3
    return SplatModel(discs)


def on_scan(one: DepthMap, sure: Bools, discs: SplatModel) -> tuple[DepthMap, Bools]:
    """The scan's depth replaces stereo's, unless stereo is sure of something nearer that the scanner missed."""
    rendering = discs.render(one.picture.camera, _NEAR_SIDE)
    covered = rendering.alpha > 0.5
    nearness: Floats = 1 / np.where(covered, rendering.depth, np.inf)
    nearer = sure & (one.cost < _GOOD_MATCH) & (one.nearness > nearness + _CLEARLY_NEARER * one.step)
    covered &= ~on_patches(one, nearer, _LEAST_PIXELS)
    known = True if one.picture.known is None else one.picture.known > 0
    cost = np.where(covered, np.float32(0), one.cost)
    return replace(one, nearness=np.where(covered, nearness, one.nearness), cost=cost), sure | (covered & known)
