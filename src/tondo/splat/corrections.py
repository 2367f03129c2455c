"""Each training photo's own exposure and pose, learned beside the Gaussians and held to zero mean."""

from typing import NamedTuple

import cv2
import numpy as np

from tondo.arrays import Floats
from tondo.geometry.camera import Camera
from tondo.geometry.transforms import rigid
from tondo.scene.views import Scene
from tondo.splat.raster.formulas import adam
from tondo.splat.raster.layout import CORRECTIONS, GAIN, SHIFT, TURN, Triple

_BETAS = (0.6, 0.95)  # a short memory, as a photo comes up only once an epoch


class CorrectionRates(NamedTuple):
    """The largest change at one sight of a photo, in radians and in the logarithm of gain."""

    pose: float = 0.0
    gain: float = 0.0
    pose_decay: float = 0.0


class Corrections:
    """`state` (photo, 4, CORRECTIONS) holds the values, Adam's two moments and the count of steps."""

    def __init__(self, scene: Scene, depth: float) -> None:
        self.state = np.zeros((len(scene.views), 4, CORRECTIONS))
        self._depth = depth
        self._gauge = _gauge(scene, depth)

    def camera(self, index: int, camera: Camera) -> Camera:
        values = self.state[index, 0]
        correction = rigid(cv2.Rodrigues(values[TURN:GAIN])[0], values[SHIFT:TURN] * self._depth)
        return Camera(camera.lens, correction @ camera.camera_from_world)

    def gain(self, index: int) -> Triple:
        red, green, blue = np.exp(self.state[index, 0, GAIN:]).tolist()
        return red, green, blue

    def update(self, index: int, gradient: Floats, rates: CorrectionRates) -> None:
        values, first, second, count = self.state[index]
        direction, first[:], second[:] = adam(gradient, first, second, _BETAS)
        count += 1
        direction *= np.sqrt(1 - _BETAS[1] ** count) / (1 - _BETAS[0] ** count)
        values[:GAIN] -= rates.pose * direction[:GAIN] + rates.pose_decay * values[:GAIN]
        values[GAIN:] -= rates.gain * direction[GAIN:]

    def recentre(self) -> None:
        """Take out what all photos share: it would move, resize or tint the model, and explain nothing."""
        values = self.state[:, 0]
        values[:, GAIN:] -= values[:, GAIN:].mean(0)
        values[:, :GAIN] -= (self._gauge @ (self._gauge.T @ values[:, :GAIN].ravel())).reshape(-1, GAIN)


def _gauge(scene: Scene, depth: float) -> Floats:
    """Orthonormal columns that span the pose corrections which only shift, turn or scale the whole scene."""
    poses = np.array([view.camera.camera_from_world[:3] for view in scene.views])
    rotations, translations = poses[:, :, :3], poses[:, :, 3:] / depth
    effects = np.zeros((len(poses), GAIN, 7))
    effects[:, SHIFT:TURN, :3] = effects[:, TURN:GAIN, 3:6] = rotations
    effects[:, SHIFT:TURN, 3:6] = np.cross(translations, rotations, axis=1)
    effects[:, SHIFT:TURN, 6:] = translations
    return np.linalg.qr(effects.reshape(-1, 7))[0]
