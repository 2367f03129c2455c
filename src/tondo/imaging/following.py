"""Following points between two photos from nearly one viewpoint, which differ in exposure and in their highlights."""

import cv2
import numpy as np

from tondo.arrays import Bools, Bytes, Floats

_WINDOW = 13
_CONTRAST = 40  # levels of a relief, for the usual contrast round a pixel
_LEAST_LIKENESS = 0.75  # a correlation; the best fit between two patches of noise reaches about 0.6
_ROUND_TRIP_PX = 0.5
_MOST_CORNERS, _FEWEST_CORNERS, _LEAST_FOLLOWED = 2500, 12, 0.25
_CELL = 8  # pixels between the samples of a motion


def relief(photo: Bytes) -> Bytes:
    """Fine detail at one contrast everywhere, which a change of exposure or a broad sheen leaves alone."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.blur(grey, (9, 9))
    energy = np.maximum(cv2.blur(detail * detail, (15, 15)), 0)
    usual = np.sqrt(energy + max(9, 0.01 * float(energy.max())))  # noise is not raised to the full contrast
    return np.asarray(cv2.convertScaleAbs(detail / usual, alpha=_CONTRAST, beta=128), np.uint8)


def follow(first: Bytes, second: Bytes, pixels: Floats) -> tuple[Floats, Bools]:
    """Where `pixels` (N, 2) of the first relief are in the second, and which were found with certainty."""
    if not len(pixels) or first.shape != second.shape:
        return pixels, np.zeros(len(pixels), bool)

    def flow(one: Bytes, other: Bytes, start: Floats) -> tuple[Floats, Bools]:
        end, found, _ = cv2.calcOpticalFlowPyrLK(one, other, start, start.copy(), winSize=(_WINDOW,) * 2)
        return np.asarray(end, np.float32), found.ravel() > 0

    here = (pixels - 0.5).astype(np.float32)  # OpenCV's first pixel is centred on zero
    there, found = flow(first, second, here)
    back, returned = flow(second, first, there)
    alike = (_patches(first, here) * _patches(second, there)).sum(axis=1) > _LEAST_LIKENESS
    return there + 0.5, found & returned & alike & (np.linalg.norm(back - here, axis=1) < _ROUND_TRIP_PX)


def followed_corners(first: Bytes, second: Bytes) -> tuple[Floats, Floats] | None:
    """Corners (N, 2) of the first relief and their moves (N, 2), or None if the second shows another view."""
    corners = cv2.goodFeaturesToTrack(first, _MOST_CORNERS, 0.15, max(3, max(first.shape) // 200), blockSize=5)
    here = np.zeros((0, 2)) if corners is None else np.reshape(corners, (-1, 2)) + 0.5
    there, found = follow(first, second, here)
    if found.sum() < max(_FEWEST_CORNERS, _LEAST_FOLLOWED * len(here)):
        return None
    return here[found], (there - here)[found]


def spread_moves(corners: Floats, moves: Floats, size: tuple[int, int]) -> Floats:
    """A coarse picture (h, w, 2) of the moves, over a photo of that `size`. The nearest corners count the most."""
    columns, rows = (-(-side // _CELL) for side in size)
    x, y = (corners * (columns / size[0], rows / size[1])).astype(int).T
    weights = np.ones(len(moves))
    for _ in range(2):
        sums = np.zeros((rows, columns, 3), np.float32)
        np.add.at(sums, (y, x), np.column_stack([moves * weights[:, None], weights]))
        blurred = cv2.GaussianBlur(sums, (0, 0), 1.2) + 0.02 * cv2.GaussianBlur(sums, (0, 0), 5)
        blurred += 1e-4 * sums.mean(axis=(0, 1))
        field = blurred[..., :2] / blurred[..., 2:]
        weights = 1 / (1 + (np.linalg.norm(moves - field[y, x], axis=1) / 0.3) ** 2)
    return np.asarray(field)


def _patches(picture: Bytes, centres: Floats) -> Floats:
    """Rows about zero and of unit length, so that the product of two is their correlation."""
    inside = np.nan_to_num(centres).clip(0, np.array(picture.shape[::-1]) - 1).tolist()
    rows = np.array([cv2.getRectSubPix(picture, (_WINDOW,) * 2, at, patchType=cv2.CV_32F).ravel() for at in inside])
    rows -= rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6))
