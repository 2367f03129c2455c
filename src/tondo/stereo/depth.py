"""One photo's depth, from its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tondo.arrays import Bools, Floats, Ints
from tondo.geometry.camera import Camera
from tondo.kernels.lanes import WIDTH
from tondo.kernels.memory import aligned_zeros
from tondo.scene.pictures import Picture
from tondo.stereo.kernels import NOISE, RADIUS, UNSEEN, aggregate, choose, match

_ENLARGEMENT = 3
_PIXELS_A_PLANE = 1.5
_MOST_PLANES = 96
_SMALL_STEP, _JUMP = 0.3, 4.0  # against the summed cost of the two best neighbours


@dataclass(frozen=True, eq=False)
class DepthMap:
    """`nearness` (H, W) is one over depth, `step` its spacing in the sweep, and `cost` 1 − the correlation."""

    picture: Picture
    nearness: Floats
    cost: Floats
    step: float

    def points(self, where: Bools) -> Floats:
        """The chosen pixels in the world, in row order."""
        rows, columns = np.nonzero(where)
        return self.picture.camera.points_at(np.stack([columns, rows], 1) + 0.5, 1 / self.nearness[rows, columns])

    def clearance(self, points: Floats) -> tuple[Floats, Ints]:
        """How many steps each point lies in front of this map's surface (NaN outside it), and its flat pixel index."""
        pixels, depths = self.picture.camera.see(points)
        inside = self.picture.camera.frames(pixels, depths)
        columns, rows = np.where(inside, pixels.T, 0).astype(np.intp)
        indices = rows * self.nearness.shape[1] + columns
        return (1 / np.where(inside, depths, np.nan) - self.nearness.ravel()[indices]) / self.step, indices


def estimate_depth(picture: Picture, neighbours: Sequence[Picture], near: float, far: float) -> DepthMap:
    """Sweep planes between two depths, judge each by the two neighbours that like it most, and smooth the choice."""
    grey = _grey(picture)
    mean, square = (cv2.blur(x, (2 * RADIUS + 1,) * 2, borderType=cv2.BORDER_REPLICATE) for x in (grey, grey * grey))
    spread = np.stack([mean, np.sqrt(np.maximum(square - mean * mean, 0) + np.float32(NOISE))])

    baseline = np.median([np.linalg.norm(other.camera.position - picture.camera.position) for other in neighbours])
    disparities = baseline * picture.camera.lens.focal[0] * (1 / near - 1 / far)
    planes = int(np.clip(np.ceil(disparities / _PIXELS_A_PLANE / WIDTH), 2, _MOST_PLANES // WIDTH)) * WIDTH
    nearness, step = np.linspace(1 / far, 1 / near, planes, retstep=True)

    costs, spare = aligned_zeros((2, *grey.shape, planes))
    costs[:] = spare[:] = UNSEEN
    for other in neighbours:
        source = np.asarray(cv2.resize(_grey(other), None, fx=_ENLARGEMENT, fy=_ENLARGEMENT), np.float32)
        match(grey, spread, source, _warp(picture.camera, other.camera), nearness.astype(np.float32), costs, spare)
    costs += spare
    spare[:] = 0
    aggregate(costs, grey, _SMALL_STEP, _JUMP, spare)
    chosen = np.empty((2, *grey.shape), np.float32)
    choose(spare, costs, chosen)
    return DepthMap(picture, chosen[0] * float(step) + 1 / float(far), chosen[1] / 2, float(step))


def _grey(picture: Picture) -> Floats:
    return np.asarray(cv2.cvtColor(picture.colour.astype(np.float32), cv2.COLOR_RGB2GRAY), np.float32) - 128


def _warp(camera: Camera, other: Camera) -> Floats:
    other_from_camera = (other.camera_from_world @ np.linalg.inv(camera.camera_from_world))[:3]
    ray_from_index = np.linalg.inv(camera.matrix) @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
    warp = other.matrix @ np.column_stack([other_from_camera[:, :3] @ ray_from_index, other_from_camera[:, 3]])
    return np.asarray(warp * [[_ENLARGEMENT], [_ENLARGEMENT], [1]], np.float32)
