"""How well a scene's cameras and points explain its photos."""

from dataclasses import dataclass

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.scene.views import Scene


@dataclass(frozen=True, eq=False)
class Fit:
    """`errors` (M,) is each sighting's miss in pixels. `points_seen` and `mean_errors` have a value for each view."""

    errors: Floats
    points_seen: Ints
    mean_errors: Floats
    photos_per_point: float

    @property
    def mean(self) -> float:
        return float(self.errors.mean())

    @property
    def median(self) -> float:
        return float(np.median(self.errors))


def measure_fit(scene: Scene) -> Fit | None:
    """None for a scene that does not say which photo saw which point."""
    seen = scene.sightings
    if not len(seen.view):
        return None
    counts, errors = np.bincount(seen.view, minlength=len(scene.views)), scene.reprojection_errors()
    means = np.bincount(seen.view, errors, len(scene.views)) / np.maximum(counts, 1)
    return Fit(errors, counts, means, len(errors) / np.count_nonzero(np.bincount(seen.point)))
