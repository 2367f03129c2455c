"""Gaussians in another frame, which look the same from cameras that moved with them."""

import math

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.gaussians import Gaussians
from tondo.geometry.harmonics import basis
from tondo.geometry.similarity import Similarity
from tondo.geometry.transforms import wxyz_from_rotation


def moved_gaussians(gaussians: Gaussians, move: Similarity) -> Gaussians:
    bands = gaussians.harmonics.shape[1]
    # Scenery is round, and is known by being unturned.
    wxyz = np.where(gaussians.scenery[:, None], gaussians.wxyz, gaussians.wxyz @ wxyz_turn(move.rotation).T)
    return Gaussians(
        move(gaussians.means.astype(np.float64)).astype(np.float32),
        gaussians.log_scales + np.float32(math.log(move.scale)),
        wxyz.astype(np.float32),
        gaussians.opacity_logits,
        harmonics_turn(move.rotation)[:bands, :bands].astype(np.float32) @ gaussians.harmonics,
    )


def wxyz_turn(rotation: Floats) -> Floats:
    """The matrix (4, 4) that follows a quaternion's own turn with `rotation`."""
    w, x, y, z = wxyz_from_rotation(rotation)
    return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])


def harmonics_turn(rotation: Floats) -> Floats:
    """The matrix (16, 16) for coefficients. Each degree maps onto itself, so a fit in any directions is exact."""
    directions = np.random.default_rng(0).normal(size=(64, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    before, after = (np.column_stack(basis(tuple(own.T))) for own in (directions, directions @ rotation.T))
    return np.asarray(np.linalg.lstsq(after, before)[0].round(12))
