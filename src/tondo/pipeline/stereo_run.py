"""Stereo on a model's training photos, which both `--method mvs` and `mesh` start from."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np

from tondo.arrays import Bools
from tondo.device import Device
from tondo.formats.project import Project
from tondo.geometry.similarity import Similarity
from tondo.machine import free_memory
from tondo.pipeline.models import digest_inputs
from tondo.progress import Event, Progress
from tondo.scene.cache import PictureCache
from tondo.scene.facets import faceted
from tondo.scene.framing import Windows, subject_windows
from tondo.scene.pictures import Picture, choose_downscale, load_picture
from tondo.scene.views import Scene, View
from tondo.stereo.fusion import Depths, agreed
from tondo.stereo.survey import STAGE, depth_maps, references

_LONGEST_SIDE = 1600
_MOST_PIXELS = 250e6  # in all the depth maps
_MATCHER = 2  # raise it when depths change, to leave cached ones behind


@dataclass
class StereoRun:
    """`photos` holds only those that may be learned from."""

    project: Project
    photos: Scene
    device: Device
    asked_downscale: float | None = None

    @cached_property
    def scene(self) -> Scene:
        """With pinholes in place of wide photos."""
        return faceted(self.photos)

    @cached_property
    def windows(self) -> Windows:
        return subject_windows(self.scene.views, _LONGEST_SIDE)

    @cached_property
    def references(self) -> list[int]:
        return references(self.scene)

    @cached_property
    def downscale(self) -> float:
        side = min(_LONGEST_SIDE, int((_MOST_PIXELS / len(self.references)) ** 0.5))
        return self.asked_downscale or choose_downscale(self.scene.views, side, self.windows)

    @cached_property
    def inputs(self) -> str:
        return digest_inputs(list(self.photos.views))

    @cached_property
    def disc_from_scene(self) -> Similarity | None:
        """The rigid move that lays a turntable's disc at z = 0, if there is one. Only a scan takes it from there."""
        aligned = self.project.recorded("align") or {}
        if not (aligned.get("turntable") and aligned.get("markers")) or (aligned.get("control") or {}).get("fixed"):
            return None
        first = Similarity.of_matrix((aligned.get("scan") or {}).get("first_from_project", np.eye(4)))
        return Similarity(1.0, first.rotation, first(self.photos.origin) / first.scale)

    def picture(self, index: int) -> Picture:
        return self.picture_of(self.scene.views[index])

    def picture_of(self, view: View) -> Picture:
        return self._pictures.get(
            (view.name, view.cut), lambda: load_picture(view, self.downscale, self.windows.get(view.name))
        )

    def depths(self, progress: Progress) -> tuple[list[Depths], list[Bools]]:
        """For each of `references`: its confirmed depths, and the pixels that it saw best."""
        key = sha256(ascii((self.inputs, float(self.downscale), len(self.scene.cloud), _MATCHER)).encode()).hexdigest()
        maps = depth_maps(
            self.scene, self.references, self.picture_of, self.project.cache / "depth" / key[:16], self.device, progress
        )
        progress(Event(STAGE, "comparing the depth maps", 1.0))
        return agreed(maps)

    @cached_property
    def _pictures(self) -> PictureCache[Picture]:
        return PictureCache(min(free_memory() // 4, 2**30))
