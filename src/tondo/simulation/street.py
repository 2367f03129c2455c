"""A street that runs round a block of houses, with trees, under a sky."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from tondo.arrays import Floats
from tondo.geometry.transforms import rigid
from tondo.simulation import decor
from tondo.simulation.decor import Random
from tondo.simulation.lights import Light
from tondo.simulation.mesh import block, curve, join, lathe, panel, unit
from tondo.simulation.rig import spin
from tondo.simulation.studio import Material, Part, Studio
from tondo.simulation.textures import blend, clouds, ramp
from tondo.simulation.world import Lamp, World, carried, glowing, lit

_HALF_STREET, _STEP, _DEPTH = 6.0, 0.5, 5.0  # metres: from the path to a house, between vertices, and of a house
_SKY = 2000.0  # metres, beyond any scanner's range
_GROUND_TEXELS = 3072


def street(seed: int) -> World:
    """Its loop is about 140 m long."""
    rng = np.random.default_rng([seed, 6])
    x, y = rng.uniform((20, 13), (24, 16))
    parts = [_ground(x + _HALF_STREET + 2, y + _HALF_STREET + 2, rng)]
    for side in range(4):
        run, away = (y, x) if side % 2 else (x, y)
        outer = carried(_terrace(run + _HALF_STREET + 1, rng), rigid(np.eye(3), (0, away + _HALF_STREET, 0)))
        facing_out = spin((0, 0, 180))[:3, :3]
        inner = carried(_terrace(run - _HALF_STREET - 1.1, rng), rigid(facing_out, (0, away - _HALF_STREET, 0)))
        kerbside = []
        for along in np.arange(4 - run, run - 3, 5.0):
            foot = np.array([along + rng.uniform(-1, 1), away + rng.choice([-1, 1]) * rng.uniform(3, 4.2), 0])
            kerbside += _tree(foot, rng) if rng.random() < 0.6 else _kiosk(foot, rng)
        parts += carried(outer + inner + kerbside, spin((0, 0, 90 * side)))
    sun = Light(rng.uniform(0, 360), rng.uniform(40, 60), 4, (0.62, 0.57, 0.48), 6)
    parts = lit(parts, [Lamp(_SKY * sun.spread(), sun.colour, _SKY)], (0.56, 0.6, 0.68), 8.0)
    # Many corners along each side keep it straight, and the turns tight.
    corners = np.array([(0, -y), (x, -y), (x, y), (-x, y), (-x, -y), (0, -y)])
    marks = np.concatenate([np.linspace(a, b, 4)[:-1] for a, b in pairwise(corners)])
    marks += rng.uniform(-0.7, 0.7, marks.shape)
    return World(Studio(parts, (), [_sky(rng)]), curve([*marks, marks[0]], 600), 1.5)


def _ground(x: float, y: float, rng: Random) -> Part:
    """Flagstones, with patches of grass and dirt."""
    size = _GROUND_TEXELS
    grit = clouds(size, rng, 96, 1536)
    flags = decor.shaded((158, 152, 142), 0.05 * grit + decor.courses((size, size), rng, int(4 * y), 2.6 * x, 0.08))
    grass = ramp(grit, {-2.5: (48, 70, 36), 0.5: (92, 118, 58), 2.5: (140, 126, 88)})
    paint = blend(flags, grass, 8 * (clouds(size, rng, 12, 384) - 0.8))
    return Part(panel((-x, y, 0), (2 * x, 0, 0), (0, -2 * y, 0), _STEP / 2), Material(paint))


def _terrace(half: float, rng: Random) -> list[Part]:
    """Houses from x = −`half` to `half`, whose fronts are at y = 0 or a little behind."""
    widths = rng.uniform(0.7, 1.3, max(1, round(half / 4)))
    edges, parts = np.append(0, widths.cumsum()) * 2 * half / widths.sum() - half, []
    for left, right in pairwise(edges):
        front, height = rng.uniform(0, 1), 3 * rng.integers(2, 5) + rng.uniform(0.3, 0.9)
        face = panel((left, front - 0.01, height), (right - left, 0, 0), (0, 0, -height), _STEP)
        body = block((left, front, 0), (right, _DEPTH, height), 2 * _STEP, span=14)
        ledges = [block((left, front - 0.25, z), (right, front, z + 0.15), _STEP, span=14) for z in (3.1, height - 0.1)]
        stone = decor.mottled(decor.hue(rng, (0.03, 0.2), (0.55, 0.8)), rng, 0.06)
        parts += [
            Part(face, Material(decor.facade(right - left, height, rng))),
            Part(join([body, *ledges]), Material(stone)),
        ]
    return parts


def _tree(foot: Floats, rng: Random) -> list[Part]:
    height, angles = rng.uniform(2.8, 4), np.linspace(0, np.pi, 9)
    trunk = lathe(foot, curve([(0.26, 0), (0.15, 0.4), (0.11, height + 0.5)], 8), 9)
    clumps = []
    for _ in range(9):
        centre = np.add(foot, (0, 0, height + 0.9)) + rng.uniform(-1, 1, 3)
        ball = lathe(centre, rng.uniform(0.6, 1) * np.column_stack([np.sin(angles), -np.cos(angles)]), 13)
        outward = unit(ball.vertices - centre)
        lumps = 0.07 * np.sin(outward @ rng.normal(0, 5, (3, 4))).sum(axis=1, keepdims=True)
        clumps.append(replace(ball, vertices=ball.vertices + lumps * outward, uv=ball.uv / 2 + rng.uniform(0, 0.5, 2)))
    leaves = ramp(clouds(256, rng, 32, 128), {-2.0: (24, 46, 22), 0.0: (66, 108, 46), 2.5: (150, 176, 84)})
    return [Part(trunk, Material(decor.mottled((96, 78, 60), rng, 0.18, 128))), Part(join(clumps), Material(leaves))]


def _kiosk(foot: Floats, rng: Random) -> list[Part]:
    """A cabinet or a hoarding, with a different bill on each side."""
    x, y, z = rng.uniform((0.3, 0.15, 1), (0.8, 0.4, 2.2))
    bills = np.vstack([np.hstack([decor.poster(rng, 128) for _ in range(3)]) for _ in range(3)])
    paper = np.asarray(cv2.GaussianBlur(bills, (0, 0), 0.7), np.uint8)
    return [Part(block(np.add(foot, (-x, -y, 0)), np.add(foot, (x, y, z)), _STEP, span=4), Material(paper))]


def _sky(rng: Random) -> Part:
    angles = np.linspace(-0.2, np.pi / 2, 12)
    dome = lathe((0, 0, 0), _SKY * np.column_stack([np.cos(angles), np.sin(angles)]), 25)
    uv = 0.5 + 0.35 * dome.vertices[:, :2] / (_SKY + dome.vertices[:, 2:])
    paint = ramp(clouds(768, rng, 8, 256), {-2.0: (112, 158, 222), 0.2: (150, 186, 232), 1.4: (240, 241, 244)})
    return glowing(Part(replace(dome, uv=uv), Material(paint, rays=0)))
