"""Iterative closest points: point to plane, in both directions, with robust weights and an optional scale."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, expm

from tondo.arrays import Floats
from tondo.geometry.similarity import Similarity
from tondo.geometry.transforms import nearest_rotation
from tondo.measurement.registration.contact import Couple

_FEWEST_MATCHES = 12
_LONGEST_STEP = 0.3  # radii
_MOST_RESCALING = 1.5  # from the first guess. Unbounded, a shape shrinks to a point, where it fits perfectly


@dataclass(frozen=True, eq=False)
class Motions:
    """The small moves of the source, as modes that the contact resists independently.

    A column of `twists` is a turn about `centre`, a shift and a growth, which together move the contact by one
    unit of length. `stiffness` is the mean square of the part along the normals. `best` is how far to go along each.
    """

    centre: Floats
    twists: Floats
    stiffness: Floats
    best: Floats

    def move(self, twist: Floats) -> Similarity:
        x, y, z = twist[:3]
        growth = twist[6] if len(twist) > 6 else 0.0
        u, v, w = twist[3:6]
        matrix = expm(np.array([[growth, -z, y, u], [z, growth, -x, v], [-y, x, growth, w], [0, 0, 0, 0]]))
        scale, rotation = float(np.exp(growth)), nearest_rotation(matrix[:3, :3])
        return Similarity(scale, rotation, self.centre + matrix[:3, 3] - scale * rotation @ self.centre)


def refine(
    couple: Couple, pose: Similarity, *, count: int, steps: int, reach: float, slack: float = 0, held: int = 0
) -> Similarity:
    """Improve `pose` with `count` patches of each shape. Matches count within `reach` radii at first, and within three
    tolerances at last. The `held` freest motions, and any with less stiffness than `slack`, are left as they are."""
    first, limit = pose.scale, reach * couple.radius(pose)
    for _ in range(steps):
        least = 3 * couple.tolerance(pose)
        if not (found := motions(couple, pose, count, max(limit, least))):
            break
        amounts = np.where(found.stiffness > slack, found.best, 0) if slack else found.best
        amounts[found.stiffness.argsort()[:held]] = 0
        length = float(np.linalg.norm(amounts))
        moved = found.move(found.twists @ amounts / max(1, length / (_LONGEST_STEP * couple.radius(pose)))) @ pose
        if not 1 / _MOST_RESCALING < moved.scale / first < _MOST_RESCALING:
            break
        pose = moved
        if limit <= least and length < 0.07 * least / np.sqrt(count):
            break
        limit = max(0.6 * limit, min(limit, length))  # keep looking far while the shape still travels
    return pose


def motions(couple: Couple, pose: Similarity, count: int, limit: float) -> Motions | None:
    """None where the shapes hardly touch."""
    parts = []
    for sign, found in zip((1, -1), couple.matches(pose, count, limit), strict=True):
        # A patch at an open edge leans, and attracts whatever lies beyond it.
        kept = found.aligned & found.inner & (found.sideways < found.reach + limit / 4)
        parts.append((found.places + found.offsets / 2, sign * found.gaps, found.normals, found.theirs, kept))
    *columns, kept = map(np.concatenate, zip(*parts, strict=True))
    places, gaps, ours, theirs = (column[kept] for column in columns)
    return modes(places, gaps, ours, theirs, limit, couple.free_scale)


def modes(
    places: Floats,
    gaps: Floats,
    ours: Floats,
    theirs: Floats,
    limit: float,
    free_scale: bool,
    trust: Floats | float = 1,
) -> Motions | None:
    """From matches at `places` (N, 3) that `gaps` along the normals would close, and both shapes' normals there."""
    weights = trust * np.maximum(1 - (gaps / limit) ** 2, 0) ** 2
    if weights.sum() < _FEWEST_MATCHES:
        return None
    weights /= weights.sum()
    centre = weights @ places
    arms, size = places - centre, 7 if free_scale else 6
    first, second = (_rates(arms, normals)[:, :size] for normals in (ours, theirs))
    rates = (first + second) / 2

    spread = (arms.T * weights) @ arms
    spread += 1e-6 * limit**2 * np.eye(3)
    inertia = np.eye(7)
    inertia[:3, :3], inertia[6, 6] = np.trace(spread) * np.eye(3) - spread, np.trace(spread)
    curvatures, twists = eigh((rates.T * weights) @ rates, inertia[:size, :size], check_finite=False)
    # Noisy normals seem to resist every motion. The two shapes' noise is independent, and cancels in this product.
    stiffness = weights @ ((first @ twists) * (second @ twists))
    return Motions(centre, twists, stiffness, (weights * gaps) @ rates @ twists / (curvatures + 1e-5))


def _rates(arms: Floats, normals: Floats) -> Floats:
    """How fast each patch moves along its normal, for a turn, a shift and a growth."""
    (x, y, z), (u, v, w) = arms.T, normals.T
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u, u, v, w, x * u + y * v + z * w]).T
