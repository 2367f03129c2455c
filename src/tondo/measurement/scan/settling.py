"""Letting a sparse model settle on a scan's planes. Only the model seeks the scan: it covers nothing evenly itself."""

import numpy as np

from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.contact import ALIGNED
from tondo.measurement.registration.icp import Motions, modes
from tondo.measurement.registration.patches import dots
from tondo.measurement.scan.sparse import Sparse, Spots
from tondo.measurement.scan.surface import Level, Surface

FREE = 0.002  # the stiffness below which the surfaces do not hold a motion
_MOST_RESCALING = 1.3


def roughly(sparse: Sparse, surface: Surface, pose: Similarity, count: int = 300) -> Similarity:
    """From as far off as a vote may be."""
    size = surface.size(pose)
    spots, level = sparse.flat[: int(count * (pose.scale / size) ** 2)], surface.level(size / 12)
    return _settled(spots, level, pose, [share * size for share in (0.2, 0.15, 0.11, 0.08, 0.06, 0.045)], facing=True)


def closely(sparse: Sparse, surface: Surface, pose: Similarity) -> Similarity:
    size = surface.size(pose)
    limits = [max(share, 6 * sparse.noise) * size for share in (0.08, 0.06, 0.05, 0.04, 0.03, 0.03, 0.025, 0.025)]
    return _settled(sparse.even[:1500], surface.level(size / 30), pose, limits, facing=False)


def finely(sparse: Sparse, surface: Surface, pose: Similarity) -> Similarity:
    """With every point, and a reach that follows what is left of their errors."""
    size, start = surface.size(pose), pose
    level, limit = surface.level(size / 120), max(0.04, 8 * sparse.noise) * size
    for _ in range(6):
        before, pose = pose, _settled(sparse.every, level, pose, [limit] * 3, facing=False)
        gaps = np.abs(level.gaps(pose(sparse.every.points), limit)[0])
        if not (gaps < limit).any():
            return start
        wanted = float(np.clip(7 * np.median(gaps[gaps < limit]), max(1e-3 * size, 0.5 * limit), limit))
        if wanted > 0.9 * limit and separation(sparse, before, pose) < 1e-4:
            break
        limit = wanted
    return pose


def motions(sparse: Sparse, surface: Surface, pose: Similarity) -> Motions | None:
    """How firmly the surfaces hold each way of moving."""
    size = surface.size(pose)
    return _motions(sparse.flat, surface.level(size / 30), pose, max(0.03, 6 * sparse.noise) * size, facing=True)


def separation(sparse: Sparse, first: Similarity, second: Similarity) -> float:
    """How far the model's points move between two poses, as a share of its size."""
    some = sparse.even.points[:100]
    return float(np.sqrt(np.square(first(some) - second(some)).sum() / len(some))) / first.scale


def _settled(spots: Spots, level: Level, pose: Similarity, limits: list[float], facing: bool) -> Similarity:
    first = pose.scale
    for limit in limits:
        if not (found := _motions(spots, level, pose, limit, facing)):
            break
        amounts = np.where(found.stiffness > FREE / 2, found.best, 0)
        moved = found.move(found.twists @ amounts / max(1, float(np.linalg.norm(amounts)) / limit)) @ pose
        if not 1 / _MOST_RESCALING < moved.scale / first < _MOST_RESCALING:
            break
        pose = moved
    return pose


def _motions(spots: Spots, level: Level, pose: Similarity, limit: float, facing: bool) -> Motions | None:
    """With `facing`, only points whose own normals agree with the scan's count."""
    places = pose(spots.points)
    gaps, nearest = level.gaps(places, limit)
    ours = theirs = level.normals[nearest]
    kept = np.abs(gaps) < limit
    if facing:
        ours = spots.normals @ pose.rotation.T
        kept &= np.abs(cosines := dots(ours, theirs)) > ALIGNED
        ours *= np.sign(cosines)[:, None]
    # Growth is reckoned at the scan's end of each gap. At the model's, shrinking would seem to lessen the noise.
    ends = places[kept] + gaps[kept, None] * theirs[kept]
    return modes(ends, gaps[kept], ours[kept], theirs[kept], limit, True, 1 if facing else spots.trust[kept])
