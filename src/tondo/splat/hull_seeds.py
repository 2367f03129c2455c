"""Depths from silhouettes, for subjects on which stereo finds nothing, or finds the wrong thing.

Under fixed lights a featureless object looks alike from every side, so stereo matches its shading, on the axis.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tondo.arrays import Bools, Floats
from tondo.imaging.plain_backdrop import outline_of
from tondo.imaging.silhouette_hull import Hull, carve_hull
from tondo.imaging.silhouette_shapes import convex, grown
from tondo.scene.pictures import Picture, reduce_picture
from tondo.scene.split import well_spread
from tondo.stereo.checks import on_patches
from tondo.stereo.depth import DepthMap
from tondo.training.dataset import Dataset

_VOTERS = 36
_VOTING_SIDE = 400
_TIE_REACH = 0.03  # of the picture
_USUALLY_EXPLAINED, _LEAST_EXPLAINED = 0.9, 0.7  # of an outline
_ISLAND = 200  # pixels


def subject_hull(data: Dataset) -> Hull | None:
    """None unless the photos were cut out from a turntable's backdrop."""
    views = list(data.scene.views)
    if not data.cut_out:
        return None
    pictures = [data.picture(views.index(view)) for view in well_spread(views, min(_VOTERS, len(views)))]
    pictures = list(map(voter, pictures))
    return carve_hull([one.camera for one in pictures], list(map(_occupied, pictures)), dissent=len(pictures) // 30)


def within_hull(one: DepthMap, sure: Bools, hull: Hull, tie_points: Floats) -> tuple[DepthMap, Bools]:
    """The hull's depth replaces stereo's, except in hollows where a tie point nearby bears stereo out."""
    nearness = hull.nearness(one.picture.camera)
    clearance, pixels = one.clearance(tie_points)
    tied = np.zeros(sure.shape, bool)
    tied.ravel()[pixels[np.abs(clearance) < 1]] = True
    textured = grown(tied, _TIE_REACH * max(sure.shape))
    on_hull = one.picture.solid & (nearness > 0) & ~(sure & textured & (one.nearness < nearness))
    return replace(one, nearness=np.where(on_hull, nearness, one.nearness)), sure | on_hull


def outlined_hull(pictures: Sequence[Picture]) -> Hull | None:
    """From a few small photos with alpha. None unless one shape accounts for all their outlines."""
    cameras, outlines = [one.camera for one in pictures], list(map(outline_of, pictures))
    if not all(outline.any() for outline in outlines):
        return None
    if not (hull := carve_hull(cameras, [_possible(one) | _occupied(one) for one in pictures], bounded=True)):
        return None
    shares = [hull.outline(camera, own.shape)[own].mean() for camera, own in zip(cameras, outlines, strict=True)]
    return hull if np.median(shares) > _USUALLY_EXPLAINED and min(shares) > _LEAST_EXPLAINED else None


def on_loose_hull(one: DepthMap, sure: Bools, hull: Hull) -> tuple[DepthMap, Bools]:
    """The subject lies on the hull, except where stereo found a whole patch within it."""
    nearness = hull.nearness(one.picture.camera)
    subject, matched = outline_of(one.picture) & (nearness > 0), on_patches(one, sure, _ISLAND)
    matched[matched & subject] = hull.outside(one.points(matched & subject)) < hull.spacing
    guessed = np.where(subject, nearness, np.float32(1 / one.picture.camera.see(hull.centre[None])[1][0]))
    return replace(one, nearness=np.where(matched, one.nearness, guessed)), matched | subject


def _possible(picture: Picture) -> Bools:
    """The outline, and whatever doubtful pixels lie within it: a dark glaze looks as a dim cloth does."""
    assert picture.alpha is not None
    return (picture.alpha > 127) & convex(outline_of(picture))


def voter(picture: Picture) -> Picture:
    return reduce_picture(picture, -(-max(picture.colour.shape) // _VOTING_SIDE))


def _occupied(picture: Picture) -> Bools:
    return picture.solid if picture.known is None else picture.solid | (picture.known == 0)
