"""The object's outline in one photo from a camera that moves, so that no other photo shows the same backdrop."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from tondo.arrays import Bools, Bytes
from tondo.geometry.camera import Camera
from tondo.imaging.silhouette_shapes import closed, grown, pieces

SIDE = 256  # pixels along a sketch's longer side
_LEAST_SHARE = 0.004
_DETAIL = 40  # levels


@dataclass(frozen=True, eq=False)
class Sketch:
    """A small photo through an ideal lens. `region` is the object."""

    name: str
    camera: Camera
    colour: Bytes
    region: Bools

    @cached_property
    def plain(self) -> bool:
        """Whether the backdrop has so little detail that the outline is unlikely to have taken some in."""
        detail = cv2.morphologyEx(self.colour, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)).max(2)
        return bool(((detail > _DETAIL) & ~grown(self.region, 4)).mean() < 0.1)

    @cached_property
    def whole(self) -> bool:
        """Whether it shows an object, with backdrop all round."""
        return bool(self.region.mean() > _LEAST_SHARE and self.region[2:-2, 2:-2].sum() == self.region.sum())


def find_outline(colour: Bytes) -> Bools:
    """Of what the camera was aimed at, with any stand or mat that is unlike the backdrop."""
    return _in_the_middle(_by_colour(colour))


def _by_colour(colour: Bytes) -> Bools:
    """GrabCut, told that the rim is backdrop. The rim is then set free, to show an object that runs off the picture."""
    height, width = colour.shape[:2]
    labels = np.full((height, width), cv2.GC_BGD, np.uint8)
    labels[height // 32 : -height // 32, width // 32 : -width // 32] = cv2.GC_PR_BGD
    cv2.circle(labels, (width // 2, height // 2), min(height, width) * 3 // 10, [cv2.GC_PR_FGD], cv2.FILLED)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.setRNGSeed(0)
    cv2.grabCut(colour, labels, (0, 0, 0, 0), *models, 3, cv2.GC_INIT_WITH_MASK)
    if (labels == cv2.GC_PR_FGD).any():
        labels[labels == cv2.GC_BGD] = cv2.GC_PR_BGD
        cv2.grabCut(colour, labels, (0, 0, 0, 0), *models, 1, cv2.GC_EVAL)
    return np.asarray(labels == cv2.GC_PR_FGD)


def _in_the_middle(region: Bools) -> Bools:
    """The piece that has most of the picture's middle. Small holes are more often paint than backdrop."""
    labels, boxes = pieces(closed(region, 2))
    height, width = region.shape
    shares = np.bincount(labels[height // 5 : -height // 5, width // 5 : -width // 5].ravel(), minlength=len(boxes))
    if not shares[1:].any():
        return np.zeros_like(region)
    piece = labels == 1 + shares[1:].argmax()
    gaps, sizes = pieces(~piece, diagonal=False)
    return np.asarray(piece | (sizes[:, 4] < 0.02 * piece.sum())[gaps])
