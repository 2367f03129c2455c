"""Silhouettes for a turntable's photos: each camera's backdrop proposes them, and all the cameras together check them.

A wrong silhouette destroys data, so a pixel is cut away only on good evidence. One that may be either is kept, and
marked as doubtful: training then matches its colour without making it opaque.
"""

from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from itertools import count
from pathlib import Path

from tondo.alignment.silhouette_votes import Verdict, judge
from tondo.alignment.stills import learn_still
from tondo.arrays import Bytes
from tondo.formats.files import whole_file
from tondo.imaging.silhouette_shapes import grown, longest_side, reached, solid
from tondo.kernels.pool import parallel_map
from tondo.progress import Event, Progress, silent
from tondo.scene.cutouts import DOUBTFUL, is_replaceable, save_cutout
from tondo.scene.pairs import find_twins, with_twins
from tondo.scene.photos import describe_photo
from tondo.scene.pictures import decoding_threads
from tondo.scene.split import split_views
from tondo.scene.views import Scene, View

STAGE = "silhouettes"
_SCRAP = 0.002  # of the subject's area
_BEYOND_DIM = 0.02  # of the subject's size


def write_silhouettes(
    scene: Scene, groups: Sequence[Sequence[str]], folder: Path, progress: Progress = silent
) -> list[str]:
    """Write `folder/<name>.png` for the views of each group, which one unmoved camera took, and return their names.

    A view with alpha or the user's own silhouette is skipped, and so is a group whose backdrop cannot be trusted.
    Silhouettes from an earlier call are replaced or removed. Nothing is learned from the photos that are held out
    by default.
    """
    return _renew(scene, scene.views, groups, folder, progress)


def write_second_silhouettes(
    scene: Scene, unpolarised: set[str], groups: Sequence[Sequence[str]], folder: Path, progress: Progress = silent
) -> list[str]:
    """The same for the unpolarised twins of those groups. They give no shape, but must fit their own photos' pixels."""
    scene = with_twins(scene, find_twins(scene, unpolarised))
    views = [view for view in scene.views if view.twin]
    theirs = [[view.name for view in views if view.twin in group] for group in map(set, groups)]
    return _renew(scene, views, theirs, folder, progress)


def _renew(
    scene: Scene, views: Sequence[View], groups: Sequence[Sequence[str]], folder: Path, progress: Progress
) -> list[str]:
    wanted = {view.name: view for view in views if _needs_one(view, folder / f"{view.name}.png")}
    members = [[wanted[name] for name in group if name in wanted] for group in groups]
    members = [group for group in members if len(group) >= 3]
    held_out = {view.name for view in split_views(scene)[1]}
    written = _write(members, held_out, folder, progress) if members else []
    for name in wanted.keys() - written:
        (folder / f"{name}.png").unlink(missing_ok=True)
    return written


def _needs_one(view: View, file: Path) -> bool:
    theirs = any(own and own.exists() and not is_replaceable(own) for own in {view.silhouette, file})
    return not theirs and not describe_photo(view.photo).transparent


def _write(groups: list[list[View]], held_out: set[str], folder: Path, progress: Progress) -> list[str]:
    progress(Event(STAGE, "learning the backdrop", 0.0))
    threads = decoding_threads([view for views in groups for view in views])
    stills = [still for still in parallel_map(partial(learn_still, unseen=held_out), groups, threads) if still]
    jobs, done = [(verdict, view) for verdict in judge(stills) for view in verdict.still.views], count(1)

    def write(job: tuple[Verdict, View]) -> str:
        verdict, view = job
        with whole_file(folder / f"{view.name}.png") as file:
            backdrop = sha256(ascii(verdict.still.views[0].name).encode()).hexdigest()[:12]
            save_cutout(file, _silhouette(verdict, view), backdrop)
        progress(Event(STAGE, "cutting out the subject", next(done) / len(jobs)))
        return view.name

    if missed := sum(map(len, groups)) - len(jobs):
        why = "their backdrop could not be told from the subject with certainty. A plain cloth makes that easy"
        progress(Event(STAGE, f"{missed} photo(s) get no silhouette: {why}."))
    return sorted(parallel_map(write, jobs, threads))


def _silhouette(verdict: Verdict, view: View) -> Bytes:
    still, backdrop = verdict.still, verdict.still.backdrop
    picture = still.read(view)
    region = backdrop.differing(picture)
    if not backdrop.plain:
        region = still.whole(region)
    if verdict.hull:
        region &= still.within(verdict.hull, view)
        region = reached(region, region, least=round(_SCRAP * region.sum()))
    coverage = backdrop.coverage(picture, region)
    coverage[coverage == DOUBTFUL] = 255
    maybe = solid(region)
    if verdict.hull is None and not verdict.elusive:
        maybe |= grown(backdrop.dim_outline(picture, maybe), _BEYOND_DIM * longest_side(region))
    if verdict.reach is not None:
        maybe |= verdict.reach
    # Against detail, the share of a pixel that the subject covers cannot be measured.
    doubtful = maybe if verdict.elusive or not backdrop.plain else grown(maybe & ~region, 2) & maybe
    coverage[doubtful & (coverage < 255)] = DOUBTFUL
    return still.in_frame(coverage)
