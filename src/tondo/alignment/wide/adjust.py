"""Bundle adjustment of a rig of wide lenses, on every ray that they see. COLMAP's stops at 90° from the axis.

Levenberg and Marquardt's method, under a Cauchy loss. With the points eliminated and the frames in a good order, what
is left is a band with a border for the lenses, so a long walk costs time in step with its length.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import LinAlgError, solveh_banded
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.spatial.transform import Rotation

from tondo.alignment.wide.kernels import FRAME, LENS, LENS_TERMS, eliminate, linearise
from tondo.alignment.wide.model import Model
from tondo.alignment.wide.rig import Rig
from tondo.arrays import Floats, Ints
from tondo.geometry.transforms import rigid
from tondo.kernels.pool import parallel_map
from tondo.machine import threads_for

_CHUNK = 8192  # sightings at a time, so that their derivatives stay in the processor's cache
_SETTLED = 2e-4  # the share by which a step must lower the cost
# How far each term is expected to stray. They matter only where the photos say little, as on a straight path.
_FOCAL, _ASPECT, _CENTRE, _BENDS = 0.1, 0.001, 0.02, np.array([0.1, 0.05, 0.02, 0.01])  # the last two in radii
_TURN, _SHIFT = 0.05, 0.03  # radians, and viewing distances


def adjust(model: Model, loss_px: float, steps: int = 20, *, shift: bool = True) -> Model:
    """Move the frames, the points and the rig. Without `shift`, the lenses' centres stay where they are."""
    if not len(model.points):
        return model
    problem = _Problem(model, loss_px, shift)
    strayed, damping = np.zeros_like(problem.doubts), 1e-4
    cost = problem.cost(model, strayed)
    for _ in range(steps):
        try:
            tried, step = problem.step(model, strayed, damping)
            gain = cost - problem.cost(tried, strayed + step)
        except (LinAlgError, ValueError):  # no step at all, or one to an impossible lens
            gain = -1.0
        if not gain > 0:
            damping *= 20
            continue
        model, strayed, cost, damping = tried, strayed + step, cost - gain, max(damping / 8, 1e-9)
        if gain < _SETTLED * cost:
            break
    return model


def misses(model: Model) -> Floats:
    """Each sighting's, in pixels."""
    return _Sightings(model).misses(model)


class _Sightings:
    def __init__(self, model: Model) -> None:
        seen = model.spots[model.spot]
        self.starts = np.concatenate([[0], np.cumsum(model.lengths)])
        self.frame, self.lens, self.pixel = seen.frame, seen.lens, seen.pixel.astype(np.float64)
        cuts = np.searchsorted(self.starts, np.arange(0, len(seen), _CHUNK))
        cuts = np.unique(np.append(cuts, len(model.points))).tolist()
        self.chunks = list(map(slice, cuts[:-1], cuts[1:]))  # of the points

    def linearised(self, model: Model, chunks: list[slice]) -> Iterator[tuple[slice, slice, Ints, Floats]]:
        """For each chunk: its points, its sightings, where each point's begin among those, and their terms."""
        lenses = np.array(
            [[*one.focal, *one.centre, *(one.params[4:] or [0] * 4), not one.fisheye] for one in model.rig.lenses]
        )
        for points in chunks:
            starts = self.starts[points.start : points.stop + 1]
            rows, terms = slice(starts[0], starts[-1]), np.empty((starts[-1] - starts[0], 2, LENS + LENS_TERMS + 1))
            sightings = starts - starts[0], self.frame[rows], self.lens[rows], self.pixel[rows]
            linearise(sightings, (model.points[points], model.poses, model.rig.mounts, lenses), terms)
            yield points, rows, sightings[0], terms

    def misses(self, model: Model) -> Floats:
        def of(chunk: slice) -> Floats:
            return np.asarray(np.hypot(*next(self.linearised(model, [chunk]))[3][..., -1].T))

        return np.concatenate([np.zeros(0), *parallel_map(of, self.chunks)])


class _Problem(_Sightings):
    def __init__(self, model: Model, loss_px: float, shift: bool) -> None:
        super().__init__(model)
        self.loss_px, self.doubts = loss_px, _doubts(model.rig, _SHIFT * model.viewing_distance * shift)
        self.free = np.flatnonzero(self.doubts)
        sees = csr_array((np.ones(len(self.frame)), (self.frame, model.point)), (len(model.poses), len(model.points)))
        shared = sees @ sees.T
        orders = np.arange(len(model.poses)), np.argsort(reverse_cuthill_mckee(shared, symmetric_mode=True))
        widths = [int(np.abs(np.subtract(*order[np.array(shared.nonzero())])).max()) for order in orders]
        self.rank, self.width = orders[int(np.argmin(widths))].astype(np.intp), 6 * min(widths) + 6

    def cost(self, model: Model, strayed: Floats) -> float:
        fit = self.loss_px**2 * np.log1p((self.misses(model) / self.loss_px) ** 2).sum()
        return float(fit + ((strayed.flat[self.free] / self.doubts.flat[self.free]) ** 2).sum())

    def step(self, model: Model, strayed: Floats, damping: float) -> tuple[Model, Floats]:
        """The model after one step, and the step of its rig."""
        unknowns, gains = 6 * len(model.poses), np.empty((len(model.points), 3, 3))

        def reduce(chunks: list[slice]) -> tuple[Floats, Floats, Floats]:
            band, border = np.zeros((unknowns, self.width)), np.zeros((unknowns, self.doubts.size + 1))
            corner = np.zeros((self.doubts.size, self.doubts.size + 1))
            for points, rows, starts, terms in self.linearised(model, chunks):
                ranks, lens = self.rank[self.frame[rows]], self.lens[rows]
                eliminate(starts, ranks, lens, terms, self.loss_px, damping, gains[points], band, border, corner)
            return band, border, corner

        threads = min(4, threads_for(16 * unknowns * self.width))
        parts = parallel_map(reduce, [self.chunks[thread::threads] for thread in range(threads)])
        band, border, corner = (sum(own[1:], own[0]) for own in zip(*parts, strict=True))
        band[:, 0] += damping * band[:, 0] + 1e-9 * np.median(band[band[:, 0] > 0, 0])
        border, corner = border[:, [*self.free, -1]], corner[self.free][:, [*self.free, -1]]
        stiffness = self.doubts.flat[self.free] ** -2.0
        corner[:, :-1] += np.diag(stiffness + damping * corner.diagonal())
        corner[:, -1] += stiffness * strayed.flat[self.free]

        solved = solveh_banded(band.T, border, lower=True, overwrite_ab=True, check_finite=False)
        corner -= border[:, :-1].T @ solved
        of_rig = np.zeros_like(self.doubts)
        of_rig.flat[self.free] = -np.linalg.solve(corner[:, :-1], corner[:, -1])
        of_frames = -(solved @ [*of_rig.flat[self.free], 1]).reshape(-1, 6)[self.rank]

        def follow(chunk: slice) -> Floats:
            _, rows, starts, terms = next(self.linearised(model, [chunk]))
            moves = np.hstack([of_frames[self.frame[rows]], of_rig[self.lens[rows]], np.ones((len(terms), 1))])
            weights = 1 / (1 + (terms[:, 0, -1] ** 2 + terms[:, 1, -1] ** 2) / self.loss_px**2)
            left = np.einsum("nak,nk->na", terms[..., FRAME:], moves) * weights[:, None]
            pulls = np.add.reduceat(np.einsum("nak,na->nk", terms[..., :FRAME], left), starts[:-1])
            return np.asarray(model.points[chunk] - np.einsum("pij,pj->pi", gains[chunk], pulls))

        points, poses = np.concatenate(parallel_map(follow, self.chunks)), _nudged(model.poses, of_frames)
        return replace(model, rig=_stepped(model.rig, of_rig), poses=poses, points=points), of_rig


def _doubts(rig: Rig, shift: float) -> Floats:
    """(C, terms), with 0 for a term that is held."""
    doubts = np.zeros((len(rig.lenses), LENS_TERMS))
    for row, lens, radius, back in zip(doubts, rig.lenses, rig.radii, rig.back, strict=True):
        if rig.solves_lenses:
            bends = _BENDS / (radius / lens.focal[0]) ** np.array([2, 4, 6, 8])
            row[:8] = _FOCAL, _ASPECT, _CENTRE * radius, _CENTRE * radius, *bends
        if back:
            row[8:] = 3 * [_TURN] + 3 * [shift]
    return doubts


def _nudged(poses: Floats, steps: Floats) -> Floats:
    return rigid(Rotation.from_rotvec(steps[:, :3]).as_matrix(), steps[:, 3:]) @ poses


def _stepped(rig: Rig, steps: Floats) -> Rig:
    lenses = list(rig.lenses)
    for number, (lens, step) in enumerate(zip(rig.lenses, steps, strict=True) if rig.solves_lenses else ()):
        focal = np.multiply(lens.focal, np.exp([step[0], step[0] + step[1]]))
        lenses[number] = replace(lens, params=(*focal.tolist(), *(lens.params[2:] + step[2:8]).tolist()))
    return replace(rig, lenses=tuple(lenses), mounts=_nudged(rig.mounts, steps[:, 8:]))
