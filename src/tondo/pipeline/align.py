"""`tondo align`: from photos or a video to a project with cameras."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, cast

from tondo.alignment.frame import without_strays
from tondo.alignment.posed import bring_in, drop_overlays
from tondo.alignment.shots import STAGE, Shot
from tondo.alignment.store import fingerprint
from tondo.blas import one_blas_thread
from tondo.child import run_child
from tondo.errors import TondoError
from tondo.formats.cameras.colmap import is_colmap, read_colmap
from tondo.formats.cameras.datasets import find_overlay, is_dataset, read_dataset
from tondo.formats.cameras.poses import read_poses
from tondo.formats.files import finish_swaps
from tondo.formats.intake.entry import ProjectPhoto
from tondo.formats.intake.photos import survey, take_in
from tondo.formats.intake.sources import Source, read_source
from tondo.formats.project import Project
from tondo.formats.studio.manifest import manifests_over
from tondo.machine import cores
from tondo.pipeline.aligning.arm_inputs import naming_the_handeye, unused_poses, with_arm
from tondo.pipeline.aligning.captured import remarks, with_sessions
from tondo.pipeline.aligning.options import AlignmentKeywords, AlignmentOptions, ScanKeywords
from tondo.pipeline.aligning.pairs import pair_facts, part_passes, pictures_pair
from tondo.pipeline.models import digest_inputs
from tondo.progress import Event, Progress, silent
from tondo.reporting.fit import measure_fit
from tondo.reporting.scale import scale_source
from tondo.scene.cutouts import backdrop_of
from tondo.scene.pairs import share_viewpoints
from tondo.scene.views import Scene

_IMPORTED = "imported"
_MANY = 120  # photos, beyond which they are mapped in parts, side by side


@dataclass(frozen=True)
class Alignment:
    """Errors are in the photos' own pixels, and 0 for cameras that came without points. See docs/alignment.md."""

    placed: int
    total: int
    left_out: dict[str, str]  # name: why
    points: int
    mean_error_px: float
    median_error_px: float
    mean_track_length: float
    photos: dict[str, dict[str, float]]  # name: points, mean_error_px
    method: str
    seconds: float
    units: Literal["m"] | None = None
    agreement: float | None = None  # the share of the matches that the cameras explain
    georeference: dict[str, Any] | None = None  # latitude, longitude, altitude, photos, rms_m, source and more
    markers: dict[str, Any] | None = None  # dictionary, ids, size
    scale_sd: float | None = None  # the scale's standard deviation, as a share
    turntable: dict[str, Any] | None = None  # cameras, passes, positions, steps
    control: dict[str, Any] | None = None  # what control points set, and their errors
    arm: dict[str, Any] | None = None  # paired_by, refined, moved_m, moved_degrees, epipolar_px
    rescaled: dict[str, Any] | None = None  # the points and distance that `tondo scale` was given
    scan: dict[str, Any] | None = None  # rmse, overlap, scale, already_in_frame and more
    polarisation: dict[str, Any] | None = None  # polarised, unpolarised, pairs, median_degrees, worst_degrees, twins
    silhouettes: int = 0  # how many were made
    warnings: list[str] = field(default_factory=list)
    gps: dict[str, Any] | None = None  # how far the cameras lie from their fixes, and which were ignored


@one_blas_thread()
def align(
    input: Path | str,
    project: Path | str,
    *,
    only: Collection[str] = (),
    cluster: str | None = None,
    progress: Progress = silent,
    **keywords: Unpack[AlignmentKeywords],
) -> Alignment:
    """Find where each photo in `input` was taken from, and write the cameras and points to `project`.

    `input` is a folder of photos, a video, or a data set whose cameras are then used as they are. `only` names
    the subfolders to take in, if not all. The result is one project: `tondo.batch` makes one for each of many objects.
    """
    source, began = Path(input), time.monotonic()
    if any((scan := {name: cast(Any, keywords).pop(name, None) for name in ScanKeywords.__annotations__}).values()):
        from tondo.pipeline.aligning.scan import align_to_scan  # SciPy is slow to import

        photos_alone = partial(align, input, project, only=only, cluster=cluster, progress=progress, **keywords)
        return align_to_scan(photos_alone, source, Path(project), progress, **scan)
    source, only, options = with_arm(source, only, AlignmentOptions.of(**keywords), progress)
    if not options.handeye and (options.poses or is_dataset(source)):
        if only:
            raise TondoError(
                f"{options.poses or source} holds cameras, which are taken whole and not folder by folder."
            )
        return _adopt(source, Path(project), options, progress, began)
    found_files = read_source(source, Path(project), only=only)  # a mistyped path should leave no empty project behind
    sessions = manifests_over([shot.file.absolute() for shot in found_files.shots])
    options = options if options.handeye else with_sessions(options, sessions)
    arm = None
    if options.handeye:
        from tondo.pipeline.aligning.arm import align_by_arm, read_arm  # SciPy is slow to import

        arm = read_arm(options, progress)
    target = Project.create(project)
    with target.lock("align"):
        intake = take_in(source, target, progress, only, options.kind_of_lens)
        shots = [_shot(photo, target) for photo in intake.photos]
        overlays = [file for shot in shots for file in (shot.mask, shot.silhouette)]
        inputs = fingerprint((intake.digest, intake.skipped, *options.digest), *overlays)
        digests = {photo.name: photo.digest for photo in intake.photos}
        if finished := _finished(target, inputs, digests, progress):
            return finished
        paired = partial(pictures_pair, target.images, list(digests))
        plain, too_few = part_passes(list(digests), options.polarised, paired, progress)
        shots = [shot for shot in shots if shot.name not in too_few]
        request: dict[str, object] = {
            "shots": list(map(asdict, shots)),
            "source": str(source),
            "project": str(target.root),
        }
        request |= {"unpolarised": sorted(plain), "cluster": cluster}
        if arm:
            found = align_by_arm(arm, source, intake, shots, plain, target, options, progress)
        else:
            found = run_child("tondo.alignment.worker", request | options.plain, progress, "alignment")
            found["warnings"] += unused_poses(shot.file.absolute() for shot in found_files.shots)
        found["left_out"] |= intake.skipped | too_few
        found["warnings"] += remarks(sessions, intake.checksums)
        if (fit := found.get("georeference")) and scale_source(found)[0] == "GPS":
            said = f"The scale is in metres, from the GPS of {fit['photos']} photos, which fit to {fit['rms_m']:.1f} m."
            progress(Event(STAGE, said))
        summary = _summary(read_colmap(target.sparse, target.images), began, plain, **found)
        return _record(target, summary, inputs=inputs, digests=digests)


def expected_seconds(input: Path | str) -> float:
    """A rough time for `align` on a recent processor, if its first attempt succeeds."""
    if is_dataset(Path(input)):
        return 1.0
    photos, megapixels = survey(Path(input))
    features, detail = 0.03 * megapixels + 0.2 * min(megapixels, 1.9), min(1.0, megapixels / 0.6)
    shared, alone = (0.09 + 0.14 * detail, 0.012) if photos > _MANY else (0.18 * detail, 0.06)
    return 1.5 + photos * ((features + shared) / cores() + alone)


def _adopt(source: Path, folder: Path, options: AlignmentOptions, progress: Progress, began: float) -> Alignment:
    cameras = options.poses or source
    if options.marker_size or options.lens or options.rig or options.dual_fisheye or options.fisheye:
        raise TondoError(
            f"{cameras} already has cameras, so --marker-size and the options for lenses have nothing to do. "
            "Give the folder of photos alone to find them afresh, or set scale with --control-points."
        )
    progress(Event(STAGE, f"{cameras} already has cameras, which are used as they are."))
    earlier: dict[str, Any] = {}
    if options.poses:
        with naming_the_handeye(options.poses):
            scene = _with_overlays(options.poses, read_source(source, folder), progress)
    else:
        origin = Project.open(source)
        earlier = origin.recorded("align") or {}
        scene = origin.scene(progress) if earlier else read_dataset(source, progress)
    left_out = dict.fromkeys(scene.left_out, "the data set lacks its camera or its photo")
    if not options.poses and folder.exists() and folder.samefile(origin.root):
        if options.control_points:
            raise TondoError(f"Control points would change the cameras of {source} itself. Give -o a new folder.")
        if options.polarised is not None:
            raise TondoError(
                f"{source} is used in place, where only names tell its passes apart. Give -o a new folder."
            )
        own = origin.scene()
        plain = {view.name for view in own.views if view.twin}
        place = {key: earlier.get(key) for key in ("georeference", "gps")}
        return _summary(scene, began, plain, method=_IMPORTED, left_out=left_out, units=own.units, **place)

    scene, strays = without_strays(scene)
    plain, too_few = set((earlier.get("polarisation") or {}).get("twins", ())), dict[str, str]()
    if not earlier or options.polarised is not None:
        paired = partial(share_viewpoints, scene)
        plain, too_few = part_passes([view.name for view in scene.views], options.polarised, paired, progress)
        scene = scene.subset(view for view in scene.views if view.name not in too_few) if too_few else scene
    facts = {key: earlier.get(key) for key in ("scale_sd", "rescaled", "turntable", "markers", "arm")}
    facts["scan"] = None if options.control_points else earlier.get("scan")
    if options.control_points or options.poses or earlier:
        from tondo.pipeline.aligning.place import adopted  # pyproj is slow to import

        scene, place = adopted(scene, earlier, options)
        facts |= place
    target = Project.create(folder)
    with target.lock("align"):
        before, inputs = (
            target.recorded("align") or {},
            fingerprint((digest_inputs(list(scene.views)), len(scene.cloud))),
        )
        if (before.get("rescaled") or before.get("scan")) and (finished := _finished(target, inputs, {}, progress)):
            return finished  # copying the cameras again would undo their scale
        views, overlays = bring_in(scene, target, progress, again=before.get("method") == _IMPORTED)
        drop_overlays(target, set(before.get("overlays", ())) - set(overlays))
        stated = {view.name: [view.part, view.depth_range] for view in views if view.part or view.depth_range}
        plain = {new.name for old, new in zip(scene.views, views, strict=True) if old.name in plain}
        scene, left_out = replace(scene, views=tuple(views)), left_out | strays | too_few
        summary = _summary(scene, began, plain, method=_IMPORTED, left_out=left_out, units=scene.units, **facts)
        return _record(target, summary, stated=stated, inputs=inputs, overlays=overlays)


def _with_overlays(poses: Path, source: Source, progress: Progress) -> Scene:
    overlays = {shot.name: shot.overlays for shot in source.shots}
    scene = read_poses(poses, source.root, progress, among=overlays.keys())
    views = (
        replace(view, mask=own.get("masks", view.mask), silhouette=own.get("silhouettes", view.silhouette))
        for view in scene.views
        for own in [overlays[view.name]]
    )
    return replace(scene, views=tuple(views))


def _shot(photo: ProjectPhoto, project: Project) -> Shot:
    def overlay(folder: Path) -> str | None:
        file = find_overlay(folder, photo.name)
        return str(file) if file and not backdrop_of(file) else None  # our own are results, not inputs

    return Shot(
        name=photo.name,
        photo=str(project.images / photo.name),
        width=photo.width,
        height=photo.height,
        camera_key=photo.camera_key,
        focal_px=photo.focal_px,
        gps=photo.gps,
        mask=overlay(project.masks),
        silhouette=overlay(project.silhouettes),
        wide=photo.wide,
        gps_sd=photo.gps_sd,
        taken=photo.taken,
        gimbal=photo.gimbal,
    )


def _finished(project: Project, inputs: str, digests: dict[str, str], progress: Progress) -> Alignment | None:
    """The earlier result, if it is for these `inputs`. Otherwise its record stops vouching for `sparse/0`."""
    finish_swaps(project.sparse.parent)
    record = project.recorded("align")
    if record and record.get("inputs") == inputs and is_colmap(project.sparse):
        progress(Event(STAGE, "These photos are already aligned."))
        return Alignment(**{own.name: record[own.name] for own in fields(Alignment) if own.name in record})
    if record:
        changed = [name for name, digest in record.get("digests", {}).items() if digests.get(name, digest) != digest]
        project.record("align", record | {"inputs": "", "changed": changed})
    return None


def _summary(scene: Scene, began: float, unpolarised: set[str], *, left_out: dict[str, str], **facts: Any) -> Alignment:
    facts["polarisation"], unpaired = pair_facts(scene, unpolarised)
    facts["warnings"] = [*facts.get("warnings", ()), *unpaired]
    fit = measure_fit(scene)
    rows = zip(scene.views, fit.points_seen.tolist(), fit.mean_errors.tolist(), strict=True) if fit else ()
    return Alignment(
        placed=len(scene.views),
        total=len(scene.views) + len(left_out),
        left_out=dict(sorted(left_out.items())),
        points=len(scene.cloud),
        mean_error_px=fit.mean if fit else 0.0,
        median_error_px=fit.median if fit else 0.0,
        mean_track_length=float(fit.photos_per_point) if fit else 0.0,
        photos={view.name: {"points": points, "mean_error_px": round(error, 3)} for view, points, error in rows},
        seconds=time.monotonic() - began,
        **facts,
    )


def _record(project: Project, result: Alignment, **more: object) -> Alignment:
    project.set_units(result.units)
    project.record("align", asdict(result) | {"inputs": ""} | more)
    return result
