"""Any strategy, with its Gaussians held flat on a laser scan. docs/scans.md gives the reasons."""

from collections.abc import Callable

import numpy as np

from tondo.arrays import Floats
from tondo.splat.growth import SCALES
from tondo.splat.strategies.base import Strategy
from tondo.splat.strategies.held import Held
from tondo.training.dataset import Dataset
from tondo.training.schedule import Moment

_STEPS_BETWEEN, _UNTIL = 50, 0.85  # by then steps are short, and the picture needs a while to settle
_REACH, _SLACK = 15, 0.5  # pixels
_SINKING = 0.5  # of a Gaussian's width: viewers sort by centres, so a large one must lie under the detail on it
_PROBES = 5000


class OnScan(Held):
    def __init__(self, data: Dataset, work: float, free: Callable[[Dataset, float], Strategy]) -> None:
        super().__init__(data, work, free)
        # Photos and scan never agree exactly, and holding tighter than they do would only blur the picture.
        points = data.scene.cloud.points
        heights = self._over(points[:: 1 + len(points) // _PROBES], 4 * _REACH * self._pixel)[2]
        self._slack = max(_SLACK * self._pixel, float(np.median(np.abs(heights))) if len(heights) else 0.0)

    def _due(self, moment: Moment) -> bool:
        return moment.every(_STEPS_BETWEEN) and moment.progress < _UNTIL

    def _held(self, shapes: Floats) -> Floats:
        rows, normals, heights = self._over(shapes, max(_REACH * self._pixel, 3 * self._slack))
        sunk = self._slack + _SINKING * np.exp(np.median(shapes[rows, SCALES], axis=1))
        return self._laid(shapes, rows, normals, heights - heights.clip(-sunk, self._slack))
