"""Textures of a house and a street. Each is drawn afresh, so no two are alike."""

import colorsys

import cv2
import numpy as np

from tondo.arrays import Bytes, Floats
from tondo.simulation.painting import COBALT, GOLD, GREEN, IVORY, RED, TURQUOISE, Painter
from tondo.simulation.textures import Colour, blend, clouds, ramp, walnut

Random = np.random.Generator


def hue(rng: Random, saturation: tuple[float, float] = (0.2, 0.7), value: tuple[float, float] = (0.3, 0.9)) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
    return int(255 * red), int(255 * green), int(255 * blue)


def shaded(paint: Bytes | Colour, change: Floats) -> Bytes:
    """Lighter or darker by the share `change` (H, W)."""
    return np.asarray(np.clip((1 + change)[..., None] * np.asarray(paint, np.float32), 0, 255), np.uint8)


def mottled(colour: Colour, rng: Random, strength: float, size: int = 256) -> Bytes:
    """Paint at a `strength` of 0.01, cloth at 0.05 and bark at 0.2."""
    return shaded(colour, strength * (clouds(size, rng, 4, size // 4) + 0.6 * clouds(size, rng, size // 8, size // 2)))


def courses(shape: tuple[int, int], rng: Random, rows: int, columns: float, contrast: float) -> Floats:
    """The shade (H, W) of boards, bricks or flagstones: rows of uneven pieces, with dark joints."""
    width, shade = shape[1], np.empty(shape, np.float32)
    for band in np.array_split(shade, rows):
        joints = np.cumsum(rng.uniform(0.6, 1.4, int(2 * columns) + 3)) - rng.uniform(0.6, 1.4)
        piece = np.searchsorted(joints * width / columns, np.arange(width))
        band[:] = rng.normal(0, contrast, len(joints) + 1)[piece]
        band[0] = band[:, np.flatnonzero(np.diff(piece))] = -0.35
    return shade


def wood(rng: Random, size: int = 384) -> Bytes:
    return blend(walnut(size, rng), (214, 180, 130), np.full((1, 1), rng.uniform(0, 0.6), np.float32))


def floorboards(rng: Random, size: int = 1536) -> Bytes:
    grain = 0.07 * clouds(size, rng, 128, 512, stretch=12) + 0.03 * clouds(size, rng, 8, 128)
    colour = (150 + int(rng.integers(40)), 112 + int(rng.integers(25)), 70 + int(rng.integers(30)))
    return shaded(colour, grain + courses((size, size), rng, int(rng.integers(28, 44)), 5, 0.08))


def rug(rng: Random, size: int = 640) -> Bytes:
    painter = Painter(size, rng)
    painter.band(0, 1, hue(rng, value=(0.3, 0.6)))
    painter.garden(0.06, 0.94, rng.uniform(0.06, 0.1), [RED, GOLD, COBALT, hue(rng)], [IVORY, GREEN, TURQUOISE])
    for inset, colour in (0.02, hue(rng)), (0.05, IVORY):
        near, far = int(inset * size), int((1 - inset) * size)
        cv2.rectangle(painter.canvas, (near, near), (far, far), colour, int(size * (0.06 - inset)))
    return shaded(painter.canvas, 0.05 * clouds(size, rng, 80, 320) - 0.1)


def landscape(rng: Random, size: int = 320) -> Bytes:
    down = np.linspace(0, 1, size, dtype=np.float32)[:, None]
    picture = ramp(clouds(size, rng, 5, 80, stretch=2), {-1.0: (120, 160, 214), 1.5: (240, 238, 232)})
    for level in np.sort(rng.uniform(0.3, 0.85, 4)):
        ridge = level + 0.06 * clouds(size, rng, 4, 128)[0]
        picture = blend(picture, mottled(hue(rng, value=(0.25, 0.7)), rng, 0.14, size), (down - ridge) * size)
    return picture


def poster(rng: Random, size: int = 320) -> Bytes:
    picture = mottled(hue(rng, (0, 0.3), (0.7, 0.95)), rng, 0.03, size)
    for _ in range(rng.integers(12, 40)):
        centre, reach = rng.integers(0, size, 2), int(size * rng.uniform(0.03, 0.2))
        if rng.random() < 0.3:
            cv2.circle(picture, centre.tolist(), reach // 2, hue(rng), -1, cv2.LINE_AA)
        else:
            corners = centre + rng.integers(-reach, reach, (4, 2))
            cv2.fillPoly(picture, [corners.astype(np.int32)], hue(rng, value=(0.1, 1)), cv2.LINE_AA)
    letter(picture, (size // 12, int(size * rng.uniform(0.2, 0.9))), size // 10, rng)
    return picture


def spine(rng: Random) -> Bytes:
    cover = np.full((16, 96, 3), hue(rng, (0.1, 0.8), (0.2, 0.9)), np.uint8)
    cover[:, rng.integers(2, 12) :][:, : rng.integers(2, 9)] = hue(rng)
    letter(cover, (24, 12), 8, rng)
    return np.ascontiguousarray(np.rot90(cover))


def letter(picture: Bytes, place: tuple[int, int], height: int, rng: Random) -> None:
    """Write a made-up word whose lower left corner is at `place`."""
    word = "".join(map(chr, rng.integers(65, 91, rng.integers(4, 9))))
    ink = [20 if picture[place[1], place[0]].mean() > 120 else 235] * 3
    cv2.putText(picture, word, place, cv2.FONT_HERSHEY_SIMPLEX, height / 22, ink, 1 + height // 14, cv2.LINE_AA)


def facade(width: float, height: float, rng: Random, texels: int = 48) -> Bytes:
    """Brick or stained plaster, with shops below rows of windows. `texels` are to the metre."""
    shape = int(height * texels), int(width * texels)
    stains = 0.05 * clouds(max(shape), rng, 6, 384)[: shape[0], : shape[1]]
    if rng.random() < 0.45:
        brick = int(rng.integers(130, 180)), int(rng.integers(80, 110)), int(rng.integers(60, 85))
        wall = shaded(brick, stains + 0.6 * courses(shape, rng, int(height / 0.16), width / 0.4, 0.16))
    else:
        wall = shaded(hue(rng, (0.05, 0.35), (0.65, 0.9)), stains)
    bays, trim = max(2, int(width / rng.uniform(2, 3))), hue(rng, (0, 0.15), (0.7, 0.95))
    for floor in range(int(height / 3)):
        for bay in range(bays):
            half, tall = (0.4 * width / bays, 1.9) if floor == 0 else (0.5, 1.5)
            left, right = (int(((bay + 0.5) * width / bays + side * half) * texels) for side in (-1, 1))
            top, bottom = (int((height - 3 * floor - up) * texels) for up in (2.4, 2.4 - tall))
            inside = poster(rng, 96) if floor == 0 and rng.random() < 0.6 else mottled((52, 62, 76), rng, 0.25, 32)
            wall[top:bottom, left:right] = cv2.resize(inside, (right - left, bottom - top))
            wall[top : top + int(rng.uniform(0, 0.9) ** 2 * texels), left:right] = hue(rng, (0, 0.3))  # a blind
            cv2.rectangle(wall, (left, top), (right, bottom), trim, 3)
            cv2.line(wall, ((left + right) // 2, top), ((left + right) // 2, bottom), trim, 2)
            if floor == 0 and rng.random() < 0.5:
                letter(wall, (left, top - 8), texels // 3, rng)
    return wall
