"""The one pose that the evidence bears out, or the reason why there is none."""

from collections.abc import Callable

import numpy as np

from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan import settling
from tondo.measurement.scan.evidence import Evidence, weigh
from tondo.measurement.scan.search import SAME, Search
from tondo.measurement.scan.sparse import Sparse
from tondo.measurement.scan.surface import Surface
from tondo.measurement.scan.verdict import BY_PATTERN, ELSEWHERE, objection, refutes, rivalled, standard, undecided

_SLIDING = "the photos' points can slide or turn on the scan, as on a plane or in a round room"


def choose(search: Search, done: Callable[[float], None]) -> Similarity:
    """Raises NoFit. `done` is told the share that is finished."""
    sparse, surface, found, best = search.sparse, search.surface, list[Evidence](), None
    for share, poses in search.rounds():
        found = search.ranked([*search.finalists(poses), *found])
        if found and found[0].agreement > 0.5:
            found = search.ranked([*search.finalists(search.like(found[0].pose)), *found])
        done(share)
        best = next((own for own in found if not objection(own)), None)
        if best and (standard(best) is BY_PATTERN or best.overlap > 0.8):
            break
    if not best:
        why = objection(max(found, key=lambda own: own.overlap * own.agreement)) if found else "nothing lies on it"
        raise NoFit(f"{ELSEWHERE}. At the best fit, {why}")
    others = [own for own in found if own is not best]
    pose = settling.finely(sparse, surface, _at_rest(sparse, surface, best).pose)
    best = _slid(sparse, surface, weigh(sparse, surface, pose))
    for other in others:
        if not refutes(best, other):  # but it may only have been on its way to the same pose
            other = _at_rest(sparse, surface, other)
            if settling.separation(sparse, best.pose, other.pose) > SAME and not refutes(best, other):
                raise rivalled(best, other)
    return best.pose


def _at_rest(sparse: Sparse, surface: Surface, found: Evidence) -> Evidence:
    pose = found.pose
    for _ in range(5):
        if settling.separation(sparse, pose, pose := settling.closely(sparse, surface, pose)) < 0.002:
            break
    return weigh(sparse, surface, pose)


def _slid(sparse: Sparse, surface: Surface, best: Evidence) -> Evidence:
    """Where the shape leaves one motion free, as a round room or a corridor does, the colours choose along it."""
    found = settling.motions(sparse, surface, best.pose)
    if found and not (found.stiffness < settling.FREE).any():
        return best
    if not found or (found.stiffness < settling.FREE).sum() > 1 or best.colour is None:
        raise undecided(best, _SLIDING)
    twist = surface.size(best.pose) * found.twists[:, found.stiffness.argmin()]
    reach = min(4.0, np.pi / max(float(np.linalg.norm(twist[:3])), 1e-9), 0.7 / max(abs(twist[6]), 1e-9))

    def along(start: Similarity, amount: float, count: int = 6000, slack: float = 1) -> Evidence:
        return weigh(sparse, surface, found.move(amount * twist) @ start, count, slack)

    path = [along(best.pose, float(amount), 500, 2) for amount in np.arange(-reach, reach, 0.025)]
    first, *rest = (own.pose for own in sorted(path, key=lambda own: -own.merit))
    rival = next((pose for pose in rest if settling.separation(sparse, first, pose) > 4 * SAME), rest[-1])
    first, amounts = settling.finely(sparse, surface, first), np.linspace(-0.06, 0.06, 41)
    likeness = np.array([along(first, amount).likeness for amount in amounts])
    peak = np.maximum(likeness - (likeness.max() + max(likeness[0], likeness[-1])) / 2, 0) + 1e-12
    best = along(first, float(peak @ amounts / peak.sum()))  # its middle is steadier than its top
    if objection(best) or not refutes(best, weigh(sparse, surface, rival)):
        raise undecided(best, _SLIDING)
    return best
