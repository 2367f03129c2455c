"""Soft, distant lamps, and the light that they leave on a surface."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.rays import RayCaster
from tondo.kernels.pool import parallel_map
from tondo.simulation.mesh import Mesh, unit

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True)
class Light:
    """A round lamp. Angles are in degrees, and `colour` is the linear light that it gives a white card facing it."""

    azimuth: float
    elevation: float
    radius: float
    colour: tuple[float, float, float]
    samples: int

    @property
    def direction(self) -> Floats:
        return bearing(self.azimuth, self.elevation)

    def spread(self) -> Floats:
        """Directions (samples, 3) that cover the lamp evenly."""
        step = np.arange(self.samples)[:, None]
        cosine = 1 - (step + 0.5) / self.samples * (1 - np.cos(np.radians(self.radius)))
        side = bearing(self.azimuth + 90, 0)
        outward = np.cos(step * _GOLDEN_ANGLE) * side + np.sin(step * _GOLDEN_ANGLE) * np.cross(self.direction, side)
        return unit(cosine * self.direction + np.sqrt(1 - cosine**2) * outward)


STUDIO_LIGHTS = (
    Light(-128, 36, 15, (1.02, 0.94, 0.82), 16),  # key
    Light(-10, 20, 22, (0.14, 0.16, 0.20), 6),  # fill
    Light(85, 28, 16, (0.52, 0.52, 0.54), 10),  # back
    Light(0, 90, 115, (0.22, 0.22, 0.22), 28),  # the room
)
# Two on each side of the cameras, which stand over the x axis, and what the ceiling throws back.
SOFT_BOXES = (
    *(Light(side * 38, 16, 14, (0.36, 0.36, 0.36), 7) for side in (-1, 1)),
    *(Light(side * 112, 40, 14, (0.36, 0.36, 0.36), 9) for side in (-1, 1)),
    Light(0, 90, 62, (0.14, 0.14, 0.14), 10),
)


def flash(elevation: float) -> tuple[Light]:
    """The only lamp, just above a camera that stands at that elevation over the x axis."""
    return (Light(0, elevation + 1.5, 0.5, (0.8, 0.8, 0.8), 1),)


def bearing(azimuth: float, elevation: float) -> Floats:
    """The unit vector `azimuth` degrees anticlockwise from x, and `elevation` degrees above the horizon."""
    around, above = np.radians(azimuth), np.radians(elevation)
    return np.array([np.cos(around) * np.cos(above), np.sin(around) * np.cos(above), np.sin(above)])


def illuminate(
    mesh: Mesh,
    caster: RayCaster,
    lights: Sequence[Light],
    room_from_mesh: Floats | None = None,
    clearness: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The linear light (N, 3) that falls on each vertex, and the share (N, lights) of each lamp that it sees.

    Neither depends on the viewpoint, so shadows are traced once for all cameras. The rotation `room_from_mesh` (3, 3)
    turns the mesh under the lamps, and `clearness` (F,) is the share of light that each face lets through."""
    # A ray that meets nothing has face −1, and so reads the last entry.
    passing = np.append(np.zeros(len(mesh.faces)) if clearness is None else clearness, 1)
    lifted = mesh.vertices + mesh.normals * 1e-3 * np.ptp(mesh.vertices, axis=0).max()

    def incidence(direction: Floats) -> Floats:
        cosine = np.maximum(mesh.normals @ direction, 0)
        facing = np.flatnonzero(cosine)
        cosine[facing] *= passing[caster.cast(lifted[facing], direction).face]
        return cosine

    falling, seen = np.zeros((len(lifted), 3)), []
    for light in lights:
        spread = light.spread()
        cosines = np.array(parallel_map(incidence, list(spread if room_from_mesh is None else spread @ room_from_mesh)))
        falling += np.outer(cosines.sum(axis=0) / np.maximum(spread @ light.direction, 0).sum(), light.colour)
        seen.append((cosines > 0).mean(axis=0))
    return falling, np.stack(seen, axis=1)
