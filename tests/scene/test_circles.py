"""Finding a fisheye's circle, and what its camera carries."""

from dataclasses import astuple

import cv2
import numpy as np
import pytest
from wide_samples import BACK, FRONT, SIDE, frame, panorama, scenery, through, with_pole

from tondo.scene.carried import find_carried
from tondo.scene.circles import Circle, find_circle
from tondo.scene.dual_fisheye import find_circles, split_frame
from tondo.scene.photos import read_photo


@pytest.mark.parametrize(
    ("size", "circle"),
    [((800, 800), Circle(395, 407, 390)), ((1032, 778), Circle(544, 378, 530)), ((480, 540), Circle(234, 240, 229))],
    ids=["whole", "cut off", "above a band"],
)
def test_a_circle_is_found_despite_dark_scenery_and_flare(size, circle):
    pixels = scenery(0, *size)
    pixels[size[1] // 2 :, : size[0] // 4] = 4
    flare = 60 * np.exp(-(Circle(circle.x + circle.radius, circle.y, 0.3 * circle.radius).distances(*size) ** 2))
    found = find_circle(through(pixels, circle) + flare[..., None] + 6)
    assert astuple(found) == pytest.approx(astuple(circle), abs=0.7)


def test_other_pictures_have_no_circle():
    square, oval = np.zeros((2, 300, 300), np.uint8)
    square[20:-20, 20:-20] = 200
    cv2.ellipse(oval, (150, 150), (145, 100), 0, 0, 360, 200, -1)
    vignetted = scenery(0) * (1 - 0.4 * FRONT.distances(SIDE, SIDE) ** 2)[..., None]
    small = through(scenery(0), Circle(80, 80, 40))
    assert not any(map(find_circle, (scenery(0), square, oval, vignetted, small, np.zeros((99, 99)))))
    assert not find_circles(panorama(0))


def test_a_frame_splits_the_same_way_side_by_side_or_stacked():
    front, back = split_frame(frame(0))
    assert np.array_equal(split_frame(np.vstack([front, back])), [front, back])
    assert np.array(list(map(astuple, find_circles(frame(0))))) == pytest.approx(
        np.array([astuple(FRONT), astuple(BACK)]), abs=0.5
    )


def test_a_real_frames_circles_are_found(data):
    front, back = find_circles(read_photo(data / "calibration/dual-fisheye-theta-s/theta_s_raw.jpg"))
    assert (front.x, front.y, back.x, back.y) == pytest.approx((467, 479, 495, 473), abs=8)
    assert (front.radius, back.radius) == pytest.approx((458, 458), abs=8)


def carried_in(photos):
    remoteness = FRONT.distances(SIDE, SIDE)
    return find_carried(np.array(photos), remoteness < 0.97, remoteness)


def test_a_pole_is_carried_and_a_plain_sky_or_a_level_horizon_is_not():
    photos = [with_pole(scenery(seed)) for seed in range(12)]
    for pixels in photos:
        pixels[77:80] = 255
    carried = carried_in(photos)
    assert carried[120:150, 70:90].all() and not carried[:110, 30:130].any()


def test_a_bearer_who_reaches_the_middle_is_carried():
    photos = [scenery(seed) for seed in range(12)]
    for pixels in photos:
        pixels[75:, 55:105] = scenery(99)[75:, 55:105]
    carried = carried_in(photos)
    assert carried[77:145, 57:103].all() and not carried[:65].any()


def test_a_camera_that_never_moved_carries_nothing():
    assert not carried_in([scenery(0)] * 5).any()
