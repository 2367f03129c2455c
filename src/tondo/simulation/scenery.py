"""What the simulated studio's cameras see."""

import threading
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.simulation.lights import SOFT_BOXES
from tondo.simulation.options import TurntableOptions
from tondo.simulation.rig import spin
from tondo.simulation.studio import Studio
from tondo.simulation.turntable import Furnishings, furnish, tilted_by

_LONGEST_TRACED = 1100
_GEAR_ERROR = 0.25  # degrees


class Scenery(Protocol):
    def light(self, camera: int, angle: float, tilt: float, gloss: float) -> Floats:
        """Linear (H, W, 3), at any size. Cameras count from 1, and `gloss` multiplies the highlights."""


class TracedScenery:
    def __init__(self, options: TurntableOptions) -> None:
        self._options, self._lock = options, threading.Lock()
        self._placed = lru_cache(2)(self._place)
        self._studio = lru_cache(2)(self._build)

    def camera(self, number: int, angle: float, tilt: float) -> Camera:
        """The truth, in the disc's frame."""
        mounted = self._furnishings.cameras[number - 1]
        return Camera(mounted.lens, mounted.camera_from_world @ _room_from_disc(angle, tilt))

    def light(self, camera: int, angle: float, tilt: float, gloss: float) -> Floats:
        with self._lock:
            studio, true = self._placed(angle, tilt, gloss), self.camera(camera, angle, tilt)
        return traced(studio, true) * np.float32(self._furnishings.gains[camera - 1])

    @cached_property
    def _furnishings(self) -> Furnishings:
        return furnish(self._options)

    def _place(self, angle: float, tilt: float, gloss: float) -> Studio:
        return self._studio(gloss).placed(_room_from_disc(angle, tilt))

    def _build(self, gloss: float) -> Studio:
        subject, props, room, *_ = self._furnishings
        return Studio(subject, SOFT_BOXES, props, room).with_gloss(gloss)


def traced(studio: Studio, camera: Camera) -> Floats:
    """The light on a sensor, at a fraction of its size if that is large."""
    lens = camera.lens
    times = -(-max(lens.width, lens.height) // _LONGEST_TRACED)
    small = lens.resized(lens.width // times, lens.height // times)
    if lens.model == "SIMPLE_RADIAL" and small.model != lens.model:  # its sides did not divide evenly
        small = Lens(lens.model, small.width, small.height, (small.focal[0], *small.centre, lens.params[3]))
    return studio.expose(Camera(small, camera.camera_from_world))[0]


def _room_from_disc(angle: float, tilt: float) -> Floats:
    """The disc does not stand quite where the motor counts it to be."""
    return tilted_by(tilt) @ spin((0, 0, angle + _GEAR_ERROR * np.sin(np.radians(7 * angle))))
