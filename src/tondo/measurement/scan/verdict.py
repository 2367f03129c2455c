"""Whether a scan is of the place in the photos, and fits it in one way only."""

import numpy as np

from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan.evidence import Evidence

_LEAST_OVERLAP = 0.15
_MOST_HIDDEN = 0.3
# The agreement that is needed: where the colours match in detail, where there are none, and where they differ.
_WITH_COLOUR, _BY_SHAPE, _AGAINST_COLOUR = 0.55, 0.85, 0.93
_PATTERN = 0.2
_SURE = 4  # standard deviations


class Ambiguous(NoFit):
    """The scan fits, in more than one way."""


def colours_match(found: Evidence) -> bool:
    least = max(_PATTERN, _SURE / np.sqrt(max(found.on.sum(), 1)))
    return (found.pattern or 0) > least or (found.colour or 0) > 0.85


def objection(found: Evidence) -> str | None:
    """Why this pose is no fit, if it is none."""
    matching = colours_match(found)
    needed = _WITH_COLOUR if matching else _BY_SHAPE if found.colour is None else _AGAINST_COLOUR
    if found.overlap < (_LEAST_OVERLAP if matching else 2.5 * _LEAST_OVERLAP):
        return f"only {found.overlap:.0%} of the photos' points lie on the scan"
    if found.agreement < needed:
        colours = "" if matching or found.colour is None else ", and the colours of the rest do not match"
        return f"{1 - found.agreement:.0%} of the photos' points lie where the scan has no surface{colours}"
    if (hidden := found.hidden[found.on].mean()) > _MOST_HIDDEN:
        return f"the cameras would have seen {hidden:.0%} of their points through the scan's surfaces"
    return None


def refutes(best: Evidence, other: Evidence) -> bool:
    """Whether `best` does plainly better. Points that merely fall in the scan's gaps count for neither."""
    won, lost = ((a.on & ~a.wrong & b.wrong).sum() for a, b in ((best, other), (other, best)))
    by_shape = won - lost > _SURE * np.sqrt(won + lost) and won > 2.5 * lost and won > 0.02 * best.on.sum()
    if best.colour is None or other.colour is None:
        return bool(by_shape or other.overlap < 0.5 * best.overlap)
    ours, theirs = (np.arctanh(np.clip([own.colour or 0, own.pattern or 0], -0.99, 0.99)) for own in (best, other))
    least = max(0.12, _SURE * np.sqrt(1 / best.on.sum() + 1 / other.on.sum()))
    by_colour = (ours - theirs).max() > least and (ours - theirs).sum() > least
    return bool(by_colour or (by_shape and (theirs - ours).max() < least))


def check_alone(best: Evidence, others: list[Evidence]) -> None:
    """`others` are poses that differ from it."""
    if rival := next((other for other in others if not objection(other) and not refutes(best, other)), None):
        turn = np.degrees(np.arccos(np.clip(((best.pose.rotation * rival.pose.rotation).sum() - 1) / 2, -1, 1)))
        how = f"turned by {turn:.0f}°" if turn > 5 else "in another place or size"
        raise Ambiguous(f"the shape is symmetric or repeats, so it fits as well {how}, and {undecided(best)}")


def undecided(found: Evidence) -> str:
    return "there are no colours to decide by" if found.colour is None else "the colours do not decide"
