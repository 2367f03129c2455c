import json
import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from small_scenes import names_of, numbered, pixels_of, ring_scene, write_dataset, write_photos

from tondo.errors import TondoError
from tondo.formats.cameras.colmap import write_colmap
from tondo.formats.cameras.poses import read_poses
from tondo.formats.project import Project
from tondo.geometry.lens import PARAMETERS, Lens
from tondo.geometry.similarity import Similarity
from tondo.geometry.transforms import rotation_from_wxyz
from tondo.pipeline.convert import convert
from tondo.scene.moving import moved
from tondo.scene.split import split_views

NAMES = ["p1/c.jpg", "p2/c.jpg", "é v1.2.png"]
BROWN = ["SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV"]
EXACT = {
    "out.json": [*BROWN, "OPENCV_FISHEYE", "RADIAL_FISHEYE", "FISHEYE", "EQUIRECTANGULAR"],
    "xmp": [*BROWN, "SIMPLE_DIVISION", "DIVISION"],
    "sparse/0": list(PARAMETERS),
}


def random_lens(model, rng, zoom=1):
    fixed = dict(zip(("f", "fx", "fy", "cx", "cy"), zoom * rng.normal([40, 40, 40, 12, 16]), strict=True))
    fixed |= {"w": 24, "h": 32, "d1": 0, "d2": 0, "d3": 0, "omega": 0.5, "alpha": 0.1, "beta": 1}
    terms = (float(fixed.get(name, rng.uniform(-0.03, 0.03))) for name in PARAMETERS[model].split())
    return Lens(model, 24 * zoom, 32 * zoom, tuple(terms))


def dataset(root, scene):
    for view in scene.views:
        write_photos(root / "images", [view.name], (view.camera.lens.width, view.camera.lens.height))
    write_colmap(scene, root / "sparse/0")
    return root


def worst_miss(scene, truth):
    points = truth.cloud.points + truth.origin - scene.origin
    pairs = zip(scene.views, truth.views, strict=True)
    return max(np.abs(pixels_of(ours, points) - pixels_of(true, truth.cloud.points)).max() for ours, true in pairs)


@pytest.mark.parametrize("output", EXACT)
@settings(max_examples=20)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_cameras_survive_a_round_trip(tmp_path_factory, output, seed, on_a_map, one_lens):
    folder, rng = tmp_path_factory.mktemp("trip"), np.random.default_rng(seed)
    lenses = {name: random_lens(str(rng.choice(EXACT[output])), rng) for name in NAMES}
    truth = ring_scene(NAMES, lambda name: lenses[NAMES[0] if one_lens else name])
    truth = moved(truth, Similarity(rng.lognormal(), rotation_from_wxyz(rng.normal(size=4))))
    truth = replace(truth, origin=np.array([441_024.157, 4_564_001.874, 345.1]) * on_a_map)
    convert(dataset(folder / "in", truth), folder / output)
    scene = read_poses(folder / output, folder / "in/images")
    assert names_of(scene.views) == NAMES
    assert worst_miss(scene, truth) < 1e-6
    if output != "xmp":
        np.testing.assert_allclose(scene.cloud.points + scene.origin, truth.cloud.points + truth.origin, 0, 1e-5)
        assert (scene.cloud.colours == truth.cloud.colours).all()


@pytest.mark.parametrize("output", ["out.json", "xmp"])
@pytest.mark.parametrize("model", ["FOV", "EUCM", "SIMPLE_FISHEYE"])
def test_a_lens_that_the_format_lacks_is_fitted(tmp_path, output, model):
    truth = ring_scene(NAMES, lambda _: random_lens(model, np.random.default_rng(0), zoom=20))
    convert(dataset(tmp_path / "in", truth), tmp_path / output)
    assert worst_miss(read_poses(tmp_path / output, tmp_path / "in/images"), truth) < 0.05


def test_a_loss_is_stated_and_a_large_one_refused(tmp_path):
    def to_xmp(focal):
        lens, events = Lens("SIMPLE_FISHEYE", 640, 480, (focal, 320, 240)), []
        source = dataset(tmp_path / str(focal), ring_scene(NAMES, lambda _: lens))
        convert(source, tmp_path / f"{focal}-xmp", progress=events.append)
        return events[0].message

    assert "no SIMPLE_FISHEYE lens" in to_xmp(450)
    with pytest.raises(TondoError, match="no lens like SIMPLE_FISHEYE"):
        to_xmp(280)
    assert not (tmp_path / "280-xmp").exists()


def test_tie_points_fit_after_passing_through_every_format(data, tmp_path):
    model = data / "formats/colmap-text-sceaux"
    theirs = pycolmap.Reconstruction(model)
    Image.new("L", (2832, 2128)).save(tmp_path / "photo.jpg")
    (photos := tmp_path / "photos").mkdir()
    for image in theirs.images.values():
        shutil.copy(tmp_path / "photo.jpg", photos / image.name)
    convert(model, tmp_path / "a.json")
    convert(tmp_path / "a.json", photos, photos=photos, to="xmp")
    convert(photos, tmp_path / "colmap")
    ours = pycolmap.Reconstruction(tmp_path / "colmap")
    assert ours.find_image_with_name("100_7100.JPG").projection_center() == pytest.approx(
        (-6.5689, 0.1026, 0.2598), abs=1e-4
    )
    for image in theirs.images.values():
        same = ours.find_image_with_name(image.name)
        for seen in image.get_observation_points2D()[::200]:
            point = theirs.points3D[seen.point3D_id].xyz
            assert same.project_point(point) == pytest.approx(
                image.project_point(point), abs=0.01
            )  # six-digit quaternions


def test_the_fox_converts_without_its_photos(data, tmp_path):
    convert(data / "formats/instant-ngp-fox/transforms.json", tmp_path / "colmap")
    images = pycolmap.Reconstruction(tmp_path / "colmap").images.values()
    cosines = [-each.viewing_direction() @ (at := each.projection_center()) / np.linalg.norm(at) for each in images]
    angles = np.degrees(np.arccos(cosines))
    assert (len(angles), np.median(angles), angles.max()) == pytest.approx((67, 7.2, 15.3), abs=0.05)


def test_transforms_are_as_nerfstudio_reads_them(tmp_path):
    source = write_dataset(tmp_path / "in", numbered(4))
    write_photos(source / "masks", ["001.png.png"], (8, 6))
    Project.open(source).set_units("m")
    result = convert(source, tmp_path / "out", to="transforms")
    content = json.loads(result.output.read_text())
    assert (content["camera_model"], content["fl_y"], content["cx"], content["w"]) == ("OPENCV", 41, 16, 32)
    matrix = np.array(content["frames"][0]["transform_matrix"])
    np.testing.assert_allclose(matrix[:3, 2:].T, [np.array([4, 0, 1]) / 17**0.5, [4, 0, 1]], atol=1e-12)
    assert matrix[2, 1] > 0.9
    for frame in content["frames"]:
        assert (
            Image.open(tmp_path / "out" / frame["mask_path"]).size
            == Image.open(tmp_path / "out" / frame["file_path"]).size
        )
    assert (result.cameras, result.points, read_poses(result.output).units) == (4, 12, "m")


def test_an_undistorted_project_shows_points_where_its_pinholes_put_them(tmp_path):
    lens = Lens("OPENCV", 240, 180, (200, 205, 118, 92, 0.5, 0.1, 0.01, -0.01))
    truth = ring_scene(["a.png", "b.tif", "c.png"], lambda _: lens)
    source, point = dataset(tmp_path / "in", truth), np.array([0, 1.6, 0.9])
    grid = np.dstack(np.meshgrid(np.arange(240), np.arange(180))) + 0.5
    spot = (255 * np.exp(-((grid - pixels_of(truth.views[0], point)) ** 2).sum(axis=2) / 18)).astype(np.uint8)
    for file in ("images/a.png", "silhouettes/a.png.png"):
        (source / file).parent.mkdir(exist_ok=True)
        Image.fromarray(spot).save(source / file)
    out = convert(source, tmp_path / "undistorted").output

    theirs, scene = pycolmap.Reconstruction(out / "sparse/0"), Project.open(out).scene()
    theirs.update_point_3d_errors()
    assert {camera.model.name for camera in theirs.cameras.values()} == {"PINHOLE"}
    assert (theirs.num_points3D(), theirs.compute_mean_reprojection_error()) == pytest.approx((12, 0), abs=1e-6)
    assert names_of(scene.views) == ["a.png", "b.png", "c.png"]
    for file in (scene.views[0].photo, scene.views[0].silhouette):
        grey = np.asarray(Image.open(file).convert("L"), float)
        assert grey.max() > 240
        assert np.tensordot(grey, grid, 2) / grey.sum() == pytest.approx(pixels_of(scene.views[0], point), abs=0.15)
    mask = np.asarray(Image.open(scene.views[1].mask))
    assert (mask[0, 0], mask[90, 120]) == (0, 255)


def test_an_undistorted_project_keeps_the_split_of_its_data_set(tmp_path):
    source = dataset(tmp_path / "in", ring_scene(["a.png", "b.tif", "c.png"]))
    file = convert(source, source / "transforms.json").output
    split = {"train_filenames": ["images/a.png", "images/c.png"], "test_filenames": ["images/b.tif"]}
    file.write_text(json.dumps(json.loads(file.read_text()) | split))
    out = convert(file, tmp_path / "undistorted").output
    assert list(map(names_of, split_views(Project.open(out).scene()))) == [["a.png", "c.png"], ["b.png"]]


@pytest.mark.parametrize("output", ["out.json", "xmp", "sparse/0", "undistorted"])
def test_nothing_is_overwritten(tmp_path, output):
    source = write_dataset(tmp_path / "in", numbered(3))
    convert(source, tmp_path / output)
    before = {file: file.stat().st_ino for file in tmp_path.rglob("*")}
    with pytest.raises(TondoError, match="already exists"):
        convert(source, tmp_path / output)
    assert {file: file.stat().st_ino for file in tmp_path.rglob("*")} == before


@pytest.mark.parametrize(
    ("output", "cause"),
    [("out", "Add --to"), ("colmap.ply", "Add --to"), ("pinhole", "needs the photos"), ("xmp", "share")],
)
def test_what_is_missing_is_named(tmp_path, output, cause):
    write_colmap(ring_scene(["a.jpg", "a.png"]), tmp_path / "model")
    with pytest.raises(TondoError, match=cause):
        convert(tmp_path / "model", tmp_path / output)


@pytest.mark.parametrize("name", ["a.json", "a.xml", "a.csv", "cameras.bin", "a.splat", "a.stl"])
def test_a_file_that_memory_cannot_hold_is_refused_unread(tmp_path, monkeypatch, name):
    monkeypatch.setattr("tondo.formats.files._ALWAYS_FITS", 0)
    monkeypatch.setattr("tondo.machine.free_memory", lambda: 1000)
    (tmp_path / name).write_bytes(bytes(2000))
    with pytest.raises(TondoError, match=rf"{name}: it needs .* of memory .* Close other programs"):
        convert(tmp_path / name, tmp_path / {"a.splat": "b.ply", "a.stl": "b.las"}.get(name, "b.json"))


def test_a_lens_that_asks_for_vast_pictures_is_refused(tmp_path):
    lens = Lens("FISHEYE", 32, 24, (1e6, 10, 16, 12))
    root = dataset(tmp_path / "in", ring_scene(numbered(2), lambda _: lens))
    with pytest.raises(TondoError, match=r"asks for a picture of .* focal lengths"):
        convert(root, tmp_path / "cubemap")
    assert not (tmp_path / "cubemap").exists()
