"""Whether a lens holds out to the edge of what it sees, and keeping a fisheye's polynomial from turning back there."""

from itertools import product

import numpy as np

from tondo.arrays import Floats
from tondo.calibration.boards import Sighting
from tondo.calibration.lens_kinds import fisheye_angles, growth_terms
from tondo.calibration.lens_model import Fit, fit_terms
from tondo.geometry.lens import Lens
from tondo.scene.circles import Circle

_USUAL_RIM = np.radians(100)  # in focal lengths, for a fisheye whose circle is not seen
_SPARE = 1.02  # of the radius: just before it turns back, a polynomial crowds a wide angle into each pixel
_WORST_LOSS = 1.5  # times the error, that holding the rim may cost


def rim_radius(lens: Lens, circle: Circle | None = None) -> float:
    """How far from the principal point the picture shows anything, in pixels."""
    corners = np.array(list(product((0, lens.width), (0, lens.height))))
    farthest = float(np.hypot(*(corners - lens.centre).T).max())
    if circle:
        return min(farthest, circle.radius + float(np.hypot(*np.subtract(lens.centre, (circle.x, circle.y)))))
    return min(farthest, _USUAL_RIM * lens.focal[0]) if lens.fisheye else farthest


def reaches_corners(lens: Lens, circle: Circle | None = None) -> bool:
    """Whether every pixel has a ray. A polynomial turns back on itself soon after the last corner that it has seen."""
    rim = rim_radius(lens, circle) * (_SPARE if lens.fisheye else 1)
    angles = np.linspace(0, 3, 600) if lens.fisheye else np.arctan(np.geomspace(0.5, 5, 200) * rim / lens.focal[0])
    corners = np.array(list(product((0, lens.width), (0, lens.height)))) - lens.centre
    way = max(corners, key=lambda corner: float(np.hypot(*corner)))
    rays = np.column_stack([np.outer(np.sin(angles), way / np.hypot(*way)), np.cos(angles)])
    return bool((np.hypot(*(lens.project(rays) - lens.centre).T) >= rim).any())


def held_to_the_rim(fit: Fit, seen: list[Sighting], size: tuple[int, int], circle: Circle | None) -> Fit:
    """A fisheye whose radius is made to go on as it did at the last corner, no more firmly than keeps it growing."""
    lens = fit.kind.lens(fit.values, size)
    offsets = (np.concatenate([each.pixels for each in seen]) - lens.centre) / lens.focal
    last = np.hypot(*offsets.T).max(keepdims=True)
    start = fisheye_angles(last, fit.values)
    angles: Floats = start + np.linspace(0, 1, 5) * max(
        _SPARE * rim_radius(lens, circle) / lens.focal[0] - last[0], 0.1
    )
    tether = np.zeros((len(angles), len(fit.values)))
    tether[:, 4:8] = growth_terms(angles) - growth_terms(start)
    held, free = fit, tuple(dict.fromkeys(fit.free + fit.kind.radial))
    for firmness in fit.rms * np.geomspace(0.3, 1000, 8):
        held = fit_terms(seen, held.values, free, fit.kind, tether=firmness * tether)
        if reaches_corners(fit.kind.lens(held.values, size), circle):
            return held if held.rms < _WORST_LOSS * fit.rms else fit
    return fit
