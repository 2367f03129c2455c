"""From a sparse model and a thinned scan to the one similarity that lays the first on the second."""

from dataclasses import dataclass

import numpy as np

from tondo.geometry.similarity import Similarity
from tondo.measurement.registration.picked import Picks
from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan import settling
from tondo.measurement.scan.choice import choose
from tondo.measurement.scan.evidence import Evidence, tolerance, weigh
from tondo.measurement.scan.pointless import looks_like_the_photos
from tondo.measurement.scan.search import Search
from tondo.measurement.scan.sparse import Sparse, sparse_of
from tondo.measurement.scan.surface import Surface
from tondo.measurement.scan.thinning import Thinned
from tondo.measurement.scan.verdict import AGAINST_COLOUR, objection, refutes, standard
from tondo.progress import Event, Progress, silent
from tondo.scene.views import Scene

STAGE = "scan"
_NEARLY = 0.03  # a separation, within which the two frames were meant to be one
_BEYOND_DOUBT = 0.6  # a pattern's correlation
_SEARCHING = "Searching for the scan's place"
_OTHER_COLOURS = "The scan's colours hardly match the photos'. Check that it is the right scan."
_FREE = "The points can slide on the scan, so part of the pose rests on {}, and its error is not in the residual."
_UNCHECKED = "The project has too few points to fit the scan to, so {}."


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
        pose = _automatic(sparse, surface, as_it_lies, progress)
    rmse, overlap, threshold = _residual(sparse, surface, pose)
    moved = settling.separation(sparse, pose, as_it_lies) * pose.scale
    if in_frame := bool(moved < max(0.6 * rmse, 3e-4 * surface.size(pose))):  # no more than the fit's own doubt
        pose = as_it_lies
        rmse, overlap, threshold = _residual(sparse, surface, pose)
    found = weigh(sparse, surface, pose)
    move = Similarity() if in_frame else Similarity(shift=surface.middle) @ pose @ unit_from_project
    warnings = (_OTHER_COLOURS,) * (standard(found) is AGAINST_COLOUR)
    held = settling.motions(sparse, surface, pose)
    if not in_frame and (not held or held.stiffness.min() < settling.FREE):
        warnings += (_FREE.format("the picked pairs" if picks else "colour"),)
    progress(Event(STAGE, "", 1))
    return ScanFit(move, in_frame, rmse, overlap, threshold, found.colour, warnings)


def _automatic(sparse: Sparse, surface: Surface, as_it_lies: Similarity, progress: Progress) -> Similarity:
    """Frames do not nearly agree by chance, so a fit there stands unless another is plainly better."""
    near = _nearby(sparse, surface, as_it_lies)
    if near and (near.pattern or 0) > _BEYOND_DOUBT:
        return near.pose
    try:
        pose = choose(Search(sparse, surface), lambda share: progress(Event(STAGE, _SEARCHING, share)))
    except NoFit:
        if near and standard(near) is not AGAINST_COLOUR:
            return near.pose
        raise
    return near.pose if near and not refutes(weigh(sparse, surface, pose), near) else pose


def _nearby(sparse: Sparse, surface: Surface, start: Similarity) -> Evidence | None:
    if not 0.01 < start.scale / surface.radius < 20 or weigh(sparse, surface, start, 500, slack=3).overlap < 0.1:
        return None
    pose = settling.finely(sparse, surface, settling.closely(sparse, surface, start))
    found = weigh(sparse, surface, pose)
    return None if settling.separation(sparse, start, pose) > _NEARLY or objection(found) else found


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
    if picks:
        return ScanFit(picks.pose(free_scale=True), False, warnings=(_UNCHECKED.format("the pairs alone placed it"),))
    if not looks_like_the_photos(scene, surface):
        raise NoFit(
            f"it is not in the cameras' frame, and the project's {len(scene.cloud):,} points are too few to search "
            "with. Aligning the photos alone would find more"
        )
    return ScanFit(Similarity(), True, warnings=(_UNCHECKED.format("it is taken to be in the cameras' frame"),))
