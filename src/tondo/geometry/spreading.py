"""A few points that stand for many."""

import numpy as np

from tondo.arrays import Floats, Ints


def spread_out(places: Floats, count: int, first: int) -> tuple[Ints, Floats]:
    """Up to `count` different rows, each the farthest from those before it, and how far that is."""
    rows, reached, gaps = [first], [np.inf], np.full(len(places), np.inf)
    while len(rows) < min(count, len(places)):
        gaps = np.minimum(gaps, np.linalg.norm(places - places[rows[-1]], axis=1))
        gaps[rows[-1]] = -1
        rows.append(int(gaps.argmax()))
        reached.append(gaps[rows[-1]])
    return np.array(rows), np.array(reached)


def from_middle(places: Floats) -> Floats:
    return np.asarray(np.linalg.norm(places - places.mean(axis=0), axis=1))
