"""The field's own frame, the part of it that can hold anything, and the stretch of a ray that is sampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from tondo.arrays import Bools, Bytes, Floats, Ints
from tondo.geometry.camera import Camera
from tondo.geometry.similarity import Similarity
from tondo.imaging.silhouette_hull import Hull, carve_hull
from tondo.nerf.back_end import BackEnd
from tondo.nerf.formulas import squeezed
from tondo.nerf.layout import CELLS, FINEST, JITTER, NEAREST, ORIGIN, RAY_ROWS, REACH, SPAN, START, WAY
from tondo.scene.split import well_spread
from tondo.stereo.neighbours import depth_range
from tondo.training.dataset import Dataset

_FAR = 1000.0
_VOTERS, _FEWEST_POINTS = 36, 50
_HULL_MARGIN, _MOST_LOST = 1.15, 0.01
_THINNEST = 0.003  # the optical depth of a cell that is still sampled
_CELL = 4 / CELLS  # in contracted space


@dataclass(frozen=True, eq=False)
class Space:
    """Most of what the photos show lies within ±1. If it is `bounded`, all does."""

    field_from_scene: Similarity
    near: float
    finest: int
    bounded: bool
    possible: Bytes  # for each cell

    @classmethod
    def of(cls, data: Dataset) -> "Space":
        scene, hull = data.scene, _hull(data)
        sampled = range(0, len(data), 1 + len(data) // 50)
        near, typical, _ = np.transpose([depth_range(scene, index) for index in sampled])
        if hull:
            low, high = hull.points.min(0), hull.points.max(0)
            centre, half = (low + high) / 2, _HULL_MARGIN * float((high - low).max()) / 2
        else:
            points = scene.cloud.points
            if len(points) < _FEWEST_POINTS:
                points = np.vstack([_seen(scene.views[i].camera, d) for i, d in zip(sampled, typical, strict=True)])
            centre = np.median(points, axis=0)
            half = max(float(np.quantile(np.abs(points - centre).max(1), 0.8)), 16 * data.depth * data.pixel_angle)
        possible = np.ones(CELLS**3, bool)
        if hull:
            points = 4 * _centres(np.arange(CELLS**3)).T - 2
            possible = np.abs(points).max(1) < 1
            possible[possible] = hull.outside(centre + half * points[possible]) < 2 * _CELL * half
        finest = int(np.clip(4 * half / (data.depth * data.pixel_angle), *FINEST))
        field_from_unit = Similarity(1 / half, shift=-centre / half)
        nearest = 0.0 if hull else 0.7 * float(np.quantile(near, 0.05)) / half
        return cls(field_from_unit @ data.unit_from_world, nearest, finest, bool(hull), possible.view(np.uint8))

    def batch(self, origins: Floats, ways: Floats, random: Generator | None = None) -> Floats:
        """From (3, N) origins and unit directions in the field's frame. Without `random`, samples are not jittered."""
        rays = np.zeros((RAY_ROWS, ways.shape[1]), np.float32)
        rays[ORIGIN:WAY], rays[WAY:NEAREST] = origins, ways
        origins, ways = rays[ORIGIN:WAY], rays[WAY:NEAREST]
        nearest = rays[NEAREST] = np.maximum(-(origins * ways).sum(0), 0)
        reach = rays[REACH] = np.maximum(np.linalg.norm(origins + nearest * ways, axis=0), 1)
        near, far = np.float32(self.near), nearest + _FAR * reach
        if self.bounded:
            steep = np.where(np.abs(ways) < 1e-9, np.float32(1e-9), ways)
            near = np.maximum((-origins / steep - 1 / np.abs(steep)).max(0), 0)
            far = np.maximum((-origins / steep + 1 / np.abs(steep)).min(0), near)
        rays[START] = squeezed((near - nearest) / reach).clip(max=1.999)
        rays[SPAN] = squeezed((far - nearest) / reach).clip(max=1.999) - rays[START]
        rays[JITTER : JITTER + 3] = random.random((3, len(nearest)), np.float32) if random else 0.5
        return rays

    def live(self, back_end: BackEnd) -> Bytes:
        """The cells in which the first proposal has anything, and their neighbours."""
        cells, positions, lengths = self._cells
        live = np.zeros(CELLS**3, bool)
        live[cells] = back_end.densities(positions) * lengths > _THINNEST
        for step in 1, CELLS, CELLS**2:
            live[step:] |= live[:-step].copy()
            live[:-step] |= live[step:].copy()
        return live.view(np.uint8) & self.possible

    @cached_property
    def _cells(self) -> tuple[Bools, Floats, Floats]:
        positions = _centres(np.flatnonzero(self.possible))
        size = np.maximum(np.abs(4 * positions - 2).max(0), 1)
        return self.possible.view(bool), positions, _CELL / (2 - size) ** 2


def _centres(cells: Ints) -> Floats:
    """(3, N) positions."""
    return (np.array(np.unravel_index(cells, (CELLS,) * 3)[::-1], np.float32) + 0.5) / CELLS


def _hull(data: Dataset) -> Hull | None:
    """Round a subject that is cut out in every photo. None if it would lose a part, as it does of close-ups."""
    views = list(data.scene.views)
    if data.wide or data.picture(0).alpha is None:
        return None
    pictures = [data.picture(views.index(view)) for view in well_spread(views, min(_VOTERS, len(views)))]
    if any(one.alpha is None for one in pictures):
        return None
    regions = [(np.asarray(one.alpha) > 8) | (False if one.known is None else one.known == 0) for one in pictures]
    if not (hull := carve_hull([one.camera for one in pictures], regions, dissent=len(pictures) // 12, cells=64)):
        return None
    solids = [one.solid & (True if one.known is None else one.known > 0) for one in pictures]
    lost = sum((own & ~hull.outline(one.camera, own.shape)).sum() for one, own in zip(pictures, solids, strict=True))
    return hull if lost <= _MOST_LOST * sum(map(np.count_nonzero, solids)) else None


def _seen(camera: Camera, depth: float) -> Floats:
    shares = np.stack(np.meshgrid(*[[0.1, 0.5, 0.9]] * 2), -1).reshape(-1, 2)
    points = camera.points_at(shares * (camera.lens.width, camera.lens.height), np.full(len(shares), depth))
    return np.asarray(points[np.isfinite(points).all(1)])
