"""Keeping a splat that is learned through wide lenses fit for ordinary viewers, which see through a pinhole."""

import numpy as np
from numpy.random import Generator

from tondo.arrays import Floats
from tondo.geometry.lens import Lens
from tondo.splat.growth import MEANS, SCALES
from tondo.splat.raster.back_end import BackEnd
from tondo.splat.raster.layout import Triple

STEPS_BETWEEN = 10
_WIDEST = 0.07  # radians: a standard deviation, as the nearest camera sees it
_CLOSEST = 0.1  # of the scene's typical depth; nothing is held to the size that a nearer camera would allow
_MOST_CAMERAS = 256
_SLANT = 0.5  # the tangent of a typical angle from a viewer's axis


def slant(lens: Lens, random: Generator) -> Triple:
    """A viewer sorts along its axis, wherever that points. Steps vary the order as much, so that none is relied on."""
    way = random.normal(size=3)
    x, y, z = (way * (_SLANT * lens.wide / np.linalg.norm(way))).tolist()
    return x, y, z


def keep_narrow(back_end: BackEnd, cameras: Floats, depth: float) -> None:
    """A viewer smears a Gaussian beside its camera over the whole picture, unless it is small for its distance."""
    shapes = back_end.read("values", slice(MEANS.start, SCALES.stop))
    x, y, z = shapes[:, SCALES].T
    rows = np.flatnonzero(np.maximum(np.maximum(x, y), z) > np.log(_WIDEST * _CLOSEST * depth))
    means, cameras = shapes[rows, MEANS], cameras[:: 1 + len(cameras) // _MOST_CAMERAS].astype(np.float32)
    squared = ((cameras**2).sum(1)[:, None] - 2 * cameras @ means.T).min(0, initial=np.inf) + (means**2).sum(1)
    most = np.log(_WIDEST * np.sqrt(np.maximum(squared, (_CLOSEST * depth) ** 2)))
    back_end.write("values", SCALES, np.minimum(shapes[rows, SCALES], most[:, None]), rows)
