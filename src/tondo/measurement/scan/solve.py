"""From a sparse model and a thinned scan to the one similarity that lays the first on the second."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.picked import Picks
from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan import settling
from tondo.measurement.scan.evidence import Evidence, tolerance, weigh
from tondo.measurement.scan.search import SAME, Search
from tondo.measurement.scan.sparse import Sparse, sparse_of
from tondo.measurement.scan.surface import Surface
from tondo.measurement.scan.thinning import Thinned
from tondo.measurement.scan.verdict import Ambiguous, check_alone, colours_match, objection, refutes, undecided
from tondo.progress import Event, Progress, silent
from tondo.scene.views import Scene

STAGE = "scan"
_NEARLY = 0.03  # a separation, within which the two frames were meant to be one
_OTHER_COLOURS = "The scan's colours do not match the photos', so only its shape placed it."
_UNCHECKED = "The project has too few points to check the scan against, so {}."


@dataclass(frozen=True, eq=False)
class ScanFit:
    """`scan_from_project` acts on the project's own coordinates. `overlap` is the share of the sparse points within
    `threshold` of the scan's surface, and `rmse` is their distance from it. They are None without such points."""

    scan_from_project: Similarity
    already_in_frame: bool
    rmse: float | None = None
    overlap: float | None = None
    threshold: float | None = None
    colour_match: float | None = None
    warnings: tuple[str, ...] = ()


def fit_scan(scene: Scene, scan: Thinned, picks: Picks | None = None, progress: Progress = silent) -> ScanFit:
    """`picks` have the project as their source. Raises NoFit, with the cause alone."""
    progress(Event(STAGE, "Comparing the scan with the photos' points", 0))
    surface, sparse = Surface(scan), sparse_of(scene)
    if len(scan.shape.points) < 100 or not surface.radius:
        raise NoFit("the scan has too few distinct points to show a surface")
    if not sparse:
        return _unchecked(scene, surface, picks)
    unit_from_project = sparse.unit_from_scene @ Similarity(shift=-scene.origin)
    as_it_lies = Similarity(shift=-surface.middle) @ unit_from_project.inverse()
    if picks:
        pose = _from_picks(sparse, surface, Picks(unit_from_project(picks.source), picks.target - surface.middle))
    else:
        pose = _nearby(sparse, surface, as_it_lies) or _searched(Search(sparse, surface), progress)
    rmse, overlap, threshold = _residual(sparse, surface, pose)
    moved = settling.separation(sparse, pose, as_it_lies) * pose.scale
    if in_frame := moved < max(0.6 * rmse, 3e-4 * surface.size(pose)):  # no more than the fit's own doubt
        pose = as_it_lies
        rmse, overlap, threshold = _residual(sparse, surface, pose)
    found = weigh(sparse, surface, pose)
    move = Similarity() if in_frame else Similarity(shift=surface.middle) @ pose @ unit_from_project
    warnings = (_OTHER_COLOURS,) * (found.colour is not None and not colours_match(found))
    progress(Event(STAGE, "", 1))
    return ScanFit(move, in_frame, rmse, overlap, threshold, found.colour, warnings)


def _nearby(sparse: Sparse, surface: Surface, start: Similarity) -> Similarity | None:
    """Frames do not nearly agree by chance, so this also settles a symmetric room."""
    if not 0.01 < start.scale / surface.radius < 20 or weigh(sparse, surface, start, 500, slack=3).overlap < 0.1:
        return None
    pose = settling.finely(sparse, surface, settling.closely(sparse, surface, start))
    if settling.separation(sparse, start, pose) > _NEARLY or objection(found := weigh(sparse, surface, pose)):
        return None
    if found.colour is not None and not colours_match(found):
        return None  # a room that is centred on the origin also fits itself when turned about that
    return pose


def _searched(search: Search, progress: Progress) -> Similarity:
    sparse, surface, found = search.sparse, search.surface, list[Evidence]()
    for share, poses in search.rounds():
        found = search.ranked([*search.finalists(poses), *found])
        progress(Event(STAGE, "Searching for the scan's place", share))
        if found and found[0].agreement > 0.5:
            found = search.ranked([*search.finalists(search.like(found[0].pose)), *found])
        fitting = [own for own in found if not objection(own)]
        if fitting and (colours_match(fitting[0]) or fitting[0].overlap > 0.8):
            break
    if not fitting:
        why = objection(found[0]) if found else "nothing of the photos' points lies on the scan"
        raise NoFit(f"it seems to show a different place. At the best fit, {why}")
    best, others = _slid(sparse, surface, fitting[0])
    others += [own for own in fitting[1:] if settling.separation(sparse, best.pose, own.pose) > SAME]
    check_alone(best, others)
    return settling.finely(sparse, surface, best.pose)


def _slid(sparse: Sparse, surface: Surface, best: Evidence) -> tuple[Evidence, list[Evidence]]:
    """Where the shape leaves one motion free, as a round room or a corridor does, the colours choose along it.
    With the choice come the other places on that path."""
    found = settling.motions(sparse, surface, best.pose)
    if found and not (found.stiffness < settling.FREE).any():
        return best, []
    if not found or (found.stiffness < settling.FREE).sum() > 1 or best.colour is None:
        raise Ambiguous(
            f"the photos' points can slide or turn on it, as on a plane or in a tube, and {undecided(best)}"
        )
    twist, start = surface.size(best.pose) * found.twists[:, found.stiffness.argmin()], best.pose
    reach = min(4.0, np.pi / max(float(np.linalg.norm(twist[:3])), 1e-9), 0.7 / max(abs(twist[6]), 1e-9))

    def along(amounts: Floats, count: int) -> Iterator[tuple[float, float]]:
        for amount in amounts:
            yield weigh(sparse, surface, found.move(amount * twist) @ start, count, slack=2).merit, amount

    coarse = sorted(along(np.arange(-reach, reach, 0.025), 500), reverse=True)
    others = [next((amount for _, amount in coarse if abs(amount - coarse[0][1]) > 4 * SAME), reach)]
    rivals = [weigh(sparse, surface, found.move(amount * twist) @ start) for amount in others]
    start = settling.closely(sparse, surface, found.move(coarse[0][1] * twist) @ start)
    amounts = np.linspace(-0.03, 0.03, 31)
    likeness = [weigh(sparse, surface, found.move(amount * twist) @ start).likeness for amount in amounts]
    best = weigh(sparse, surface, found.move(amounts[np.argmax(likeness)] * twist) @ start)
    if objection(best) or not all(refutes(best, rival) for rival in rivals):
        raise Ambiguous(f"the photos' points can slide or turn on it, and {undecided(best)}")
    return best, rivals


def _from_picks(sparse: Sparse, surface: Surface, picks: Picks) -> Similarity:
    pose = settling.roughly(sparse, surface, picks.pose(free_scale=True), 2000)
    pose = settling.finely(sparse, surface, settling.closely(sparse, surface, pose))
    found = weigh(sparse, surface, pose)
    if found.agreement < 0.6 or found.overlap < 0.03:
        raise NoFit(
            f"where the picked pairs put them, only {found.overlap:.0%} of the photos' points lie on the scan. "
            "Check the pairs, and that the project's columns come first"
        )
    picks.check_kept(pose)
    return pose


def _residual(sparse: Sparse, surface: Surface, pose: Similarity) -> tuple[float, float, float]:
    threshold = tolerance(sparse, surface, pose)
    gaps = np.abs(surface.level(surface.size(pose) / 120).gaps(pose(sparse.every.points), threshold)[0])
    near = gaps[gaps < threshold]
    return float(np.sqrt((near**2).sum() / max(len(near), 1))), len(near) / len(gaps), threshold


def _unchecked(scene: Scene, surface: Surface, picks: Picks | None) -> ScanFit:
    """Cameras without points, as from a simulator or a tracker, count as in the frame if they look at the scan."""
    if picks:
        return ScanFit(picks.pose(free_scale=True), False, warnings=(_UNCHECKED.format("the pairs alone placed it"),))
    eyes = scene.positions + scene.origin - surface.middle
    ahead = eyes + [view.camera.forward for view in scene.views]
    spread = float(np.sqrt(eyes.var(axis=0).sum()))
    if (
        len(scene.cloud)
        or spread < 0.02 * surface.radius
        or (surface.hits(eyes, ahead, surface.radius / 20) > 0).mean() < 0.7
    ):
        raise NoFit(f"the project has only {len(scene.cloud):,} points, which show too little of a surface")
    return ScanFit(Similarity(), True, warnings=(_UNCHECKED.format("it is taken to be in the cameras' frame"),))
