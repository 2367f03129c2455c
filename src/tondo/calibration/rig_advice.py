"""Each of a rig's lenses with its uncertainty, and what the photos leave weak."""

from collections.abc import Callable, Mapping

import numpy as np

from tondo.calibration.boards import Sighting
from tondo.calibration.lens import LensEstimate, doubt_across
from tondo.calibration.lens_advice import ENOUGH_PHOTOS, POOR_FIT, WEAK_CENTRE, WEAK_EDGE, WEAK_FOCAL
from tondo.calibration.lens_model import LENS_TERMS
from tondo.calibration.lens_rim import reaches_corners
from tondo.calibration.rig_fit import RigFit, lens_values, rms

_WEAK_BASELINE = 0.01  # as a share
_TILTED = "Photos of a tilted board that fills the picture, with --board, would settle"


def lens_estimate(found: RigFit, name: str) -> LensEstimate:
    lens, covariance = found.rig.cameras[name].lens, found.lens_covariance(name)
    values, photos = lens_values(lens), {key: photo for key, photo in found.photos.items() if photo.camera == name}
    seen = {key: Sighting(np.zeros((len(photo.pixels), 3)), photo.pixels) for key, photo in photos.items()}
    fitted = [(at, term) for at, term in enumerate(LENS_TERMS) if values[at]]
    return LensEstimate(
        lens,
        {term: float(values[at]) for at, term in fitted},
        {term: float(np.sqrt(covariance[at, at])) for at, term in fitted},
        rms(photos),
        seen,
        {key: rms({key: photo}) for key, photo in photos.items()},
        {},
        doubt_across(values, covariance, list(seen.values()), (lens.width, lens.height)),
        board_bow=0.0,
        board_stretch=0.0,
    )


def advise_on_rig(found: RigFit, lenses: Mapping[str, LensEstimate]) -> list[str]:
    """One line for each weakness, however many cameras have it."""
    advice = []

    def warn(text: str, measure: Callable[[str], float], limit: Callable[[float], float]) -> None:
        """`limit` takes the picture's diagonal. `text` takes the cameras, and the worst measure."""
        diagonals = {name: float(np.hypot(own.lens.width, own.lens.height)) for name, own in lenses.items()}
        if weak := [name for name in lenses if not measure(name) <= limit(diagonals[name])]:
            cameras = "every camera" if len(weak) == len(lenses) > 1 else ", ".join(weak) or "the camera"
            advice.append(text.format(cameras, max(map(measure, weak))))

    warn(
        f"The focal length of {{}} is weak: up to ±{{:.1%}}, and so is the distance from the subject. {_TILTED} it.",
        found.focal_doubt,
        lambda _: WEAK_FOCAL,
    )
    warn(
        f"The principal point of {{}} is weak: up to ±{{:.1f}} px, which trades against the aim. {_TILTED} it.",
        lambda name: max(lenses[name].deviations["cx"], lenses[name].deviations["cy"]),
        lambda diagonal: WEAK_CENTRE * diagonal,
    )
    warn(
        "The distortion of {} is weak towards the picture's edge: up to ±{:.1f} px. Keep objects within what the "
        "coverage plot shows, or add photos of a board in each corner.",
        lambda name: float(lenses[name].doubt.max()),
        lambda diagonal: WEAK_EDGE * diagonal,
    )
    warn(
        "The distortion of {} does not hold out to the picture's corners. Add photos of a board in each corner.",
        lambda name: not reaches_corners(lenses[name].lens),
        lambda _: 0,
    )
    warn(
        "The fit of {} is poor: up to {:.2f} px. Check that the photos are sharp, and that zoom and focus are fixed.",
        lambda name: lenses[name].rms,
        lambda diagonal: max(1.0, POOR_FIT * diagonal),
    )
    if weak := [
        (spread / length, pair) for pair, length, spread in found.baselines() if spread > _WEAK_BASELINE * length
    ]:
        doubt, (one, other) = max(weak)
        advice.append(
            f"The distance from {one} to {other} is weak: ±{doubt:.1%}. Add shots that both cameras see well."
        )
    if found.shots < ENOUGH_PHOTOS:
        advice.append(f"With only {found.shots} shots, the uncertainties are rough themselves. Take 15 or more.")
    return advice
