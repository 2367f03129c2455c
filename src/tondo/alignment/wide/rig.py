"""Wide lenses on a rigid mount, and the features that they saw. Pixels are at the working size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import rigid

PANORAMA, FISHEYE = "EQUIRECTANGULAR", "OPENCV_FISHEYE"
_TABLE = np.linspace(0, np.radians(150), 3000)


@dataclass(frozen=True, eq=False)
class Rig:
    """`mounts` (C, 4, 4) are `lens_from_frame`: the identity, but for the lenses at the `back`.

    `radii` (C,) are those of the image circles. Lenses that are `held` came from a calibration.
    """

    lenses: tuple[Lens, ...]
    mounts: Floats
    back: tuple[bool, ...]
    radii: Floats
    held: bool = False

    @property
    def focal(self) -> float:
        """Pixels a radian, which turns every threshold in pixels into an angle."""
        return float(np.mean([lens.focal[0] for lens in self.lenses]))

    @property
    def solves_lenses(self) -> bool:
        return not self.held and self.lenses[0].fisheye

    def zoomed(self, factor: float) -> "Rig":
        def zoom(lens: Lens) -> Lens:
            return replace(lens, params=(factor * lens.params[0], factor * lens.params[1], *lens.params[2:]))

        return replace(self, lenses=tuple(map(zoom, self.lenses)))

    def rolled(self, angle: float) -> "Rig":
        """With the back lenses facing straight back, and turned by `angle` about their axes."""
        cos, sin = np.cos(angle), np.sin(angle)
        back_from_front = rigid([[-cos, -sin, 0], [-sin, cos, 0], [0, 0, -1]], np.zeros(3))
        return replace(self, mounts=np.array([back_from_front if back else np.eye(4) for back in self.back]))

    def rays(self, lens: Ints, pixels: Floats) -> tuple[Floats, Floats]:
        """Where the rays through `pixels` (N, 2) start, and their unit directions, in the frame's axes."""
        starts, directions = np.zeros((2, len(pixels), 3))
        for number, (own, mount) in enumerate(zip(self.lenses, self.mounts, strict=True)):
            rows = lens == number
            directions[rows] = _unproject(own, pixels[rows]) @ mount[:3, :3]
            starts[rows] = -mount[:3, 3] @ mount[:3, :3]
        return starts, directions


@dataclass(frozen=True, eq=False)
class Spots:
    """Every feature of every frame, in frame order: its `frame`, `photo` and `lens` (N,), and its `pixel` (N, 2)."""

    frame: Ints
    photo: Ints
    lens: Ints
    pixel: Floats

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Ints | slice) -> "Spots":
        return Spots(self.frame[rows], self.photo[rows], self.lens[rows], self.pixel[rows])

    @staticmethod
    def joined(parts: Sequence["Spots"]) -> "Spots":
        return Spots(*map(np.concatenate, zip(*((p.frame, p.photo, p.lens, p.pixel) for p in parts), strict=True)))


def equidistant(size: tuple[int, int], circle: Sequence[float], degrees: float) -> Lens:
    """The ideal fisheye that spreads `degrees` across the circle (x, y, radius)."""
    x, y, radius = map(float, circle)
    focal = radius / float(np.radians(degrees / 2))
    return Lens(FISHEYE, *size, (focal, focal, x, y, 0.0, 0.0, 0.0, 0.0))


def panorama(size: tuple[int, int]) -> Lens:
    return Lens(PANORAMA, *size, (float(size[0]), float(size[1])))


def field_degrees(lens: Lens, radius: float) -> float:
    """Across a fisheye's circle."""
    return float(2 * np.degrees(np.arccos(_unproject(lens, np.add([lens.centre], [radius, 0]))[0, 2])))


def _unproject(lens: Lens, pixels: Floats) -> Floats:
    """A table inverts a symmetric lens a hundred times faster than `Lens.unproject`, and gives every pixel a ray."""
    if not lens.fisheye:
        return lens.unproject(pixels)
    along = lens.project(np.column_stack([np.sin(_TABLE), 0 * _TABLE, np.cos(_TABLE)]))[:, 0]
    bent, slopes = (along - lens.centre[0]) / lens.focal[0], (pixels - lens.centre) / lens.focal
    radii = np.hypot(*slopes.T) + 1e-12
    angles = np.interp(radii, bent[np.isfinite(bent)], _TABLE[np.isfinite(bent)])
    return np.column_stack([slopes * (np.sin(angles) / radii)[:, None], np.cos(angles)])
