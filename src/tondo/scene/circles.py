"""A fisheye's image circle: the round, lit part of a picture that is dark outside it."""

from dataclasses import dataclass

import cv2
import numpy as np

from tondo.arrays import Bools, Bytes, Floats

_SIDE = 640  # at which it is looked for
_TURNS = np.linspace(0, 2 * np.pi, 360, endpoint=False)
_OUTWARD = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
_LEVELS = 0.06, 0.12, 0.25, 0.45  # from black to the usual brightness. Flare passes the first, dark scenery the last
_TRIALS = 100
_LEAST_RADIUS, _MOST_OFF_CENTRE = 0.36, 0.15  # of the shorter side
_LEAST_VISIBLE = 0.08  # of the rim; less is a lens hood in the corners
_STEP = 0.012  # of the radius, to either side of the rim
_CLEAR_STEP = 0.12  # of the usual brightness


@dataclass(frozen=True)
class Circle:
    """In pixels, with the first pixel's centre at (0.5, 0.5). The rim is where the light falls most steeply."""

    x: float
    y: float
    radius: float

    def distances(self, width: int, height: int) -> Floats:
        """(H, W): how far each pixel is from the centre, in radii."""
        across, down = np.arange(width, dtype=np.float32) + 0.5, np.arange(height, dtype=np.float32)[:, None] + 0.5
        return np.asarray(np.hypot(across - self.x, down - self.y) / self.radius)

    def inside(self, width: int, height: int, margin: float = 0.0) -> Bools:
        """(H, W): the pixels that lie at least `margin` pixels within the rim."""
        return self.distances(width, height) <= 1 - margin / self.radius

    def scaled(self, factor: float) -> "Circle":
        return Circle(self.x * factor, self.y * factor, self.radius * factor)


def find_circle(picture: Bytes | Floats) -> Circle | None:
    """In one lens's picture (H, W) or (H, W, C) on a scale of 255, or better the mean of several. It may be cut off."""
    grey = np.asarray(picture, np.float32)
    grey = grey[..., :3].mean(axis=2) if grey.ndim == 3 else grey
    if min(grey.shape) < 32:
        return None
    factor = max(1.0, max(grey.shape) / _SIDE)
    if factor > 1:
        grey = np.asarray(cv2.resize(grey, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))
    grey = np.asarray(cv2.GaussianBlur(grey, (0, 0), 0.8))
    height, width = grey.shape
    black = float(np.percentile(grey, 1))
    usual = float(np.percentile(grey[height // 5 : -height // 5, width // 5 : -width // 5], 60))
    if usual < 1.8 * black + 8:
        return None
    light = (grey - black) / (usual - black)
    trials = np.concatenate([_through_the_outline(light > level) for level in _LEVELS])
    trials = trials[_plausible(trials, width, height)]
    if not len(trials):
        return None
    circle = trials[np.argmax(np.nansum(np.clip(_steps(light, trials), -0.3, 0.3), axis=1))]
    for reach in 2 * _STEP, _STEP:
        circle = _on_the_edge(light, circle, reach)
    found = Circle(*circle.tolist())
    return found.scaled(factor) if _plausible(circle[None], width, height)[0] and _is_rim(light, found) else None


def _through_the_outline(lit: Bools) -> Floats:
    """Circles (N, 3) through three points of the lit part's outline, where that is not the picture's border."""
    contours, _ = cv2.findContours(lit.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate([np.zeros((0, 2)), *(one[:, 0] for one in contours if len(one) > min(lit.shape) / 2)])
    points = points[((points > 1) & (points < np.array(lit.shape[::-1]) - 2)).all(axis=1)] + 0.5
    if len(points) < 3:
        return np.zeros((0, 3))
    return _fitted(points[np.random.default_rng(0).integers(len(points), size=(_TRIALS, 3))])


def _fitted(points: Floats) -> Floats:
    """The circles (..., 3) nearest to `points` (..., N, 2)."""
    terms = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1)
    x, y, rest = np.moveaxis((np.linalg.pinv(terms) @ (points**2).sum(axis=-1, keepdims=True))[..., 0], -1, 0)
    return np.stack([x, y, np.sqrt(np.abs(rest + x * x + y * y))], axis=-1)


def _plausible(circles: Floats, width: int, height: int) -> Bools:
    short, (x, y, radius) = min(width, height), circles.T
    central = np.hypot(x - width / 2, y - height / 2) < _MOST_OFF_CENTRE * short
    return np.asarray(central & (radius > _LEAST_RADIUS * short) & (radius < np.hypot(width, height) / 2))


def _around(light: Floats, circles: Floats) -> Floats:
    """The light (N, turns) along `circles` (N, 3), or NaN beyond the picture."""
    places = (circles[:, None, :2] + circles[:, None, 2:] * _OUTWARD - 0.5).astype(np.float32)
    values = cv2.remap(light, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.where(((places >= 0) & (places <= np.array(light.shape[::-1]) - 1)).all(axis=2), values, np.nan)


def _steps(light: Floats, circles: Floats, width: float = _STEP) -> Floats:
    """How much the light falls across each circle, at each turn."""
    return _around(light, circles * [1, 1, 1 - width]) - _around(light, circles * [1, 1, 1 + width])


def _on_the_edge(light: Floats, circle: Floats, reach: float) -> Floats:
    """The circle through the steepest fall near `circle` in each direction, without the directions that stray."""
    radii = circle[2] * (1 + np.linspace(-reach, reach, 41))
    falls = _steps(light, np.column_stack([np.tile(circle[:2], (len(radii), 1)), radii]), 1 / circle[2])
    falls = np.nan_to_num(falls)
    clear = falls.max(axis=0) > 0.02
    points = circle[:2] + radii[falls.argmax(axis=0)][clear, None] * _OUTWARD[clear]
    for _ in range(4 if len(points) > 10 else 0):
        misses = np.abs(np.linalg.norm(points - circle[:2], axis=1) - circle[2])
        circle = _fitted(points[misses <= 2 * np.median(misses) + 0.1])
    return circle


def _is_rim(light: Floats, circle: Circle) -> bool:
    """Whether the light falls on most of it, on every side, and stays low outside."""
    steps = _steps(light, np.array([[circle.x, circle.y, circle.radius]]), 2 * _STEP)[0]
    visible, clear = np.isfinite(steps), steps > _CLEAR_STEP
    outside = light[circle.distances(*light.shape[::-1]) > 1.04]
    if visible.mean() < _LEAST_VISIBLE or clear.sum() < 0.55 * visible.sum() or not len(outside):
        return False
    return bool(clear.reshape(4, -1).any(axis=1).sum() >= 3 and np.percentile(outside, 75) < 0.15)
