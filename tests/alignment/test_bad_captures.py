"""Photos that cannot all be placed: the answer is right, or a message says what to change."""

import cv2
import numpy as np
import pytest
from alignment.captures import DISTANCE, FOCAL, SIZE, arc, camera, misses, pattern, photo, save

from tondo import TondoError
from tondo.pipeline.align import align


def refused(folder, cause):
    with pytest.raises(TondoError, match=cause):
        align(folder / "photos", folder / "project")
    assert not (folder / "project/sparse").exists()


def before_backdrop(pixels, shift=0):
    alpha = pixels[..., 3:] / 255
    return (pixels[..., :3] * alpha + np.roll(pattern(1), shift, axis=1) * (1 - alpha)).astype(np.uint8)


def test_the_largest_group_is_used_and_every_other_photo_has_its_reason(tmp_path):
    truth = arc(tmp_path / "photos", range(7))
    for step in range(4):  # a mirror image is another object
        save(tmp_path / f"photos/other/{step}.png", photo(20 + step)[:, ::-1].copy() ^ 255)
    save(tmp_path / "photos/lone.png", pattern(0))
    save(tmp_path / "photos/plain.png", np.full((*SIZE, 3), 90, np.uint8))
    result = align(tmp_path / "photos", tmp_path / "project")
    assert (result.placed, result.total) == (7, 13)
    assert misses(tmp_path / "project", truth)[0].max() < 0.01 * DISTANCE
    assert "overlaps no other" in result.left_out["lone.png"]
    assert "too little detail" in result.left_out["plain.png"]
    assert all("separate group of 4" in result.left_out[f"other/{step}.png"] for step in range(4))


def test_plain_photos_are_refused(tmp_path):
    for level in range(3):
        save(tmp_path / f"photos/{level}.png", np.full((40, 60, 3), level, np.uint8))
    refused(tmp_path, "too little detail")


def test_a_camera_that_only_turns_is_refused(tmp_path):
    def lens(size):
        return np.array([[FOCAL, 0, size / 2], [0, FOCAL, size / 2], [0, 0, 1]])

    for step in range(6):
        turn = cv2.Rodrigues(np.array([0.05 * (step % 2), 0.08 * step - 0.2, 0]))[0]
        warp = lens(SIZE[0]) @ turn @ np.linalg.inv(lens(720))
        save(tmp_path / f"photos/{step}.png", cv2.warpPerspective(pattern(0, 720), warp, SIZE))
    refused(tmp_path, "turns on one spot")


def test_a_plain_object_before_a_still_backdrop_is_refused(tmp_path):
    for step in range(6):
        pixels = photo(step, wobble=0, cut_out=True).copy()
        pixels[..., :3] = 200
        save(tmp_path / f"photos/{step}.png", before_backdrop(pixels))
    refused(tmp_path, "background stays still")


@pytest.mark.parametrize("shake_px", [0, 3])
def test_a_turntable_never_becomes_a_clump(tmp_path, shake_px):
    for step in range(8):
        pixels = before_backdrop(photo(step, wobble=0, cut_out=True), shake_px * (step % 3))
        save(tmp_path / f"photos/{step}.png", pixels)
    try:
        align(tmp_path / "photos", tmp_path / "project")
    except TondoError as error:
        assert shake_px and "turntable" in str(error)
    else:
        truth = {f"{step}.png": camera(step, wobble=0) for step in range(8)}
        assert misses(tmp_path / "project", truth)[0].max() < 0.02 * DISTANCE


def test_panoramas_from_one_spot_are_refused(tmp_path):
    for step in range(3):
        whole = np.hstack([pattern(0), pattern(0)[:, ::-1]])
        save(tmp_path / f"photos/{step}.png", np.roll(whole, 50 * step + 20, axis=1))
    refused(tmp_path, "turns on one spot")
