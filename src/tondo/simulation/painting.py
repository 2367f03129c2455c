"""Flowers and leaves in the manner of Iznik pottery, painted freehand so that no two are alike."""

import cv2
import numpy as np

from tondo.arrays import Bytes, Floats
from tondo.simulation.textures import Colour, blend, clouds

IVORY, COBALT, TURQUOISE = (238, 231, 212), (26, 56, 138), (44, 150, 160)
RED, GREEN, GOLD, INK = (186, 56, 38), (44, 122, 86), (204, 158, 66), (22, 30, 62)
_SUBPIXEL_BITS = 4


class Painter:
    """Paints on a square that wraps from right to left. A place is x + yj, with both from 0 to 1 and y downwards."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.canvas = np.full((size, size, 3), IVORY, np.uint8)
        self.rng = rng

    def band(self, top: float, bottom: float, colour: Colour) -> None:
        self.canvas[round(top * len(self.canvas)) : round(bottom * len(self.canvas))] = colour

    def garden(self, top: float, bottom: float, largest: float, petals: list[Colour], leaves: list[Colour]) -> None:
        """Fill a band with flowers in scrolling stems, then with ever smaller ones, leaves and buds in the gaps."""
        places, radii = np.empty(0, complex), np.empty(0)
        for share in 1.0, 0.62, 0.42, 0.3, 0.2, 0.1:
            radius = largest * share
            tries = int(min(1200, 2 * (bottom - top) / radius**2))
            room = 1.4 * radius if share > 0.5 else 0.8 * radius
            for place in self.rng.random(tries) + 1j * self.rng.uniform(top + radius, bottom - radius, tries):
                apart = places - place
                if (np.hypot((apart.real + 0.5) % 1 - 0.5, apart.imag) < radii + room).any():
                    continue
                places, radii = np.append(places, place), np.append(radii, radius)
                heading = radius * np.exp(2j * np.pi * self.rng.random())
                if share > 0.5:
                    self._line(place + heading * _spiral(self.rng.choice([-1, 1])), leaves[0], 0.0016)
                    self._flower(place, heading, petals)
                elif share > 0.15:
                    self._petal(place - 1.1 * heading, 2.2 * heading, 0.23, self._pick(leaves), bow=0.16)
                else:
                    self._disc(place, 0.7 * radius, self._pick(petals))

    def beads(self, height: float, radius: float, colours: list[Colour]) -> None:
        for across in np.linspace(0, 1, int(0.36 / radius), endpoint=False):
            self._disc(across + 1j * height, radius * self.rng.uniform(0.75, 1.1), self._pick(colours))

    def fired(self) -> Bytes:
        """The painting after the kiln and the centuries: uneven pigment under a crazed glaze."""
        size = len(self.canvas)
        washed = blend(self.canvas, IVORY, 0.07 + 0.06 * clouds(size, self.rng, 48, 200))
        return blend(washed, (140, 116, 84), 0.3 * np.exp(-np.abs(clouds(size, self.rng, 40, 160)) / 0.07))

    def _flower(self, place: complex, heading: complex, colours: list[Colour]) -> None:
        count = self.rng.integers(5, 10)
        outer, inner = (colours[choice] for choice in self.rng.permutation(len(colours))[:2])
        for length, colour, twist in (1.0, outer, 0.0), (0.68, IVORY, 0.5), (0.5, inner, 0.5):
            for step in np.arange(count) + twist + self.rng.normal(0, 0.04, count):
                self._petal(place, length * heading * np.exp(2j * np.pi * step / count), 1.9 / count, colour, bow=0)
        self._disc(place, 0.17 * abs(heading), GOLD)

    def _petal(self, root: complex, reach: complex, width: float, colour: Colour, bow: float) -> None:
        along = np.linspace(0, 1, 14)
        spine = along + 1j * bow * self.rng.uniform(-1, 1) * np.sin(np.pi * along)
        half = 1j * width * np.sin(np.pi * along ** (0.8 if bow else 1.7))
        self._shape(root + reach * np.concatenate([spine + half, (spine - half)[::-1]]), colour)

    def _disc(self, place: complex, radius: float, colour: Colour) -> None:
        self._shape(place + radius * np.exp(2j * np.pi * np.linspace(0, 1, 13)), colour)

    def _shape(self, outline: np.ndarray, colour: Colour) -> None:
        cv2.fillPoly(self.canvas, self._wrapped(outline), colour, cv2.LINE_AA, _SUBPIXEL_BITS)
        self._line(outline, INK, 0.0006)

    def _line(self, line: np.ndarray, colour: Colour, width: float) -> None:
        if thickness := round(width * len(self.canvas)):
            cv2.polylines(self.canvas, self._wrapped(line), False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def _wrapped(self, line: np.ndarray) -> list[np.ndarray]:
        """`line` in fixed-point pixels, and again on the far side if it crosses the seam."""
        shifts = {np.floor(line.real.min()), np.floor(line.real.max())}
        pixels: list[Floats] = [(line - shift).view(float).reshape(-1, 2) * len(self.canvas) for shift in shifts]
        return [(copy * 2**_SUBPIXEL_BITS).astype(np.int32) for copy in pixels]

    def _pick(self, colours: list[Colour]) -> Colour:
        return colours[self.rng.integers(len(colours))]


def _spiral(hand: int) -> np.ndarray:
    along = np.linspace(0, 1, 48)
    return np.asarray((0.8 + 0.65 * along) * np.exp(hand * 6.5j * along))
