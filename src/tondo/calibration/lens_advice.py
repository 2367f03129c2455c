"""What a calibration leaves weak, and which photos would mend it."""

import numpy as np

from tondo.calibration.lens import FEWEST_PHOTOS, LensEstimate
from tondo.calibration.lens_rim import reaches_corners

UNKNOWN_FOCAL, WEAK_FOCAL = 0.1, 0.005  # deviations, as shares of the focal length
WEAK_CENTRE = 0.004  # of the picture's width or height
WEAK_EDGE, POOR_FIT, _NO_FIT = 0.003, 0.0007, 0.003  # of its diagonal
_BOWED, _STRETCHED = 0.003, 0.003  # of the board's size
ENOUGH_PHOTOS = 8
_PARTS = (("top left", "top", "top right"), ("left", "middle", "right"), ("bottom left", "bottom", "bottom right"))
_TILT = "the board tilted by 30 to 45 degrees, to the left, to the right, up and down"
_ONE_CAMERA = "the board is rigid, and all are from one camera at one zoom and focus, with stabilisation off"
TOO_FEW = f"show the board in fewer than {FEWEST_PHOTOS} different places. Take 15 or more, with {_TILT}"


def refusal(estimate: LensEstimate) -> str | None:
    """Why the estimate is no answer at all, and the remedy, to follow the words "the photos"."""
    if not estimate.rms < max(2.0, _NO_FIT * np.hypot(estimate.lens.width, estimate.lens.height)):
        kind, check = ("fisheye", "") if estimate.lens.fisheye else ("ordinary", "the lens is not a fisheye, ")
        return f"fit no one {kind} lens, and miss the best by {estimate.rms:.0f} px. Check that {check}{_ONE_CAMERA}"
    if not _focal_doubt(estimate) < UNKNOWN_FOCAL:
        cause = "do not determine the focal length, as when the board always faces the camera or lies at one angle"
        return f"{cause}. Take 15 or more, with {_TILT}"
    return None


def advise(estimate: LensEstimate) -> list[str]:
    lens, deviations, advice = estimate.lens, estimate.deviations, []
    diagonal = float(np.hypot(lens.width, lens.height))
    if (doubt := _focal_doubt(estimate)) > WEAK_FOCAL:
        advice.append(f"The focal length (fx, fy) is weak: ±{doubt:.1%}. Add close photos with {_TILT}.")
    if max(deviations["cx"] / lens.width, deviations["cy"] / lens.height) > WEAK_CENTRE:
        advice.append(
            f"The principal point (cx, cy) is weak: ±{deviations['cx']:.1f} px across and ±{deviations['cy']:.1f} px "
            "down. Add tilted photos with the board at each edge of the picture, and some with it turned by 90 degrees."
        )
    if lens.fisheye and not reaches_corners(lens, estimate.circle):
        advice.append(
            "The distortion is weak: it does not hold out to the rim, which will be cut off. "
            "Add photos with the board at the rim, on every side."
        )
    elif not reaches_corners(lens, estimate.circle):
        advice.append(
            "The distortion is weak: it does not hold out to the picture's corners, which will be cut off. "
            "Add photos with the board in each corner. A fisheye needs --model fisheye."
        )
    elif parts := _doubtful_parts(estimate, WEAK_EDGE * diagonal):
        advice.append(
            f"The distortion is weak towards the edge: up to ±{estimate.doubt.max():.1f} px. Add photos with the board "
            f"reaching into these parts of the picture: {', '.join(parts)}. It may run off the edge."
        )
    if estimate.rms > max(1.0, POOR_FIT * diagonal):
        advice.append(f"The fit is poor: {estimate.rms:.2f} px. Check that the photos are sharp, {_ONE_CAMERA}.")
    board_size = max(float(np.ptp(seen.points, axis=0).max()) for seen in estimate.sightings.values())
    if estimate.board_bow > _BOWED * board_size:
        bow = f"{estimate.board_bow * 1000:.1f} mm"
        advice.append(f"The board is about {bow} from flat. That is allowed for, but glue it to something rigid.")
    if abs(estimate.board_stretch) > _STRETCHED:
        stretch = f"{abs(estimate.board_stretch):.1%}"
        advice.append(f"The board's squares are {stretch} from square. That is allowed for, but check the printer.")
    if (count := len(estimate.sightings)) < ENOUGH_PHOTOS:
        advice.append(f"With only {count} photos, the uncertainties are rough themselves. Take 15 or more.")
    return advice


def _focal_doubt(estimate: LensEstimate) -> float:
    return max(estimate.deviations[term] / abs(estimate.values[term]) for term in ("fx", "fy"))


def _doubtful_parts(estimate: LensEstimate, limit: float) -> list[str]:
    return [
        name
        for names, band in zip(_PARTS, np.array_split(estimate.doubt, 3), strict=True)
        for name, part in zip(names, np.array_split(band, 3, axis=1), strict=True)
        if part.max() > limit
    ]
