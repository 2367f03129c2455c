"""Small pictures through wide lenses, painted rather than traced. They suit intake, and cannot be aligned."""

import cv2
import numpy as np

from tondo.scene.circles import Circle

SIDE = 160
FRONT, BACK = Circle(78.5, 81.0, 76.0), Circle(82.0, 79.0, 76.5)


def scenery(seed, width=SIDE, height=SIDE):
    """Blotches under a plain sky, whose lower edge moves from photo to photo."""
    rng = np.random.default_rng(seed)
    pixels = cv2.resize(rng.uniform(60, 230, (height // 8, width // 8, 3)), (width, height), interpolation=2)
    pixels[: round(height * rng.uniform(0.2, 0.4))] = 170, 200, 240
    return pixels.clip(0, 255).astype(np.uint8)


def with_pole(pixels):
    height, width = pixels.shape[:2]
    pixels[3 * height // 4 :, width // 2 - 10 : width // 2 + 10] = 35
    return pixels


def through(pixels, circle):
    light = np.clip(0.5 + (1 - circle.distances(*pixels.shape[1::-1])) * circle.radius, 0, 1)
    return (pixels * light[..., None]).astype(np.uint8)


def frame(seed):
    return np.hstack([through(with_pole(scenery(2 * seed + side)), own) for side, own in enumerate((FRONT, BACK))])


def panorama(seed):
    half = scenery(seed)
    return with_pole(np.roll(np.hstack([half, half[:, ::-1]]), 37 + 11 * seed, axis=1))
