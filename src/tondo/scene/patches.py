"""A scan divided into patches, some of which are withheld from a model so that it can be measured fairly."""

from dataclasses import dataclass

import numpy as np

from tondo.arrays import Bools, Floats
from tondo.geometry.shape import Shape

_PATCHES, _ONE_IN = 640, 8
_LEAST_POINTS = 50  # in a patch
_WELL_INSIDE = 0.8  # of the distance to the nearest patch that was used


@dataclass(frozen=True, eq=False)
class Patches:
    """A place belongs to the nearest of `centres` (N, 3), so the patches survive any change of frame or scale."""

    centres: Floats
    withheld: Bools

    @staticmethod
    def of(points: Floats) -> "Patches":
        count = min(_PATCHES, max(len(points) // _LEAST_POINTS, _ONE_IN))
        return Patches(points[np.random.default_rng(0).choice(len(points), count)], np.arange(count) % _ONE_IN == 0)

    @staticmethod
    def read(shape: Shape) -> "Patches":
        assert shape.colours is not None
        return Patches(shape.points, shape.colours[:, 0] == 0)

    @property
    def shape(self) -> Shape:
        """Withheld centres are black, and the others white."""
        return Shape(self.centres, colours=np.outer(~self.withheld, [255] * 3).astype(np.uint8))

    def used(self, points: Floats) -> Bools:
        return ~self._nearer_withheld(points, 1.0)

    def scored(self, points: Floats) -> Bools:
        """Not at a patch's edge, where the scan next door had a say."""
        return self._nearer_withheld(points, _WELL_INSIDE)

    def _nearer_withheld(self, points: Floats, ratio: float) -> Bools:
        from scipy.spatial import KDTree

        reach, _ = KDTree(self.centres[self.withheld]).query(points, workers=-1)
        return np.asarray(reach < ratio * KDTree(self.centres[~self.withheld]).query(points, workers=-1)[0])
