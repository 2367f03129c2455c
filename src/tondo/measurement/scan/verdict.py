"""Whether a scan is of the place in the photos, and fits it in one way only."""

from typing import NamedTuple

import numpy as np

from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan.evidence import Evidence

ELSEWHERE = "it seems to show a different place"
_MOST_HIDDEN = 0.3
_SURE = 4  # standard deviations


class Ambiguous(NoFit):
    """The scan fits, in more than one way."""


class Standard(NamedTuple):
    """The least that a fit must have. The walls of one room lie on those of any other, so shape alone says little."""

    overlap: float
    agreement: float


BY_PATTERN = Standard(0.1, 0.6)  # furniture may have been moved, and the photos may go on into other rooms
WITH_COLOUR = Standard(0.25, 0.88)
BY_SHAPE = Standard(0.25, 0.94)
AGAINST_COLOUR = Standard(0.8, 0.97)  # as when a scan is coloured by height


def standard(found: Evidence) -> Standard:
    """Unrelated rooms reach a `colour` of 0.5 by their floors and ceilings, and a `pattern` of 0.2 by their edges."""
    if found.colour is None:
        return BY_SHAPE
    pattern = (found.pattern or 0) * ((found.pattern or 0) > _SURE / np.sqrt(found.on.sum()))
    if pattern > 0.4 or (pattern > 0.25 and found.colour > 0.7):
        return BY_PATTERN
    if pattern > 0.25 and found.colour > 0.5:
        return WITH_COLOUR
    return BY_SHAPE if found.colour > 0.6 or (pattern > 0.12 and found.colour > 0.5) else AGAINST_COLOUR


def objection(found: Evidence) -> str | None:
    """Why this pose is no fit, if it is none."""
    needed = standard(found)
    colours = ", and the colours do not match" * (needed is AGAINST_COLOUR)
    if found.agreement < needed.agreement:
        return f"{1 - found.agreement:.0%} of the photos' points lie where the scan has no surface{colours}"
    if found.overlap < needed.overlap:
        return f"only {found.overlap:.0%} of the photos' points lie on the scan{colours}"
    if (hidden := found.hidden[found.on].mean()) > _MOST_HIDDEN:
        return f"the cameras would have seen {hidden:.0%} of their points through the scan's surfaces"
    return None


def refutes(best: Evidence, other: Evidence) -> bool:
    """Whether `best` does plainly better. A few points that merely fall in the scan's gaps count for neither."""
    won, lost = ((a.on & ~a.wrong & b.wrong).sum() for a, b in ((best, other), (other, best)))
    by_shape = won - lost > _SURE * np.sqrt(won + lost) and won > 2.5 * lost and won > 0.02 * best.on.sum()
    by_shape |= other.overlap < 0.6 * best.overlap or 1 - other.agreement > 3 * (1 - best.agreement) + 0.05
    if best.colour is None or other.colour is None:
        return bool(by_shape)
    ours, theirs = (np.arctanh(np.clip([own.colour or 0, own.pattern or 0], -0.99, 0.99)) for own in (best, other))
    least = max(0.12, _SURE * np.sqrt(1 / best.on.sum() + 1 / other.on.sum()))
    lead = ours - theirs
    by_colour = min(lead.max(), lead.sum()) > least
    if standard(best) is AGAINST_COLOUR:  # one small poster on plain walls matches weakly, but its twins not at all
        by_colour = lead[0] > 2 * least and lead[1] > least / 2 and other.colour < best.colour / 3
    return bool(by_colour or (by_shape and lead.min() > -least))


def rivalled(best: Evidence, rival: Evidence) -> NoFit:
    turn = np.degrees(np.arccos(np.clip(((best.pose.rotation * rival.pose.rotation).sum() - 1) / 2, -1, 1)))
    how = f"turned by {turn:.0f}°" if turn > 5 else "in another place or size"
    return undecided(best, f"it fits as well {how}, as a symmetric room or a different one of that shape would")


def undecided(found: Evidence, doubt: str) -> NoFit:
    if standard(found) is AGAINST_COLOUR:
        return NoFit(f"{ELSEWHERE}. Its shape is like that in the photos, but in no pose do its colours match them")
    colours = "there are no colours to decide by" if found.colour is None else "the colours do not decide"
    return Ambiguous(f"the pose is ambiguous: {doubt}, and {colours}")
