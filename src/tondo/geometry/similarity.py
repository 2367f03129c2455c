"""A change of place, heading and size, which is what photos alone leave open."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from tondo.arrays import Floats
from tondo.geometry.transforms import nearest_rotation, rigid


@dataclass(frozen=True, eq=False)
class Similarity:
    """Takes a point x to `scale` · `rotation` · x + `shift`. The defaults change nothing."""

    scale: float = 1.0
    rotation: Floats = field(default_factory=lambda: np.eye(3))
    shift: Floats = field(default_factory=lambda: np.zeros(3))

    @staticmethod
    def fit(source: Floats, target: Floats, *, scale: float | None = None) -> "Similarity":
        """The least-squares move of `source` (N, 3) onto `target` (N, 3), after Umeyama. A given `scale` is kept."""
        source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
        ours, theirs = source - source_centre, target - target_centre
        rotation = nearest_rotation(theirs.T @ ours)
        if scale is None:
            scale = float((theirs * (ours @ rotation.T)).sum() / (ours**2).sum())
        return Similarity(scale, rotation, target_centre - scale * rotation @ source_centre)

    @staticmethod
    def of_matrix(matrix: ArrayLike) -> "Similarity":
        rows = np.asarray(matrix, np.float64)[:3]
        scale = float(np.cbrt(np.linalg.det(rows[:, :3])))
        return Similarity(scale, rows[:, :3] / scale, rows[:, 3])

    @property
    def matrix(self) -> Floats:
        """4×4, for column vectors."""
        return rigid(self.scale * self.rotation, self.shift)

    def __call__(self, points: Floats) -> Floats:
        return self.scale * points @ self.rotation.T + self.shift

    def __matmul__(self, first: "Similarity") -> "Similarity":
        """As with matrices, `c_from_b @ b_from_a` is `c_from_a`."""
        return Similarity(self.scale * first.scale, self.rotation @ first.rotation, self(first.shift))

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.scale, self.rotation.T, -self.shift @ self.rotation / self.scale)
