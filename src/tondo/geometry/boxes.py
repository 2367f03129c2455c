"""A crop box, as its lowest and highest corners (2, 3)."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from tondo.arrays import Bools, Floats
from tondo.errors import TondoError
from tondo.geometry.similarity import Similarity


def box_of(crop: Sequence[float] | None) -> Floats | None:
    if crop is None:
        return None
    if len(crop) != 6 or not all(low < high for low, high in zip(crop[:3], crop[3:], strict=True)):
        raise TondoError("The crop box is empty. Give --crop the lowest x, y and z, then the highest, in metres.")
    return np.array(crop, np.float64).reshape(2, 3).clip(-1e30, 1e30)  # an open side must survive JSON


def inside(points: Floats, box: Floats | None) -> Bools:
    if box is None:
        return np.ones(len(points), bool)
    return np.asarray(((points >= box[0]) & (points <= box[1])).all(axis=1))


def box_around(box: Floats, move: Similarity) -> Floats:
    """A box keeps to the axes, so a turned one grows."""
    corners = move(np.array(list(product(*box.T))))
    return np.array([corners.min(axis=0), corners.max(axis=0)]).clip(-1e30, 1e30)


def nothing_inside(name: object, points: Floats) -> TondoError:
    low, high = (" ".join(f"{x:.4f}" for x in end) for end in (points.min(0), points.max(0)))
    return TondoError(f"The crop box holds nothing of {name}, which spans {low} to {high}. Give --crop in metres.")
