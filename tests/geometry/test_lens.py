import numpy as np
import pycolmap
import pytest

from tondo.geometry.lens import PARAMETERS, Lens

RAYS = np.random.default_rng(0).uniform([-0.9, -0.7, 1], [0.9, 0.7, 3], (200, 3))
RAYS[0] = 0, 0, 1


def bent_lens(model):
    """Every coefficient is different, so that a swapped pair shows."""
    rng = np.random.default_rng(1)
    fixed = {"f": 500, "fx": 500, "fy": 520, "cx": 330, "cy": 235, "w": 640, "h": 480}
    fixed |= {"omega": 0.9, "alpha": 0.6, "beta": 1.1}
    return Lens(model, 640, 480, tuple(fixed.get(name, rng.uniform(-0.03, 0.03)) for name in PARAMETERS[model].split()))


def test_the_models_are_colmaps_in_the_order_of_their_ids():
    theirs = {name: int(model) for name, model in pycolmap.CameraModelId.__members__.items() if name != "INVALID"}
    assert {name: number for number, name in enumerate(PARAMETERS)} == theirs


@pytest.mark.parametrize("model", PARAMETERS)
def test_projection_matches_colmap(model):
    lens = bent_lens(model)
    theirs = pycolmap.Camera(model=model, width=640, height=480, params=lens.params)
    np.testing.assert_allclose(lens.project(RAYS), theirs.img_from_cam(RAYS), atol=1e-8)
    assert lens.project(RAYS[:1])[0] == pytest.approx(lens.centre)
    if not lens.fisheye:
        behind = theirs.img_from_cam(-RAYS[1:]) if lens.wide else np.nan
        np.testing.assert_allclose(lens.project(-RAYS[1:]), behind, atol=1e-8)


def test_a_fisheye_sees_behind_its_own_plane():
    lens, lean = Lens("OPENCV_FISHEYE", 800, 800, (220, 210, 401, 398, 0.02, -0.004, 0, 0)), np.radians(100)
    ray, radius = np.array([[0.6 * np.sin(lean), 0.8 * np.sin(lean), np.cos(lean)]]), lean + 0.02 * lean**3
    radius -= 0.004 * lean**5
    pixel = np.array([[401 + 220 * 0.6 * radius, 398 + 210 * 0.8 * radius]])
    np.testing.assert_allclose(lens.project(3 * ray), pixel)
    np.testing.assert_allclose(lens.unproject(pixel), ray, atol=1e-9)
    assert np.isnan(lens.project(np.array([[0.0, 0, -1], [0, 0, 0]]))).all()


@pytest.mark.parametrize("size", [(320, 240), (213, 161)])
@pytest.mark.parametrize("model", PARAMETERS)
def test_a_resized_lens_sees_the_same_view(model, size):
    lens = bent_lens(model)
    np.testing.assert_allclose(lens.resized(*size).project(RAYS) / size, lens.project(RAYS) / (640, 480), atol=1e-12)


@pytest.mark.parametrize(
    ("lens", "turning_slope"),
    [
        (Lens("SIMPLE_RADIAL", 640, 480, (500, 320, 240, -1 / 3)), 1),
        (Lens("SIMPLE_RADIAL_FISHEYE", 640, 480, (500, 320, 240, -1 / 3)), np.tan(1)),
        (Lens("FULL_OPENCV", 640, 480, (500, 500, 320, 240, 0, 0, 0, 0, 0, 0.25, 0, 0)), 2),
        (Lens("SIMPLE_DIVISION", 640, 480, (500, 320, 240, 0.25)), 1),
    ],
)
def test_nothing_folds_back_into_the_picture(lens, turning_slope):
    before, after = lens.project(np.array([[0.99 * turning_slope, 0, 1], [1.01 * turning_slope, 0, 1]]))
    assert before[0] > 320
    assert np.isnan(after).all()


def test_a_lens_with_zero_coefficients_is_already_ideal():
    lens = Lens("OPENCV", 640, 480, (100, 110, 330, 235, 0, 0, 0, 0))
    assert not lens.distorted
    assert lens.ideal() == Lens.pinhole(640, 480, 100, 110, 330, 235)


def test_the_ideal_lens_keeps_the_focal_length_unless_that_is_too_wide():
    assert bent_lens("SIMPLE_RADIAL").ideal() == Lens.pinhole(640, 480, 500, 500, 330, 235)
    fisheye = Lens("SIMPLE_FISHEYE", 1000, 1000, (250, 500, 500))
    assert fisheye.distorted
    assert np.degrees(2 * np.arctan(500 / fisheye.rectified().focal[0])) == pytest.approx(120)


def test_an_ideal_fisheye_keeps_the_field_of_one_that_squeezes_its_rim():
    lens = Lens("OPENCV_FISHEYE", 800, 800, (260, 260, 400, 400, -0.04, 0, 0, 0))
    rim = lens.unproject(np.array([[800.0, 400]]))
    assert rim[0, 2] < -0.1
    assert lens.ideal().project(rim)[0] == pytest.approx([800, 400], abs=0.5)


@pytest.mark.parametrize("params", [(500, 320), (np.nan, 320, 240), (0, 320, 240)])
def test_an_impossible_lens_is_refused(params):
    with pytest.raises(ValueError, match="lens"):
        Lens("SIMPLE_PINHOLE", 640, 480, params)


@pytest.mark.parametrize("model", PARAMETERS)
def test_unprojection_undoes_colmaps_projection(model):
    lens = bent_lens(model)
    pixels = pycolmap.Camera(model=model, width=640, height=480, params=lens.params).img_from_cam(RAYS)
    np.testing.assert_allclose(lens.unproject(pixels), RAYS / np.linalg.norm(RAYS, axis=1, keepdims=True), atol=1e-9)


def test_a_pixel_beyond_the_fold_has_no_ray():
    lens = Lens("SIMPLE_RADIAL", 640, 480, (300, 320, 240, -1 / 3))  # which reaches 200 px from the centre
    assert np.isnan(lens.unproject(np.array([[519.0, 240], [521, 240], [np.nan, 0]]))[:, 0]).tolist() == [0, 1, 1]
