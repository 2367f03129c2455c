"""A surface as small flat patches, one for each cell of a grid, so that dense and sparse parts count by area."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from tondo.arrays import Bools, Floats, Ints
from tondo.measurement.registration.samples import radius_of

_CELLS_IN_RADIUS = 40
FLAT = 0.3  # thickness over width, above which a patch is a blob and its normal says little
_STRAY = 1 / 6  # of the usual density
_FEWEST = 1500  # patches, below which coarsening loses more shape than noise


@dataclass(frozen=True, eq=False)
class Patches:
    """`centres` and unit `normals` (N, 3) of either sign, shuffled so that the first few are a fair sample.

    `reach` (N,) is how far each patch stands for the surface. `thickness` (N,) is the scatter of its points, from
    noise or from curvature, and `noise` is the usual thickness. `inner` (N,) is false along open edges.
    """

    centres: Floats
    normals: Floats
    reach: Floats
    thickness: Floats
    inner: Bools
    spacing: float
    noise: float

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.centres, balanced_tree=False)

    @cached_property
    def radius(self) -> float:
        return radius_of(self.centres)

    def distances(self, points: Floats) -> Floats:
        """From `points` (N, 3) to the surface. Infinite beyond its edge, and far from it."""
        gaps, nearest = self.tree.query(points, distance_upper_bound=0.2 * self.radius + 2 * np.median(self.reach))
        nearest %= len(self)  # a miss is numbered one past the end
        heights = np.abs(dots(points - self.centres[nearest], self.normals[nearest]))
        return np.where(gaps < np.hypot(heights, 1.5 * self.reach[nearest]), heights, np.inf)

    def coarsened(self, spacing: float) -> "Patches":
        return Cells(self.centres, spacing, neighbours=6).patches(drop_strays=False)


def dots(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", first, second))


def patches_of(points: Floats, radius: float) -> Patches:
    """Patches fine enough for something of this `radius`, or as fine as the noise in `points` (N, 3) allows."""
    cells = Cells(points, radius / _CELLS_IN_RADIUS)
    for _ in range(8):
        # Trimming comes first, or the many means of a splat that lie under its surface would pass for noise.
        if (off := cells.off_surface(points, 0.01 * radius)).mean() > 0.03:
            points = points[~off]
            cells = Cells(points, cells.spacing)
        elif cells.usual(cells.flatness) > FLAT and len(cells.counts) > _FEWEST:
            cells = Cells(points, 1.5 * cells.spacing)
        else:
            break
    return cells.patches(drop_strays=True)


class Cells:
    """The points in each cell of a grid, and a plane through those of its nearest cells."""

    def __init__(self, points: Floats, spacing: float, neighbours: int = 12) -> None:
        self.spacing, self.origin = spacing, np.median(points[:1000], axis=0)
        local = points - self.origin  # squares of map coordinates would lose the detail
        self.cell_of = _cell_numbers(local / spacing)
        self.counts = np.bincount(self.cell_of)
        x, y, z = local.T
        terms = (x, y, z, x * x, x * y, x * z, y * y, y * z, z * z)
        sums = np.column_stack([np.bincount(self.cell_of, term) for term in terms])
        self.centres = sums[:, :3] / self.counts[:, None]

        ranks = range(1, min(neighbours, len(sums)) + 1)
        distances, self.near = KDTree(self.centres, balanced_tree=False).query(self.centres, ranks)
        self.width = np.maximum(distances[:, -1], spacing)
        self.held = self.counts[self.near].sum(axis=1)
        moments = self._pooled(sums.astype(float, copy=False))
        self.means = moments[:, :3]
        squares = moments[:, [[3, 4, 5], [4, 6, 7], [5, 7, 8]]]
        variances, axes = np.linalg.eigh(squares - self.means[:, :, None] * self.means[:, None])
        self.normals = axes[:, :, 0]
        self.thickness, breadth = np.sqrt(np.maximum(variances[:, :2], (1e-6 * spacing) ** 2)).T
        self.flatness = self.thickness / breadth

    def usual(self, values: Floats) -> float:
        """The median over points, since strays fill many cells with few points."""
        return float(np.median(values[self.cell_of]))

    def off_surface(self, points: Floats, least: float) -> Bools:
        """Which of the points lie further from their plane than noise would put them, and than `least`."""
        heights = dots(points - self.origin - self.means[self.cell_of], self.normals[self.cell_of])
        return np.abs(heights) > max(least, 4 * float(np.median(np.abs(heights))))

    def patches(self, drop_strays: bool) -> Patches:
        # Moving onto the plane removes noise but shrinks curves. The neighbours' mean move is that shrinkage.
        moves = self.normals * dots(self.means - self.centres, self.normals)[:, None]
        centres = self.origin + self.centres + moves - self._pooled(moves * self.counts[:, None])
        kept = np.random.default_rng(0).permutation(len(centres))
        if drop_strays:
            density = self.held / self.width**2
            kept = kept[((density > _STRAY * self.usual(density)) | (self.flatness < FLAT))[kept]]
        lopsided = np.linalg.norm(self.centres[self.near].mean(axis=1) - self.centres - moves, axis=1)
        inner = lopsided < 0.3 * self.width
        rest = self.width[kept] / 2, self.thickness[kept], inner[kept], self.spacing, self.usual(self.thickness)
        return Patches(centres[kept], self.normals[kept], *rest)

    def _pooled(self, sums: Floats) -> Floats:
        """Means over the points of each neighbourhood, from sums over each cell."""
        return np.asarray(sum(sums[column] for column in self.near.T) / self.held[:, None])


def _cell_numbers(places: Floats) -> Ints:
    x, y, z = (np.floor(places).clip(-(2**20), 2**20 - 1).astype(np.int64) + 2**20).T
    return np.unique(x << 42 | y << 21 | z, return_inverse=True)[1]
