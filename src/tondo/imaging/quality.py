"""PSNR and SSIM of 8-bit pictures (H, W, 3). Pixels where `known` (H, W) is 0 have no effect on either."""

import math

import cv2
import numpy as np

from tondo.arrays import Bytes, Floats

BEST_PSNR = 100.0  # stands for the infinite score of identical pictures, which would swamp a mean
SSIM_WINDOW, SSIM_SIGMA = 11, 1.5

_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_BAND_ROWS = 128


def quantise(colour: Floats) -> Bytes:
    """From values between 0 and 1 to those that a saved picture would hold."""
    return np.asarray(np.rint(np.nan_to_num(colour).clip(0, 1) * 255), np.uint8)


def psnr(render: Bytes, photo: Bytes, known: Bytes | None = None) -> float:
    """In decibels; NaN if no pixel is known."""
    count = photo.size if known is None else 3 * int(np.count_nonzero(known))
    if not count:
        return math.nan
    error = cv2.norm(render, photo, cv2.NORM_L2SQR, known) / count / 255**2
    return min(BEST_PSNR, -10 * math.log10(error)) if error else BEST_PSNR


def ssim(render: Bytes, photo: Bytes, known: Bytes | None = None) -> float:
    """The mean over the Gaussian windows that lie wholly on known pixels; NaN if there are none."""
    reach = SSIM_WINDOW // 2
    inner = np.s_[reach:-reach, reach:-reach]
    total, count = 0.0, 0
    for top in range(0, len(photo) - 2 * reach, _BAND_ROWS):
        rows = slice(top, top + _BAND_ROWS + 2 * reach)
        similarity = _similarity(render[rows].astype(np.float64), photo[rows].astype(np.float64))[inner]
        if known is not None:
            similarity = similarity[cv2.erode(known[rows], np.ones((SSIM_WINDOW, SSIM_WINDOW), np.uint8))[inner] > 0]
        total, count = total + float(similarity.sum()), count + similarity.size
    return total / count if count else math.nan


def _similarity(a: Floats, b: Floats) -> Floats:
    mean_a, mean_b, squares, product = (
        np.asarray(cv2.GaussianBlur(layer, (SSIM_WINDOW, SSIM_WINDOW), SSIM_SIGMA), np.float64)
        for layer in (a, b, a * a + b * b, a * b)
    )
    cross, own = mean_a * mean_b, mean_a**2 + mean_b**2
    return (2 * cross + _C1) * (2 * (product - cross) + _C2) / ((own + _C1) * (squares - own + _C2))
