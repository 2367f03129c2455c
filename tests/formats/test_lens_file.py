import cv2
import numpy as np
import pytest

from tondo import TondoError
from tondo.formats.lens_file import LENS_SUFFIXES, read_lens, read_lenses, write_lens, write_pair
from tondo.geometry.lens import Lens

LENS = Lens("FULL_OPENCV", 640, 480, (500, 501, 322.5, 236.5, -0.2, 0.1, 0.001, -0.002, 0.03, 0.01, 0.02, 0.04))
FRONT = Lens("OPENCV_FISHEYE", 800, 800, (225, 226, 403, 398, 0.02, -0.01, 0.002, -0.0005))
ROS = """image_width: 640
image_height: 480
camera_name: Küche
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 322, 0, 501., 236, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 0.1, 1e-3, -0.002, 0]}
"""
TOPIC = """height: 480
width: 640
distortion_model: "equidistant"
d: [-0.2, 0.1, 0.001, -0.002]
k: [500, 0, 322, 0, 501, 236, 0, 0, 1]
---
"""


@pytest.mark.parametrize("suffix", LENS_SUFFIXES)
def test_a_lens_survives_a_round_trip(tmp_path, suffix):
    write_lens(tmp_path / f"壺{suffix}", LENS, {"rms_px": 0.2})
    assert read_lens(tmp_path / f"壺{suffix}") == LENS


@pytest.mark.parametrize("name", ["lens.yml", "lens.xml"])
def test_opencv_projects_as_we_do_but_for_its_half_pixel(tmp_path, name):
    write_lens(tmp_path / name, LENS)
    storage, points = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_READ), np.array([[0.3, -0.4, 1.1]])
    lens = [storage.getNode(key).mat() for key in ("camera_matrix", "distortion_coefficients")]
    assert cv2.projectPoints(points, np.zeros(3), np.zeros(3), *lens)[0][0] + 0.5 == pytest.approx(LENS.project(points))


@pytest.mark.parametrize(("text", "model"), [(ROS, "OPENCV"), (TOPIC, "OPENCV_FISHEYE")])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_ros_camera_info(tmp_path, text, model, encoding):
    (tmp_path / "a.yaml").write_text(text, encoding, newline="\r\n")
    assert read_lens(tmp_path / "a.yaml") == Lens(model, 640, 480, LENS.params[:8])


def test_opencvs_own_sample(data):
    lens = read_lens(data / "calibration/opencv-stereo-chessboard/left_intrinsics.yml")
    assert lens.params[:5] == pytest.approx((535.92, 535.92, 342.78, 236.07, -0.266), abs=0.005)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yml", ROS.replace("image_width", "w"), "lacks 'image_width'"),
        ("a.yml", ROS.replace("plumb_bob", "omni"), "'omni'"),
        ("a.yml", ROS.replace("500, 0, 322", "500, 0, 0").replace("0, 0, 1]", "322, 236, 1]"), "camera matrix"),
        ("a.yml", ROS.replace("500", "0"), "positive"),
        ("a.yml", ROS[:-9], "flow sequence"),
        ("a.yml", "", "holds no lens"),
        ("a.xml", "<opencv_storage>", "no element"),
        ("a.json", "[1]", "holds no lens"),
        ("a.json", '{"model": "PINHOLE", "width": 4, "height": 3, "params": [1]}', "4 parameters"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(TondoError, match=f"{name}: .*{cause}"):
        read_lens(tmp_path / name)


def test_visp_states_its_distortion_in_the_last_model(tmp_path):
    model = "<model><px>{}</px><py>601</py><u0>319.5</u0><v0>239.5</v0>{}</model>"
    size = "<image_width>640</image_width><image_height>480</image_height>"
    models = model.format(590, "") + model.format(600, "<kud>-0.1</kud><kdu>0.11</kdu>")
    (file := tmp_path / "camera.xml").write_text(f"<root><camera>{size}{models}</camera></root>")
    assert read_lens(file) == Lens("OPENCV", 640, 480, (600, 601, 320, 240, -0.1, 0, 0, 0))


@pytest.mark.parametrize("name", ["a.json", "a.yml", "a.xml"])
def test_a_fisheye_stays_one_in_every_format(tmp_path, name):
    write_lens(tmp_path / name, FRONT)
    assert read_lenses(tmp_path / name) == {"": FRONT}


def test_a_pair_is_read_whole_or_refused(tmp_path):
    back = FRONT.resized(400, 400)
    write_pair(file := tmp_path / "a.json", {"back": (back, {}), "front": (FRONT, {"rms_px": 0.1})})
    assert read_lenses(file) == {"front": FRONT, "back": back}
    with pytest.raises(TondoError, match="both lenses"):
        read_lens(file)
    file.write_text(file.read_text("utf-8").replace('"back"', '"rear"'), "utf-8")
    with pytest.raises(TondoError, match="lacks 'back'"):
        read_lenses(file)
