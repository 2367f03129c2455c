"""How a fisheye darkens towards its rim, from how bright each tie point looks in different parts of the picture.

Left in the photos, it would be painted on whatever is mostly seen at the rims, such as the floor and the ceiling.
"""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from tondo.arrays import Floats, Ints
from tondo.geometry.lens import Lens
from tondo.kernels.pool import parallel_map
from tondo.scene.pictures import Picture, decoding_threads, load_picture
from tondo.scene.views import Scene

Falloff = tuple[float, ...]  # the logarithm of the brightness, at `_KNOTS`

_KNOTS = np.linspace(0, 1, 15) ** 0.5  # of the lens's reach; closer together where the light changes faster
_SIDE, _MOST_PHOTOS, _LEAST_SIGHTINGS = 200, 160, 1000
_DARKEST, _BRIGHTEST = 16, 245
_STIFFNESS, _OUTLIER = 30.0, 0.08


def estimate_falloff(scene: Scene) -> Falloff | None:
    """One curve for all the scene's fisheyes, or None if they share too few points."""
    chosen = [index for index, view in enumerate(scene.views) if view.camera.lens.fisheye][:_MOST_PHOTOS]
    if not chosen or len(scene.sightings.view) < _LEAST_SIGHTINGS:
        return None
    rows = scene.sightings.rows_by_view(len(scene.views))
    found = parallel_map(lambda index: _sample(scene, index, rows[index]), chosen, decoding_threads(scene.views))
    seen, radii, light = (np.concatenate(column) for column in zip(*found, strict=True))
    groups = scene.sightings.point[seen], scene.sightings.view[seen]
    if len(seen) - len(np.unique(groups[0])) < _LEAST_SIGHTINGS:
        return None
    hats = [np.interp(radii, _KNOTS, knot) for knot in np.eye(len(_KNOTS))[1:]]
    bends = np.diff(np.eye(len(_KNOTS)), 2, axis=0)[:, 1:]
    columns, weights = np.array([*hats, light]), np.ones(len(light))
    for _ in range(4):
        for group in 2 * groups:  # take out each point's own brightness, and each photo's exposure
            total = np.bincount(group, weights) + 1e-12
            columns -= np.array([(np.bincount(group, weights * column) / total)[group] for column in columns])
        products = (columns * weights) @ columns.T
        curve = np.linalg.solve(
            products[:-1, :-1] + _STIFFNESS * bends.T @ bends + 0.01 * np.eye(len(hats)), products[-1, :-1]
        )
        weights = 1 / (1 + ((columns[-1] - curve @ columns[:-1]) / _OUTLIER) ** 2)
    return tuple(np.minimum.accumulate([0.0, *curve]).round(4).tolist())


def evened(picture: Picture, falloff: Falloff) -> Picture:
    """As if the whole lens were as bright as its centre."""
    if not picture.camera.lens.fisheye:
        return picture
    colour = cv2.divide(picture.colour, cv2.merge([brightness(picture.camera.lens, falloff)] * 3), dtype=cv2.CV_8U)
    return replace(picture, colour=np.asarray(colour, np.uint8))


@lru_cache(maxsize=8)
def brightness(lens: Lens, falloff: Falloff) -> Floats:
    """(H, W) for an ideal fisheye, as a factor on sRGB."""
    pixels = np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), -1) + 0.5
    return np.asarray(np.exp(np.interp(_radii(lens, pixels), _KNOTS, falloff)), np.float32)


def _radii(lens: Lens, pixels: Floats) -> Floats:
    return np.asarray(np.linalg.norm((pixels - lens.centre) / lens.focal, axis=-1) / lens.reach)


def _sample(scene: Scene, index: int, rows: Ints) -> tuple[Ints, Floats, Floats]:
    """Those of a photo's sightings that can be used, how far out they lie, and the logarithm of their brightness."""
    view = scene.views[index]
    picture = load_picture(view, max(1, view.camera.lens.width / _SIDE))
    pixels, depths = picture.camera.see(scene.cloud.points[scene.sightings.point[rows]])
    inside = picture.camera.frames(pixels, depths)
    rows, pixels = rows[inside], pixels[inside]
    grey = picture.colour.mean(axis=2, dtype=np.float32)
    if picture.known is not None:
        grey[picture.known == 0] = np.nan
    x, y = pixels.astype(int).T
    light = cv2.GaussianBlur(grey, (3, 3), 0)[y, x]
    usable = (light > _DARKEST) & (light < _BRIGHTEST)
    return rows[usable], _radii(picture.camera.lens, pixels[usable]), np.log(light[usable])
