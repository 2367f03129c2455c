"""Calibrating a fisheye, and telling from the photos whether a lens is one."""

from collections.abc import Callable

import numpy as np

from tondo.calibration.boards import Sighting
from tondo.calibration.lens import LensEstimate, estimate_lens
from tondo.calibration.lens_advice import refusal
from tondo.calibration.lens_kinds import FISHEYE
from tondo.geometry.lens import Lens
from tondo.scene.circles import Circle

Sightings = dict[str, Sighting]

_MOST_SEARCHES, _SETTLED = 3, 0.02  # the second is a share of the focal length
_WIDE = 0.55  # a focal length below this share of the diagonal may be a fisheye's
_CLEARLY, _AS_WELL = 0.8, 1.1  # times the ordinary model's error
_MORE_CORNERS = 1.1
_BEYOND_PINHOLES = np.radians(70)


def estimate_fisheye(
    sightings: Sightings, size: tuple[int, int], circle: Circle | None, search: Callable[[Lens], Sightings]
) -> LensEstimate:
    """`search` finds the boards again with a rough lens, and so follows them where they were too bent before."""
    estimate = estimate_lens(sightings, size, FISHEYE, circle)
    for _ in range(_MOST_SEARCHES):
        rough, sightings = estimate, sightings | search(estimate.lens)
        estimate = estimate_lens(sightings, size, FISHEYE, circle)
        if abs(rough.lens.focal[0] / estimate.lens.focal[0] - 1) < _SETTLED:
            break
    return estimate


def better_fisheye(ordinary: LensEstimate, as_fisheye: Callable[[], LensEstimate]) -> LensEstimate | None:
    """The same photos as a fisheye's, if they plainly are."""
    size, refused = (ordinary.lens.width, ordinary.lens.height), refusal(ordinary) is not None
    if not (refused or ordinary.circle or ordinary.lens.focal[0] < _WIDE * np.hypot(*size)):
        return None
    fisheye = as_fisheye()
    if refusal(fisheye) or fisheye.lens.focal[0] > _WIDE * np.hypot(*size) or not _bends_like_one(fisheye):
        return None
    if refused or fisheye.rms < _CLEARLY * ordinary.rms or _corners(fisheye) > _MORE_CORNERS * _corners(ordinary):
        return fisheye
    # Near the middle both models fit, and only a fisheye's goes on to the rim.
    rim = np.hypot(*size) / 2 / fisheye.lens.focal[0] > _BEYOND_PINHOLES
    return fisheye if rim and fisheye.rms < _AS_WELL * ordinary.rms else None


def _corners(estimate: LensEstimate) -> int:
    return sum(len(seen.pixels) for seen in estimate.sightings.values())


def _bends_like_one(fisheye: LensEstimate) -> bool:
    """As a fisheye, a lens that keeps lines straight has a k1 of 1/3, and a stereographic one 1/12."""
    return fisheye.values["k1"] < 0.15
