"""What `train --scan` learns from, and what that leaves for `measure`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tondo.errors import TondoError
from tondo.formats.model_record import RECORD_FILE, ModelRecord
from tondo.formats.project import Project
from tondo.formats.scan_files import Paths, ScanFiles
from tondo.formats.shapes import read_shape, write_shape
from tondo.geometry.shape import Shape
from tondo.pipeline.models import PATCHES_FILE
from tondo.progress import Event, Progress
from tondo.scene.patches import Patches
from tondo.scene.views import Scene

STAGE = "scan"


@dataclass(frozen=True)
class TrainingScan:
    files: Paths
    withholds: bool

    @property
    def label(self) -> dict[str, Any]:
        """As a model's record has it."""
        return {"digest": ScanFiles.of(self.files).digest, "withheld": self.withholds}

    def place(self, project: Project, scene: Scene, progress: Progress) -> tuple[Shape, Patches | None]:
        """The part to learn from, in the scene's frame."""
        from tondo.pipeline.scans import scan_in_scene  # SciPy is slow to import

        scan = scan_in_scene(project, scene, self.files, progress)
        if not self.withholds:
            progress(Event(STAGE, "Learning from the whole scan, which therefore cannot measure this model."))
            return scan, None
        progress(Event(STAGE, "Learning from the scan, less an eighth that is withheld for `tondo measure`."))
        patches = Patches.of(scan.points)
        return scan.only(patches.used(scan.points)), patches


def write_patches(folder: Path, patches: Patches, scene: Scene) -> None:
    write_shape(folder / PATCHES_FILE, Patches(patches.centres + scene.origin, patches.withheld).shape)


def fair_patches(file: Path, reference: Path, progress: Progress) -> Patches | None:
    """Where a file in a model's folder may be scored, if that model learned from a scan."""
    folder = file.resolve().parent
    if not (folder / RECORD_FILE).exists() or not (scan := ModelRecord.load(folder).scan):
        return None
    if scan["withheld"]:
        progress(Event(STAGE, f"{file} learned from a scan, so it is scored only on the patches that were withheld."))
        return Patches.read(read_shape(folder / PATCHES_FILE))
    if ScanFiles.of(reference).digest == scan["digest"]:
        raise TondoError(
            f"{file} learned from the whole of {reference}, which therefore cannot measure it. "
            "Train another model without --holdout 0, so that some of the scan is withheld."
        )
    progress(Event(STAGE, f"{file} learned from a whole scan. These figures are fair only if {reference} is another."))
    return None
