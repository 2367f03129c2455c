"""Random pixels of the training photos, as rays in the field's frame."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tondo.arrays import Floats, Ints
from tondo.errors import TondoError
from tondo.geometry.camera import Camera
from tondo.kernels.pool import parallel_map
from tondo.scene.pictures import Picture
from tondo.training.dataset import Dataset

_FEW_PHOTOS = 32  # at a time, of more than the cache can hold
_LEAST_KNOWN = 0.02  # a photo with less unmasked than this gives fewer rays than the others


class Pixels(NamedTuple):
    """Each is (3, N), but for the photos' numbers. A target is its photo's colour over its background."""

    photos: Ints
    ways: Floats
    targets: Floats
    backgrounds: Floats

    def part(self, which: Ints) -> "Pixels":
        return Pixels(self.photos[which], *(rows.take(which, axis=1) for rows in self[1:]))


def ways_through(camera: Camera, pixels: Floats, rotation: Floats) -> tuple[Floats, Floats]:
    """Turned unit directions (3, N) through `pixels` (N, 2), and the distance along each to a depth of 1."""
    turned = Camera(camera.lens, np.eye(4))
    turned.camera_from_world[:3, :3] = camera.camera_from_world[:3, :3] @ rotation.T
    ways = turned.points_at(pixels, np.ones(len(pixels), np.float32)).T
    lengths = np.sqrt(np.einsum("in,in->n", ways, ways))
    return ways / lengths, lengths


def draw(data: Dataset, rotation: Floats, count: int, random: Generator) -> Pixels:
    """Evenly from the photos and in their order, but none that is masked. `rotation` is the field's."""
    photos = np.arange(len(data))
    if len(data) > data.room:
        photos = np.sort(random.choice(photos, min(_FEW_PHOTOS, len(data)), replace=False))
    each = -(-count // len(photos))

    def of_photo(job: tuple[int, Generator]) -> Pixels:
        return _of_picture(data.picture(job[0]), job[0], rotation, each, job[1])

    parts = parallel_map(of_photo, zip(photos.tolist(), random.spawn(len(photos)), strict=True), data.threads)
    found = Pixels(*(np.concatenate(rows, axis=-1) for rows in zip(*parts, strict=True)))
    if not len(found.photos):
        raise TondoError("The masks hide every training pixel. They must be white where the subject is.")
    return found.part(np.linspace(0, len(found.photos), count, endpoint=False).astype(int))


def _unmasked_places(picture: Picture, count: int, random: Generator) -> Ints:
    """About so many. Listing the unmasked pixels is slower than guessing, unless guesses could all miss."""
    if (known := picture.known) is None:
        return random.integers(picture.colour[..., 0].size, size=count)
    if (share := np.count_nonzero(known) / known.size) < _LEAST_KNOWN:
        return random.choice(np.flatnonzero(known), ceil(count * share / _LEAST_KNOWN))
    places = random.integers(known.size, size=round(count / share))
    return places[known.take(places) > 0]


def _of_picture(picture: Picture, number: int, rotation: Floats, count: int, random: Generator) -> Pixels:
    """Over a colour that keeps changing, only empty space matches a transparent pixel. A doubtful one may be either."""
    places = _unmasked_places(picture, count, random)
    rows, columns = np.divmod(places, picture.colour.shape[1])
    ways, _ = ways_through(picture.camera, np.column_stack([columns, rows]) + 0.5, rotation)
    backgrounds = random.random((3, len(places)), np.float32)
    if picture.doubtful is not None and picture.backdrop is not None:
        backgrounds[:, picture.doubtful.take(places) > 0] = picture.backdrop[:, None]
    targets = picture.colour.reshape(-1, 3).take(places, axis=0).T / np.float32(255)
    if picture.alpha is not None:
        targets += (1 - picture.alpha.take(places) / np.float32(255)) * backgrounds
    return Pixels(np.full(len(places), number), ways, targets, backgrounds)
