from dataclasses import replace

import numpy as np
import pytest
from small_scenes import names_of, numbered, reprojection_errors, ring_scene

from tondo.scene.extent import near_zero, stray_cameras
from tondo.scene.views import Sightings

NO_POINTS = np.zeros((0, 3))


def test_a_subset_keeps_only_points_that_two_of_its_photos_saw():
    scene = ring_scene(numbered(4), points=5)
    # Point 1 rests on a dropped photo, point 2 on one photo that saw it twice, and point 4 came from a scanner.
    point, view = np.array([(0, 1), (0, 3), (0, 0), (1, 0), (1, 1), (2, 3), (2, 3), (2, 2), (3, 1), (3, 3)]).T
    scene = replace(scene, sightings=Sightings(point, view, scene.sightings.pixel[5 * view + point]))
    subset = scene.subset([scene.views[3], scene.views[1]])
    assert names_of(subset.views) == ["001.png", "003.png"]
    np.testing.assert_array_equal(subset.cloud.points, scene.cloud.points[[0, 3, 4]])
    np.testing.assert_array_equal(subset.cloud.colours, scene.cloud.colours[[0, 3, 4]])
    np.testing.assert_allclose(reprojection_errors(subset), np.zeros(4), atol=1e-9)


def test_a_cloud_without_sightings_stays_whole():
    scene = replace(ring_scene(numbered(4)), sightings=Sightings.none())
    assert len(scene.subset(scene.views[:1]).cloud) == 12


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
@pytest.mark.parametrize("with_points", [True, False])
def test_cameras_that_landed_far_away_are_stray(scale, with_points):
    scene = ring_scene(numbered(20))
    positions, points = scene.positions, scene.cloud.points if with_points else NO_POINTS
    positions[5] *= 4  # an overview
    assert not stray_cameras(scale * positions, scale * points).any()
    positions[[2, 7, 11]] = (90, 0, 0), (0, -1e6, 0), (300, 300, 5)
    assert np.flatnonzero(stray_cameras(scale * positions, scale * points)).tolist() == [2, 7, 11]


def test_a_path_that_leads_away_and_a_tripod_moved_once_are_not_stray():
    rng = np.random.default_rng(0)
    path = np.vstack([rng.normal(size=(100, 3)), np.arange(2, 42, 2)[:, None] * [1, 0, 0]])
    assert not stray_cameras(path, NO_POINTS).any()
    tripod = np.vstack([rng.normal(size=(12, 3)) * 0.01, [2, 0, 0]])
    assert not stray_cameras(tripod, rng.normal(size=(50, 3)) * 3).any()
    assert stray_cameras(NO_POINTS, NO_POINTS).shape == (0,)


def test_an_ordinary_scene_keeps_its_origin():
    scene = ring_scene(numbered(5))
    assert near_zero(scene) is scene
