"""Frames, points and a rig, as alignment holds them while it works."""

from dataclasses import dataclass, replace

import numpy as np

from tondo.alignment.wide.rig import Rig, Spots
from tondo.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Model:
    """`poses` (F, 4, 4) are `frame_from_world`, and NaN for a frame that is not placed.

    Each sighting is a row of `spots`, named in `spot` (M,), that saw `point` (M,). They are sorted by point.
    """

    rig: Rig
    spots: Spots
    poses: Floats
    points: Floats
    point: Ints
    spot: Ints

    @staticmethod
    def of(rig: Rig, spots: Spots, poses: Floats) -> "Model":
        return Model(rig, spots, poses, np.zeros((0, 3)), np.zeros(0, np.intp), np.zeros(0, np.intp))

    @property
    def placed(self) -> Bools:
        return np.asarray(np.isfinite(self.poses[:, 0, 0]))

    @property
    def frame(self) -> Ints:
        """Of each sighting."""
        return self.spots.frame[self.spot]

    @property
    def lengths(self) -> Ints:
        """How many sightings each point has."""
        return np.bincount(self.point, minlength=len(self.points))

    @property
    def positions(self) -> Floats:
        return np.asarray(-np.einsum("fi,fij->fj", self.poses[:, :3, 3], self.poses[:, :3, :3]))

    @property
    def viewing_distance(self) -> float:
        return float(np.median(np.linalg.norm(self.points[self.point] - self.positions[self.frame], axis=1)))

    def rays(self) -> tuple[Floats, Floats]:
        """Where each spot's ray starts, and its direction, in the world."""
        starts, directions = self.rig.rays(self.spots.lens, self.spots.pixel)
        ends = np.searchsorted(self.spots.frame, np.arange(len(self.poses) + 1))
        for pose, first, last in zip(self.poses, ends[:-1], ends[1:], strict=True):
            starts[first:last] = (starts[first:last] - pose[:3, 3]) @ pose[:3, :3]
            directions[first:last] = directions[first:last] @ pose[:3, :3]
        return starts, directions

    def keeping(self, sightings: Bools, fewest: int = 2) -> "Model":
        """Those sightings, and the points that still have the `fewest`."""
        kept = np.bincount(self.point[sightings], minlength=len(self.points)) >= fewest
        rows = sightings & kept[self.point]
        numbers = np.cumsum(kept) - 1
        return replace(self, points=self.points[kept], point=numbers[self.point[rows]], spot=self.spot[rows])

    def without(self, frames: Bools) -> "Model":
        return replace(self.keeping(~frames[self.frame]), poses=np.where(frames[:, None, None], np.nan, self.poses))

    def thinned(self, each: int) -> "Model":
        """The points that give every frame its `each` longest tracks."""
        order = np.lexsort((-self.lengths[self.point], self.frame))
        frames = self.frame[order]
        rank = np.arange(len(order)) - np.searchsorted(frames, frames)
        return self.keeping(np.isin(self.point, self.point[order[rank < each]]))
