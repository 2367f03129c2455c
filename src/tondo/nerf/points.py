"""A cloud from a field: where the training photos' rays lose half of their light."""

import numpy as np
from numpy.random import Generator

from tondo.geometry.cloud import Cloud
from tondo.imaging.quality import quantise
from tondo.nerf.layout import ALPHA, COLOUR, DEPTH
from tondo.nerf.model import FieldModel
from tondo.nerf.photos import Photos
from tondo.nerf.pixels import draw
from tondo.training.dataset import Dataset

_AT_ONCE = 2**17
_FARTHEST = 20.0  # in the field's frame. Beyond it lies sky, which has no depth.


def median_points(model: FieldModel, data: Dataset, photos: Photos, rays: int, random: Generator) -> Cloud:
    """In the scene's frame, from about so many rays."""
    field_from_scene = model.field.space.field_from_scene
    points, colours = [], []
    for start in range(0, rays, _AT_ONCE):
        pixels = draw(data, field_from_scene.rotation, min(_AT_ONCE, rays - start), random)
        origins, ways = photos.aimed(pixels.photos, pixels.ways)
        found = model.follow(origins, ways)
        ends = (origins + found[DEPTH] * ways).T
        hit = (found[DEPTH] > 0) & (np.abs(ends).max(1) < _FARTHEST)
        points.append(field_from_scene.inverse()(ends[hit]))
        colours.append(quantise((found[COLOUR:ALPHA, hit] / found[ALPHA, hit]).T))
    return Cloud(np.concatenate(points), np.concatenate(colours))
