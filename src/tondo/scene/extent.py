"""Where a scene lies, judged so that a few wild cameras or points change nothing."""

from dataclasses import replace

import numpy as np

from tondo.arrays import Bools, Floats
from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud
from tondo.geometry.transforms import rigid
from tondo.scene.views import Scene

_STRAY_REACHES = 8  # an overview shot from a few times the usual distance is a good photo
_STRAY_GAP = 3  # a path that leads away step by step has no such jump
_FAR_UNITS = 1000
_FAR_REACHES = 100
_SAMPLED_POINTS = 20_000


def stray_cameras(positions: Floats, points: Floats) -> Bools:
    """Which of the cameras at `positions` (N, 3) landed very far from the rest and from the `points` (M, 3).

    At most a quarter are named: more than that is a second part of the scene.
    """
    stray = np.zeros(len(positions), bool)
    if len(positions) < 4:
        return stray
    centre, reach = _centre_and_reach(positions, points)
    distances = np.linalg.norm(positions - centre, axis=1)
    outer = np.sort(distances)[-(len(positions) // 4) - 1 :]
    jumps = (outer[1:] > _STRAY_REACHES * reach) & (outer[1:] > _STRAY_GAP * outer[:-1])
    if reach > 0 and jumps.any():
        stray[distances >= outer[1:][jumps][0]] = True
    return stray


def near_zero(scene: Scene) -> Scene:
    """A scene in map coordinates, moved to a round origin where float32 can hold it. Any other is returned as it is."""
    if not scene.views:
        return scene
    centre, reach = _centre_and_reach(scene.positions, scene.cloud.points)
    if np.abs(centre).max() < max(_FAR_UNITS, _FAR_REACHES * reach):
        return scene
    shift = centre.round(-int(np.log10(max(reach, 1)))) + 0.0  # the sum turns -0.0 into 0.0
    world_from_local = rigid(np.eye(3), shift)
    return replace(
        scene,
        views=tuple(
            replace(view, camera=Camera(view.camera.lens, view.camera.camera_from_world @ world_from_local))
            for view in scene.views
        ),
        cloud=Cloud(scene.cloud.points - shift, scene.cloud.colours),
        origin=scene.origin + shift,
    )


def _centre_and_reach(positions: Floats, points: Floats) -> tuple[Floats, float]:
    """The middle of the cameras, and the distance from it that holds most of them and half of the points."""
    centre = np.median(positions, axis=0)
    reach = np.sort(np.linalg.norm(positions - centre, axis=1))[-(len(positions) // 4) - 1]
    if len(points):
        sample = points[:: 1 + len(points) // _SAMPLED_POINTS]
        reach = max(reach, np.median(np.linalg.norm(sample - centre, axis=1)))
    return centre, float(reach)
