"""A room whose size, furniture and colours follow from a seed."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from tondo.arrays import Floats
from tondo.geometry.transforms import rigid
from tondo.simulation import decor, furniture
from tondo.simulation.decor import Random
from tondo.simulation.furniture import STEP, blocks, painted
from tondo.simulation.mesh import block, lathe, panel
from tondo.simulation.rig import spin
from tondo.simulation.studio import Part, Studio
from tondo.simulation.world import Lamp, World, carried, glowing, lit

# What may stand against a wall, with its least and greatest width.
_PIECES: list[tuple[Callable[[float, Random], list[Part]], float, float]] = [
    (furniture.sofa, 1.6, 2.2),
    (furniture.bookcase, 0.9, 1.5),
    (furniture.desk, 1.1, 1.5),
    (furniture.pot_plant, 0.55, 0.65),
    (furniture.sideboard, 1.2, 1.7),
    (furniture.bookcase, 0.7, 1.1),
    (furniture.sofa, 0.85, 0.95),
]
_CORNER = 0.6  # metres at the start of each wall, left to the furniture of the wall before


def room(seed: int, empty: bool = False) -> World:
    """An `empty` one has the same shape after half a turn, so that only colour tells its ends apart."""
    rng, paint = np.random.default_rng([seed, 5]).spawn(2)
    length, width, height = rng.uniform((5.8, 4.3, 2.5), (8.2, 5.6, 3.1))
    floor = panel((-length / 2, width / 2, 0), (length, 0, 0), (0, -width, 0), STEP)
    ceiling = panel((-length / 2, -width / 2, height), (length, 0, 0), (0, width, 0), STEP)
    parts = [painted(floor, decor.floorboards(paint)), painted(ceiling, decor.mottled((236, 234, 228), paint, 0.006))]
    lamps, layouts = [], rng.spawn(4)
    layouts[2:] = deepcopy(layouts[:2]) if empty else layouts[2:]
    stock = [] if empty else [_PIECES[index] for _ in range(3) for index in rng.permutation(len(_PIECES))]
    openings = ["window", "door"] * 2 if empty else rng.permutation(["window", "window", "door", ""]).tolist()
    pale = decor.hue(paint, (0.03, 0.14), (0.82, 0.92))
    for side, (layout, opening) in enumerate(zip(layouts, openings, strict=True)):
        run, away = (width, length) if side % 2 else (length, width)
        room_from_wall = spin((0, 0, 90 * side)) @ _shift(0, away / 2)
        colour = decor.hue(paint, (0.2, 0.4), (0.6, 0.8)) if side == seed % 4 else pale
        wall = panel((-run / 2, 0, height), (run, 0, 0), (0, 0, -height), STEP)
        skirting = blocks(decor.mottled((230, 228, 222), paint, 0.01), ((-run / 2, -0.015, 0), (run / 2, 0, 0.09)))
        pieces, daylight = _line_wall(run, opening, stock, layout, paint)
        parts += carried([painted(wall, decor.mottled(colour, paint, 0.008, 512)), skirting, *pieces], room_from_wall)
        if len(daylight):
            lamps.append(Lamp(daylight @ room_from_wall[:3, :3].T + room_from_wall[:3, 3], (0.26, 0.29, 0.33), 1.8))
    for x in -length / 4, length / 4:
        shade = lathe((x, 0, height), [(0, -0.18), (0.14, -0.16), (0.24, -0.1), (0.02, -0.08), (0.02, 0)], 33)
        parts.append(glowing(painted(shade, decor.mottled((250, 244, 226), paint, 0.01, 32))))
        lamps.append(
            Lamp((x, 0, height - 0.3) + rng.uniform(-1, 1, (10, 3)) * (0.25, 0.25, 0.1), (0.3, 0.27, 0.22), 1.8)
        )
    parts += [] if empty else _middle(rng)
    angles = np.linspace(0, 2 * np.pi, 200)
    loop = np.column_stack([(length / 2 - 1.5) * np.cos(angles), (width / 2 - 1.25) * np.sin(angles)])
    return World(Studio(lit(parts, lamps, (0.5, 0.49, 0.47), 0.8), ()), loop, 0.7)


def _shift(x: float, y: float = 0.0) -> Floats:
    return rigid(np.eye(3), (x, y, 0))


def _line_wall(
    run: float,
    opening: str,
    stock: list[tuple[Callable[[float, Random], list[Part]], float, float]],
    rng: Random,
    paint: Random,
) -> tuple[list[Part], Floats]:
    """A window or a door, as much of the `stock` as fits, and pictures. Also the places (N, 3) that daylight enters."""
    row: list[tuple[float, list[Part]]] = []
    if opening:
        wide = rng.uniform(1.1, 1.7) if opening == "window" else 0.92
        row.append((wide, (furniture.window if opening == "window" else furniture.door)(wide, paint)))
    while (spare := run - _CORNER - sum(wide + 0.25 for wide, _ in row)) > 0.9:
        if stock and stock[0][1] + 0.25 < spare:
            make, least, most = stock.pop(0)
            wide = min(rng.uniform(least, most), spare - 0.25)
            row.append((wide, make(wide, rng)))
        else:
            wide = min(rng.uniform(1, 1.8), spare - 0.25)
            row.append((wide, furniture.picture(wide, rng, paint)))
    gaps = 0.2 + rng.dirichlet(np.ones(len(row) + 1)) * spare
    parts, daylight, x = [], np.zeros((0, 3)), _CORNER - run / 2
    for index, gap in zip(rng.permutation(len(row)), gaps, strict=False):
        wide, piece = row[index]
        parts += carried(piece, _shift(x + gap + wide / 2))
        if index == 0 and opening == "window":
            daylight = rng.uniform((x + gap, -0.25, 1), (x + gap + wide, -0.2, 2.1), (14, 3))
        x += gap + wide
    return parts, daylight


def _middle(rng: Random) -> list[Part]:
    """A low table on a rug."""
    x, y = rng.uniform((1.1, 0.75), (1.6, 1.05))
    rug = painted(block((-x, -y, 0), (x, y, 0.012), STEP), decor.rug(rng))
    table = carried(furniture.table(rng.uniform(0.9, 1.2), rng, 0.6, 0.44), _shift(0, 0.3))
    return carried([rug, *table], _shift(*rng.uniform(-0.2, 0.2, 2)) @ spin((0, 0, rng.uniform(-12, 12))))
