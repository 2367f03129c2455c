"""What `train --scan` learns from, and what that leaves for `measure`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tondo.formats.project import Project
from tondo.formats.scan_files import Paths, ScanFiles
from tondo.formats.shapes import write_shape
from tondo.geometry.shape import Shape
from tondo.pipeline.models import PATCHES_FILE
from tondo.pipeline.scans import scan_in_scene
from tondo.progress import Event, Progress
from tondo.scene.patches import Patches
from tondo.scene.views import Scene
from tondo.splat.session import STAGE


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
        scan = scan_in_scene(project, scene, self.files, progress).shape
        if not self.withholds:
            progress(Event(STAGE, "Learning from the whole scan, which therefore cannot measure this model."))
            return scan, None
        progress(Event(STAGE, "Learning from the scan, less an eighth that is withheld for `tondo measure`."))
        patches = Patches.of(scan.points)
        return scan.only(patches.used(scan.points)), patches


def write_patches(folder: Path, patches: Patches, scene: Scene) -> None:
    write_shape(folder / PATCHES_FILE, Patches(patches.centres + scene.origin, patches.withheld).shape)
