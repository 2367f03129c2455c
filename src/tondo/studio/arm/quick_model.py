"""The object so far: what its outlines leave of a block, in the frame of the arm's base."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.measure import marching_cubes

from tondo.arrays import Bools, Floats, Ints
from tondo.errors import listed
from tondo.geometry.camera import Camera
from tondo.geometry.rays import RayCaster
from tondo.geometry.shape import Shape
from tondo.geometry.spreading import spread_out
from tondo.imaging.silhouette_shapes import grown
from tondo.studio.arm.outline import Sketch

_CELLS, _MOST_PHOTOS = 72, 30
_PHOTOS_A_MISTAKE = 10  # of so many outlines, one may be wrong about a place
_LEAST_SPREAD = 0.03  # of the rays' scatter: two at 20° to each other
_GRAZING, _SQUARE = np.cos(np.radians([80, 35]))  # a surface is seen at all, and as well as need be
_UNSEEN = 255, 0, 255


class NoModel(Exception):
    """Why the photos so far do not bound the object."""


@dataclass(frozen=True, eq=False)
class QuickModel:
    """A mesh with outward `normals`, within `radius` of `middle`. Hollows that no outline shows are filled."""

    points: Floats
    faces: Ints
    normals: Floats
    cell: float
    middle: Floats
    radius: float
    notes: list[str]

    def quality(self, camera: Camera, among: Ints) -> Floats:
        """How well a camera sees these points: 0 if hidden, grazed or out of its picture, and 1 if face on."""
        points, normals = self.points[among], self.normals[among]
        rays = camera.position - points
        cosines = (rays * normals).sum(1) / np.linalg.norm(rays, axis=1)
        quality = ((cosines - _GRAZING) / (_SQUARE - _GRAZING)).clip(0, 1) * camera.frames(*camera.see(points))
        if len(facing := np.flatnonzero(quality)):
            quality[facing] *= self._caster.cast(points[facing] + self.cell * normals[facing], rays[facing]).face < 0
        return np.asarray(quality)

    def painted(self, sketches: Sequence[Sketch]) -> Shape:
        """From the photos that see each point best, and magenta where none does."""
        everything = np.arange(len(self.points))
        sums, weights = np.zeros((len(everything), 3)), np.zeros((len(everything), 1))
        for sketch in _enough(sketches):
            seen = np.flatnonzero(quality := self.quality(sketch.camera, everything))
            x, y = sketch.camera.see(self.points[seen])[0].astype(int).T
            sums[seen] += quality[seen, None] ** 4 * sketch.colour[y, x]
            weights[seen] += quality[seen, None] ** 4
        colours = np.where(weights > 0, sums / np.maximum(weights, 1e-100), _UNSEEN)
        return Shape(self.points, self.faces, colours.astype(np.uint8), self.normals)

    @cached_property
    def _caster(self) -> RayCaster:
        return RayCaster(self.points, self.faces)


def build_model(sketches: Sequence[Sketch]) -> QuickModel:
    """May raise NoModel. Only a photo that shows the whole object can say where it ends."""
    whole = _enough([sketch for sketch in sketches if sketch.whole])
    if len(whole) < min(2, len(sketches)):
        raise NoModel("too few photos show the whole object. Step back, or put a plain backdrop behind it")
    used, middle, size, reach = _agreeing(whole)
    low, high = middle - reach, middle + reach
    for _ in range(2):  # the first only finds the block for the second
        cell = float((high - low).max()) / _CELLS
        places = low + cell * np.moveaxis(np.indices(np.ceil((high - low) / cell).astype(int) + 1), 0, -1)
        solid = _carved(used, places, len(used) // _PHOTOS_A_MISTAKE, cell)
        if solid.sum() < 8:
            raise NoModel("the outlines share nothing. Check the hand-eye calibration and the relay's preset")
        corner, low, high = low, places[solid].min(0) - cell, places[solid].max(0) + cell
    soft = gaussian_filter(np.pad(solid, 2).astype(np.float32), 0.8)
    points, faces, normals, _ = marching_cubes(soft, min(0.45, soft.max() / 2), gradient_direction="ascent")
    radius = max(float(np.linalg.norm(places[solid] - middle, axis=1).max()) + cell, size)
    notes = ["The backdrop is cluttered, so the model may hold some of it."] * (not all(own.plain for own in used))
    if odd := [sketch.name for sketch in whole if sketch not in used]:
        notes.append(f"The object is not where the other photos put it in {listed(odd, 3)}. Has it moved?")
    return QuickModel(corner + cell * (points - 2.0), faces, normals, cell, middle, radius, notes)


def _enough(sketches: Sequence[Sketch]) -> list[Sketch]:
    """The newest, and others from all round, so that a long session's advice comes as quickly as a short one's."""
    if len(sketches) <= _MOST_PHOTOS:
        return list(sketches)
    places = np.array([sketch.camera.position for sketch in sketches])
    return [sketches[row] for row in sorted(spread_out(places, _MOST_PHOTOS, len(sketches) - 1)[0])]


def _agreeing(sketches: list[Sketch]) -> tuple[list[Sketch], Floats, float, float]:
    """Those whose outlines' middles meet, where they meet, and how far the object does and might reach from there."""
    if len(sketches) < 2:
        raise NoModel("one photo does not tell how far away the object is")
    positions = np.array([sketch.camera.position for sketch in sketches])
    rays, widths = (np.array(column) for column in zip(*map(_cone, sketches), strict=True))
    kept = np.arange(len(sketches))
    while 2 * len(kept) > len(sketches):
        across = np.eye(3) - rays[kept, :, None] * rays[kept, None]
        if (spread := np.linalg.eigvalsh(across.mean(0))[0]) < _LEAST_SPREAD:
            if len(kept) < len(sketches):
                break
            raise NoModel("the photos are all along one line, which does not tell how far away the object is")
        middle = np.linalg.lstsq(np.vstack(across), (across @ positions[kept, :, None]).ravel())[0]
        depths = ((middle - positions[kept]) * rays[kept]).sum(1)
        sizes = np.maximum(depths * widths[kept], 1e-9)
        misses = np.linalg.norm(positions[kept] + depths[:, None] * rays[kept] - middle, axis=1) / sizes
        if misses.max() < 0.4:
            size = float(sizes.max())
            return [sketches[index] for index in kept], middle, size, 1.5 * size / float(np.sqrt(spread))
        kept = np.delete(kept, misses.argmax())
    raise NoModel("the photos disagree on where the object is. Check the hand-eye calibration, and that nothing moved")


def _cone(sketch: Sketch) -> tuple[Floats, float]:
    """The unit ray through the middle of the outline, and the slope of the cone round it that holds the rest."""
    pixels = np.argwhere(sketch.region)[:, ::-1] + 0.5
    middle, camera = pixels.mean(0), sketch.camera
    ray = camera.points_at(middle[None], np.ones(1))[0] - camera.position
    return ray / np.linalg.norm(ray), float(np.linalg.norm((pixels - middle) / camera.lens.focal, axis=1).max())


def _carved(sketches: Sequence[Sketch], places: Floats, dissent: int, cell: float) -> Bools:
    """The places (..., 3) that at most `dissent` outlines leave out. A part thinner than a cell is kept."""
    points = places.reshape(-1, 3).astype(np.float32)
    left, against = np.arange(len(points)), np.zeros(len(points), np.int16)
    for sketch in sketches:
        camera = sketch.camera
        pixels, depths = camera.see(points[left])
        if (inside := camera.frames(pixels, depths)).any():
            region = grown(sketch.region, 0.5 * cell * camera.lens.focal[0] / float(np.median(depths[inside])))
            inside[inside] = region[tuple(pixels[inside].astype(int).T[::-1])]
        against[left] += ~inside
        left = left[against[left] <= dissent]
    return (against <= dissent).reshape(places.shape[:-1])
