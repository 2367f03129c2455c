"""Up, size and place on Earth."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tondo.alignment.frame import settle, without_strays
from tondo.alignment.gps import east_north_up
from tondo.alignment.shots import Shot
from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at, rigid, rotation_from_wxyz
from tondo.scene.views import Scene, Sightings, View

EARTH = pycolmap.GPSTransform(pycolmap.GPSTransformEllipsoid.WGS84)
HOME = (46.8, 179.9999, 200.0)  # on the date line
TURNS = np.linspace(0, 2 * np.pi, 12, endpoint=False)
RING = np.column_stack([30 * np.cos(TURNS), 30 * np.sin(TURNS), np.full(12, 15)])
LINE = np.column_stack([np.zeros(12), np.linspace(-40, 40, 12), np.full(12, 30)])
GRID = np.array([(x, y, 30.0) for x in (-20, 0, 20, 40) for y in (-20, 0, 20)])
CAPTURES = {
    "ring": [look_at(eye, (0, 0, 0)) for eye in RING],
    "ring, camera on its side": [look_at(eye, (0, 0, 0), np.cross(eye, (0, 0, 1))) for eye in RING],
    "street": [look_at(eye, eye + np.array([1, 0, 0])) for eye in LINE],
    "survey": [look_at(eye, eye * (1, 1, 0), (0, (-1) ** (n // 3), 0)) for n, eye in enumerate(GRID)],
    "one strip": [look_at(eye, eye * (1, 1, 0), (0, 1, 0)) for eye in LINE],
}


def jumbled(poses):
    """The scene in an arbitrary frame, as a mapper leaves it, and the cameras' true positions."""
    lens, turn = Lens.pinhole(64, 48, 50, 50, 32, 24), rotation_from_wxyz([1, 2, -3, 0.5])
    true = [Camera(lens, pose) for pose in poses]
    views = [
        View(f"{n:02}", Camera(lens, rigid(pose[:3, :3] @ turn.T, 0.03 * pose[:3, 3])), Path())
        for n, pose in enumerate(poses)
    ]
    points = 0.03 * np.random.default_rng(0).normal(0, 5, (20, 3)) @ turn.T
    point, view = np.indices((20, len(views))).reshape(2, -1)
    seen = Sightings(point, view, np.zeros((len(point), 2)))
    scene = Scene(tuple(views), Cloud(points, np.zeros((20, 3), np.uint8)), seen, np.zeros(3))
    return scene, np.array([camera.position for camera in true])


def shots_at(places):
    return [Shot(str(n), "", 64, 48, gps=tuple(fix)) for n, fix in enumerate(EARTH.enu_to_ellipsoid(places, *HOME))]


def tilt(scene, poses):
    """Degrees between the true vertical and ours, as the first camera sees them."""
    return np.degrees(np.arccos(min(1, scene.views[0].camera.camera_from_world[:3, 2] @ poses[0][:3, 2])))


@given(st.floats(-85, 85), st.floats(-180, 180), st.floats(-100, 5000))
def test_local_metres_are_colmaps(latitude, longitude, altitude):
    origin = np.array([latitude, longitude, altitude])
    fixes = origin + np.array([[0.01, -0.02, 30], [0, 0, 0]])
    np.testing.assert_allclose(east_north_up(fixes, origin), EARTH.ellipsoid_to_enu(fixes, *origin), atol=1e-5)


@pytest.mark.parametrize("name", list(CAPTURES)[:4])
def test_up_comes_from_the_cameras(name):
    scene, georeference = settle(jumbled(CAPTURES[name])[0], [Shot("", "", 64, 48)] * 12)
    assert tilt(scene, CAPTURES[name]) < 0.5
    assert georeference is scene.units is None


@pytest.mark.parametrize("name", CAPTURES)
def test_gps_gives_metres_east_north_and_up_despite_a_wild_fix(name):
    scene, true = jumbled(CAPTURES[name])
    fixes = true + np.random.default_rng(1).normal(0, 0.4, true.shape)
    fixes[5] += (3000, 0, 0)
    scene, found = settle(scene, shots_at(fixes))
    (origin,) = EARTH.ellipsoid_to_enu([[found.latitude, found.longitude, found.altitude]], *HOME)
    np.testing.assert_allclose(scene.positions + origin, true, atol=0.7)
    assert tilt(scene, CAPTURES[name]) < 4
    assert (scene.units, found.photos) == ("m", 11) and 0.3 < found.rms_m < 1


@pytest.mark.parametrize(("scale", "noise_m"), [(0.1, 0.0), (0.05, 15.0), (0.0, 0.0)])
def test_gps_that_is_cramped_or_does_not_fit_gives_no_scale(scale, noise_m):
    scene, true = jumbled(CAPTURES["ring"])
    scene, found = settle(scene, shots_at(scale * true + np.random.default_rng(0).normal(0, noise_m, true.shape)))
    assert found is scene.units is None


def test_fixes_without_altitude_still_give_scale():
    scene, true = jumbled(CAPTURES["survey"])
    scene, _ = settle(scene, [replace(shot, gps=(*shot.gps[:2], None)) for shot in shots_at(true)])
    np.testing.assert_allclose(scene.positions - scene.positions[0], true - true[0], atol=0.02)


def test_a_stray_camera_is_named_and_changes_nothing():
    shots, ring = [Shot("", "", 64, 48)] * 12, CAPTURES["ring"]
    scene, strays = without_strays(jumbled([*ring, look_at((9000, 0, 50), (0, 0, 0))])[0])
    assert list(strays) == ["12"]
    np.testing.assert_allclose(settle(scene, shots)[0].positions, settle(jumbled(ring)[0], shots)[0].positions)
