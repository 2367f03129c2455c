"""Levels of detail for a lighting: a few of its emitters, recoloured to stand in for all.

The colours are those of an interpolation, so they may be negative. Unlike sums over clusters, that stays accurate where
the channels of a pattern differ. It holds while reflectance varies slowly between the emitters that are kept."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from tondo.arrays import Floats, Ints
from tondo.geometry.spreading import from_middle, spread_out
from tondo.materials.reflectance import arriving
from tondo.scene.scanner import Lighting

_SIZES = 18, 50, 128, 320, 800
_SAMPLES_EACH = 10


class Detail(NamedTuple):
    """Level k is rows `starts[k]` to `starts[k + 1]` of `emitters`, whose columns are the rows of `shading.packed`.

    No emitter is further than `gaps[k]` from one of those. The last level is the lighting itself."""

    emitters: Floats
    starts: Ints
    gaps: Floats


def detail_of(lighting: Lighting, places: Floats) -> Detail:
    """For points that lie about these `places` (M, 3), in the camera's frame."""
    sizes = [size for size in _SIZES if 2 * size <= len(lighting.positions) and len(places)]
    levels = [*(_thinned(lighting, size, places) for size in sizes), (lighting, 0.0)]
    tables = [np.hstack([level.positions, level.axes, level.colours, level.beams]) for level, _ in levels]
    starts = np.cumsum([0, *map(len, tables)])
    return Detail(np.vstack(tables, dtype=np.float32), starts, np.array([gap for _, gap in levels], np.float32))


def _thinned(lighting: Lighting, size: int, places: Floats) -> tuple[Lighting, float]:
    rng, positions = np.random.default_rng(0), lighting.positions
    rows, gaps = spread_out(positions, size + 1, int(from_middle(positions).argmax()))
    kept, gap = rows[:-1], float(gaps[-1])
    # Smooth lobes, each aimed near some emitter from some place, are what the kept emitters must sum rightly.
    places = rng.choice(places, _SAMPLES_EACH * size + 500)
    aims = rng.choice(positions, len(places)) + rng.normal(0, 2 * gap, places.shape)
    offsets = positions.T[:, None] - places.T[..., None]
    strengths = arriving(tuple(offsets), tuple(lighting.axes.T), tuple(lighting.beams.T))[1]
    apart = sum((positions[:, axis] - aims[:, axis, None]) ** 2 for axis in range(3))
    responses = strengths / (1 + apart / (5 * gap + 1e-6) ** 2) ** 2
    # Only the departure from plain sums over the nearest emitters is damped.
    colours = np.zeros((size, 3))
    np.add.at(colours, KDTree(positions[kept]).query(positions)[1], lighting.colours)
    few = responses[:, kept]
    normal = few.T @ few
    missing = few.T @ (responses @ lighting.colours - few @ colours)
    colours += np.linalg.solve(normal + (1e-6 * normal.trace() / size + 1e-30) * np.eye(size), missing)
    return Lighting(positions[kept], lighting.axes[kept], lighting.beams[kept], colours), gap
