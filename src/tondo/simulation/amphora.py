"""The demo's subject: a painted amphora with gilt handles, on a plinth of marble and walnut. Metres, z up."""

import cv2
import numpy as np

from tondo.arrays import Bytes, Floats
from tondo.simulation import textures
from tondo.simulation.mesh import Mesh, arc_length, bend, curve, join, loft, turn
from tondo.simulation.painting import COBALT, GOLD, GREEN, IVORY, RED, TURQUOISE, Painter
from tondo.simulation.studio import Material, Part

# Outlines are (radius, height), from the bottom up. The amphora stands on z = 0.
_BODY = (
    *((0.056, 0), (0.058, 0.008), (0.044, 0.013), (0.034, 0.024), (0.048, 0.036), (0.084, 0.070), (0.110, 0.125)),
    *((0.110, 0.172), (0.080, 0.205), (0.046, 0.216), (0.040, 0.240), (0.044, 0.266), (0.062, 0.280), (0.064, 0.289)),
    *((0.054, 0.290), (0.036, 0.268), (0.032, 0.240), (0.030, 0.215), (0, 0.215)),
)
_HANDLE = (0.092, 0.183), (0.122, 0.200), (0.134, 0.245), (0.108, 0.278), (0.072, 0.268), (0.040, 0.250)
_MARBLE = (0.112, -0.033), (0.112, -0.012), (0.112, -0.003), (0.112, 0), (0.109, 0), (0.1, 0), (0, 0)
_WALNUT = (0.128, -0.054), (0.131, -0.049), (0.128, -0.042), (0.121, -0.042), (0.119, -0.032), (0.108, -0.032)
_FLUTES, _FLUTED = 28, (0.034, 0.088)

CENTRE = (0.0, 0.0, 0.094)
RADIUS = 0.222  # of the ball about CENTRE that a photo should frame


def amphora(pixels: int, seed: int = 0) -> list[Part]:
    """The parts, in as much detail as photos `pixels` high can show. `seed` changes the painting and the stone."""
    rows, size = int(np.clip(pixels * 0.45, 56, 400)), int(np.clip(pixels * 2.2, 128, 2048))
    paint, stone, wood, gold = np.random.default_rng(seed).spawn(4)
    outline = curve(_BODY, rows)
    return [
        Part(_body(outline), Material(_decoration(size, paint), (0.04, 0.04, 0.04), 7)),
        Part(_handles(rows // 2), Material(textures.gilt(size, gold), (0.42, 0.29, 0.10), 24)),
        Part(_slab(curve(_MARBLE, rows // 2), rows), Material(textures.marble(size, stone), (0.012, 0.012, 0.012), 16)),
        Part(
            _slab(curve(_WALNUT, rows // 10 + 2), rows), Material(textures.walnut(size, wood), (0.02, 0.02, 0.02), 18)
        ),
    ]


def _down_the_texture(outline: Floats) -> Floats:
    """Mercator's projection, which keeps a flower round wherever it lies on the body."""
    rise = np.cumsum(np.gradient(arc_length(outline)) / (2 * np.pi * np.maximum(outline[:, 0], 0.075)))
    return np.asarray(0.99 - rise)


def _body(outline: Floats) -> Mesh:
    radius, height = outline.T
    around = np.linspace(0, 1, _FLUTES * max(2, round(len(outline) / _FLUTES)) + 1)
    depth = 0.075 * np.sin(np.pi * np.interp(height, _FLUTED, (0, 1))) ** 0.5
    radii = radius[:, None] * (1 + np.outer(depth, np.abs(np.sin(np.pi * _FLUTES * around)) - 0.4))
    return loft(turn(radii, height), np.stack(np.meshgrid(around, _down_the_texture(outline)), axis=-1))


def _decoration(size: int, rng: np.random.Generator) -> Bytes:
    outline = curve(_BODY, 400)
    outside = slice(outline[:, 1].argmax())
    heights = 0.010, _FLUTED[0], _FLUTED[1], 0.097, 0.194, 0.203, 0.219, 0.272, 0.283
    levels = np.interp(heights, outline[outside, 1], _down_the_texture(outline)[outside]).tolist()
    foot, stem, flutes, belly, shoulder, collar, neck, throat, lip = levels
    painter = Painter(max(size * 3 // 2, 512), rng)
    painter.band(flutes, stem, TURQUOISE)
    painter.band(stem, 1, COBALT)
    painter.band(belly, flutes, COBALT)
    painter.band(throat, neck, COBALT)
    painter.band(collar, shoulder, RED)
    painter.band(neck, collar, TURQUOISE)
    painter.garden(shoulder, belly, 0.031, [COBALT, RED, TURQUOISE], [COBALT, GREEN, GREEN, TURQUOISE])
    painter.garden(throat, neck, 0.024, [IVORY, TURQUOISE, RED], [IVORY, TURQUOISE])
    painter.garden(neck, collar, 0.016, [COBALT, RED], [IVORY, COBALT])
    painter.beads((belly + flutes) / 2, 0.0042, [IVORY, IVORY, GOLD])
    painter.beads((collar + shoulder) / 2, 0.0052, [IVORY])
    painter.beads((stem + foot) / 2, 0.008, [IVORY, TURQUOISE])
    painter.band(lip - 0.034, lip, GOLD)
    painter.band(foot, 1, GOLD)
    for level in levels:
        painter.band(level - 0.0016, level + 0.0016, GOLD)
    return np.asarray(cv2.resize(painter.fired(), (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def _handles(rows: int) -> Mesh:
    """Two twisted ropes."""
    around, along = np.meshgrid(np.linspace(0, 1, max(7, rows // 4)), np.linspace(0, 1, rows))
    radii = 0.0064 * (1 + 0.16 * np.cos(2 * np.pi * (3 * around + 10 * along)) + 5 * (along - 0.55) ** 4)
    rings = bend(np.insert(curve(_HANDLE, rows), 1, 0, axis=1), radii)
    uv = np.stack([around / 4, along], axis=-1)
    return join([loft(rings, uv), loft(rings * (-1, -1, 1), 1 - uv)])


def _slab(outline: Floats, columns: int) -> Mesh:
    """A square block with rounded corners, its texture draped over it like a cloth."""
    angles = np.linspace(0, 2 * np.pi, columns // 8 * 8 + 1)
    squareness = (np.cos(angles) ** 10 + np.sin(angles) ** 10) ** -0.1
    along = arc_length(outline)
    draped = turn(np.outer(along[-1] - along + outline[-1, 0], squareness), along)[..., :2]
    return loft(turn(np.outer(outline[:, 0], squareness), outline[:, 1]), 0.5 + 0.49 * draped / draped.max())
