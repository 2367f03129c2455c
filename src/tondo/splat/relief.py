"""A splat's depth and normals.

Along the rays through a Gaussian, its densest places form a plane whose normal is its inverse covariance times the line
of sight. Blending those planes, rather than the centres' depths, keeps a large, slanted Gaussian from becoming a step.
"""

from dataclasses import dataclass, replace

import numpy as np

from tondo.arrays import Floats
from tondo.device import CPU, Device
from tondo.geometry.camera import Camera
from tondo.geometry.gaussians import Gaussians
from tondo.geometry.harmonics import BAND_0
from tondo.geometry.transforms import rotation_from_wxyz
from tondo.splat.model import SplatModel
from tondo.splat.raster.layout import Shortcuts

_NEAR_SIDE = Shortcuts(opaque=0.5)  # a hundredth of an object's far side would move the depth by pixels
_STEEPEST = 0.1  # the cosine of 84°


@dataclass(frozen=True, eq=False)
class Relief:
    """`depth` (H, W) as a render has it, and unit `normals` (H, W, 3) in the camera's frame. 0 unless opaque."""

    depth: Floats
    normals: Floats


def relief(gaussians: Gaussians, camera: Camera, device: Device = CPU) -> Relief:
    axes, sight = rotation_from_wxyz(gaussians.wxyz), gaussians.means - camera.position
    sharpness = np.exp(2 * (gaussians.log_scales.min(axis=1, keepdims=True) - gaussians.log_scales).astype(float))
    away = np.einsum("nca,na->nc", axes, sharpness * np.einsum("nca,nc->na", axes, sight))
    away /= np.linalg.norm(away, axis=1, keepdims=True) + 1e-300
    offsets = np.einsum("nc,nc->n", away, sight)
    unit = offsets.max(initial=1e-30)

    def blended(values: Floats) -> tuple[Floats, Floats, Floats]:
        """Values from 0 to 1 take the colours' place."""
        harmonics = ((values - 0.5) / BAND_0).astype(np.float32)[:, None]
        rendering = SplatModel(replace(gaussians, harmonics=harmonics), device).render(camera, _NEAR_SIDE)
        return rendering.colour, rendering.depth, rendering.alpha

    turned, centres, alpha = blended((1 + away @ camera.camera_from_world[:3, :3].T) / 2)
    turned, offset = 2 * turned - alpha[..., None], blended(np.outer(offsets / unit, np.ones(3)))[0][..., 0] * unit
    rows, columns = np.indices(alpha.shape)
    pixels = np.column_stack([columns.ravel(), rows.ravel()]) + 0.5
    rays = Camera(camera.lens, np.eye(4)).points_at(pixels, np.ones(alpha.size)).reshape(*alpha.shape, 3)
    slant, lengths = np.einsum("yxc,yxc->yx", turned, rays), np.linalg.norm(turned, axis=2)
    depth = np.where(slant > _STEEPEST * alpha, offset / np.maximum(slant, 1e-9), centres)
    solid = alpha >= 1 - _NEAR_SIDE.opaque
    return Relief((depth * solid).astype(np.float32), -turned * (solid / np.maximum(lengths, 1e-9))[..., None])
