"""The least-squares problem of one lens and one board. Each photo's pose is eliminated, leaving a few unknowns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from scipy.optimize import least_squares

from tondo.arrays import Floats
from tondo.calibration.boards import Sighting
from tondo.calibration.lens_kinds import ORDINARY, Kind

LENS_TERMS = ORDINARY.terms
BOARD_TERMS = ("bow_across", "bow_down", "twist", "stretch")  # paper is never flat, nor a printer's feed exact
PINHOLE = LENS_TERMS[:4]


@dataclass(frozen=True)
class Fit:
    """`values` of all `terms`, of which the `free` were fitted, and each photo's errors and their slopes."""

    kind: Kind
    values: Floats
    free: tuple[str, ...]
    errors: list[Floats]  # (2 × corners,) pixels
    slopes: list[Floats]  # (2 × corners, len(terms)), with the pose following

    @property
    def terms(self) -> tuple[str, ...]:
        return self.kind.terms + BOARD_TERMS

    @property
    def rms(self) -> float:
        """The distance from a corner to its projection, as OpenCV reports it."""
        return float(np.sqrt(2 * np.mean(np.concatenate(self.errors) ** 2)))

    @property
    def photo_rms(self) -> Floats:
        return np.array([np.sqrt(2 * np.mean(errors**2)) for errors in self.errors])

    @cached_property
    def covariance(self) -> Floats:
        """Of all `terms`. Errors within a photo are alike, so this resamples whole photos: the jackknife.

        Few photos can agree by luck, so no direction gets less than independent errors would give it.
        """
        count, errors = len(self.errors), np.concatenate(self.errors)
        variance = errors @ errors / max(1, len(errors) - 6 * count - len(self.free))
        root = self._inverse_root(self._normals.sum(0), self.free)
        columns = _columns(self.kind, self.free)
        whitened = np.linalg.solve(root[columns], self.without_each(self.free)[:, columns].T)
        spreads, directions = np.linalg.eigh((count - 1) * np.cov(whitened, bias=True))
        scaled = root @ directions * np.sqrt(np.maximum(spreads, variance))
        covariance: Floats = scaled @ scaled.T
        return covariance

    def without_each(self, terms: Sequence[str]) -> Floats:
        """(photos, values): to first order, the values if only `terms` were fitted and that photo were left out."""
        start = self.values * np.isin(self.terms, terms)
        gradients = np.array([slopes.T @ self._errors_at(at, start) for at, slopes in enumerate(self.slopes)])
        roots = self._inverse_root(self._normals.sum(0) - self._normals, terms)
        values: Floats = start - (roots @ roots.swapaxes(1, 2) @ (gradients.sum(0) - gradients)[..., None])[..., 0]
        return values

    def held_out_costs(self, terms: Sequence[str]) -> Floats:
        """How badly `terms` predict each photo from the others."""
        return np.array([np.sum(self._errors_at(*each) ** 2) for each in enumerate(self.without_each(terms))])

    @cached_property
    def _normals(self) -> Floats:
        return np.array([slopes.T @ slopes for slopes in self.slopes])

    def _errors_at(self, photo: int, values: Floats) -> Floats:
        return self.errors[photo] + self.slopes[photo] @ (values - self.values)

    def _inverse_root(self, normal: Floats, terms: Sequence[str]) -> Floats:
        """R, with R Rᵀ the inverse of `normal` over `terms`. What the photos leave open comes out huge, not zero."""
        columns = _columns(self.kind, terms)
        part = normal[..., columns, :][..., columns]
        scale = np.sqrt(np.diagonal(part, axis1=-2, axis2=-1).clip(1e-30))[..., None]
        strengths, directions = np.linalg.eigh(part / scale / scale.swapaxes(-1, -2))
        root = np.zeros((*normal.shape[:-1], len(columns)))
        root[..., columns, :] = directions / scale / np.sqrt(strengths.clip(1e-14))[..., None, :]
        return root


def _columns(kind: Kind, terms: Sequence[str]) -> list[int]:
    return [(kind.terms + BOARD_TERMS).index(term) for term in terms]


def fit_terms(
    sightings: Sequence[Sighting],
    start: Floats,
    free: tuple[str, ...],
    kind: Kind,
    most_steps: int = 40,
    tether: Floats | None = None,
) -> Fit:
    """Refine the `free` terms from `start`. The others are zero. `tether` (N, terms) times them counts as error too."""
    columns = _columns(kind, free)
    pulls = np.zeros((0, len(columns))) if tether is None else tether[:, columns]

    @lru_cache(1)
    def at(fitted: tuple[float, ...]) -> Fit:
        values = np.zeros(len(start))
        values[columns] = fitted
        errors, slopes = zip(*(_linearise(seen, values, kind) for seen in sightings), strict=True)
        return Fit(kind, values, free, list(errors), list(slopes))

    solution = least_squares(
        lambda fitted: np.concatenate([*at(tuple(fitted)).errors, pulls @ fitted]),
        start[columns],
        lambda fitted: np.vstack([np.concatenate(at(tuple(fitted)).slopes)[:, columns], pulls]),
        x_scale="jac",
        ftol=1e-6,
        max_nfev=most_steps,
    )
    return at(tuple(solution.x))


def board_moves(seen: Sighting) -> Floats:
    """(N, 3, 4): how each of `BOARD_TERMS` moves each corner. Another origin, or a half turn, changes only the pose."""
    x, y, _ = (seen.points - seen.points.mean(0)).T
    moves = np.zeros((len(x), 3, len(BOARD_TERMS)))
    if seen.oriented:
        moves[:, 2, 0], moves[:, 2, 1], moves[:, 2, 2], moves[:, 0, 3] = x * x, y * y, x * y, x
    return moves


def _linearise(seen: Sighting, values: Floats, kind: Kind) -> tuple[Floats, Floats]:
    flat, moves = seen.points - seen.points.mean(0), board_moves(seen)
    points, pose = flat + moves @ values[len(kind.terms) :], kind.place(flat, seen.pixels, values)
    for _ in range(kind.pose_steps):
        pixels, slopes = kind.project(points, pose, values)
        errors = (pixels - seen.pixels).ravel()
        by_point = slopes[:, 3:6].reshape(-1, 2, 3) @ cv2.Rodrigues(pose[:3])[0]
        both = np.column_stack([errors, slopes[:, 6:], (by_point @ moves).reshape(len(errors), -1)])
        following = np.linalg.lstsq(slopes[:, :6], both)[0]
        pose = pose - following[:, 0]
    both -= slopes[:, :6] @ following
    return both[:, 0], both[:, 1:]
