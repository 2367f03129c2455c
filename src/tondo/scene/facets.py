"""Wide photos cut into parts that each count as a view: pinholes for stereo and export, and a panorama's halves."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import rigid
from tondo.scene.views import Cut, Scene, Sightings, View

Parts = dict[str, tuple[Lens, Floats]]  # by name: a lens, and the rotation part_from_whole

_SIDES = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1)}
_OVERLAP = 1.04
_ONE_FACET = math.radians(60)  # off the axis
_SLIVER = 0.01  # of the rays


def faceted(scene: Scene) -> Scene:
    """With pinhole views, named `SIDE/NAME`, that between them show all that each wide photo does."""
    return cut_up(scene, facets_of)


def cut_up(scene: Scene, parts_of: Callable[[Lens], Parts]) -> Scene:
    """A photo whose lens has no parts stays whole."""
    if not any(parts_of(view.camera.lens) for view in scene.views):
        return scene
    views: list[View] = []
    seen, found = scene.sightings, []
    for view, rows in zip(scene.views, seen.rows_by_view(len(scene.views)), strict=True):
        parts = parts_of(view.camera.lens)
        if not parts:
            found.append((seen.point[rows], np.full(len(rows), len(views)), seen.pixel[rows]))
            views.append(view)
            continue
        rays = view.camera.lens.unproject(seen.pixel[rows])
        for name, (lens, turn) in parts.items():
            pixels = lens.project(rays @ turn.T)
            inside = ((pixels >= 0) & (pixels < (lens.width, lens.height))).all(axis=1)
            found.append((seen.point[rows[inside]], np.full(inside.sum(), len(views)), pixels[inside]))
            views.append(part_of(view, name, lens, turn))
    return replace(scene, views=tuple(views), sightings=Sightings(*map(np.concatenate, zip(*found, strict=True))))


def part_of(view: View, name: str, lens: Lens, part_from_whole: Floats) -> View:
    camera = Camera(lens, rigid(part_from_whole, np.zeros(3)) @ view.camera.camera_from_world)
    cut = Cut(view.name, view.camera.lens, tuple(part_from_whole.ravel().tolist()))
    return replace(view, name=f"{name}/{view.name}" if name else view.name, camera=camera, cut=cut)


def whole_of(view: View) -> View:
    if not view.cut:
        return view
    pose = rigid(np.reshape(view.cut.part_from_whole, (3, 3)).T, np.zeros(3)) @ view.camera.camera_from_world
    return replace(view, name=view.cut.name, camera=Camera(view.cut.lens, pose), cut=None)


@lru_cache(maxsize=64)
def facets_of(lens: Lens) -> Parts:
    """A cube's faces, at the detail of the lens's centre. A fisheye's are turned and trimmed to fit what it sees."""
    if not lens.wide:
        return {}
    ideal = lens.ideal()
    reach = ideal.reach if lens.fisheye else math.pi
    grid = np.stack(np.meshgrid(*(np.linspace(0, side, 129) for side in (lens.width, lens.height))), -1)
    rays = ideal.unproject(grid.reshape(-1, 2))
    rays = rays[rays[:, 2] >= math.cos(reach)]
    ways = {"ahead": (0, 0, 1)}
    if reach > _ONE_FACET:
        ways |= {name: (*way, 0) for name, way in _SIDES.items()} | {"behind": (0, 0, -1)}
    nearest, facets = (rays @ np.array(list(ways.values())).T).argmax(axis=1), {}
    for number, (name, way) in enumerate(ways.items()):
        if len(own := rays[nearest == number]) > _SLIVER * len(rays):
            lean = math.acos(way[2])
            if name in _SIDES and lens.fisheye:
                lean = (math.pi / 4 + min(float(np.arctan2(own @ way, own[:, 2]).max()), reach, 0.75 * math.pi)) / 2
            turn = _looking(_SIDES.get(name, (1, 0)), lean)
            local = own @ turn.T
            x, y = np.ceil(_OVERLAP * np.abs(local[:, :2] / local[:, 2:]).max(axis=0) * max(lens.focal))
            facets[name] = Lens.pinhole(2 * x, 2 * y, max(lens.focal), max(lens.focal), x, y), turn
    return facets


def halves_of(lens: Lens) -> Parts:
    """Each of a panorama's halves keeps well clear of its own seam, where a Gaussian would have to be in two places."""
    if lens.fisheye or not lens.wide or lens.width < 0.75 * lens.params[0]:
        return {}
    behind = 2 * max(lens.width // 4, 1)
    return {
        "ahead": (replace(lens, width=max(lens.width - behind, 1)), np.eye(3)),
        "behind": (replace(lens, width=behind), np.diag([-1.0, 1, -1])),
    }


def _looking(side: tuple[int, int], lean: float) -> Floats:
    """turned_from_straight, for a camera that leans so far from its axis towards one side."""
    way, axis = np.array([*side, 0.0]), np.array([0.0, 0, 1])
    plane, quarter = np.outer(way, way) + np.outer(axis, axis), np.outer(axis, way) - np.outer(way, axis)
    return np.asarray(np.eye(3) + (math.cos(lean) - 1) * plane + math.sin(lean) * quarter)
