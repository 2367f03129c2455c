"""Which way is up, for a camera that sees all round and whose pictures may lie on their sides."""

import numpy as np

from tondo.arrays import Floats

_SIDES = np.array([[0, 1, 0], [1, 0, 0], [-1, 0, 0], [0, -1, 0]])  # of a picture, its foot first
_STEADINESS = 6.0  # a side that keeps its direction while the camera turns outweighs all other clues
_HABIT = 0.6  # that pictures are upright, against `below`


def up_of(axes: Floats, below: Floats) -> Floats:
    """For frames whose rotations from the world are `axes` (F, 3, 3). `below` (3,) is a hint in the frames' axes."""
    mean = axes.mean(axis=0)
    merits = _STEADINESS * np.linalg.norm(_SIDES @ mean, axis=1) + _SIDES @ below + _HABIT * (_SIDES[:, 1] > 0)
    down = _SIDES[merits.argmax()] @ mean
    # A camera on a leaning stick still turns about the vertical. Without turns, this leaves `down` as it is.
    down = np.linalg.matrix_power(mean.T @ mean, 4) @ down
    return np.asarray(-down / (np.linalg.norm(down) + 1e-300))
