from pathlib import Path

import cv2
import numpy as np
import pycolmap
import pytest
from photo_samples import as_stored, difference, pattern, save

from tondo import TondoError
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.scene.pictures import choose_downscale, load_picture, reduce_picture
from tondo.scene.views import View

PHOTO = pattern()
CORNER = np.zeros((48, 64), np.uint8)
CORNER[:21, :31] = 255


def view_of(photo, size=(64, 48), lens=None, **overlays):
    lens = lens or Lens.pinhole(*size, 70, 72, size[0] / 2 + 1, size[1] / 2 - 2)
    return View(photo.name, Camera(lens, np.eye(4)), photo, **overlays)


def painted_sky(rays):
    """A colour for each direction (N, 2), so that any lens's picture of it is known exactly."""
    return 127.5 + 120 * np.sin(np.arctan(rays) @ [[30, 0, 14], [0, 30, 14]])


def pixel_centres(lens):
    return np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), -1).reshape(-1, 2) + 0.5


def expected_picture(lens):
    ideal = pycolmap.Camera(model=lens.model, width=lens.width, height=lens.height, params=lens.params)
    return painted_sky(ideal.cam_from_img(pixel_centres(lens))).reshape(lens.height, lens.width, 3)


def test_an_undistorted_photo_is_untouched(tmp_path):
    view = view_of(save(tmp_path / "a.png", PHOTO))
    picture = load_picture(view)
    assert np.array_equal(picture.colour, PHOTO)
    assert (picture.camera.lens, picture.alpha, picture.known) == (view.camera.lens, None, None)
    assert picture.nbytes == PHOTO.size


@pytest.mark.parametrize("downscale", [1, 1.5, 2])
@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("PINHOLE", (500, 510, 260, 190)),
        ("SIMPLE_RADIAL", (500, 260, 190, 0.15)),
        ("OPENCV", (500, 510, 260, 190, -0.2, 0.05, 0.004, -0.003)),
        ("OPENCV_FISHEYE", (400, 400, 260, 190, 0.02, 0, 0, 0)),
    ],
)
def test_pixels_agree_with_the_ideal_lens(tmp_path, model, params, downscale):
    lens = Lens(model, 530, 371, params)
    rays = pycolmap.Camera(model=model, width=530, height=371, params=params).cam_from_img(pixel_centres(lens))
    photo = save(tmp_path / "a.tif", np.rint(painted_sky(rays)).astype(np.uint8).reshape(371, 530, 3))
    picture = load_picture(view_of(photo, lens=lens), downscale)
    assert picture.colour.shape == (round(371 / downscale), round(530 / downscale), 3)
    for each in (picture, reduce_picture(picture, 2)):
        known = np.ones(each.colour.shape[:2], bool) if each.known is None else each.known > 0
        assert known.mean() > 0.85
        assert difference(each.colour[known], expected_picture(each.camera.lens)[known]) < 0.9
    if model == "SIMPLE_RADIAL":
        assert picture.known[0, 0] == 0


def test_a_lens_that_folds_back_leaves_those_pixels_unknown(tmp_path):
    lens = Lens("SIMPLE_RADIAL", 64, 48, (30, 32, 24, -0.4))
    picture = load_picture(view_of(save(tmp_path / "a.png", PHOTO), lens=lens))
    ideal = picture.camera.lens
    radius = np.hypot(*((pixel_centres(ideal) - ideal.centre) / ideal.focal).T).reshape(48, 64)
    turning_point = (3 * 0.4) ** -0.5
    assert picture.known[radius < 0.9 * turning_point].all()
    assert not picture.known[radius > 1.02 * turning_point].any()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_colmap_lens_and_mask_are_in_the_stored_grid(tmp_path, orientation):
    stored, corner = as_stored(PHOTO, orientation), as_stored(CORNER, orientation)
    photo, mask = save(tmp_path / "a.png", PHOTO, orientation), save(tmp_path / "m.png", corner)
    picture = load_picture(view_of(photo, stored.shape[1::-1], mask=mask))
    assert np.array_equal(picture.colour, stored)
    assert np.array_equal(picture.known, corner)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("mask_is_upright", [False, True])
def test_a_lens_of_the_upright_shape_means_upright(tmp_path, orientation, mask_is_upright):
    mask = save(tmp_path / "m.png", CORNER if mask_is_upright else as_stored(CORNER, orientation))
    picture = load_picture(view_of(save(tmp_path / "a.png", PHOTO, orientation), mask=mask))
    assert np.array_equal(picture.colour, PHOTO)
    assert np.array_equal(picture.known, CORNER)


def test_a_scaled_copy_is_accepted_and_another_shape_is_not(tmp_path):
    photo = save(tmp_path / "a.png", PHOTO)
    assert np.array_equal(load_picture(view_of(photo, (257, 193)), 4).colour, PHOTO)
    with pytest.raises(TondoError, match=r"a.png is 64×48, but its camera is 48×64"):
        load_picture(view_of(photo, (48, 64)))
    with pytest.raises(TondoError, match=r"m.png: it is 48×48"):
        load_picture(view_of(photo, mask=save(tmp_path / "m.png", CORNER[:, :48])))


@pytest.mark.parametrize("as_silhouette", [False, True])
def test_a_cut_out_has_no_halo(tmp_path, as_silhouette):
    red_on_green = np.where(CORNER[..., None], [200, 0, 0], [0, 255, 0]).astype(np.uint8)
    photo = save(tmp_path / "a.png", red_on_green if as_silhouette else np.dstack([red_on_green, CORNER]))
    picture = load_picture(view_of(photo, silhouette=save(tmp_path / "s.png", CORNER) if as_silhouette else None), 2)
    assert picture.known is None
    assert difference(picture.alpha, cv2.resize(CORNER, (32, 24), interpolation=cv2.INTER_AREA)) < 0.1
    assert difference(picture.colour, picture.alpha[..., None] / 255 * [200, 0, 0]) < 0.1


@pytest.mark.parametrize(("name", "white"), [("m.png", 255), ("m.png", 1), ("m.jpg", 255)])
def test_a_mask_means_unknown_rather_than_empty(tmp_path, name, white):
    mask = save(tmp_path / name, CORNER // 255 * white)
    view = view_of(save(tmp_path / "a.png", PHOTO), mask=mask)
    wholly_known = np.zeros((24, 32))
    wholly_known[:10, :15] = 255
    for picture in (load_picture(view, 2), reduce_picture(load_picture(view), 2)):
        assert picture.alpha is None
        assert np.array_equal(picture.known, wholly_known)
        assert difference(picture.colour, PHOTO.reshape(24, 2, 32, 2, 3).mean((1, 3))) < 0.5


@pytest.mark.parametrize(("sides", "factor"), [([1008], 1), ([1920], 1.5), ([4032], 3), ([800] * 20 + [9000], 1)])
def test_the_working_resolution(sides, factor):
    assert choose_downscale([view_of(Path("a"), (side // 2, side)) for side in sides], 1600) == factor
