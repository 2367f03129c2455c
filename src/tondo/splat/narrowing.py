"""A limit on the size of Gaussians that are learned through wide lenses.

An ordinary viewer smears a Gaussian that lies beside its camera over the whole picture, unless it is small for its
distance. Training through pinholes punishes that by itself, but training through a fisheye never sees the fault.
"""

import numpy as np

from tondo.arrays import Floats
from tondo.splat.growth import MEANS, SCALES
from tondo.splat.raster.back_end import BackEnd

STEPS_BETWEEN = 10
_WIDEST = 0.07  # radians: a standard deviation, as the nearest camera sees it
_CLOSEST = 0.1  # of the scene's typical depth; nothing is held to the size that a nearer camera would allow
_MOST_CAMERAS = 256


def keep_narrow(back_end: BackEnd, cameras: Floats, depth: float) -> None:
    shapes = back_end.read("values", slice(MEANS.start, SCALES.stop))
    x, y, z = shapes[:, SCALES].T
    rows = np.flatnonzero(np.maximum(np.maximum(x, y), z) > np.log(_WIDEST * _CLOSEST * depth))
    means, cameras = shapes[rows, MEANS], cameras[:: 1 + len(cameras) // _MOST_CAMERAS].astype(np.float32)
    squared = ((cameras**2).sum(1)[:, None] - 2 * cameras @ means.T).min(0, initial=np.inf) + (means**2).sum(1)
    most = np.log(_WIDEST * np.sqrt(np.maximum(squared, (_CLOSEST * depth) ** 2)))
    back_end.write("values", SCALES, np.minimum(shapes[rows, SCALES], most[:, None]), rows)
