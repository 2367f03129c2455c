"""What each camera's own photos of a board say of its lens, as a start for the rig."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from tondo.arrays import Floats
from tondo.calibration.boards import Sighting
from tondo.calibration.lens import TooFewPlaces, estimate_lens, without_repeats
from tondo.calibration.lens_advice import TOO_FEW, refusal
from tondo.calibration.lens_kinds import opencv_lens
from tondo.calibration.lens_model import LENS_TERMS
from tondo.calibration.rig_fit import USUAL_CENTRE, lens_values

_FOCALS = 0.3, 30  # the range of a first guess, in widths of the picture
_CENTRED = cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_USE_INTRINSIC_GUESS
_ONLY_K1 = cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3
_WORTH_A_TERM = 0.9  # of the error


@dataclass(frozen=True, eq=False)
class FirstLens:
    size: tuple[int, int]
    values: Floats  # of all LENS_TERMS
    terms: tuple[str, ...]  # to fit
    rms: float
    sightings: dict[str, Sighting]
    left_out: dict[str, str]


def first_lens(sightings: dict[str, Sighting], size: tuple[int, int]) -> FirstLens | str:
    """Or else why there is none, to follow the words "the photos"."""
    try:
        alone = estimate_lens(sightings, size)
    except TooFewPlaces:
        return TOO_FEW
    if not refusal(alone) and max(alone.deviations["cx"], alone.deviations["cy"]) < USUAL_CENTRE * np.hypot(*size):
        return FirstLens(size, lens_values(alone.lens), tuple(alone.values), alone.rms, alone.sightings, alone.left_out)

    # A board that lies flat on a table cannot give a whole lens, but it can give a centred one.
    kept, repeats = without_repeats(sightings, max(size))
    values, error = _centred(list(kept.values()), size)
    terms, least = LENS_TERMS[: 5 + (alone.rms < _WORTH_A_TERM * error)], min(error, alone.rms)
    misfit = refusal(replace(alone, rms=least, deviations=dict.fromkeys(alone.deviations, 0.0)))
    return misfit or FirstLens(size, values, terms, least, kept, repeats)


def _centred(seen: list[Sighting], size: tuple[int, int]) -> tuple[Floats, float]:
    points, pixels = [one.points.astype(np.float32) for one in seen], [one.pixels.astype(np.float32) for one in seen]
    values = np.pad([2.0 * size[0], 2.0 * size[0], size[0] / 2, size[1] / 2], (0, len(LENS_TERMS) - 4))
    error, matrix, terms, *_ = cv2.calibrateCamera(
        points, pixels, size, opencv_lens(values)[0], np.zeros(5), flags=_CENTRED | _ONLY_K1
    )
    if _FOCALS[0] < matrix[0, 0] / size[0] < _FOCALS[1]:
        values[[0, 1, 4]] = matrix[0, 0], matrix[0, 0], terms.flat[0]
    return values, float(error)
