"""What speaks for and against a pose: the surface, the lines of sight, and the colours."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tondo.arrays import Bools, Floats, Ints
from tondo.geometry.similarity import Similarity
from tondo.measurement.scan.sparse import Sparse
from tondo.measurement.scan.surface import Surface

_TOLERANCES = 0.012, 0.04  # shares of the size: for clean points, and the most for noisy ones
_OFF = 2  # tolerances
_CLEAR = 0.15  # of the size, by which something must stand before a point to hide it
_NEIGHBOURS = 10
_FEWEST_COLOURED = 30
_DULL = 2.0  # of 255, a spread of colour that says nothing
_OPPONENTS = np.array([[1, 1, 1], [1.5, -1.5, 0], [0.75, 0.75, -1.5]]) / 3


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each point: it is `on` the scan; or it is `astray`, well off the scan with its neighbours, although its line
    of sight meets the scan; or it is neither. A `hidden` one lies behind a surface, for a camera that saw it.

    `colour` is the correlation of the points' colours with the scan's, and `pattern` that of their differences from
    their neighbours, in which a dark floor under a white ceiling no longer counts. Both are None without colours.
    """

    pose: Similarity
    on: Bools
    astray: Bools
    hidden: Bools
    closeness: float  # the share on the scan, less for those that only just are
    colour: float | None
    pattern: float | None

    @property
    def overlap(self) -> float:
        return float(self.on.mean())

    @property
    def wrong(self) -> Bools:
        return self.astray | self.hidden

    @property
    def agreement(self) -> float:
        """Of the points that the scan can speak of, the share that it bears out."""
        return float(self.on.sum() / max((self.on | self.astray).sum(), 1))

    @property
    def likeness(self) -> float:
        return ((self.colour or 0) + (self.pattern or 0)) / 2

    @property
    def merit(self) -> float:
        """A small part that fits cleanly must beat a large one that fits nearly, as the walls of any room do."""
        clean = self.agreement**3 * (1 - float(self.hidden.mean()))
        return float(np.sqrt(self.closeness)) * min(1, 5 * self.overlap) * clean * (1 + self.likeness) ** 2


def tolerance(sparse: Sparse, surface: Surface, pose: Similarity) -> float:
    """How far from the scan a point may be and still lie on it."""
    return float(np.clip(7 * sparse.noise * pose.scale / surface.size(pose), *_TOLERANCES)) * surface.size(pose)


def weigh(sparse: Sparse, surface: Surface, pose: Similarity, count: int = 6000, slack: float = 1) -> Evidence:
    """From the first `count` points. `slack` widens the tolerance, for a pose that is still rough."""
    spots, size, allowed = sparse.even[:count], surface.size(pose), slack * tolerance(sparse, surface, pose)
    places, eyes, level = pose(spots.points), pose(spots.eyes), surface.level(size / (25 if slack > 1 else 60))
    gaps, nearest = level.gaps(places, _OFF * allowed)
    on, off = np.abs(gaps) < allowed, np.abs(gaps) > _OFF * allowed
    off &= off[sparse.neighbours(count)].mean(axis=1) > 0.5  # a lone one is the model's own mistake
    hits = surface.hits(eyes, places, size / 20)
    hidden = spots.sighted & (hits > 0) & ((1 - hits) * np.linalg.norm(places - eyes, axis=1) > _CLEAR * size)
    colour = pattern = None
    if surface.coloured and on.sum() >= _FEWEST_COLOURED:
        around = KDTree(places[on]).query(places[on], _NEIGHBOURS)[1]
        colour, pattern = _likeness(spots.colours[on], level.colours[nearest[on]], around)
        if slack == 1 and (pattern or 0) < 0.5:  # a fine grain is averaged away in squares of that size
            level = surface.level(size / 250)
            theirs = level.colours[level.tree.query(places[on])[1]]
            if ((finer := _likeness(spots.colours[on], theirs, around))[1] or 0) > (pattern or 0):
                colour, pattern = finer
    closeness = float((1 - (gaps[on] / allowed) ** 2).sum() / len(on))
    return Evidence(pose, on, off & (hits > 0), hidden, closeness, colour, pattern)


def _likeness(ours: Floats, theirs: Floats | Ints, around: Ints) -> tuple[float | None, float | None]:
    both = np.stack([ours, theirs])
    return correlation(*both), correlation(*both - both[:, around].mean(axis=2))


def correlation(first: Floats | Ints, second: Floats | Ints) -> float | None:
    """Of two sets of colours (N, 3). Exposure and white balance change it little, and so does a grey scan."""
    ours, theirs = ((own - own.mean(axis=0)) @ _OPPONENTS.T for own in (first, second))
    spreads = ours.std(axis=0), theirs.std(axis=0)
    if not (shown := (spreads[0] > _DULL) & (spreads[1] > _DULL)).any():
        return None
    weights = np.sqrt(spreads[0] * spreads[1])[shown]
    return float(((ours * theirs).mean(axis=0)[shown] / weights).sum() / weights.sum())
