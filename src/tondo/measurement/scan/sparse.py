"""What a sparse model says of the surface: its better points, spread evenly, with normals and lines of sight."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from tondo.arrays import Bools, Floats, Ints
from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.patches import dots
from tondo.measurement.registration.samples import radius_of
from tondo.measurement.scan.voxels import one_per_cell
from tondo.scene.views import Scene

FEWEST_POINTS = 100
_NEIGHBOURS, _PLANES_TRIED = 14, 24
_MOST_POINTS, _MOST_SPOTS = 30_000, 6000


@dataclass(frozen=True, eq=False)
class Spots:
    """Points (N, 3), shuffled so that the first few are a fair sample. `eyes` are cameras that saw them or, unless
    `sighted`, the nearest cameras. `trust` is higher for a point that was seen well, and averages one."""

    points: Floats
    colours: Floats
    eyes: Floats
    sighted: Bools
    trust: Floats
    normals: Floats

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Spots":
        return Spots(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Sparse:
    """In a frame of unit radius about its middle, so that a pose's scale is the model's radius in the scan.

    `every` point serves the last refinement. `even` ones are spread by area, without strays. The `flat` ones
    among them have normals to rely on. `noise` is their usual distance from their neighbours' plane.
    """

    unit_from_scene: Similarity
    every: Spots
    even: Spots
    flat: Spots
    noise: float
    up: Floats
    _neighbours: dict[int, Ints] = field(default_factory=dict)

    def neighbours(self, count: int) -> Ints:
        """Of each of the first `count` even points, among those."""
        if count not in self._neighbours:
            points = self.even.points[:count]
            self._neighbours[count] = KDTree(points).query(points, range(2, 7))[1]
        return self._neighbours[count]


def sparse_of(scene: Scene) -> Sparse | None:
    """None if it has too few distinct points."""
    points = scene.cloud.points.astype(float)
    if len(points) < FEWEST_POINTS or not (radius := radius_of(points)):
        return None
    eyes, sighted, doubt = _sight(scene)
    trust = 1 / (doubt**2 + np.median(doubt) ** 2)
    random = np.random.default_rng(0)
    every = Spots(points, scene.cloud.colours.astype(float), eyes, sighted, trust / trust.mean(), np.zeros_like(points))
    every = every[np.argsort(doubt * random.uniform(1, 1.5, len(doubt)))]  # so that each cell keeps a good point
    for _ in range(2):  # one poster may hold half of the points, and would set the size
        radius = radius_of(every.points[one_per_cell(every.points, radius / 25)][: len(points) * 9 // 10])
    spread = every[one_per_cell(every.points, radius / 40)]
    if len(spread) < FEWEST_POINTS // 2:
        return None
    even = spread[random.permutation(len(spread))[:_MOST_SPOTS]]
    normals, roughness, widths, apart = _planes(even.points, spread.points)
    kept = (apart < 1.2 * widths) & (widths < 5 * np.median(widths))
    flatness = roughness / widths
    kept &= flatness < max(0.25, np.quantile(flatness, 0.5))
    if kept.sum() < FEWEST_POINTS // 4:
        return None
    even, flatness = replace(even, normals=normals)[kept], flatness[kept]
    radius, middle = radius_of(even.points), np.median(even.points, axis=0)
    unit = Similarity(1 / radius, shift=-middle / radius)
    every = every[random.permutation(one_per_cell(every.points, radius / 150))[:_MOST_POINTS]]
    every, even = (replace(own, points=unit(own.points), eyes=unit(own.eyes)) for own in (every, even))
    up = -np.mean([view.camera.camera_from_world[1, :3] for view in scene.views], axis=0) + 1e-9
    flat = even[flatness <= max(0.08, np.quantile(flatness, 0.6))]
    return Sparse(unit, every, even, flat, float(np.median(roughness[kept])) / radius, up / np.linalg.norm(up))


def _sight(scene: Scene) -> tuple[Floats, Bools, Floats]:
    """For each point: a camera, whether that saw it, and how uncertain its depth is, up to a common factor."""
    points, positions, seen = scene.cloud.points, scene.positions, scene.sightings
    eyes = positions[KDTree(positions).query(points)[1]]
    rays = points[seen.point] - positions[seen.view]
    lengths = np.linalg.norm(rays, axis=1) + 1e-300
    farthest_first = np.argsort(-lengths)
    eyes[seen.point[farthest_first]] = positions[seen.view[farthest_first]]
    counts = np.bincount(seen.point, minlength=len(points))
    sums = np.column_stack([np.bincount(seen.point, part / lengths, len(points)) for part in rays.T]).astype(float)
    parallax = np.where(counts > 1, counts - dots(sums, sums) / np.maximum(counts, 1), 0.02)
    return eyes, counts > 0, (np.linalg.norm(points - eyes, axis=1) + 1e-300) / np.sqrt(np.maximum(parallax, 1e-6))


def _planes(seeds: Floats, points: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Through each seed, the plane that most of its neighbours lie on, whatever the others do. With its normal come
    their distance from it, the radius that they cover, and how far their middle is from the seed."""
    around = points[KDTree(points).query(seeds, range(2, _NEIGHBOURS + 2))[1]] - seeds[:, None]
    first, second = (
        np.random.default_rng(0).permutation(np.transpose(np.triu_indices(_NEIGHBOURS, 1)))[:_PLANES_TRIED].T
    )
    tried = np.cross(around[:, first], around[:, second])
    lengths = np.linalg.norm(tried, axis=2, keepdims=True)
    heights = np.where(lengths > 0, np.abs(tried @ around.mT) / np.maximum(lengths, 1e-300), np.inf)
    most = 2 * _NEIGHBOURS // 3
    heights = heights[np.arange(len(seeds)), np.sort(heights, axis=2)[:, :, most - 1].argmin(axis=1)]
    lying = np.take_along_axis(around, heights.argsort(axis=1)[:, :most, None], axis=1)
    middles = lying.mean(axis=1)
    lying = np.concatenate([lying, 0 * lying[:, :1]], axis=1) - middles[:, None] * most / (most + 1)
    variances, axes = np.linalg.eigh(lying.mT @ lying / most)
    widths = np.sqrt(variances.sum(axis=1)) + 1e-300
    return axes[:, :, 0], np.sqrt(np.maximum(variances[:, 0], 0)), widths, np.linalg.norm(middles, axis=1)
