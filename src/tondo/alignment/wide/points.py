"""From matches to points, by rays alone, so that it makes no difference which way a lens faces."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tondo.alignment.wide.kernels import invert
from tondo.alignment.wide.model import Model
from tondo.arrays import Bools, Floats, Ints
from tondo.kernels.compile import inlined, kernel

_TRIALS = 24  # pairs of rays, for each point
_SPLITS = 3  # a false match can join two points' tracks, so what one point leaves over may be another


def meeting(baselines: Floats, here: Floats, there: Floats, tolerance: float) -> Bools:
    """Which pairs of unit rays (N, 3) meet, ahead of both, if turned by `tolerance`. `baselines` join their starts."""
    along_here, along_there, cosine, length = (
        np.einsum("...i,...i", *pair)
        for pair in ((baselines, here), (baselines, there), (here, there), 2 * [baselines])
    )
    volume = np.einsum("...i,...i", baselines, np.cross(here, there))
    coplanar = volume**2 <= tolerance**2 * (2 * length - along_here**2 - along_there**2)  # Sampson's error
    ahead = (along_here > cosine * along_there) & (cosine * along_here > along_there)
    return np.asarray(coplanar & (ahead | (cosine > math.cos(2 * tolerance))))


def explained(rays: tuple[Floats, Floats], links: Ints, tolerance: float) -> Bools:
    """Which `links` (N, 2) between spots join rays that meet."""
    (starts, directions), (one, other) = rays, links.T
    return meeting(starts[other] - starts[one], directions[one], directions[other], tolerance)


def triangulate(model: Model, links: Ints, tolerance_px: float, least_degrees: float = 1.0) -> Model:
    """New points, from those of the `links` (N, 2) between spots that the model explains."""
    rays, tolerance, count = model.rays(), tolerance_px / model.rig.focal, len(model.spots)
    links = links[explained(rays, links, tolerance)]
    points, point, spot = [np.zeros((0, 3))], [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    for _ in range(_SPLITS):
        if not len(links):
            break
        _, track = connected_components(coo_array((np.ones(len(links), bool), links.T), (count, count)), directed=False)
        linked = np.flatnonzero(np.bincount(links.ravel(), minlength=count))
        linked = linked[np.argsort(track[linked], kind="stable")]
        starts = np.flatnonzero(np.diff(track[linked], prepend=-1, append=-1))
        found, fits = np.zeros((len(starts) - 1, 3)), np.zeros(len(linked), bool)
        limits = math.cos(tolerance), math.cos(math.radians(least_degrees))
        _meet_all(starts, rays[0][linked], rays[1][linked], model.spots.photo[linked], *limits, found, fits)
        point.append(sum(map(len, points)) + np.repeat(np.arange(len(found)), np.diff(starts))[fits])
        points.append(found)
        spot.append(linked[fits])
        links = links[~np.isin(links, spot[-1]).any(axis=1)]
    model = replace(model, points=np.concatenate(points), point=np.concatenate(point), spot=np.concatenate(spot))
    return model.keeping(np.ones(len(model.point), bool))


@kernel
def _meet_all(
    starts: Ints, origins: Floats, rays: Floats, photo: Ints, near: float, apart: float, points: Floats, fits: Bools
) -> None:
    """For each track, the point that most of its rays pass `near`, if two of them are `apart`. Both are cosines."""
    block, trial, chosen = np.empty((4, 3)), np.empty(3), np.zeros(len(fits), np.bool_)
    for track in range(len(points)):
        rows = slice(starts[track], starts[track + 1])
        own, directions, photos, best, tried = origins[rows], rays[rows], photo[rows], fits[rows], chosen[rows]
        count, most = len(own), 1
        for attempt in range(min(_TRIALS, count * (count - 1) // 2)):
            one = int(count * (attempt * 0.618034 % 1)) if count > _TRIALS else attempt % count
            other = (one + max(1, count // 2 - attempt // count)) % count  # far apart in the path, at first
            if _cosine(directions[one], directions[other]) > apart:
                continue
            tried[:] = False
            tried[one] = tried[other] = True
            agreeing = 0
            for again in range(2):
                _nearest(own, directions, tried, again > 0, trial, block)
                agreeing = _passing(own, directions, photos, trial, near, tried)
                if agreeing < 2:
                    break
            if agreeing > most:
                most = agreeing
                for row in range(count):
                    best[row] = tried[row]
                points[track, 0], points[track, 1], points[track, 2] = trial[0], trial[1], trial[2]
                if most > 0.8 * count:
                    break


@inlined
def _cosine(one: Floats, other: Floats) -> float:
    return float(one[0] * other[0] + one[1] * other[1] + one[2] * other[2])


@inlined
def _nearest(origins: Floats, rays: Floats, chosen: Bools, by_angle: bool, point: Floats, block: Floats) -> None:
    """Move `point` to where the `chosen` rays meet best: by distance, or `by_angle` as seen at its present range."""
    block[:] = 0.0
    for row in range(len(rays)):
        if chosen[row]:
            start, ray = origins[row], rays[row]
            squared = (point[0] - start[0]) ** 2 + (point[1] - start[1]) ** 2 + (point[2] - start[2]) ** 2
            for i in range(3):
                for j in range(3):
                    term = ((i == j) - ray[i] * ray[j]) / (squared if by_angle else 1.0)
                    block[i, j] += term
                    block[3, i] += term * start[j]
    invert(block)
    for i in range(3):
        point[i] = _cosine(block[i], block[3])


@inlined
def _passing(origins: Floats, rays: Floats, photo: Ints, point: Floats, near: float, chosen: Bools) -> int:
    """Choose the rays that pass `near` the point, one from a photo, and count them."""
    count = 0
    for row in range(len(rays)):
        x, y, z = point[0] - origins[row, 0], point[1] - origins[row, 1], point[2] - origins[row, 2]
        chosen[row] = x * rays[row, 0] + y * rays[row, 1] + z * rays[row, 2] > near * math.sqrt(x * x + y * y + z * z)
        earlier = row - 1
        while chosen[row] and earlier >= 0 and photo[earlier] == photo[row]:
            chosen[row] = not chosen[earlier]
            earlier -= 1
        count += chosen[row]
    return count
