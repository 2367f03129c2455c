"""A pose for measuring, where any of a symmetric shape's equally good poses will do."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from tondo.geometry.shape import Shape
from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.contact import Couple
from tondo.measurement.registration.icp import refine
from tondo.measurement.registration.patches import patches_of
from tondo.measurement.registration.samples import radius_of, sample
from tondo.measurement.registration.search import rough_poses
from tondo.measurement.registration.verdict import CLOSE, JUDGED, LOOSE, NoFit

_POINTS, _FEWEST_PATCHES = 150_000, 20
_WIDEST_RATIO = 3
_LEAST_OVERLAP = 0.6
_PROBES, _FURTHEST = 3000, 0.2  # the second in radii, so that clutter counts the same in any pose


def best_fit(source: Shape, target: Shape, free_scale: bool) -> Similarity:
    """`target_from_source`, for two shapes of about the same extent. Raises NoFit, with the cause alone."""
    ours, theirs = (sample(shape, _POINTS) for shape in (source, target))
    if not free_scale and not 1 / _WIDEST_RATIO < (ratio := radius_of(theirs) / radius_of(ours)) < _WIDEST_RATIO:
        raise NoFit(f"it is {ratio:,.3g} times the size")
    first, second = (patches_of(points, radius_of(points)) for points in (ours, theirs))
    if min(len(first), len(second)) < _FEWEST_PATCHES:
        raise NoFit("there are too few points to show a surface")
    couple = Couple(first, second, free_scale, CLOSE.tolerance)
    poses = (refine(couple, pose, count=800, steps=16, reach=0.2) for pose in rough_poses(couple))
    trees = (KDTree(points, balanced_tree=False) for points in (ours, theirs))
    best = min(poses, key=partial(_apart, *trees), default=None)
    if not best or min(LOOSE.on(couple).contact(best, JUDGED).overlaps) < _LEAST_OVERLAP:
        raise NoFit("in no pose does most of each lie on the other")
    return refine(couple, best, count=15_000, steps=12, reach=0)


def _apart(source: KDTree, target: KDTree, pose: Similarity) -> float:
    """The mean distance both ways, by the points themselves: patches omit the thin handles that fix a pot's turn."""
    total, limit = 0.0, _FURTHEST * radius_of(target.data)
    for own, other, move, scale in (source, target, pose, 1), (target, source, pose.inverse(), pose.scale):
        distances = other.query(move(own.data[:: 1 + own.n // _PROBES]), distance_upper_bound=limit / scale)[0]
        total += float(np.minimum(scale * distances, limit).mean())
    return total
