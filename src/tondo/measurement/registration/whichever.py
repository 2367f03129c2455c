"""A pose for measuring, where any of a symmetric shape's equally good poses will do."""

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
    best = max(poses, key=lambda pose: couple.contact(pose, JUDGED).merit, default=None)
    if not best or min(LOOSE.on(couple).contact(best, JUDGED).overlaps) < _LEAST_OVERLAP:
        raise NoFit("in no pose does most of each lie on the other")
    return refine(couple, best, count=15_000, steps=12, reach=0)
