"""Where the cameras stand."""

from collections.abc import Sequence

import numpy as np

from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at
from tondo.simulation.lights import bearing

_FOCAL = 1.6  # in lengths of the photo's shorter side


def rings(
    photos: int,
    size: tuple[int, int],
    centre: Sequence[float],
    radius: float,
    rng: np.random.Generator,
    elevations: Sequence[float] = (14, 34),
) -> list[Camera]:
    """A photographer's walk round a ball of `radius`: once at each of `elevations`, with an unsteady aim."""
    focal = _FOCAL * min(size)
    lens = Lens.pinhole(*size, focal, focal, size[0] / 2, size[1] / 2)
    distance = radius * np.hypot(1, 2 * _FOCAL)
    cameras = []
    for ring, steps in enumerate(np.array_split(np.arange(photos), len(elevations))):
        for step in range(len(steps)):
            azimuth = -80 + 360 * (step + ring / 2) / len(steps) + rng.normal(0, 1)
            eye = centre + distance * rng.normal(1, 0.015) * bearing(azimuth, rng.normal(elevations[ring], 1.5))
            target = centre + rng.normal(0, 0.015 * radius, 3)
            cameras.append(Camera(lens, look_at(eye, target, np.array([0.0, 0.0, 1.0]))))
    return cameras
