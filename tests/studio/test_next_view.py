"""The quick model and the suggested views, against the simulator's truth."""

import json
import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

import tondo
from tondo.formats.cameras.colmap import read_colmap
from tondo.formats.shapes.reading import read_shape
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at, rigid
from tondo.scene.pictures import load_picture
from tondo.simulation.arm import nudged
from tondo.simulation.arm_bench import ArmBench
from tondo.simulation.coverage import Surface
from tondo.simulation.lights import bearing
from tondo.studio.arm.guide import Guide
from tondo.studio.arm.next_view import Planner
from tondo.studio.arm.outline import SIDE, Sketch, find_outline
from tondo.studio.arm.quick_model import NoModel, build_model

LENS, UP = Lens.pinhole(160, 120, 120, 120, 80, 60), np.array([0.0, 0.0, 1.0])


def sketch(azimuth, elevation, radii=(0.08, 0.08, 0.08), distance=0.4, centre=(0, 0, 0)):
    """Of an ellipsoid, by a camera that is aimed at the origin."""
    camera = Camera(LENS, look_at(distance * bearing(azimuth, elevation), np.zeros(3)))
    pixels = np.indices((120, 160))[::-1].reshape(2, -1).T + 0.5
    start = (camera.position - centre) / radii
    rays = (camera.points_at(pixels, np.ones(len(pixels))) - camera.position) / radii
    region = (np.linalg.norm(np.cross(rays, start), axis=1) < np.linalg.norm(rays, axis=1)).reshape(120, 160)
    return Sketch(f"{azimuth}.jpg", camera, np.dstack([region * np.uint8(200)] * 3), region)


def suggest(sketches, planner=None):
    planner = planner or Planner(np.eye(4), UP, 0.1)
    return planner.suggest([own.camera for own in sketches], build_model(sketches))


@pytest.mark.parametrize(("subject", "backdrop", "seed"), [("featureless", "black", 1), ("glossy", "cloth", 2)])
def test_eight_suggested_views_cover_more_than_random_ones(tmp_path, subject, backdrop, seed):
    bench, rng = ArmBench(subject, backdrop, (256, 192), seed=seed), np.random.default_rng(0)
    result = tondo.capture(tmp_path, arm=True, simulate=bench, positions=8)
    cameras = [view.camera for view in read_colmap(result.session / "truth/sparse", tmp_path).views]
    surface = Surface(bench.scenery)
    random = [surface.covered(surface.others(cameras, rng.random((7, 2)))) for _ in range(10)]
    assert surface.covered(cameras) > max(max(random), np.mean(random) + 0.08)
    gaps = KDTree(read_shape(result.arm.quick_model).points).query(bench.scenery.surface.vertices)[0]
    assert np.median(gaps) < 0.005
    stored = json.loads((result.session / "next_view.json").read_text())
    assert (stored["photos"], stored["base_from_tip"]) == (8, result.arm.next_view.base_from_tip)


def test_the_next_view_faces_the_unseen_side_and_the_words_agree_with_the_pose():
    view = suggest(sketches := [sketch(at, 30) for at in (-60, -20, 20, 60)])
    pose = np.array(view.base_from_tip)
    way = pose[:3, 3] / np.linalg.norm(pose[:3, 3])
    assert way @ bearing(180, 20) > 0.7 and pose[:3, 2] @ -way > 0.999 and pose[2, 1] < 0
    assert np.allclose(way, bearing(60 + view.turn_degrees, view.elevation_degrees), atol=0.02)
    rightward = way @ sketches[-1].camera.camera_from_world[0, :3] > 0
    assert f"to your {'right' if rightward else 'left'}" in view.words and "from 40 cm" in view.words


def test_a_long_session_keeps_its_few_views_of_the_far_side_and_checks_its_newest():
    rare = [sketch(at, 15) for at in (70, 90, 110, 250, 270, 290)]
    many = [sketch(at / 20, 30) for at in range(80)]
    model = build_model([*rare, *many, sketch(2.01, 30, centre=(0, 0.09, 0))])
    assert np.abs(model.points).max() < 0.11
    assert "2.01.jpg" in model.notes[-1]


def test_a_camera_that_is_held_upside_down_stays_so():
    over = np.diag([-1, -1, 1, 1])
    upright = [sketch(0, 30), sketch(90, 30)]
    turned = [replace(own, camera=Camera(LENS, over @ own.camera.camera_from_world)) for own in upright]
    assert suggest(turned).base_from_tip[2][1] > 0


@pytest.mark.parametrize("radii", [(0.1, 0.1, 0.005), (0.03, 0.03, 0.12), (0.14, 0.03, 0.03)])
def test_neither_the_camera_nor_a_long_probe_comes_near_the_object_or_the_table(radii):
    camera_from_tip = rigid(np.eye(3), (0, 0.08, 0.2))  # ahead of the camera, and below it
    sketches, planner = [sketch(0, 30, radii), sketch(80, 40, radii)], Planner(np.linalg.inv(camera_from_tip), UP, 0.1)
    for _ in range(2):
        view = suggest(sketches, planner)
        tip = np.array(view.base_from_tip)
        places = np.array([tip[:3, 3], (tip @ np.linalg.inv(camera_from_tip))[:3, 3]])
        assert np.linalg.norm(places, axis=1).min() > max(radii) + 0.1 and places[:, 2].min() > 0.08
        sketches.append(sketch(np.degrees(np.arctan2(places[1, 1], places[1, 0])), view.elevation_degrees, radii))


def test_a_base_that_hangs_from_the_ceiling_gets_no_pose_until_it_is_declared():
    sketches = [sketch(0, -30), sketch(90, -30)]
    assert (view := suggest(sketches)).base_from_tip is None and "arm_up" in view.notes[0]
    assert suggest(sketches, Planner(np.eye(4), -UP, 0.1)).base_from_tip[2][3] < -0.09


def test_a_place_that_is_passed_over_twice_is_not_offered_again():
    sketches, planner = [sketch(0, 30), sketch(90, 30)], Planner(np.eye(4), UP, 0.1)
    first, second, third = (np.array(suggest(sketches, planner).base_from_tip)[:3, 2] for _ in range(3))
    assert first @ second > 0.99 and first @ third < 0.91


@pytest.mark.parametrize(
    ("sketches", "why"),
    [
        ([sketch(0, 30)], "one photo"),
        ([sketch(0, 30), sketch(5, 30)], "one line"),
        ([sketch(0, 2), sketch(180, 2)], "one line"),
        ([sketch(0, 30, distance=0.15), sketch(90, 30)], "whole object"),
        ([sketch(0, 20, (0.03,) * 3), sketch(90, 20, (0.03,) * 3, centre=(0, 0, 0.1))], "disagree"),
    ],
)
def test_photos_that_do_not_bound_the_object_give_no_model(sketches, why):
    with pytest.raises(NoModel, match=why):
        build_model(sketches)


def test_a_photo_of_an_object_that_was_moved_is_named_and_carves_nothing():
    small = (0.04,) * 3
    model = build_model([*(sketch(at, 30, small) for at in (0, 100, 200)), sketch(300, 30, small, centre=(0, 0, 0.08))])
    assert "300.jpg" in model.notes[0] and np.linalg.norm(model.points, axis=1).min() > 0.037


def test_an_object_that_runs_off_the_picture_is_not_taken_for_whole():
    rng, beam = np.random.default_rng(0), sketch(90, 30, (0.9, 0.03, 0.03))
    colour = (beam.colour + rng.integers(0, 9, beam.colour.shape)).astype(np.uint8)
    assert not replace(beam, region=find_outline(colour)).whole


def test_photos_do_not_wait_for_a_suggestion(tmp_path, monkeypatch):
    recorded, advise, control = threading.Event(), Guide.advise, tondo.Control()
    bench, held = ArmBench("board", size=(320, 240)), []
    bench.handeye = ArmBench("vase", size=(320, 240)).handeye
    bench.clock.catch_up = lambda job: None
    monkeypatch.setattr(Guide, "advise", lambda *given: held.append(recorded.wait(60)) or advise(*given))

    def operator(event):
        if event.message.startswith("Recorded 0003"):
            recorded.set()
        elif event.message.startswith("Recorded"):
            bench.operator.arm.move(bench.clock.now(), nudged(bench.operator.arm.goal, np.full(6, 0.01)))
            bench.clock.sleep(1)
            control.press()

    result = tondo.capture(tmp_path, arm=True, simulate=bench, positions=3, control=control, progress=operator)
    assert result.photos == 3 and set(held) == {True} and result.arm.next_view


def test_eight_real_photos_give_the_size_of_the_temple(data):
    folder = data / "scenes/middlebury-temple"
    pictures = [
        load_picture(view, 640 / SIDE) for view in read_colmap(folder / "truth/sparse", folder / "images").views[::12]
    ]
    model = build_model([Sketch("", own.camera, own.colour, find_outline(own.colour)) for own in pictures])
    stated = [(-0.054568, 0.001728, -0.042945), (0.047855, 0.161892, 0.032236)]
    assert np.allclose([model.points.min(0), model.points.max(0)], stated, atol=0.012)
