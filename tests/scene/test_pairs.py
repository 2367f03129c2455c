import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at
from tondo.scene.pairs import degrees_apart, find_twins, shaping, shot_of, with_twins
from tondo.scene.split import split_views
from tondo.scene.views import Scene, View
from tondo.simulation.lights import bearing

PINHOLE = Lens.pinhole(64, 48, 60, 60, 32, 24)
FISHEYE = Lens("OPENCV_FISHEYE", 64, 64, (18.0, 18.0, 32.0, 32.0, 0.0, 0.0, 0.0, 0.0))


def ring(folder, angles, lens=PINHOLE):
    cameras = (Camera(lens, look_at(bearing(angle, 0), np.zeros(3))) for angle in angles)
    return [View(f"{folder}/{number:02}.jpg", own, Path("none")) for number, own in enumerate(cameras)]


def paired(crossed, plain):
    scene = Scene.of(crossed + plain)
    return with_twins(scene, find_twins(scene, [view.name for view in plain]))


def names(views):
    return [view.name for view in views]


def test_twins_go_by_viewpoint_and_borrow_a_mask_only_from_the_same_one():
    crossed = [replace(view, mask=Path(view.name)) for view in ring("x", range(0, 360, 30))]
    scene = paired(crossed, ring("p", [60.4, 98, 359.7]))
    assert [(view.twin, view.mask) for view in scene.views[:3]] == [
        ("x/02.jpg", Path("x/02.jpg")),
        ("x/03.jpg", None),
        ("x/00.jpg", Path("x/00.jpg")),
    ]
    assert list(degrees_apart(scene).values()) == pytest.approx([0.4, 8, 0.3], rel=0.15)


@pytest.mark.parametrize("seed", range(8))
def test_no_shot_is_on_both_sides_and_the_second_pass_does_not_shift_the_split(seed):
    rng = np.random.default_rng(seed)
    crossed = ring("x", np.sort(rng.uniform(0, 360, rng.integers(8, 40))))
    scene, every = paired(crossed, ring("p", rng.uniform(0, 360, rng.integers(5, 50)))), int(rng.integers(2, 9))
    train, held_out = split_views(scene, every)
    assert names(shaping(held_out)) == names(crossed[::every]) and len(train + held_out) == len(scene.views)
    assert all((view.twin in names(held_out)) == (view in held_out) for view in scene.views if view.twin)


@pytest.mark.parametrize("kind", ["polarised", "fisheye"])
@pytest.mark.parametrize(
    "listing",
    [
        lambda a, b: {"test": [f"{b}/01.jpg"]},
        lambda a, b: {"test": ["01.jpg"]},
        lambda a, b: {"train": [f"{a}/00.jpg", f"{b}/02.jpg"]},
        lambda a, b: {"train": [f"{a}/0{number}.jpg" for number in range(3)], "test": [f"{b}/01.jpg"]},
    ],
)
def test_a_split_file_holds_out_whole_shots(tmp_path, kind, listing):
    folders, lens = (("p", "x"), PINHOLE) if kind == "polarised" else (("back", "front"), FISHEYE)
    first, second = (ring(folder, [0, 40, 80], lens) for folder in folders)
    scene = paired(second, first) if kind == "polarised" else Scene.of(first + second)
    (file := tmp_path / "split.json").write_text(json.dumps(listing(*folders)))
    train, held_out = split_views(scene, file=file)
    assert names(held_out) == [f"{folder}/01.jpg" for folder in folders] and len(train) == 4


def test_ordinary_photos_of_a_front_and_a_back_are_separate_shots():
    assert len(set(map(shot_of, ring("front", [0]) + ring("back", [180])))) == 2
