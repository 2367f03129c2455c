"""A tiny simulated studio whose every picture says which camera took it, and at what angle and tilt."""

import hashlib
import json

import cv2
import numpy as np
import tifffile

import tondo
from tondo.simulation.bench import Bench

SIZE = 128, 96
_PATCHES = [np.s_[2:14, 4 + 30 * index : 32 + 30 * index] for index in range(4)]


class Dial:
    """A pattern that goes round, below patches for the angle's cosine and sine, the tilt and the camera."""

    def __init__(self, seed=0):
        cells = np.random.default_rng(seed).choice([0.1, 0.8], (8, 12)).astype(np.float32)
        self.pattern = cv2.resize(cells, (144, SIZE[1]), interpolation=cv2.INTER_NEAREST)

    def light(self, camera, angle, tilt, gloss):
        shift = np.array([[1, 0, angle % 360 * 0.4], [0, 1, 0]])
        grey = cv2.warpAffine(self.pattern, shift, SIZE, borderMode=cv2.BORDER_WRAP)
        grey[:16] = 0.5
        turn = np.radians(angle)
        levels = 0.5 + 0.4 * np.cos(turn), 0.5 + 0.4 * np.sin(turn), 0.5 + tilt / 100, 0.1 + camera / 20
        for patch, level in zip(_PATCHES, levels, strict=True):
            grey[patch] = level
        return np.dstack([grey] * 3)


def bench(cameras=3, buffered=False, size=SIZE, **options):
    made = Bench(Dial(), cameras, size, **options)
    for camera in made.cameras:
        camera.buffered = buffered
    return made


def shoot(output, studio=None, **options):
    return tondo.capture(output, simulate=studio or bench(), **{"positions": 6} | options)


def shown(file, lit=1.0):
    """The angle, tilt and camera that a frame shows, read without tondo."""
    samples = tifffile.imread(file) / 255 / lit
    cosine, sine, tilt, camera = (samples[patch][::2, 1::2].mean() for patch in _PATCHES)
    return np.degrees(np.arctan2(sine - 0.5, cosine - 0.5)), 100 * (tilt - 0.5), round(20 * (camera - 0.1))


def turn_between(first, second):
    return abs((first - second + 180) % 360 - 180)


def assert_whole(output, positions=6, cameras=3):
    """One session, with each frame once, under its own camera and angle, and as its manifest says."""
    (session,) = (folder for folder in output.iterdir() if folder.is_dir() and folder.name[0] != ".")
    names = {f"pos_{at}/cam_{camera:02}.dng" for at in range(1, positions + 1) for camera in range(1, cameras + 1)}
    assert {file.relative_to(session).as_posix() for file in session.glob("[!.]*/*")} == names
    sums = {name: hashlib.sha256((session / name).read_bytes()).hexdigest() for name in names}
    stated = json.loads((session / "session.json").read_bytes())["positions"]
    photos = [(folder, photo) for folder, own in stated.items() for photo in own["photos"].values()]
    assert {f"{folder}/{name}": digest for folder, photo in photos for name, digest in photo["files"].items()} == sums
    assert len(set(sums.values())) == len(names)
    assert not any(photo["flags"] for _, photo in photos), photos
    start = shown(session / "pos_1/cam_01.dng")[0]
    for at in range(positions):
        seen = [shown(session / f"pos_{at + 1}/cam_{camera + 1:02}.dng") for camera in range(cameras)]
        assert [camera for *_, camera in seen] == list(range(1, cameras + 1))
        assert max(turn_between(angle, start + at * 360 / positions) for angle, *_ in seen) < 1.6, (at, start, seen)
        assert max(turn_between(angle, seen[0][0]) for angle, *_ in seen) < 0.6
    return session
