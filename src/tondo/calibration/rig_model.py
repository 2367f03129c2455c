"""The least-squares problem of several cameras and one board: lenses, mounts, the board's poses and its shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from tondo.arrays import Bools, Floats
from tondo.calibration.boards import Sighting
from tondo.calibration.least_squares import Tables, Term, fit
from tondo.calibration.lens_kinds import opencv_lens
from tondo.calibration.lens_model import board_moves
from tondo.calibration.rig_fit import USUAL_ASPECT, USUAL_CENTRE
from tondo.calibration.rig_views import BoardView
from tondo.formats.lens_file import lens_from_terms
from tondo.geometry.camera import Camera
from tondo.geometry.transforms import rigid

EXPECTATIONS = 4  # of each lens: its focal length, aspect, cx and cy
_USUAL_FOCAL = 0.3  # as a share of the present one, which only keeps it from running away
_USUAL_SHAPE = np.array([0.05, 0.05, 0.05, 0.002])  # bows and twist per metre, and stretch
_UNUSUAL = 5.0  # standard deviations
_POWERS = np.array([2, 4, 1, 1, 6, 2, 4, 6])  # of the radius, in each distortion term
_SMALL, _FAINT = 0.01, 1e-6


@dataclass(frozen=True, eq=False)
class BoardRig:
    """Rows follow `names`, or the shots' numbers. The world is the first camera's frame.

    The solver's tables hold moves from these values.
    """

    names: list[str]
    sizes: list[tuple[int, int]]
    lenses: Floats  # (C, LENS_TERMS)
    free: Bools  # likewise
    noise: Floats  # (C,) pixels, in each direction
    mounts: Floats  # (C, 4, 4) camera_from_world
    boards: Floats  # (S, 4, 4) world_from_board
    shape: Floats  # (BOARD_TERMS,)
    views: Sequence[BoardView]

    @property
    def cameras(self) -> dict[str, Camera]:
        rows = zip(self.names, self.sizes, self.lenses.tolist(), self.mounts, strict=True)
        return {
            name: Camera(lens_from_terms(*size, [abs(fx), abs(fy), *rest]), mount)
            for name, size, (fx, fy, *rest), mount in rows
        }

    @cached_property
    def misses(self) -> dict[BoardView, Floats]:
        """Each corner's, in pixels."""
        misses = {view: self._term([view], np.inf).misses(*self._unmoved().values()) for view in self.views}
        return {view: np.linalg.norm(own, axis=1) * self.noise[self.row(view)] for view, own in misses.items()}

    def row(self, view: BoardView) -> int:
        return self.names.index(view.camera)

    def adjusted(self, outlier: float) -> "BoardRig":
        """`outlier` is in standard deviations."""
        return self._fitted(self._terms(outlier, 0.0), 60)

    def trial(self, outlier: float, expected: Floats) -> "BoardRig":
        """To first order, or else a loose term would seem firm, wherever the valley that it lies along is bent.

        The lenses are `expected` (C, EXPECTATIONS) to be that many standard deviations from the usual.
        """
        return self._fitted([self._straightened(term) for term in self._terms(outlier, expected)], 2)

    def _fitted(self, terms: Sequence[Term], steps: int) -> "BoardRig":
        free = {"lenses": self.free, "shape": np.array(True), "mounts": np.arange(len(self.mounts))[:, None] > 0}
        free["boards"] = np.isin(np.arange(len(self.boards)), [view.shot for view in self.views])[:, None]
        moves = fit(self._unmoved(), free, terms, steps=steps, tolerance=1e-5).tables
        return replace(
            self,
            lenses=self.lenses + moves["lenses"] * self._lens_units,
            mounts=_poses(moves["mounts"]) @ self.mounts,
            boards=self.boards @ _poses(moves["boards"]),
            shape=self.shape + moves["shape"][0],
        )

    def _unmoved(self) -> Tables:
        shapes = self.lenses.shape, (len(self.mounts), 6), (len(self.boards), 6), (1, len(self.shape))
        return dict(zip(("lenses", "mounts", "boards", "shape"), map(np.zeros, shapes), strict=True))

    @cached_property
    def _lens_units(self) -> Floats:
        """Changes of each term that move the picture's corner by about as much."""
        focal, reach = self.lenses[:, :1], np.hypot(*np.transpose(self.sizes))[:, None] / 2
        return np.hstack([focal, focal, reach, reach, (focal / reach) ** _POWERS])

    @cached_property
    def _bends(self) -> dict[BoardView, Floats]:
        """How the board's shape moves each corner, alike for all the cameras of a shot. Stretch keeps the area."""
        bends: dict[BoardView, Floats] = {}
        for shot in {view.shot for view in self.views}:
            own = [view for view in self.views if view.shot == shot]
            points, oriented = np.concatenate([view.seen.points for view in own]), own[0].seen.oriented
            moves = board_moves(Sighting(points, points[:, :2], oriented))
            moves[..., -1] = points * (0.5, -0.5, 0) * oriented
            ends = np.cumsum([len(view.seen.points) for view in own])
            bends.update(zip(own, np.split(moves, ends[:-1]), strict=True))
        return bends

    def _terms(self, outlier: float, expected: Floats | float) -> list[Term]:
        """A board that lies flat on the table shows each camera only one plane, so it needs the expectations."""
        sizes, rows = np.array(self.sizes), np.arange(len(self.names))

        def oddness(moves: Floats) -> Floats:
            lenses = self.lenses + moves * self._lens_units
            focal, aspect = moves[:, 0] / _USUAL_FOCAL, (lenses[:, 1] / lenses[:, 0] - 1) / USUAL_ASPECT
            centre = (lenses[:, 2:4] - sizes / 2) / np.hypot(*sizes.T)[:, None] / USUAL_CENTRE
            return np.asarray(np.column_stack([focal, aspect, centre]) - expected).reshape(-1, 1)

        groups = [[view for view in self.views if view.camera == name] for name in self.names]
        return [
            *(self._term(views, outlier) for views in groups if views),
            Term(oddness, [("lenses", np.repeat(rows, EXPECTATIONS))], _UNUSUAL),
            Term(lambda moves: (self.shape + moves) / _USUAL_SHAPE, [("shape", rows[:1])], _UNUSUAL),
        ]

    def _term(self, views: Sequence[BoardView], outlier: float) -> Term:
        """Of one camera."""
        row, shots = self.row(views[0]), [view.shot for view in views]
        counts, bends = [len(view.seen.points) for view in views], np.concatenate([self._bends[one] for one in views])
        flat, pixels = np.vstack([one.seen.points for one in views]), np.vstack([one.seen.pixels for one in views])

        def misses(lenses: Floats, mounts: Floats, boards: Floats, shape: Floats) -> Floats:
            poses = (_poses(mounts[[row]]) @ self.mounts[row] @ self.boards[shots] @ _poses(boards[shots]))[:, :3]
            poses = np.repeat(poses, counts, axis=0)
            points = np.einsum("mij,mj->mi", poses[..., :3], flat + bends @ (self.shape + shape[0])) + poses[..., 3]
            lens = opencv_lens(self.lenses[row] + lenses[row] * self._lens_units[row])
            landed = cv2.projectPoints(points, np.zeros(3), np.zeros(3), *lens)[0][:, 0]
            return np.asarray((landed - pixels) / self.noise[row])

        own = np.full(len(flat), row)
        uses = ("lenses", own), ("mounts", own), ("boards", np.repeat(shots, counts)), ("shape", np.zeros_like(own))
        return Term(misses, uses, outlier)

    def _straightened(self, term: Term) -> Term:
        """Linear, and so faint that the solver's first trust region holds the whole step."""
        here = term.misses(*(self._unmoved()[name] for name, _ in term.uses))

        def misses(*moves: Floats) -> Floats:
            return _FAINT * (here + (term.misses(*(_SMALL * table for table in moves)) - here) / _SMALL)

        return Term(misses, term.uses, _FAINT * term.outlier)


def _poses(moves: Floats) -> Floats:
    return rigid(Rotation.from_rotvec(moves[:, :3]).as_matrix(), moves[:, 3:])
