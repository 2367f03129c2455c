"""Furniture, in metres. Each piece is `width` wide about x = 0, stands on z = 0 and has its back to the wall y = 0."""

from itertools import pairwise

import numpy as np

from tondo.arrays import Bytes
from tondo.simulation import decor
from tondo.simulation.decor import Random
from tondo.simulation.foliage import spindle
from tondo.simulation.lights import bearing
from tondo.simulation.mesh import Mesh, block, curve, join, lathe, panel
from tondo.simulation.studio import Material, Part
from tondo.simulation.world import glowing

STEP = 0.08  # between vertices, and so the finest shadow
Corner = tuple[float, float, float]


def painted(mesh: Mesh, texture: Bytes, sheen: float = 0.0) -> Part:
    return Part(mesh, Material(texture, mirror=sheen, rays=5))


def blocks(texture: Bytes, *corners: tuple[Corner, Corner], sheen: float = 0.0) -> Part:
    return painted(join([block(low, high, STEP, span=2.0) for low, high in corners]), texture, sheen)


def framed(width: float, bottom: float, top: float, texture: Bytes, frame: Bytes, sheen: float = 0.0) -> list[Part]:
    face = panel((0.04 - width / 2, -0.032, top - 0.04), (width - 0.08, 0, 0), (0, 0, bottom - top + 0.08), STEP)
    return [blocks(frame, ((-width / 2, -0.03, bottom), (width / 2, 0, top))), painted(face, texture, sheen)]


def picture(width: float, rng: Random, paint: Random) -> list[Part]:
    """Its shape follows from `rng`, and its colours from `paint`."""
    bottom, art = rng.uniform(1.2, 1.4), decor.landscape if paint.random() < 0.5 else decor.poster
    return framed(width * rng.uniform(0.55, 0.8), bottom, bottom + rng.uniform(0.5, 0.9), art(paint), decor.wood(paint))


def window(width: float, paint: Random) -> list[Part]:
    white = decor.mottled((232, 230, 224), paint, 0.01, 32)
    frame, view = framed(width, 0.9, 2.2, decor.landscape(paint, 512), white)
    bars = ((-0.02, -0.05, 0.9), (0.02, 0, 2.2)), ((-width / 2, -0.045, 1.75), (width / 2, 0, 1.79))
    sill = (-width / 2 - 0.05, -0.14, 0.86), (width / 2 + 0.05, 0, 0.9)
    ribs = [((x, -0.1, 0.2), (x + 0.04, -0.03, 0.75)) for x in np.arange(-0.4 * width, 0.4 * width, 0.07)]
    return [frame, glowing(view, 1.15), blocks(white, *bars, sill, *ribs)]


def door(width: float, paint: Random) -> list[Part]:
    leaf = np.ascontiguousarray(decor.wood(paint).swapaxes(0, 1))
    handle = blocks(decor.mottled((60, 58, 54), paint, 0.05, 32), ((0.24, -0.08, 1.0), (0.37, -0.03, 1.025)))
    return [*framed(width, 0, 2.08, leaf, decor.mottled((228, 226, 220), paint, 0.01, 32)), handle]


def bookcase(width: float, rng: Random) -> list[Part]:
    half, levels = width / 2, 0.06 + 0.36 * np.arange(rng.integers(4, 7))
    top = levels[-1] + 0.025
    boards = [((-half, -0.3, level), (half, -0.02, level + 0.025)) for level in levels]
    boards += [((x - 0.012, -0.31, 0), (x + 0.012, 0, top + 0.002)) for x in (-half, half)]
    parts = [blocks(decor.wood(rng), *boards, ((-half, -0.02, 0), (half, 0, top)))]
    for level in levels[:-1] + 0.025:
        x = -half + 0.015
        while x < half - 0.08:
            thick = rng.uniform(0.022, 0.06)
            book = block((x, -rng.uniform(0.22, 0.28), level), (x + thick, -0.04, level + rng.uniform(0.19, 0.3)))
            parts.append(painted(book, decor.spine(rng)))
            x += thick + (rng.uniform(0.1, 0.3) if rng.random() < 0.08 else 0.002)
    return parts


def sofa(width: float, rng: Random) -> list[Part]:
    half, cloth = width / 2, decor.mottled(decor.hue(rng, (0.15, 0.5), (0.35, 0.7)), rng, 0.05, 512)
    body = [((-half, -0.82, 0.06), (half, -0.04, 0.3)), ((-half, -0.24, 0.3), (half, -0.04, 0.86))]
    body += [((x - 0.08, -0.85, 0), (x + 0.08, -0.03, 0.6)) for x in (0.07 - half, half - 0.07)]
    edges, cushions = np.linspace(0.16 - half, half - 0.16, max(1, round(width / 0.75)) + 1), []
    for left, right in pairwise(edges):
        body.append(((left + 0.01, -0.86, 0.3), (right - 0.01, -0.24, 0.44)))
        x = rng.uniform(left, right - 0.36)
        cushions.append(painted(block((x, -0.38, 0.44), (x + 0.36, -0.25, 0.78), STEP), decor.poster(rng, 128)))
    return [blocks(cloth, *body), *cushions, *picture(width, rng, rng)]


def table(width: float, rng: Random, depth: float = 0.65, height: float = 0.74) -> list[Part]:
    half = width / 2
    legs = [
        ((x, y, 0), (x + 0.05, y + 0.05, height - 0.04))
        for x in (0.02 - half, half - 0.07)
        for y in (0.02 - depth, -0.1)
    ]
    parts = [blocks(decor.wood(rng), ((-half, -depth, height - 0.04), (half, -0.03, height)), *legs, sheen=0.02)]
    x = rng.uniform(0.05 - half, -0.25)
    magazine = block((x, 0.08 - depth, height), (x + 0.22, 0.38 - depth, height + 0.02), STEP)
    return [
        *parts,
        painted(magazine, decor.poster(rng, 128)),
        vase((rng.uniform(0.12, half - 0.1), -0.25, height), rng),
    ]


def desk(width: float, rng: Random) -> list[Part]:
    x = rng.uniform(-0.2, 0.2)
    chair = [((x - 0.21, -0.9, 0.42), (x + 0.21, -0.48, 0.46)), ((x - 0.21, -0.92, 0.62), (x + 0.21, -0.895, 0.9))]
    for side in x - 0.2, x + 0.17:
        chair += [((side, -0.895, 0), (side + 0.03, -0.865, 0.88)), ((side, -0.52, 0), (side + 0.03, -0.49, 0.42))]
    return [*table(width, rng), blocks(decor.wood(rng), *chair), *picture(width, rng, rng)]


def sideboard(width: float, rng: Random) -> list[Part]:
    half, top = width / 2, rng.uniform(0.6, 0.95)
    edges = np.linspace(-half, half, 4)
    doors = [((a + 0.015, -0.44, 0.1), (b - 0.015, -0.42, top - 0.03)) for a, b in pairwise(edges)]
    parts = [blocks(decor.wood(rng), ((-half, -0.42, 0), (half, -0.02, top)))]
    parts += [blocks(decor.mottled(decor.hue(rng, (0, 0.4)), rng, 0.015), *doors), vase((0.12 - half, -0.25, top), rng)]
    dark = decor.mottled((22, 22, 25), rng, 0.02, 32)
    television = framed(0.7 * width, top + 0.3, top + 0.3 + 0.4 * width, dark, dark, sheen=0.04)
    return parts + (television if rng.random() < 0.5 else picture(width, rng, rng))


def vase(foot: Corner, rng: Random, height: float = 0.28) -> Part:
    outline = np.column_stack(
        [rng.uniform((0.15, 0.3, 0.2, 0.08, 0.1), (0.3, 0.5, 0.45, 0.2, 0.3)), np.linspace(0, 1, 5)]
    )
    return painted(lathe(foot, height * curve(outline.tolist(), 12)), decor.poster(rng, 128))


def pot_plant(width: float, rng: Random) -> list[Part]:
    foot, height = np.array([0, -0.35, 0]), rng.uniform(1.0, 1.6)
    pot = painted(
        lathe(foot, [(0.12, 0), (0.17, 0.3), (0.15, 0.3), (0, 0.27)]), decor.mottled((168, 96, 64), rng, 0.06)
    )
    leaves = [spindle(foot, height * bearing(0, 90), 0.015, 0.015, rng)]
    for level in np.linspace(0.45, height, 34):
        along = rng.uniform(0.35, 0.55) * width * bearing(rng.uniform(0, 360), rng.uniform(0, 55))
        leaves.append(spindle(np.add(foot, (0, 0, level)), along, rng.uniform(0.03, 0.06), 0.002, rng))
    return [pot, painted(join(leaves), decor.mottled((70, 122, 58), rng, 0.05, 32))]
