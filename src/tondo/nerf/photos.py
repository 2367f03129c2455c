"""What is learned about each training photo: its appearance code and, if asked, its pose."""

import cv2
import numpy as np

from tondo.arrays import Floats, Ints
from tondo.nerf.formulas import stepped
from tondo.nerf.layout import CODE_SIZE, D_ORIGIN, D_WAY

_TURN, _SHIFT = CODE_SIZE, CODE_SIZE + 3


class Photos:
    """`state` is (3, 38, photo): values and Adam's moments, for a code, a turn and a shift in the field's frame."""

    def __init__(self, positions: Floats) -> None:
        self.positions = positions.T.astype(np.float32)
        self.state = np.zeros((3, _SHIFT + 3, len(positions)), np.float32)

    def codes(self, photos: Ints) -> Floats:
        return self.state[0, :_TURN].take(photos, axis=1)

    def aimed(self, photos: Ints, ways: Floats) -> tuple[Floats, Floats]:
        """The origins and directions of rays, from the corrected poses."""
        turns, shifts = self.state[0, _TURN:_SHIFT], self.state[0, _SHIFT:]
        if turns.any():
            rotations = np.array([cv2.Rodrigues(turn)[0] for turn in turns.T.copy()])
            ways = np.einsum("nij,jn->in", rotations[photos], ways)
        return (self.positions + shifts).take(photos, axis=1), ways

    def learn_codes(self, photos: Ints, d_codes: Floats, rate: float) -> None:
        self._learn(slice(_TURN), photos, d_codes, rate)

    def learn_poses(self, photos: Ints, ways: Floats, results: Floats, rate: float) -> None:
        """Less what all the photos share, or they would drift away together with the field."""
        d_turns = np.cross(ways, results[D_WAY : D_WAY + 3], axis=0)
        self._learn(slice(_TURN, _SHIFT), photos, d_turns, rate / max(np.linalg.norm(self.positions, axis=0).mean(), 1))
        self._learn(slice(_SHIFT, None), photos, results[D_ORIGIN:D_WAY], rate)
        self.state[0, _TURN:] -= self.state[0, _TURN:].mean(1, keepdims=True)

    def _learn(self, rows: slice, photos: Ints, gradients: Floats, rate: float) -> None:
        """`photos` is in order."""
        starts = np.flatnonzero(np.diff(photos, prepend=-1))
        totals = np.zeros_like(self.state[0, rows])
        totals[:, photos[starts]] = np.add.reduceat(gradients, starts, axis=1)
        values, first, second = self.state[:, rows]
        self.state[:, rows] = stepped(totals, values, first, second, rate)
