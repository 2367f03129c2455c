"""Points from placed cameras, a few thousand at a time."""

import numpy as np

from tondo.alignment.bundle.lenses import Lenses, slopes_of
from tondo.alignment.bundle.solver import chunks_of
from tondo.alignment.turntable.tracks import meeting_points
from tondo.arrays import Floats, Ints
from tondo.kernels.pool import parallel_map

_SPOT_PX = 300  # a size of spot at which sightings that miss by a pixel or two begin to count for less


def triangulated(axes: Floats, positions: Floats, lenses: Lenses, point: Ints, photo: Ints, pixel: Floats) -> Floats:
    """From sightings sorted by `point`. NaN marks a point that is not seen from two directions."""
    points = np.full((point[-1] + 1 if len(point) else 0, 3), np.nan)

    def meet(rows: slice) -> None:
        seers, own = photo[rows], point[rows] - point[rows.start]
        terms = lenses.terms[lenses.of[seers]]
        rays = np.einsum("mi,mij->mj", slopes_of(terms, pixel[rows]), axes[seers, :2]) + axes[seers, 2]
        found = meeting_points(own, own[-1] + 1, positions[seers], rays, terms[:, 0] / _SPOT_PX)
        points[point[rows.start] : point[rows.stop - 1] + 1] = found

    parallel_map(meet, chunks_of(point))
    return points
