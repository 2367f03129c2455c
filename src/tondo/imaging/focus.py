"""How sharp a picture's sharpest edges are, whatever they are edges of."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from tondo.arrays import Bools, Floats
from tondo.scene.readout import Samples

_FINE, _COARSE = 1.0, 3.0  # pixels
_REACH, _MIDDLE = 18, 6  # of a patch, and of the part of it that is searched
_CELLS, _EDGES = 10, 12
_MOST_BLUR = 20.0


def blur_of(plane: Samples, small: Floats, where: Bools | None = None, light: Floats | None = None) -> float:
    """The standard deviation of the blur, in the pixels of a linear `plane`, of which `small` is a reduced copy.

    Smoothing flattens a sharp edge more than a soft one, so an edge's slopes at two scales give its width. The worse
    of across and down counts, since shaking blurs one way only. Edges are sought only `where`, in `small`. For a
    `plane` that is not linear, `light` is a table that makes it so.
    """
    soft = cv2.GaussianBlur(small, (3, 3), 0)
    slopes = [np.abs(np.asarray(cv2.Sobel(soft, cv2.CV_32F, dx, 1 - dx), np.float32)) for dx in (0, 1)]
    slopes = slopes if where is None else [own * where for own in slopes]
    steepest = max(own.max() for own in slopes)
    widths = [_width(plane, own, axis, light) for axis, own in enumerate(slopes) if own.max() > 0.1 * steepest]
    return max(widths, default=_MOST_BLUR)


def _width(plane: Samples, slopes: Floats, axis: int, light: Floats | None) -> float:
    places = (_strongest(slopes) + 0.5) * plane.shape / slopes.shape
    rows, columns = (
        (places[:, own, None].astype(int) + np.arange(-_REACH, _REACH + 1)).clip(0, plane.shape[own] - 1)
        for own in (0, 1)
    )
    samples = plane[rows[:, :, None], columns[:, None]]
    patches = gaussian_filter1d(samples.astype(np.float32) if light is None else light[samples], _FINE, 2 - axis)
    middle = slice(_REACH - _MIDDLE, _REACH + _MIDDLE + 1)
    fine, coarse = (
        np.abs(gaussian_filter1d(patches, scale, 1 + axis, order=1)[:, middle, middle]).max(axis=(1, 2)) + 1e-6
        for scale in (_FINE, _COARSE)
    )
    ratio = np.quantile(fine / coarse, 0.6) ** 2
    return float(np.sqrt(np.clip((_COARSE**2 - ratio * _FINE**2) / max(ratio - 1, 1e-6), 0, _MOST_BLUR**2)))


def _strongest(slopes: Floats) -> Floats:
    """The row and column of the steepest pixel, in each of the steepest cells of a grid."""
    height, width = (max(side // _CELLS, 1) for side in slopes.shape)
    found = []
    for top in range(0, len(slopes), height):
        for left in range(0, len(slopes.T), width):
            _, slope, _, (x, y) = cv2.minMaxLoc(slopes[top : top + height, left : left + width])
            found.append((slope, top + y, left + x))
    best = np.array(sorted(found, reverse=True)[:_EDGES])
    return np.asarray(best[best[:, 0] >= 0.3 * best[0, 0], 1:])
