"""The photos of one shot: a cross-polarised photo and its unpolarised partner, or a dual fisheye's two lenses."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tondo.arrays import Floats
from tondo.scene.views import Scene, View

POLARISED, UNPOLARISED = "polarised", "unpolarised"
SAME_VIEWPOINT = 2.0  # degrees; a motor returns to some tenths of one, and a hand to a mark on the table to about one


def shot_of(view: View) -> str:
    """A key that photos share if training on one would give away some of the other."""
    name = view.twin or view.name
    side, _, rest = name.partition("/")
    return rest if side in ("front", "back") and view.camera.lens.fisheye else name


def shaping(views: Sequence[View]) -> list[View]:
    """Those that geometry is taken from: all of them, unless some are the unpolarised half of a capture."""
    return [view for view in views if not view.twin]


def nearest_views(scene: Scene, views: Sequence[View], among: Sequence[View]) -> list[tuple[int, float]]:
    """For each view, the one `among` the others that is most like it, and how many degrees apart they are."""
    theirs = _viewpoints(scene, among)
    gaps = (np.linalg.norm(theirs - own, axis=1) for own in _viewpoints(scene, views))
    return [(int(gap.argmin()), float(np.degrees(gap.min()))) for gap in gaps]


def degrees_apart(scene: Scene) -> dict[str, float]:
    """From each unpolarised photo's viewpoint to its twin's."""
    named = {view.name: view for view in scene.views}
    views = [view for view in scene.views if view.twin in named]
    gaps = _viewpoints(scene, views) - _viewpoints(scene, [named[str(view.twin)] for view in views])
    return dict(zip((view.name for view in views), np.degrees(np.linalg.norm(gaps, axis=1)).tolist(), strict=True))


def find_twins(scene: Scene, unpolarised: Collection[str]) -> dict[str, str]:
    """By the cameras alone, as a name cannot vouch for a viewpoint."""
    if not (unpolarised := set(unpolarised)):
        return {}
    views, crossed = ([v for v in scene.views if (v.name in unpolarised) == wanted] for wanted in (True, False))
    nearest = nearest_views(scene, views, crossed) if crossed else []
    return {view.name: crossed[index].name for view, (index, _) in zip(views, nearest, strict=False)}


def share_viewpoints(scene: Scene, unpolarised: Collection[str]) -> bool:
    """Whether most of those photos were taken from where one of the others was."""
    apart = degrees_apart(with_twins(scene, find_twins(scene, unpolarised))).values()
    return 2 * sum(degrees <= SAME_VIEWPOINT for degrees in apart) > len(apart)


def with_twins(scene: Scene, twins: Mapping[str, str]) -> Scene:
    """A photo that has no mask or silhouette borrows its twin's, if the two share a viewpoint."""
    if not twins:
        return scene
    scene = replace(scene, views=tuple(replace(view, twin=twins.get(view.name)) for view in scene.views))
    named, apart = {view.name: view for view in scene.views}, degrees_apart(scene)

    def completed(view: View) -> View:
        twin = named[str(view.twin)] if apart.get(view.name, np.inf) <= SAME_VIEWPOINT else view
        return replace(view, mask=view.mask or twin.mask, silhouette=view.silhouette or twin.silhouette)

    return replace(scene, views=tuple(map(completed, scene.views)))


def _viewpoints(scene: Scene, views: Sequence[View]) -> Floats:
    """(N, 12), scaled so that a small turn of the table moves a camera's row by about that angle in radians."""
    places = scene.positions
    middle = np.median(scene.cloud.points if len(scene.cloud) else places, axis=0)
    distance = np.median(np.linalg.norm(places - middle, axis=1)) or 1.0
    cameras = [view.camera for view in views]
    rows = [[*own.camera_from_world[:3, :3].ravel() / np.sqrt(2), *own.position / distance] for own in cameras]
    return np.asarray(np.reshape(rows, (-1, 12)) / np.sqrt(2))
