"""Places to start following a chessboard of unknown size."""

from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import KDTree

from tondo.arrays import Bytes, Floats
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at

SEED_PLACES = np.array([(column, row) for row in (-1, 0, 1) for column in (-1, 0, 1)], float)
_MOST_SADDLES, _NEIGHBOURS = 1500, 6
_VIEW = 400  # pixels across, for 113°
_AIMS = (0, 0, 1), *((np.cos(turn), np.sin(turn), 0.5) for turn in np.arange(6) * np.pi / 3)
_INSIDE = np.array([(u, v) for u in (-0.7, -0.3, 0.3, 0.7) for v in (-0.7, -0.3, 0.3, 0.7)])


def find_seeds(grey: Bytes) -> Floats:
    """(N, 9, 2): rough pixels of `SEED_PLACES`, the corners of four chequered squares. Large, clear ones lead."""
    smooth = np.asarray(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.5), np.float32)
    saddles = _saddles(smooth)
    if len(saddles) < len(SEED_PLACES):
        return np.zeros((0, 9, 2))
    tree = KDTree(saddles)
    steps = saddles[tree.query(saddles, _NEIGHBOURS + 1)[1][:, 1:]] - saddles[:, None]
    axes = steps[:, list(combinations(range(_NEIGHBOURS), 2))]  # saddle, pair, axis, xy
    middles, axes = np.repeat(saddles, axes.shape[1], axis=0)[:, None], axes.reshape(-1, 2, 2)
    axes[np.linalg.det(axes) < 0, 1] *= -1  # y is a quarter turn clockwise from x, as on the printed side

    x, y = np.moveaxis(np.clip(middles + _INSIDE @ axes, 0, np.array(grey.shape[::-1]) - 1).astype(int), 2, 0)
    one, other = smooth[y, x][:, _INSIDE.prod(1) > 0], smooth[y, x][:, _INSIDE.prod(1) < 0]
    gap = np.maximum(one.min(1) - other.max(1), other.min(1) - one.max(1))
    chequered = gap > 0.6 * np.abs(one.mean(1) - other.mean(1))
    middles, axes, gap = middles[chequered], axes[chequered], gap[chequered]

    misses, nearest = tree.query(middles + SEED_PLACES @ axes)
    whole = misses.max(1) < 0.35 * np.linalg.norm(axes, axis=2).min(1)
    merit = gap * np.linalg.det(axes)
    seeds: Floats = saddles[nearest[whole][np.argsort(-merit[whole], kind="stable")]]
    return seeds


def find_bent_seeds(grey: Bytes, fisheye: Lens) -> Floats:
    """As `find_seeds`, in pinhole views all over a fisheye's field, where even large squares are straight."""
    pinhole = Lens.pinhole(_VIEW, _VIEW, *[_VIEW / 3] * 2, *[_VIEW / 2] * 2)
    rays = pinhole.unproject(np.stack(np.meshgrid(*[np.arange(2.0, _VIEW, 4)] * 2), axis=-1))
    smooth = cv2.GaussianBlur(grey, (0, 0), max(0.3, fisheye.focal[0] / pinhole.focal[0] / 2))
    seeds = []
    for aim in (look_at(np.zeros(3), way)[:3, :3] for way in _AIMS):
        places = np.nan_to_num(fisheye.project(rays @ aim) - 0.5).astype(np.float32)
        across, down = (cv2.resize(places[..., axis], (_VIEW, _VIEW)) for axis in (0, 1))
        view = cv2.remap(smooth, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        seeds.append(fisheye.project(pinhole.unproject(find_seeds(np.asarray(view, np.uint8))[:1]) @ aim))
    found = np.concatenate(seeds)
    return np.asarray(found[np.isfinite(found).all(axis=(1, 2))])


def _saddles(smooth: Floats) -> Floats:
    xx, xy, yy = (cv2.Sobel(smooth, cv2.CV_32F, across, 2 - across) for across in (2, 1, 0))
    strength = xy * xy - xx * yy
    peaks = (strength == cv2.dilate(strength, np.ones((7, 7), np.uint8))) & (strength > 0)
    y, x = np.nonzero(peaks)
    order = np.argsort(-strength[y, x], kind="stable")[:_MOST_SADDLES]
    # Noise makes weak saddles inside the squares, which would crowd out a corner's true neighbours.
    order = order[strength[y, x][order] > 0.03 * strength.max()]
    saddles: Floats = np.stack([x[order], y[order]], axis=1) + 0.5
    return saddles
