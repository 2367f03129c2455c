"""Features, matches, pairs and lens freedom, one at a time."""

from dataclasses import replace

import cv2
import numpy as np
import pycolmap
import pytest
from alignment.captures import pattern, save
from skimage.feature import match_descriptors as skimage_matches

from tondo.alignment.adjustment import refine
from tondo.alignment.features import feature_threads, find_features
from tondo.alignment.matching import match_descriptors, staying_still
from tondo.alignment.pairs import groups, match_photos
from tondo.alignment.shots import QUICK, Shot
from tondo.alignment.tally import Tally
from tondo.progress import silent


def features_of(folder, pictures, effort=QUICK):
    shots = [Shot(f"{n:03}", str(folder / f"{n}.png"), *pixels.shape[1::-1]) for n, pixels in enumerate(pictures)]
    for number, pixels in enumerate(pictures):
        save(folder / f"{number}.png", pixels, compress_level=0)
    return shots, find_features(shots, effort, folder, Tally(silent))


def test_features_are_in_colmaps_pixel_convention(tmp_path):
    rows, columns = np.mgrid[:96, :128] + 0.5
    spot = 255 * np.exp(-((columns - 60.3) ** 2 + (rows - 41.8) ** 2) / (2 * 3.0**2))
    (features,) = features_of(tmp_path, [spot.round().astype(np.uint8)])[1]
    assert features.pixels[0] == pytest.approx((60.3, 41.8), abs=0.05)


def test_features_are_shared_with_the_duller_half(tmp_path):
    picture = pattern(0)
    picture[:, 180:] = 128 + 0.85 * (picture[:, 180:] - 128.0)
    (features,) = features_of(tmp_path, [picture], replace(QUICK, features=300))[1]
    assert len(features) == 300 and (features.pixels[:, 0] > 180).mean() > 0.35


def test_threads_fit_the_free_memory():
    huge = [Shot("a", "a", 11_648, 8_736)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TONDO_THREADS", "64")
        patch.setattr("tondo.machine.free_memory", iter([2**29, 8 * 2**30, 2**40]).__next__)
        assert [feature_threads(huge) for _ in range(3)] == [1, 2, 64]


def test_matches_are_scikit_images():
    rng = np.random.default_rng(0)
    ours = rng.random((600, 128), np.float32) ** 4
    theirs = rng.permutation(np.vstack([ours[:400], rng.random((300, 128), np.float32) ** 4]))
    theirs += 0.2 * rng.random(theirs.shape, np.float32)
    ours, theirs = (values / np.linalg.norm(values, axis=1, keepdims=True) for values in (ours, theirs))
    expected = skimage_matches(ours, theirs, max_ratio=0.8)
    assert len(expected) == 400
    np.testing.assert_array_equal(match_descriptors(ours, theirs), expected)


def test_a_shaken_backdrop_stays_still_and_parallax_does_not():
    rng = np.random.default_rng(0)
    here = rng.uniform(0, 800, (200, 2)).astype(np.float32)
    assert staying_still(here, here + np.float32([6, -3])).all()
    assert not staying_still(here, here + rng.uniform(3, 12, (200, 1)).astype(np.float32)).any()


def test_a_shuffled_loop_is_closed_with_few_pairs(tmp_path):
    count, step = 40, 36
    band = np.hstack([pattern(seed)[:120] for seed in range(4)])
    order = np.random.default_rng(0).permutation(count)
    effort = replace(QUICK, candidates=10, partners=3)
    shots, features = features_of(tmp_path, [np.roll(band, -step * n, axis=1)[:, :160] for n in order], effort)
    matches = match_photos(shots, features, effort, tmp_path, Tally(silent))
    joined = {frozenset(order[list(pair)]) for pair in matches}
    assert joined >= {frozenset((n, (n + 1) % count)) for n in range(count)}
    assert sum(len(np.load(file).files) for file in tmp_path.glob("matches/*")) < 7 * count


def test_groups_are_largest_first():
    assert groups(6, [(0, 5), (1, 2), (2, 4)]) == [{1, 2, 4}, {0, 5}, {3}]


def orbit(focal, reach, noise_px):
    """Eight views of a cube of points, through a lens whose principal point is at x = 409."""
    rng, model = np.random.default_rng(0), pycolmap.Reconstruction()
    lens = pycolmap.Camera(camera_id=1, model="SIMPLE_RADIAL", width=800, height=600, params=[focal, 409, 300, 0])
    model.add_camera_with_trivial_rig(lens)
    points = rng.uniform(-reach, reach, (300, 3))
    for number in range(1, 9):
        pose = pycolmap.Rigid3d(
            pycolmap.Rotation3d(cv2.Rodrigues(rng.normal(0, 0.3, 3))[0]), rng.normal((0, 0, 1), 0.2 * reach)
        )
        pixels = lens.img_from_cam(pose * points) + rng.normal(0, noise_px, (len(points), 2))
        image = pycolmap.Image(name=str(number), keypoints=pixels, camera_id=1, image_id=number)
        model.add_image_with_trivial_frame(image, pose)
    for index, point in enumerate(points):
        model.add_point3D(point, pycolmap.Track([pycolmap.TrackElement(number, index) for number in range(1, 9)]))
    return model


def test_the_principal_point_is_freed_only_where_it_is_determined():
    wide, long = orbit(700, 0.35, 0.05), orbit(4000, 0.01, 1.0)
    for model in wide, long:
        model.camera(1).principal_point_x = 408
        refine(model)
    assert wide.camera(1).principal_point_x == pytest.approx(409, abs=0.4)
    assert long.camera(1).principal_point_x == 408
