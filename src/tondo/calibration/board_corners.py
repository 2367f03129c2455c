"""Following a chequered pattern from a few rough places to every corner that can be seen.

A corner is the point about which the picture is symmetric. Blur, gamma and spreading ink all keep that symmetry, and
the board's edge, a finger or a reflection break it, so one measure both places a corner and proves it.
"""

from collections import Counter

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from tondo.arrays import Bools, Bytes, Floats, Ints
from tondo.calibration.lens_kinds import FISHEYE, facing
from tondo.geometry.lens import Lens

Corners = dict[tuple[int, int], Floats]  # pixels, by column and row

_STEPS = np.linspace(-1, 1, 21)
_OFFSETS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)  # reversing them is a half turn
_WINDOW = np.clip(1.2 - np.hypot(*_OFFSETS.T), 0, 0.4)
_CHEQUER = np.sign(_OFFSETS.prod(1))
_NEIGHBOURS = 12  # that predict a corner: few enough to follow distortion
_LEAST_LIKENESS, _MOST_ASYMMETRY = 0.5, 0.3
_FARTHEST = 0.45  # from the prediction, in squares


def follow_pattern(
    grey: Bytes, places: Floats, pixels: Floats, reach: float = 0.3, lens: Lens | None = None
) -> Corners:
    """Every corner joined to those near `places` (N, 2), in squares, which lie roughly at `pixels` (N, 2).

    Corners are at whole numbers, and the pattern is symmetric for `reach` squares around each. A rough idea of
    a fisheye `lens` lets the pattern be followed however much it is bent.
    """
    square = float(np.ptp(pixels, axis=0).max() / np.ptp(places, axis=0).max())
    flat = _flattened(pixels, lens)[0]
    homography, agree = cv2.findHomography(
        places, flat, cv2.RANSAC, np.ptp(flat, axis=0).max() / np.ptp(places, axis=0).max() / 4
    )
    if homography is None:
        return {}
    places, pixels = places[agree.ravel() > 0], pixels[agree.ravel() > 0]
    # Smoothing to the samples' spacing lets every pixel count.
    smooth = np.asarray(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), max(0.8, square * reach / 16)), np.float32)
    found: Corners = {}
    wanted = {(int(column), int(row)) for column, row in np.rint(places)}
    tried: set[tuple[tuple[int, int], int]] = set()
    polarity = 0.0
    while wanted:
        cells = np.array(sorted(wanted))
        exact, likeness, sound = _centre(smooth, _local_homographies(cells, places, pixels, lens), reach, lens)
        likeness *= (-1) ** (cells.sum(1) % 2)
        polarity = polarity or float(np.sign(likeness[sound].sum()))
        good = sound & (likeness * polarity > _LEAST_LIKENESS)
        found |= {(int(column), int(row)): pixel for (column, row), pixel in zip(cells[good], exact[good], strict=True)}
        if len(found) >= min(
            len(places), _NEIGHBOURS
        ):  # from here on, exact corners predict better than the rough places
            places, pixels = np.array(list(found), float), np.array(list(found.values()))
        # A corner gets another try whenever it gains a neighbour, and so a better prediction.
        beside = Counter((c + i, r + j) for c, r in found for i, j in ((1, 0), (-1, 0), (0, 1), (0, -1)))
        wanted = {cell for cell, _ in beside.items() - tried} - found.keys()
        tried |= beside.items()
    return _polished(smooth, found, reach, lens)


def _polished(smooth: Floats, found: Corners, reach: float, lens: Lens | None) -> Corners:
    """Centred again with neighbours on all sides. A corner of no whole square is a chance likeness beyond the edge."""
    squares = ({(c, r), (c + 1, r), (c, r + 1), (c + 1, r + 1)} for c, r in found)
    cells = sorted({cell for square in squares if square <= found.keys() for cell in square})
    if not cells:
        return {}
    places, pixels = np.array(cells), np.array([found[cell] for cell in cells])
    exact, _, sound = _centre(smooth, _local_homographies(places, places.astype(float), pixels, lens), reach, lens)
    return {cell: pixel for cell, pixel, good in zip(cells, exact, sound, strict=True) if good}


def _flattened(pixels: Floats, lens: Lens | None) -> tuple[Floats, Floats]:
    """Where straight lines are straight: for a fisheye, in a pinhole turned to face them. Also that turn (3, 3)."""
    return (pixels, np.eye(3)) if lens is None else facing(FISHEYE.rays(pixels, np.array(lens.params)))


def _local_homographies(cells: Ints, places: Floats, pixels: Floats, lens: Lens | None) -> Floats:
    """From squares, counted from each cell, to pixels or a fisheye's rays. NaN where the nearest places are in line."""
    homographies = np.full((len(cells), 3, 3), np.nan)
    for at, near in enumerate(KDTree(places).query(cells, min(_NEIGHBOURS, len(places)))[1]):
        flat, turn = _flattened(pixels[near], lens)
        # Counted from the places' middle, whose depth is positive. The cell itself may lie behind that pinhole.
        middle = places[near].mean(0)
        if (homography := cv2.findHomography(places[near] - middle, flat)[0]) is not None:
            homographies[at] = turn.T @ homography @ np.column_stack([np.eye(3, 2), (*(cells[at] - middle), 1)])
    return homographies


def _centre(smooth: Floats, homographies: Floats, reach: float, lens: Lens | None) -> tuple[Floats, Floats, Bools]:
    """Each corner's pixel, its correlation with a chequer, and whether it is a centre of symmetry at all."""
    shift = np.zeros((len(homographies), 2))
    with np.errstate(all="ignore"):
        for _ in range(12):
            patches, slopes, weights = _sample(smooth, homographies, shift, reach, lens)
            odd, change = patches - patches[:, ::-1], slopes - slopes[:, ::-1]
            weighted = (change * weights[..., None]).swapaxes(1, 2)
            step = np.linalg.solve(weighted @ change + 1e-6 * np.eye(2), weighted @ odd[..., None])[..., 0]
            shift -= np.clip(step, -reach / 2, reach / 2)
            if (settled := np.abs(step).max(1) < 1e-3).all():
                break
        even = patches - np.vecdot(weights, patches)[:, None]
        contrast = np.sqrt(np.vecdot(weights, even**2))
        symmetric = np.sqrt(np.vecdot(weights, odd**2)) / 2 < _MOST_ASYMMETRY * contrast
        likeness = np.nan_to_num(np.vecdot(weights, even * _CHEQUER) / contrast)
        sound = symmetric & settled & (np.abs(shift).max(1) < _FARTHEST)
        return _apply(homographies, shift[:, None], lens)[:, 0], likeness, sound


def _sample(
    smooth: Floats, homographies: Floats, shift: Floats, reach: float, lens: Lens | None
) -> tuple[Floats, Floats, Floats]:
    """Around each corner, the picture (N, M), its slopes (N, M, 2), and weights that sum to 1, or to 0 off its edge."""
    x, y = np.moveaxis(np.nan_to_num(_apply(homographies, shift[:, None] + _OFFSETS * reach, lens)) - 0.5, -1, 0)
    patches = map_coordinates(smooth, [y, x], float, order=1, cval=np.nan)
    grids = patches.reshape(-1, len(_STEPS), len(_STEPS))
    slopes = np.stack(np.gradient(grids, (_STEPS[1] - _STEPS[0]) * reach, axis=(2, 1)), axis=-1).reshape(*x.shape, 2)
    inside = np.isfinite(patches + slopes.sum(2))
    weights = _WINDOW * (inside & inside[:, ::-1])
    share = weights.sum(1, keepdims=True)
    return np.nan_to_num(patches), np.nan_to_num(slopes), np.where(share > _WINDOW.sum() / 2, weights / share, 0)


def _apply(homographies: Floats, points: Floats, lens: Lens | None) -> Floats:
    """(N, 3, 3) and (N, M, 2) give (N, M, 2)."""
    mapped = points @ homographies[:, :, :2].swapaxes(1, 2) + homographies[:, None, :, 2]
    return lens.project(mapped) if lens else mapped[..., :2] / mapped[..., 2:]
