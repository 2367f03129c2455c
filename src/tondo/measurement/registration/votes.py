"""Poses by point-pair voting, after Drost, Ulrich, Navab and Ilic, for normals whose sign is unknown.

Seen from one patch, another has a distance, an elevation and a tilt, which no rigid move changes, and a bearing.
Pairs that look alike vote for laying their first patches together, turned by the difference of their bearings.
"""

import math

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.geometry.similarity import Similarity
from tondo.kernels.compile import inlined, kernel
from tondo.measurement.registration.patches import Patches

_DISTANCES, _SLOPES, _TURNS = 24, 11, 32
_KINDS = _DISTANCES * _SLOPES**3
_MOST_ALIKE = 64  # floors and walls make pairs by the thousand that all look the same


class PairTable:
    """Every pair of one shape's coarse patches, sorted by how it looks."""

    def __init__(self, patches: Patches) -> None:
        self.patches = patches
        self.centres = np.tile(patches.centres, (2, 1))
        self.frames = frames_of(np.vstack([patches.normals, -patches.normals]))
        # Gentle ground has small slopes only, and needs finer steps to tell them apart.
        tilts = np.linalg.norm(np.cross(patches.normals, np.roll(patches.normals, 1, axis=0)), axis=1)
        self.relief = float(np.clip(np.quantile(tilts, 0.9), 0.1, 1))
        self.step = 2 * self.relief / _SLOPES
        kinds, bearings = _all_pairs(self.centres, self.frames, patches.spacing, self.step)
        order = np.argsort(kinds, kind="stable")
        self.starts = np.searchsorted(kinds[order], np.arange(_KINDS + 1))
        self.firsts, self.bearings = (order // len(patches)).astype(np.uint16), bearings[order]

    def poses(self, other: Patches, count: int) -> list[Similarity]:
        """Moves onto `other`, one for each of its first `count` patches. The spacings' ratio is the scale."""
        frames, table = frames_of(other.normals), (self.starts, self.firsts, self.bearings, len(self.centres))
        winners, turns = _vote(other.centres, frames, min(count, len(other)), other.spacing, self.step, *table)
        cos, sin, scale = np.cos(turns), np.sin(turns), other.spacing / self.patches.spacing
        spins = np.array([[cos, -sin, 0 * cos], [sin, cos, 0 * cos], [0 * cos, 0 * cos, 1 + 0 * cos]])
        rotations = frames[: len(turns)].mT @ np.moveaxis(spins, 2, 0) @ self.frames[winners]
        return [
            Similarity(scale, rotation, there - scale * rotation @ here)
            for rotation, here, there in zip(rotations, self.centres[winners], other.centres, strict=False)
        ]


def frames_of(normals: Floats) -> Floats:
    """Rotations (N, 3, 3) whose last rows are `normals`."""
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.ascontiguousarray(np.stack([first, np.cross(normals, first), normals], axis=1))


@inlined
def _along(frames: Floats, i: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        frames[i, 0, 0] * x + frames[i, 0, 1] * y + frames[i, 0, 2] * z,
        frames[i, 1, 0] * x + frames[i, 1, 1] * y + frames[i, 1, 2] * z,
        frames[i, 2, 0] * x + frames[i, 2, 1] * y + frames[i, 2, 2] * z,
    )


@inlined
def _slope(sine: float, step: float) -> int:
    return int(min(max(sine / step + _SLOPES / 2, 0.0), _SLOPES - 1.0))


@inlined
def _look(centres: Floats, frames: Floats, i: int, j: int, spacing: float, step: float) -> tuple[int, int]:
    """The kind of pair, or `_KINDS` if it is of no use, and its bearing in 256ths of a turn."""
    x, y, z = centres[j, 0] - centres[i, 0], centres[j, 1] - centres[i, 1], centres[j, 2] - centres[i, 2]
    distance = math.sqrt(x * x + y * y + z * z)
    if not spacing < distance < _DISTANCES * spacing:
        return _KINDS, 0
    x, y, z = _along(frames, i, x, y, z)
    level = math.sqrt(x * x + y * y)
    if level < 0.2 * distance:  # straight overhead there is no bearing
        return _KINDS, 0
    u, v, w = _along(frames, i, frames[j, 2, 0], frames[j, 2, 1], frames[j, 2, 2])
    sign = math.copysign(1 / level, w)
    kind = min(int(distance / spacing), _DISTANCES - 1) * _SLOPES + _slope(z / distance, step)
    kind = (kind * _SLOPES + _slope(sign * (u * x + v * y), step)) * _SLOPES + _slope(sign * (v * x - u * y), step)
    return kind, int(math.atan2(y, x) * (128 / math.pi) + 256) % 256


@kernel
def _all_pairs(centres: Floats, frames: Floats, spacing: float, step: float) -> tuple[Ints, Ints]:
    count = len(centres) // 2
    kinds, bearings = np.empty(2 * count * count, np.uint16), np.empty(2 * count * count, np.uint8)
    for i in range(2 * count):
        for j in range(count):
            kinds[i * count + j], bearings[i * count + j] = _look(centres, frames, i, j, spacing, step)
    return kinds, bearings


@kernel
def _vote(
    centres: Floats,
    frames: Floats,
    count: int,
    spacing: float,
    step: float,
    starts: Ints,
    firsts: Ints,
    bearings: Ints,
    choices: int,
) -> tuple[Ints, Floats]:
    winners, turns = np.empty(count, np.int64), np.empty(count, np.float64)
    tally = np.empty((choices, _TURNS), np.float32)
    for i in range(count):
        tally.fill(0)
        for j in range(len(centres)):
            kind, bearing = _look(centres, frames, i, j, spacing, step)
            if kind == _KINDS:
                continue
            alike = starts[kind + 1] - starts[kind]
            stride = 1 + alike // _MOST_ALIKE
            weight = np.float32(stride / math.sqrt(alike + 16))  # rare kinds say more
            first, end = np.uint64(starts[kind] + j % stride), np.uint64(starts[kind + 1])
            while first < end:  # unsigned, which spares Numba's test for negative indices
                tally[firsts[first], np.uint8(bearing - bearings[first]) // np.uint8(256 // _TURNS)] += weight
                first += np.uint64(stride)
        most, winners[i], turns[i] = 0.0, 0, 0.0
        for choice in range(choices):
            for turn in range(_TURNS):
                early, late = tally[choice, turn], tally[choice, (turn + 1) % _TURNS]
                if early + late > most:
                    most, winners[i] = early + late, choice
                    turns[i] = (turn + 0.5 + late / most) * (2 * math.pi / _TURNS)
    return winners, turns
