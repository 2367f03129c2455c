"""Fisheye photos and panoramas, whole and cut up."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import placed_at
from tondo.scene.facets import cut_up, faceted, halves_of, whole_of
from tondo.scene.falloff import brightness, estimate_falloff, evened
from tondo.scene.patches import Patches
from tondo.scene.pictures import load_picture, reduce_picture
from tondo.scene.split import split_views
from tondo.scene.views import Scene, Sightings, View
from tondo.stereo.survey import references

FISHEYE = Lens("OPENCV_FISHEYE", 200, 200, (58, 58, 101, 99, 0.01, -0.008, 0, 0))
PANORAMA = Lens("EQUIRECTANGULAR", 362, 181, (362, 181))
RIM = np.radians(100)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def sky(rays):
    return 140 + 90 * np.sin(4 * rays)


def rays_of(camera):
    pixels = np.stack(np.meshgrid(np.arange(camera.lens.width), np.arange(camera.lens.height)), -1) + 0.5
    return np.nan_to_num(camera.lens.unproject(pixels)) @ camera.camera_from_world[:3, :3]


def photographed(folder, lens, seed=0, dimming=0.0, exposure=1.0):
    """With no mask, and black outside a fisheye's circle."""
    camera = Camera(lens, placed_at(np.zeros(3), Rotation.random(None, seed).as_matrix()))
    rays = rays_of(camera)
    lean = np.arccos((rays @ camera.forward).clip(-1, 1))[..., None] / RIM * lens.fisheye
    colour = sky(rays) * ((lean < 1) & rays.any(axis=2, keepdims=True)) * (1 - dimming * lean**4) * exposure
    Image.fromarray(np.rint(colour).astype(np.uint8)).save(photo := folder / f"{seed}.png")
    return View(photo.name, camera, photo)


def with_points(views, count):
    points = 5 * unit(np.random.default_rng(0).normal(size=(count, 3)))
    point, view = np.nonzero(points @ np.array([own.camera.forward for own in views]).T > 5 * np.cos(0.97 * RIM))
    local = np.einsum(
        "nij,nj->ni", np.array([own.camera.camera_from_world[:3, :3] for own in views])[view], points[point]
    )
    scene = Scene.of(views, Cloud(points, np.zeros((count, 3), np.uint8)))
    return replace(scene, sightings=Sightings(point, view, views[0].camera.lens.project(local)))


def known_rays(picture):
    """They must all have the sky's colour."""
    known = np.ones(picture.colour.shape[:2], bool) if picture.known is None else picture.known > 0
    rays = rays_of(picture.camera)[known]
    assert np.quantile(np.abs(picture.colour[known] - sky(rays)), 0.99) < 3
    return rays


@pytest.mark.parametrize("downscale", [1, 1.5])
def test_a_fisheye_keeps_what_lies_behind_it_and_loses_its_black_corners(tmp_path, downscale):
    view = photographed(tmp_path, FISHEYE)
    picture = load_picture(view, downscale)
    assert (known_rays(picture) @ view.camera.forward).min() < np.cos(np.radians(96))
    known_rays(reduce_picture(picture, 2))


@pytest.mark.parametrize(("lens", "count", "field"), [(FISHEYE, 5, 94), (PANORAMA, 6, 180)])
def test_facets_show_the_whole_of_a_photo_and_its_points(tmp_path, lens, count, field):
    scene = with_points([view := photographed(tmp_path, lens)], 500)
    facets = faceted(scene)
    assert [own.camera.lens.model for own in facets.views] == ["PINHOLE"] * count
    shown = np.concatenate([known_rays(load_picture(own)) for own in facets.views])[::5]
    wanted = unit(scene.cloud.points)
    assert (wanted[wanted @ view.camera.forward >= np.cos(np.radians(field))] @ shown.T).max(axis=1).min() > 0.999
    assert len(np.unique(facets.sightings.point)) == len(scene.sightings.point)
    assert facets.reprojection_errors().max() < 1e-4
    assert whole_of(facets.views[2]).camera.camera_from_world == pytest.approx(view.camera.camera_from_world)


def test_stereo_looks_every_way_even_if_the_panoramas_are_close_together(tmp_path):
    views = [View(f"{n}.png", Camera(PANORAMA, placed_at([0.01 * n, 0, 0], np.eye(3))), tmp_path) for n in range(9)]
    scene = faceted(with_points(views, 500))
    assert len({scene.views[index].name.split("/")[0] for index in references(scene)}) == 6


def test_a_panoramas_halves_hold_each_of_its_pixels_once(tmp_path):
    view = photographed(tmp_path, PANORAMA)
    ahead, behind = (load_picture(half) for half in cut_up(Scene.of([view]), halves_of).views)
    assert np.array_equal(np.roll(np.hstack([ahead.colour, behind.colour]), 90, axis=1), load_picture(view).colour)
    known_rays(reduce_picture(behind, 4))


@pytest.mark.parametrize("dimming", [0, 0.3])
def test_a_dim_rim_is_measured_despite_changes_of_exposure(tmp_path, dimming):
    views = [photographed(tmp_path, FISHEYE, seed, dimming, 0.8 + 0.04 * seed) for seed in range(6)]
    falloff, picture = estimate_falloff(with_points(views, 2000)), load_picture(views[5])
    light = brightness(picture.camera.lens, falloff)[picture.known > 0]
    assert light.min() == pytest.approx(1 - dimming * 0.97**4, abs=0.03)
    errors = (evened(picture, falloff).colour - sky(rays_of(picture.camera)))[picture.known > 0]
    assert np.abs(errors).mean() < 1


def test_both_lenses_of_a_frame_are_held_out_together(tmp_path):
    views = [
        View(f"{side}/{n:02}.jpg", Camera(FISHEYE, np.eye(4)), tmp_path)
        for side in ("front", "back")
        for n in range(11)
    ]
    held_out = split_views(Scene.of(views))[1]
    assert [view.name for view in held_out] == ["back/00.jpg", "back/08.jpg", "front/00.jpg", "front/08.jpg"]


def test_withheld_patches_are_an_eighth_in_any_frame_and_keep_clear_of_the_rest():
    points = np.random.default_rng(1).random((60_000, 3)) * [4, 3, 0]
    patches = Patches.of(points)
    used, scored = patches.used(points), patches.scored(points)
    assert used.mean() == pytest.approx(7 / 8, abs=0.03)
    assert 0.5 < scored.sum() / (~used).sum() < 0.9
    assert not (used & scored).any()
    elsewhere = 7 * Rotation.random(None, 2).apply(points) + 1e6
    assert np.array_equal(Patches.read(Patches.of(elsewhere).shape).used(elsewhere), used)
