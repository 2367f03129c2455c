"""The frame that a data set is published in, and its reference scans in that frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tondo.errors import TondoError
from tondo.formats.project import Project
from tondo.formats.scan_files import ScanFiles
from tondo.formats.scan_store import ScanRecord
from tondo.formats.shapes import read_surface
from tondo.geometry.shape import Shape
from tondo.geometry.similarity import Similarity
from tondo.kernels.compile import announcing_compilation
from tondo.measurement.registration.verdict import NoFit
from tondo.measurement.scan.solve import STAGE, fit_scan
from tondo.pipeline.scans import _frame, as_before, thin_files
from tondo.progress import Event, Progress
from tondo.scene.moving import moved
from tondo.scene.views import Scene

_MAPPED = 1000  # units from zero
_EARTH_RADII, _HIGHEST_GROUND = (6.34e6, 6.40e6), 9000


@dataclass(frozen=True)
class Reference:
    """A cloud or mesh that the user gave. `units` are for a file that states none."""

    file: Path
    units: str | None = None


def public_frame(scene: Scene, aligned: dict[str, Any], keep_gps: bool) -> Similarity | None:
    """From the project's own coordinates to a frame that does not say where on Earth they are. None if they do not."""
    centre = scene.positions.mean(axis=0) + scene.origin
    if keep_gps or not (np.abs(centre).max() > _MAPPED or (aligned.get("control") or {}).get("system")):
        return None
    rotation, radius = np.eye(3), np.linalg.norm(centre)
    # In Earth-centred axes, which way is up gives the latitude and longitude away.
    if _EARTH_RADII[0] < radius < _EARTH_RADII[1] and abs(centre[2]) > _HIGHEST_GROUND:
        up = centre / radius
        east = np.array([-up[1], up[0], 0]) / np.hypot(up[0], up[1])
        rotation = np.array([east, np.cross(up, east), up])
    return Similarity(1.0, rotation, -rotation @ centre)


def in_frame(scene: Scene, public_from_project: Similarity | None) -> Scene:
    if public_from_project is None:
        return scene
    return replace(moved(scene, public_from_project @ Similarity(shift=scene.origin)), origin=np.zeros(3))


def reference_scans(
    project: Project, scene: Scene, given: Reference | None, progress: Progress
) -> Iterator[tuple[Shape, Similarity]]:
    """The one that was `given`, whole, or else those that the project keeps. Each with its `project_from_scan`."""
    placed = {}
    for cloud in sorted(project.root.glob("scans/*.ply")):
        record = ScanRecord.beside(cloud)
        if record and record.scan_from_project and record.cameras == _frame(scene):
            placed[cloud.stem] = cloud, Similarity.of_matrix(record.scan_from_project).inverse()
        elif not given:
            progress(Event(STAGE, f"Leaving out the scan {cloud.name}, as it was placed for other cameras."))
    if not given:
        exported = [(cloud, Similarity()) for cloud in sorted(project.root.glob("reference/scan*.ply"))]
        yield from ((read_surface(cloud), move) for cloud, move in list(placed.values()) or exported)
        return
    files = as_before(project, ScanFiles.of(given.file, given.units))
    move = placed[files.digest][1] if files.digest in placed else _registered(project, scene, files, progress)
    yield read_surface(given.file, files.units, progress), move


def moved_shape(shape: Shape, move: Similarity) -> Shape:
    normals = None if shape.normals is None else shape.normals @ move.rotation.T
    return replace(shape, points=move(shape.points), normals=normals)


def _registered(project: Project, scene: Scene, files: ScanFiles, progress: Progress) -> Similarity:
    """Frames that share an axis look alike, so none is taken on trust. The project is left as it is."""
    try:
        with announcing_compilation(progress, STAGE):
            fit = fit_scan(scene, thin_files(files, progress), None, progress)
    except NoFit as error:
        raise TondoError(
            f"Cannot place {files} in {project.root}: {str(error).rstrip('.')}. "
            "Check that it is the right scan, and first register it with `tondo align --scan` and --scan-pairs."
        ) from error
    for said in fit.warnings:
        progress(Event(STAGE, said))
    return fit.scan_from_project.inverse()
