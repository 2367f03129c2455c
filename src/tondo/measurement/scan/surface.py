"""A thinned scan as small oriented squares, at whatever detail a pose calls for."""

from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np
from scipy.spatial import KDTree

from tondo.arrays import Bytes, Floats, Ints
from tondo.geometry.rays import RayCaster
from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.patches import dots
from tondo.measurement.registration.samples import radius_of
from tondo.measurement.registration.votes import frames_of
from tondo.measurement.scan.thinning import Thinned
from tondo.measurement.scan.voxels import add_rows, cells_of, one_per_cell

_MOST_SQUARES = 300_000  # that rays are cast at
_ELSEWHERE = 30  # times the usual distance from the middle. Thinning merges no strays, so they can be many


@dataclass(frozen=True, eq=False)
class Level:
    """One square for each cell of `spacing`. `normals` have either sign, and `areas` say how much was scanned there."""

    points: Floats
    normals: Floats
    colours: Floats | Bytes
    areas: Floats
    spacing: float

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False, compact_nodes=False)

    def gaps(self, places: Floats, limit: float) -> tuple[Floats, Ints]:
        """The way along the normal to the nearest square, and which that is. Infinite beyond `limit` or an edge."""
        distances, nearest = self.tree.query(places, distance_upper_bound=limit + 1.5 * self.spacing)
        nearest %= len(self.points)  # a miss is numbered one past the end
        gaps = dots(self.points[nearest] - places, self.normals[nearest])
        return np.where(distances < np.hypot(gaps, 1.5 * self.spacing + limit / 2), gaps, np.inf), nearest

    @cached_property
    def caster(self) -> RayCaster:
        """Squares reach to their neighbours, so that no ray slips through thin scanning. A stray blocks nothing."""
        distances, near = self.tree.query(self.points, range(2, 8), distance_upper_bound=5 * self.spacing)
        heights = dots(self.points[near % len(self.points)] - self.points[:, None], self.normals[:, None])
        level = np.sort(np.where(np.abs(heights) < 0.25 * distances, distances, np.inf), axis=1)[:, 2]
        sides = np.where(np.isfinite(level), np.maximum(0.7 * self.spacing, 0.6 * level), 0)
        across = sides[:, None, None] * frames_of(self.normals)[:, :2]
        corners = self.points[:, None] + np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) @ across
        faces = 4 * np.arange(len(corners))[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]])
        return RayCaster(corners.reshape(-1, 3), faces.reshape(-1, 3))

    def halved(self) -> "Level":
        """A cell keeps the face of its largest square, so that corners stay sharp."""
        cells = cells_of(self.points, 2 * self.spacing)
        order = np.argsort(-self.areas, kind="stable")
        leader = np.empty(cells.max() + 1, int)
        leader[cells[order[::-1]]] = order[::-1]
        cosines = dots(self.normals, self.normals[leader[cells]])
        weights = (self.areas * (np.abs(cosines) > 0.7))[:, None]
        sums = np.zeros((len(leader), 11))
        add_rows(sums, cells, 0, weights * self.points)
        add_rows(sums, cells, 3, weights * np.sign(cosines)[:, None] * self.normals)
        add_rows(sums, cells, 6, weights * self.colours)
        add_rows(sums, cells, 9, np.column_stack([weights, self.areas]))
        points, normals, colours = np.split(sums[:, :9] / sums[:, 9:10], 3, axis=1)
        normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        return Level(points.copy(), normals, colours.copy(), sums[:, 10].copy(), 2 * self.spacing)


class Surface:
    """In metres about the scan's `middle`."""

    def __init__(self, scan: Thinned) -> None:
        shape, self._building = scan.shape, Lock()
        assert shape.normals is not None
        self.middle = np.median(shape.points[:: 1 + len(shape.points) // 20_000], axis=0)
        points, self.coloured = shape.points - self.middle, shape.colours is not None
        colours = np.zeros(points.shape, np.uint8) if shape.colours is None else shape.colours
        self._levels = [Level(points, shape.normals, colours, np.full(len(points), scan.spacing**2), scan.spacing)]
        squares = dots(some := points[:: 1 + len(points) // 20_000], some)
        self.radius = radius_of(some[squares <= _ELSEWHERE**2 * np.median(squares)])

    def size(self, pose: Similarity) -> float:
        """The radius of the smaller of the scan and the posed model, which tolerances are shares of."""
        return min(pose.scale, self.radius)

    def level(self, spacing: float) -> Level:
        """The coarsest that is at least so fine, if there is one."""
        with self._building:
            while 2 * self._levels[-1].spacing <= spacing:
                self._levels.append(self._levels[-1].halved())
        return next((own for own in self._levels[::-1] if own.spacing <= spacing), self._levels[0])

    def hits(self, eyes: Floats, places: Floats, spacing: float) -> Floats:
        """How far from each eye the line through its place first meets the scan: 1 at the place, and 0 for never."""
        while len((level := self.level(spacing)).points) > _MOST_SQUARES:
            spacing = 2 * level.spacing
        return level.caster.cast(eyes, places - eyes).distance

    def one_per_cell(self, cell: float) -> tuple[Floats, Floats]:
        """Points and normals on any grid, without strays and the far outskirts."""
        level = self.level(cell / 1.4)
        solid = level.areas >= 0.1 * np.quantile(level.areas, 0.75)
        rows = np.flatnonzero(solid & (dots(level.points, level.points) < (3 * self.radius) ** 2))
        rows = rows[np.argsort(-level.areas[rows], kind="stable")]
        rows = rows[one_per_cell(level.points[rows], cell)]
        return level.points[rows], level.normals[rows].astype(float)
