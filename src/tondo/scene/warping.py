"""Where each pixel of an ideal lens lies in a photo that a real one took from the same place."""

from functools import lru_cache
from math import ceil, cos
from pathlib import Path

import cv2
import numpy as np

from tondo.arrays import Bytes, Floats
from tondo.geometry.lens import Lens
from tondo.scene.circles import Circle, find_circle
from tondo.scene.photos import decode_photo

STRAIGHT = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_MAP_CELLS = 256  # distortion is smooth, so it is worked out at about this many places across and interpolated
_NOWHERE = -1e6
_GLIMPSE_SIDE = 320
_DIM_RIM = 0.02  # of the circle's radius


def source_map(lens: Lens, ideal: Lens, ideal_from_real: tuple[float, ...] = STRAIGHT) -> Floats:
    """(H, W, 2) in OpenCV's coordinates, and far outside the photo where it has nothing."""
    if lens.wide and not lens.fisheye:
        return _panorama_map(lens, ideal, ideal_from_real)
    coarse, step = _coarse_map(lens, ideal, ideal_from_real)
    fine = cv2.resize(coarse, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
    return np.asarray(fine[step : step + ideal.height, step : step + ideal.width], np.float32)


def within_circle(photo: Path, size: tuple[int, int]) -> Bytes | None:
    """A mask of that size, in the stored grid, for a fisheye photo whose corners show nothing."""
    if not (circle := _circle(photo, photo.stat().st_mtime_ns)):
        return None
    circle = circle.scaled(max(size))
    return circle.inside(*size, margin=_DIM_RIM * circle.radius) * np.uint8(255)


@lru_cache(maxsize=8192)
def _circle(photo: Path, _changed: int) -> Circle | None:
    """With the longer side as the unit."""
    pixels = decode_photo(photo, _GLIMPSE_SIDE)[0]
    circle = find_circle(pixels)
    return circle and circle.scaled(1 / max(pixels.shape[:2]))


@lru_cache(maxsize=8)
def _panorama_map(lens: Lens, ideal: Lens, turn: tuple[float, ...]) -> Floats:
    """It jumps at the seam and the poles, and so cannot be interpolated."""
    source = lens.project(_rays(ideal, turn, np.arange(ideal.width) + 0.5, np.arange(ideal.height) + 0.5))
    return (source - 0.5).astype(np.float32)


@lru_cache(maxsize=64)
def _coarse_map(lens: Lens, ideal: Lens, turn: tuple[float, ...]) -> tuple[Floats, int]:
    """One value a cell, with one cell to spare."""
    step = max(ceil(max(ideal.width, ideal.height) / _MAP_CELLS), 1 if turn == STRAIGHT else 3)
    rays = _rays(ideal, turn, *((np.arange(-1, ceil(n / step) + 1) + 0.5) * step for n in (ideal.width, ideal.height)))
    source = lens.project(rays) - 0.5
    if lens.fisheye:
        seen = np.isfinite(source[..., 0]) & (rays[..., 2] > cos(lens.ideal().reach + step / ideal.focal[0]))
    else:
        # Beyond the field that it was fitted to, a polynomial turns round and lands inside the photo again.
        down, across = np.gradient(source, axis=(0, 1))
        area = across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]
        seen = (area > 0) & (across[..., 0] + down[..., 1] > 0)
    source[~seen] = _NOWHERE
    return source.astype(np.float32), step


def _rays(ideal: Lens, turn: tuple[float, ...], columns: Floats, rows: Floats) -> Floats:
    return np.asarray(ideal.unproject(np.stack(np.meshgrid(columns, rows), -1)) @ np.reshape(turn, (3, 3)))
