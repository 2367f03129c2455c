"""The depths to search round wide cameras that came without points."""

from dataclasses import replace

import numpy as np
import pytest
from room_samples import Room
from scipy.spatial.transform import Rotation

from tondo.geometry.camera import Camera
from tondo.geometry.transforms import rigid
from tondo.scene.facets import faceted
from tondo.scene.views import Scene
from tondo.stereo.neighbours import depth_range


@pytest.mark.parametrize("cut", [lambda scene: scene, faceted])
def test_they_reach_the_walls_whichever_way_the_cameras_face(cut):
    room, views = Room(furniture=0), []
    for view, turn in zip(room.sparse(100).views, Rotation.random(8, 0).as_matrix(), strict=True):
        views.append(replace(view, camera=Camera(view.camera.lens, rigid(turn, -turn @ view.camera.position))))
    scene = cut(Scene.of(views))
    for index, view in enumerate(scene.views):
        near, _, far = depth_range(scene, index)
        assert near < room.caster.cast(view.camera.position, np.array([view.camera.forward])).distance[0] < far / 2
