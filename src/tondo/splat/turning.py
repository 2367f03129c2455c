"""Lessons from between a turntable's positions.

Where all of one camera's photos agree, they show something round, such as a vase or the disc, and it would look the
same at any other angle. Learning that keeps highlights and shadows from being painted on at the photographed angles.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from tondo.arrays import Floats
from tondo.geometry.camera import Camera
from tondo.geometry.transforms import rigid
from tondo.imaging.silhouette_shapes import closed, grown
from tondo.kernels.pool import parallel_map
from tondo.scene.cutouts import backdrop_of
from tondo.scene.pictures import Picture
from tondo.training.dataset import Dataset

_FEWEST_PHOTOS, _MOST_PHOTOS = 8, 16
_NOISE = 5  # levels
_TREMBLING = 0.25  # of the contrast beside a pixel


@dataclass(frozen=True, eq=False)
class Ring:
    """One unmoved camera's photos, which go round the line through `centre` along the unit vector `axis`."""

    centre: Floats
    axis: Floats
    step: float  # the usual angle between neighbouring photos
    steady: Picture  # known only where the photos agree
    chance: float  # that a training step is worth spending on it

    def between(self, camera: Camera, random: Generator) -> Camera:
        """The camera of one of the photos, moved up to a step either way."""
        rotation = cv2.Rodrigues(random.uniform(-self.step, self.step) * self.axis)[0]
        return Camera(camera.lens, camera.camera_from_world @ rigid(rotation, self.centre - rotation @ self.centre))


def find_rings(data: Dataset, most: float) -> dict[int, Ring]:
    """The ring of each photo that is in one worth using, with a chance of at `most` this.

    Only automatic silhouettes say which photos an unmoved camera took.
    """
    groups = defaultdict(list)
    for index, view in enumerate(data.scene.views):
        groups[backdrop_of(view.silhouette)].append(index)
    members = [indices for backdrop, indices in groups.items() if backdrop and len(indices) >= _FEWEST_PHOTOS]
    rings = parallel_map(lambda indices: _ring(data, indices), members, data.threads)
    # The disc alone is not worth it, and the camera that sees least of the disc says most about the object.
    chance = most * min((ring.chance for ring in rings), default=0.0)
    rings = [replace(ring, chance=chance) for ring in rings]
    return {index: ring for indices, ring in zip(members, rings, strict=True) if chance for index in indices}


def _ring(data: Dataset, indices: list[int]) -> Ring:
    poses = np.array([data.scene.views[index].camera.camera_from_world for index in indices])
    # Only the axis's points stay where they are in the camera's frame.
    changes = (poses - poses.mean(0))[:, :3].reshape(-1, 4)
    axis = np.linalg.svd(changes[:, :3], full_matrices=False)[2][-1]
    centre = np.linalg.lstsq(np.vstack([changes[:, :3], axis]), np.append(-changes[:, 3], 0))[0]

    rays = data.scene.positions[indices] - centre
    across = np.cross(axis, rays[0])
    angles = np.sort(np.arctan2(rays @ across, rays @ np.cross(across, axis)))
    steady = _steady([data.picture(index) for index in indices[:: -(-len(indices) // _MOST_PHOTOS)]])
    share = float(np.asarray(steady.known)[steady.solid].mean()) / 255 if steady.solid.any() else 0.0
    return Ring(centre, axis, float(np.median(np.diff(angles))), steady, float(np.clip(4 * share - 1.6, 0, 1)))


def _steady(pictures: list[Picture]) -> Picture:
    first, colours = pictures[0], np.array([picture.colour for picture in pictures])
    mean = np.rint(colours.mean(0, dtype=np.float32)).astype(np.uint8)
    smooth = np.array([cv2.blur(colour, (3, 3)) for colour in colours])
    contrast = cv2.morphologyEx(mean, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    changing = (smooth.max(0) - smooth.min(0) > _NOISE + np.float32(_TREMBLING) * contrast).any(2)
    known = ~grown(closed(changing, 4), 1.5)  # a gap in a pattern is no sign of a plain surface
    known &= True if first.known is None else first.known > 0
    return replace(first, colour=mean, known=known * np.uint8(255))
