"""Why photos could not be placed, in words that say what to do about it."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from tondo.alignment.checks import only_turns
from tondo.alignment.database import Evidence
from tondo.alignment.matching import match_descriptors, staying_still
from tondo.alignment.pairs import groups
from tondo.alignment.shots import Shot
from tondo.scene.panoramas import are_panoramas, has_panorama_shape

_FEW_FEATURES = 50
_BOLDEST = 1000


def why_left_out(evidence: Evidence, placed: Collection[int]) -> dict[str, str]:
    shots = evidence.shots
    apart = [pair for pair in evidence.matches if not any(photo in placed for photo in pair)]
    touching = {photo for pair in evidence.matches for photo in pair}
    reasons = {}
    for group in groups(len(shots), apart):
        for photo in group.difference(placed):
            if len(evidence.features[photo]) < _FEW_FEATURES:
                why = "it has too little detail: it is blurred, dark, plain or masked"
            elif photo not in touching:
                why = "it overlaps no other photo"
            elif len(group) > 2:
                why = (
                    f"it is in a separate group of {len(group)} photos, from {shots[min(group)].name}, "
                    "that does not join the largest; add photos between the two"
                )
            else:
                why = "it overlaps the placed photos too little, or its matches with them disagree"
            reasons[shots[photo].name] = why
    return reasons


def why_none(evidence: Evidence, placed: int, turning: bool | None = None) -> str:
    """The cause and the remedy, when there is no model worth keeping. `turning` is `only_turns`, if known."""
    if np.median([len(features) for features in evidence.features]) < _FEW_FEATURES:
        return "they have too little detail to match. Use sharp, well-lit photos of a textured subject"
    if turning is None and _still_share(evidence) > 0.5:
        return (
            "the background stays still between them, as with a turntable or a fixed camera, and too little else "
            "can be followed. Stand the object on the printed marker disc (`tondo board disc -o disc.pdf`)"
        )
    if not evidence.matches:
        return "no two of them overlap. Photograph one subject, with each photo sharing most of its view with the last"
    if only_turns(evidence) if turning is None else turning:
        return (
            "they show no depth, as when the camera turns on one spot. "
            "Take a step between photos, so that near things shift against far ones"
        )
    found = f"only {placed} fit together" if placed else "their matches fit no one set of cameras"
    return f"{found}. Take photos closer together, of a still subject with a pattern that does not repeat"


def panoramas(shots: Sequence[Shot]) -> list[Shot]:
    shaped = [shot for shot in shots if has_panorama_shape(shot.size)]
    return shaped if are_panoramas([Path(shot.photo) for shot in shaped]) else []


def _still_share(evidence: Evidence) -> float:
    """Of the matches between photos that follow each other, the share that stay still."""
    still = []
    for first in range(0, len(evidence.shots) - 1, 1 + len(evidence.shots) // 20):
        one, other = evidence.features[first : first + 2]
        matches = match_descriptors(one.unit_descriptors(_BOLDEST), other.unit_descriptors(_BOLDEST))
        still += staying_still(one.pixels[matches[:, 0]], other.pixels[matches[:, 1]]).tolist()
    return float(np.mean(still)) if still else 0.0
