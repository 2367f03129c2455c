"""Telling the depths that can be trusted from those that cannot, and guessing better ones for the rest."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from tondo.arrays import Bools, Floats
from tondo.stereo.depth import DepthMap

_WITNESSES = 4
_FACING_ALIKE = 0.5
_FAINT_MATCH, _GOOD_MATCH, _STRONG_MATCH = 0.85, 0.65, 0.4  # costs
_SPECKLE, _ISLAND = 30, 200  # pixels


def confirmed(one: DepthMap, maps: Sequence[DepthMap]) -> Bools:
    """Pixels on a smooth patch, at a depth that two nearby maps share, or one if the match was good."""
    sure = on_patches(one, one.cost < _FAINT_MATCH, _SPECKLE)
    points, own = one.points(sure), one.picture.camera

    def remoteness(other: DepthMap) -> tuple[bool, float]:
        camera = other.picture.camera  # a wide photo's facets stand in one place, yet share nothing
        return bool(camera.forward @ own.forward < _FACING_ALIKE), float(np.linalg.norm(camera.position - own.position))

    others = sorted((other for other in maps if other is not one), key=remoteness)
    votes = (one.cost[sure] < _GOOD_MATCH).astype(int)
    for other in others[:_WITNESSES]:
        votes += np.abs(other.clearance(points)[0]) < 1
    sure[sure] = votes >= 2
    return sure


def filled(one: DepthMap, sure: Bools) -> DepthMap:
    """Unsure pixels that matched poorly take the depth of the large sure patches around them."""
    nearness = spread_from(one, on_patches(one, sure, _ISLAND))
    return replace(one, nearness=np.where(sure | (one.cost < _STRONG_MATCH), one.nearness, nearness))


def spread_from(one: DepthMap, trusted: Bools) -> Floats:
    """A nearness for every pixel, from the trusted ones around it."""
    weight = trusted.astype(np.float32)
    pyramid = [np.dstack([one.nearness * weight, weight])]
    while min(pyramid[-1].shape[:2]) > 1:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    nearness = np.full((1, 1), np.median(one.nearness), np.float32)
    for level in reversed(pyramid):
        nearness = (level[..., 0] + 0.01 * cv2.resize(nearness, level.shape[1::-1])) / (level[..., 1] + 0.01)
    return nearness


def on_patches(one: DepthMap, among: Bools, least_pixels: int, steps: int = 1) -> Bools:
    """Those of `among` that join up with at least so many others, in `steps` of at most so many planes."""
    heights = (one.nearness - one.nearness.min()) * (16 / steps / one.step)
    sixteenths = np.where(among, heights % 2**15, -1).astype(np.int16)
    cv2.filterSpeckles(sixteenths, -1, least_pixels, 16)
    return sixteenths >= 0
