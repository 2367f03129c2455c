"""The two kinds of lens that can be calibrated, and how each projects. `values` begin with the kind's `terms`."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from tondo.arrays import Floats
from tondo.formats.lens_file import lens_from_terms
from tondo.geometry.lens import PARAMETERS, Lens
from tondo.geometry.transforms import look_at

_POWERS = np.arange(3, 11, 2)  # of the angle from the axis, that a fisheye's k1 to k4 multiply
_ANGLES = np.linspace(0, 0.95 * np.pi, 700)


class Kind(ABC):
    terms: tuple[str, ...]
    radial: tuple[str, ...]
    tangential: tuple[str, ...] = ()
    focals: Floats  # to start from, in lengths of the picture's longer side
    pose_steps: int  # of Gauss and Newton, after `place`

    @abstractmethod
    def lens(self, values: Floats, size: tuple[int, int]) -> Lens: ...

    @abstractmethod
    def rays(self, pixels: Floats, values: Floats) -> Floats:
        """(N, 3), of any length. They are finite even where the lens has folded back."""

    @abstractmethod
    def place(self, points: Floats, pixels: Floats, values: Floats) -> Floats:
        """A flat board's pose (6,): a rotation vector, then a translation."""

    @abstractmethod
    def project(self, points: Floats, pose: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The pixels (N, 2), and their slopes (2 N, 6 + terms) by the pose and then by the lens."""


class _Ordinary(Kind):
    terms = tuple(PARAMETERS["FULL_OPENCV"].split())  # OpenCV's order too
    radial, tangential = ("k1", "k2", "k3"), ("p1", "p2")
    focals, pose_steps = np.geomspace(0.4, 12.8, 6), 2

    def lens(self, values: Floats, size: tuple[int, int]) -> Lens:
        return lens_from_terms(*size, [*np.abs(values[:2]).tolist(), *values[2 : len(self.terms)].tolist()])

    def rays(self, pixels: Floats, values: Floats) -> Floats:
        slopes = cv2.undistortPoints(pixels[:, None], *opencv_lens(values))[:, 0]
        return np.asarray(np.pad(slopes, ((0, 0), (0, 1)), constant_values=1), float)

    def place(self, points: Floats, pixels: Floats, values: Floats) -> Floats:
        return np.asarray(np.concatenate(cv2.solvePnP(points, pixels, *opencv_lens(values))[1:]).ravel(), float)

    def project(self, points: Floats, pose: Floats, values: Floats) -> tuple[Floats, Floats]:
        pixels, slopes = cv2.projectPoints(points, pose[:3], pose[3:], *opencv_lens(values))
        return np.asarray(pixels[:, 0], float), np.asarray(slopes, float)


class _Fisheye(Kind):
    """Kannala and Brandt's. OpenCV's own functions for it divide by depth, and so end at 90° from the axis."""

    terms = tuple(PARAMETERS["OPENCV_FISHEYE"].split())
    radial = terms[4:]
    focals, pose_steps = np.geomspace(0.15, 4.8, 11), 4

    def lens(self, values: Floats, size: tuple[int, int]) -> Lens:
        return Lens("OPENCV_FISHEYE", *size, (*np.abs(values[:2]).tolist(), *values[2:8].tolist()))

    def rays(self, pixels: Floats, values: Floats) -> Floats:
        offsets = (pixels - values[2:4]) / values[:2]
        radii = np.hypot(*offsets.T).clip(1e-12)
        angles = fisheye_angles(radii, values)
        return np.column_stack([offsets * (np.sin(angles) / radii)[:, None], np.cos(angles)])

    def place(self, points: Floats, pixels: Floats, values: Floats) -> Floats:
        slopes, aim = facing(self.rays(pixels, values))
        _, turn, shift = cv2.solvePnP(points, slopes, np.eye(3), np.zeros(4))
        return np.append(cv2.Rodrigues(aim.T @ cv2.Rodrigues(turn)[0])[0], aim.T @ shift).astype(float)

    def project(self, points: Floats, pose: Floats, values: Floats) -> tuple[Floats, Floats]:
        rotation, by_turn = cv2.Rodrigues(pose[:3])
        seen, focal, bends = points @ rotation.T + pose[3:], values[:2], values[4:8]
        seen[:, 0] += 1e-12 * (seen[:, 0] == 0)  # the axis itself has no direction
        aside, depth = np.hypot(seen[:, :1], seen[:, 1:2]), seen[:, 2:]
        outward, angle = seen[:, :2] / aside, np.arctan2(aside, depth)
        powers = angle**_POWERS
        radius, growth = angle + powers @ bends[:, None], 1 + growth_terms(angle[:, 0]) @ bends[:, None]
        # A move outward or in depth changes the radius, and a move round the axis carries the pixel round with it.
        around = outward[:, ::-1] * (-1, 1)
        by_radius = growth * np.hstack([outward * depth, -aside]) / (aside**2 + depth**2)
        by_circle = np.hstack([around * radius / aside, 0 * depth])
        by_point = focal[:, None] * (outward[..., None] * by_radius[:, None] + around[..., None] * by_circle[:, None])
        slopes = (
            by_point @ np.einsum("tij,nj->nit", by_turn.reshape(3, 3, 3), points),
            by_point,
            (outward * radius)[..., None] * np.eye(2),
            np.tile(np.eye(2), (len(points), 1, 1)),
            (focal * outward)[..., None] * powers[:, None],
        )
        return focal * outward * radius + values[2:4], np.concatenate(slopes, axis=2).reshape(2 * len(points), -1)


ORDINARY, FISHEYE = _Ordinary(), _Fisheye()


def opencv_lens(values: Floats) -> tuple[Floats, Floats]:
    """An ordinary lens's camera matrix and distortion terms."""
    fx, fy, cx, cy = values[:4]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), values[4 : len(ORDINARY.terms)]


def facing(rays: Floats) -> tuple[Floats, Floats]:
    """The slopes (N, 2) of unit `rays` in a pinhole camera that is turned to face them, and that turn (3, 3)."""
    aim = look_at(np.zeros(3), rays.mean(0))[:3, :3]
    turned = rays @ aim.T
    return turned[:, :2] / turned[:, 2:].clip(0.1), aim


def growth_terms(angles: Floats) -> Floats:
    """(N, 4): what each of a fisheye's k1 to k4 adds to the rate at which the radius grows with the angle."""
    return np.asarray(_POWERS * angles[:, None] ** (_POWERS - 1))


def fisheye_angles(radii: Floats, values: Floats) -> Floats:
    """From the axis, at `radii` in focal lengths. Past the polynomial's turning point they go on growing."""
    growth = (1 + growth_terms((_ANGLES[1:] + _ANGLES[:-1]) / 2) @ values[4:8]).clip(0.05)
    return np.asarray(np.interp(radii, np.append(0, np.cumsum(growth) * _ANGLES[1]), _ANGLES))
