"""Boards as OpenCV draws them, seen through a known lens."""

from functools import cache

import cv2
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from tondo.calibration.boards import Sighting
from tondo.geometry.lens import Lens
from tondo.geometry.transforms import look_at

LENS = Lens("OPENCV", 480, 360, (420.0, 422.0, 246.0, 175.0, -0.2, 0.08, 0.0, 0.0))
FISHEYE = Lens("OPENCV_FISHEYE", 480, 480, (128.0, 128.4, 243.0, 238.0, 0.02, -0.01, 0.001, -0.0001))
RIM = np.radians(105)
SQUARE_PX = 60


def chess_art(columns=9, rows=6):
    return np.kron(np.indices((rows + 1, columns + 1)).sum(0) % 2, np.full((SQUARE_PX,) * 2, 255)).astype(np.uint8)


def charuco_art(columns=7, rows=5, dictionary=cv2.aruco.DICT_5X5_100, legacy=False, first_id=0):
    ids = np.arange(columns * rows // 2) + first_id
    board = cv2.aruco.CharucoBoard((columns, rows), 1, 0.7, cv2.aruco.getPredefinedDictionary(dictionary), ids)
    board.setLegacyPattern(legacy)
    return board.generateImage((columns * SQUARE_PX, rows * SQUARE_PX))


def random_pose(rng, lens=LENS, tilt=35, wander=0.2, squares_across=17):
    """The rotation and the place of a board's middle, in squares. Before a fisheye, it wanders in radians."""
    lean = Rotation.from_rotvec(tilt * rng.uniform(0.4, 1) * np.r_[np.cos(a := rng.uniform(0, 7)), np.sin(a), 0], True)
    turn = Rotation.from_euler("z", rng.uniform(-60, 60), degrees=True)
    width = squares_across * rng.uniform(0.85, 1.15)
    if lens.fisheye and lens.width == lens.height:
        off, around = wander * rng.random() ** 0.4, rng.uniform(0, 7)
        way = np.array([np.sin(off) * np.cos(around), np.sin(off) * np.sin(around), np.cos(off)])
        return look_at((0, 0, 0), way)[:3, :3].T @ (lean * turn).as_matrix(), width / 3 * way
    place = [*rng.uniform(-wander, wander, 2) * (1, lens.height / lens.width), lens.focal[0] / lens.width]
    return (lean * turn).as_matrix(), width * np.array(place)


@cache
def _coarse_rays(lens):
    """Which are interpolated, since undistorting every pixel is slow."""
    across, down = (np.arange(-2, side + 4, 4.0) for side in (lens.width, lens.height))
    return lens.unproject(np.stack(np.meshgrid(across, down), axis=-1))


def photograph(art, pose, rng, lens=LENS, blur=0.7):
    """Rendered at twice the size, then blurred in linear light, with gamma and noise."""
    rotation, place = pose
    rays = _coarse_rays(lens)
    mapped = rays @ np.linalg.inv(np.c_[rotation[:, :2], place]).T
    on_board = np.nan_to_num(mapped[..., :2] / mapped[..., 2:].clip(1e-3), nan=1e3).clip(-20, 20)
    where = (on_board * SQUARE_PX + np.array(art.shape[::-1]) / 2 - 0.5).astype(np.float32)
    where = cv2.resize(where, None, fx=8, fy=8)[8:-8, 8:-8]
    light = cv2.remap(cv2.GaussianBlur(art / np.float32(255), (0, 0), 1), where, None, cv2.INTER_LINEAR, borderValue=1)
    light *= cv2.resize((rays[..., 2] > np.cos(RIM)).astype(np.float32), None, fx=8, fy=8)[8:-8, 8:-8]
    light = cv2.GaussianBlur(cv2.resize(light, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), (0, 0), blur)
    return np.clip(255 * (0.03 + 0.8 * light) ** 0.6 + rng.normal(0, 1.5, light.shape), 0, 255).astype(np.uint8)


def write_photos(folder, art, count, seed=0, lens=LENS, prefix="", **placing):
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(seed)
    for number in range(count):
        picture = photograph(art, random_pose(rng, lens, **placing), rng, lens)
        Image.fromarray(picture).save(folder / f"{prefix}{number:02}.png", compress_level=1)
    return folder


def sightings(rng, count, lens=LENS, noise=0.1, flex=0.0, bow=0.0, **placing):
    """Corners of a 9×6 board of unit squares. It has a lasting `bow`, and `flex`es anew for each photo."""
    flat = np.array([(x, y, 0.0) for y in range(6) for x in range(9)])
    x, y, _ = (flat - flat.mean(0)).T
    found = {}
    while len(found) < count:
        rotation, place = random_pose(rng, lens, **placing)
        z = (bow * x * x + rng.normal(0, flex, 3) @ [x * x, y * y, x * y]) / 16
        seen = np.c_[x, y, z] @ rotation.T + place
        pixels = lens.project(seen) + rng.normal(0, noise, (len(flat), 2))
        inside = ((pixels > 0) & (pixels < (lens.width, lens.height))).all(1)
        inside &= seen[:, 2] > np.cos(np.radians(100)) * np.linalg.norm(seen, axis=1)
        if inside.sum() > 30:
            found[f"{len(found):02}"] = Sighting(flat[inside], pixels[inside])
    return found
