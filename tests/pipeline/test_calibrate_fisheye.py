import json
from dataclasses import replace

import numpy as np
import pytest
from board_samples import FISHEYE, charuco_art, chess_art, photograph, random_pose, write_photos
from PIL import Image

import tondo
from tondo.calibration.board_finder import find_board
from tondo.calibration.boards import parse_board
from tondo.cli.app import main
from tondo.formats.lens_file import read_lenses

BOARD = "chess:9x6:25mm"
BACK = replace(FISHEYE, params=(126.5, 126.5, 238.0, 241.0, 0.03, -0.012, 0.001, -0.0001))
AT_100 = np.array([[np.sin(np.radians(100)), 0, np.cos(np.radians(100))]])


def is_true(lens, true):
    return lens.params[:4] == pytest.approx(true.params[:4], abs=0.2) and (
        np.abs(lens.project(AT_100) - true.project(AT_100)).max() < 0.5
    )


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """The board is before each lens in turn."""
    folder, rng = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    for number in range(10):
        halves = []
        for side, lens in enumerate((FISHEYE, BACK)):
            art = chess_art() if number % 2 == side else np.full((9, 9), 255, np.uint8)
            halves.append(photograph(art, random_pose(rng, lens, wander=1.5), rng, lens))
        Image.fromarray(np.hstack(halves)).save(folder / f"{number}.insp", "JPEG", quality=97)
    return folder


def test_a_dual_fisheye_gives_both_lenses_in_one_file(frames, tmp_path, capsys):
    file = tmp_path / "pair.json"
    assert main(["calibrate", "lens", str(frames), "--board", BOARD, "--dual-fisheye", "-o", str(file), "--json"]) == 0
    front, lenses = json.loads(capsys.readouterr().out), read_lenses(file)
    [back] = front["other_cameras"]
    assert is_true(lenses["front"], FISHEYE) and is_true(lenses["back"], BACK)
    assert list(back["photos"]) == [f"back/{number}.insp" for number in (1, 3, 5, 7, 9)]
    assert front["left_out"] == back["left_out"] == {} and front["coverage"] != back["coverage"]


def test_the_fisheye_model_keeps_lenses_in_front_and_back_folders_apart(frames, tmp_path):
    for number in range(10):
        (folder := tmp_path / ("front", "back")[number % 2]).mkdir(exist_ok=True)
        half = np.hsplit(np.asarray(Image.open(frames / f"{number}.insp")), 2)[number % 2]
        Image.fromarray(half).save(folder / f"{number}.png")
    front = tondo.calibrate_lens(tmp_path, BOARD, model="fisheye")
    assert is_true(front.lens, FISHEYE) and is_true(front.other_cameras[0].lens, BACK)


def test_what_is_not_a_pair_is_explained(frames, tmp_path):
    def refused(cause, photos, *output, **options):
        with pytest.raises(tondo.TondoError, match=cause):
            tondo.calibrate_lens(photos, BOARD, *output, **options)

    refused("front lens's photos .* fewer than 3 different places", sorted(frames.iterdir())[:2])
    refused(r"holds one lens\. Name a \.json", frames, tmp_path / "pair.yml")
    refused("model 'wide'", frames, model="wide")
    refused("two round pictures", write_photos(tmp_path / "single", chess_art(), 1), dual_fisheye=True)


def test_a_board_that_wraps_round_the_lens_is_found_once_the_lens_is_roughly_known():
    rng, rough = np.random.default_rng(0), replace(FISHEYE, params=(125, 125, 240, 240, 0, 0, 0, 0))
    picture = photograph(chess_art(), random_pose(rng, FISHEYE, wander=1.45, squares_across=8), rng, FISHEYE)
    assert find_board(picture, parse_board(BOARD)) is None
    assert len(find_board(picture, parse_board(BOARD), rough).pixels) > 25


@pytest.mark.system
def test_a_charuco_board_through_a_fisheye_that_nobody_mentioned(tmp_path):
    write_photos(tmp_path, charuco_art(), 10, lens=FISHEYE, wander=1.45, squares_across=11)
    result = tondo.calibrate_lens(tmp_path, "charuco:7x5:30mm:21mm")
    assert is_true(result.lens, FISHEYE) and "--model fisheye" in result.warnings[0]


@pytest.mark.system
def test_the_ordinary_model_forced_on_a_fisheye_warns(tmp_path):
    write_photos(tmp_path, chess_art(), 8, lens=FISHEYE, wander=0.2, squares_across=24)
    result = tondo.calibrate_lens(tmp_path, BOARD, model="ordinary")
    assert not result.lens.fisheye and "Give --model fisheye" in result.warnings[0]


@pytest.mark.system
def test_a_real_lens_of_190_degrees(data):
    result = tondo.calibrate_lens(data / "calibration/fisheye-190-chessboard", "chess:8x6:25mm", model="fisheye")
    assert len(result.photos) == 15 and result.rms_px <= 0.39 and result.warnings == []
    assert (result.fx, result.fy) == pytest.approx((336.89, 336.54), rel=0.01)
    rim = result.lens.unproject(np.array([[result.cx - 535, result.cy]]))
    assert 188 < 2 * np.degrees(np.arccos(rim[0, 2])) < 200  # the published model gives 190
