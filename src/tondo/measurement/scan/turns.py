"""Rotations that may lay a model on a scan, from the ways that their surfaces face. Neither place nor size matters."""

from itertools import combinations, permutations, product

import numpy as np
from scipy.spatial.transform import Rotation

from tondo.arrays import Floats
from tondo.geometry.transforms import nearest_rotation
from tondo.measurement.registration.votes import frames_of

_SHARPNESS = 60  # of the kernel on directions, which falls to half at 9°
_MOST_AXES, _MOST_TURNS, _STEPS = 5, 36, 24
_SAMPLED = 1500


def matched_turns(ours: Floats, theirs: Floats) -> Floats:
    """Rotations (N, 3, 3) that lay two of the commonest normals of one on two of the other's. A box has 24."""
    ours, theirs, turns = ours[:_SAMPLED], _some(theirs), []
    for (a, b), (c, d) in product(combinations(_axes(ours), 2), permutations(_axes(theirs), 2)):
        for first, second in product((c, -c), (d, -d)):
            if abs(a @ b) < 0.87 and abs(np.arccos(a @ b) - np.arccos(np.clip(first @ second, -1, 1))) < 0.15:
                turns.append(nearest_rotation(np.outer(first, a) + np.outer(second, b)))
    scores = [np.sqrt(commonness(ours[:200] @ turn.T, theirs[:500])).sum() for turn in turns]
    kept: list[Floats] = []
    for turn in (turns[index] for index in np.argsort(scores)[::-1]):
        if len(kept) < _MOST_TURNS and all((turn * other).sum() < 1 + 2 * np.cos(0.15) for other in kept):
            kept.append(turn)
    return np.array(kept).reshape(-1, 3, 3)


def swept_turns(ours: Floats, theirs: Floats, up: Floats) -> Floats:
    """For ground without walls, or round ones: every heading about one shared direction. That is the commonest normal,
    or the photos' `up` on the scan's z."""
    first, second = _axes(ours[:_SAMPLED])[0], _axes(_some(theirs))[:2]
    pairs = [(first, sign * axis) for axis in second for sign in (1, -1)]
    if abs(first @ up) < 0.97 or max(abs(axis[2]) for axis in second) < 0.97:
        pairs.append((up, np.array([0.0, 0.0, 1.0])))
    spins = Rotation.from_rotvec(np.outer(np.arange(_STEPS) * 2 * np.pi / _STEPS, [0, 0, 1])).as_matrix()
    return np.concatenate([to.T @ spins @ start for start, to in (frames_of(np.array(pair)) for pair in pairs)])


def commonness(directions: Floats, normals: Floats) -> Floats:
    """The share of `normals` that lie along each of the `directions`, either way."""
    return np.asarray(_alike(directions, normals).mean(axis=1))


def _alike(directions: Floats, normals: Floats) -> Floats:
    return np.asarray(np.exp(_SHARPNESS * (np.abs(directions @ normals.T, dtype=np.float32) - 1)))


def _some(normals: Floats) -> Floats:
    return normals[np.random.default_rng(0).permutation(len(normals))[:_SAMPLED]]


def _axes(normals: Floats) -> list[Floats]:
    """The commonest directions, first to last."""
    axes, shares = list[Floats](), commonness(normals, normals)
    least = 0.05 * shares.max()
    while len(axes) < _MOST_AXES and shares.max() > least:
        axis = seed = normals[shares.argmax()]
        for _ in range(5):
            axis = (_alike(axis, normals) * np.sign(normals @ axis)) @ normals
            axis /= np.linalg.norm(axis)
        shares[(np.abs(normals @ axis) > 0.92) | (np.abs(normals @ seed) > 0.97)] = 0
        axes.append(axis)
    return axes
