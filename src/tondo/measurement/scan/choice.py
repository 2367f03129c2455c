"""The one pose that the evidence bears out, or the reason why there is none."""

from collections.abc import Callable

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan import settling
from tondo.measurement.scan.evidence import Evidence, weigh
from tondo.measurement.scan.search import SAME, Search
from tondo.measurement.scan.sparse import Sparse
from tondo.measurement.scan.surface import Surface
from tondo.measurement.scan.verdict import BY_PATTERN, ELSEWHERE, objection, refutes, rivalled, standard, undecided

_NUDGE = 0.25  # a separation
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
            apart = settling.separation(sparse, best.pose, other.pose)
            snagged = apart < _NUDGE and other.closeness < 0.95 * best.closeness
            if apart > SAME and not snagged and not refutes(best, other):
                raise rivalled(best, other)
    return best.pose


def _at_rest(sparse: Sparse, surface: Surface, found: Evidence) -> Evidence:
    pose = found.pose
    for _ in range(5):
        if settling.separation(sparse, pose, pose := settling.closely(sparse, surface, pose)) < 0.002:
            break
    return weigh(sparse, surface, pose)


def _slid(sparse: Sparse, surface: Surface, best: Evidence) -> Evidence:
    """Where the shape leaves motions free, as a round room, a corridor or flat ground does, the colours choose."""
    if not (found := settling.motions(sparse, surface, best.pose)):
        raise undecided(best, _SLIDING)
    twists = surface.size(best.pose) * found.twists.T[found.stiffness < settling.FREE]
    if not len(twists):
        return best
    if best.colour is None:
        raise undecided(best, _SLIDING)

    def along(twist: Floats, start: Similarity, count: int = 3000, slack: float = 1) -> Evidence:
        return weigh(sparse, surface, found.move(twist) @ start, count, slack)

    pose, rivals = best.pose, []
    if len(twists) == 1:  # the whole of one path can be tried
        turn, growth = float(np.linalg.norm(twists[0, :3])), abs(twists[0, 6])
        reach = 1 / max(0.25, turn / np.pi, growth / 0.7)
        path = [along(amount * twists[0], pose, 500, 2) for amount in np.arange(-reach, reach, 0.025)]
        first, *rest = (own.pose for own in sorted(path, key=lambda own: -own.merit))
        rivals = [own for own in rest if settling.separation(sparse, first, own) > _NUDGE][:1]
        pose = settling.finely(sparse, surface, first)
    for reach in 0.06, 0.02:
        for twist in twists:
            amounts = np.linspace(-reach, reach, 21)
            likeness = np.array([along(amount * twist, pose).likeness for amount in amounts])
            peak = np.maximum(likeness - (likeness.max() + max(likeness[0], likeness[-1])) / 2, 0) + 1e-12
            pose = found.move(peak @ amounts / peak.sum() * twist) @ pose  # its middle is steadier than its top
    rivals += [found.move(amount * twist) @ pose for twist in twists for amount in (-_NUDGE, _NUDGE)]
    best = weigh(sparse, surface, pose)
    sure = not objection(best) and (len(twists) == 1 or standard(best) is BY_PATTERN)
    if not sure or not all(refutes(best, weigh(sparse, surface, rival)) for rival in rivals):
        raise undecided(best, _SLIDING)
    return best
