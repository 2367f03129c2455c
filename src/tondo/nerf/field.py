"""A radiance field's numbers, and its file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tondo.arrays import Bytes, Floats
from tondo.errors import TondoError
from tondo.formats.files import whole_file
from tondo.geometry.similarity import Similarity
from tondo.nerf.layout import (
    CELLS,
    FINEST,
    LAYERS,
    START_OF,
    WEIGHT_ROWS,
    WIDE,
    grid_levels,
)
from tondo.nerf.space import Space

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Field:
    """`live` marks the cells that are not empty, and `backdrop` is the colour that shows where nothing else does."""

    space: Space
    grids: Floats
    weights: Floats
    live: Bytes
    backdrop: Floats

    @classmethod
    def untrained(cls, space: Space, random: Generator) -> "Field":
        grids = 1e-4 * (2 * random.random(grid_levels(space.finest)[-1, START_OF], np.float32) - 1)
        weights = np.zeros((WEIGHT_ROWS, WIDE), np.float32)
        for row, column, outputs, inputs in LAYERS:
            most = np.sqrt(6 / (inputs + outputs))
            weights[row : row + outputs, column : column + inputs] = random.uniform(-most, most, (outputs, inputs))
        return cls(space, grids, weights, space.possible, np.zeros(3))

    def arrays(self) -> Arrays:
        space = self.space
        return {
            "field_from_scene": _as_row(space.field_from_scene),
            "near_finest_bounded": np.array([space.near, space.finest, space.bounded], np.float64),
            "possible": np.packbits(space.possible),
            "live": np.packbits(self.live),
            "backdrop": self.backdrop,
            "grids": self.grids,
            "weights": self.weights,
        }

    @classmethod
    def of(cls, arrays: Arrays) -> "Field":
        """The kernels check no bounds, so every size is checked here."""
        near, finest, bounded = arrays["near_finest_bounded"].tolist()
        possible, live = (np.unpackbits(arrays[name]) for name in ("possible", "live"))
        if not FINEST[0] <= finest <= FINEST[1]:
            raise ValueError("no such resolution")
        expected = (grid_levels(int(finest))[-1, START_OF],), (WEIGHT_ROWS, WIDE), (CELLS**3,), (CELLS**3,)
        if tuple(array.shape for array in (arrays["grids"], arrays["weights"], possible, live)) != expected:
            raise ValueError("wrong sizes")
        if not all(np.isfinite(array).all() for array in arrays.values()):  # a card would index by them
            raise ValueError("not numbers")
        space = Space(_from_row(arrays["field_from_scene"]), near, int(finest), bool(bounded), possible)
        return cls(space, arrays["grids"], arrays["weights"], live, arrays["backdrop"].reshape(3))


def moved_arrays(arrays: Arrays, new_from_old: Similarity) -> Arrays:
    """A field's or a checkpoint's, for a scene that was moved. All but one are in the field's own frame."""
    return arrays | {"field_from_scene": _as_row(_from_row(arrays["field_from_scene"]) @ new_from_old.inverse())}


def _as_row(move: Similarity) -> Floats:
    """Not as a matrix, from which the scale would come back rounded."""
    return np.concatenate([[move.scale], move.rotation.ravel(), move.shift])


def _from_row(row: Floats) -> Similarity:
    return Similarity(float(row[0]), row[1:10].reshape(3, 3), row[10:].reshape(3))


def write_field(path: Path, field: Field) -> None:
    with whole_file(path) as temporary:
        temporary.write_bytes(save(replace(field, grids=field.grids.astype(np.float16)).arrays()))


def read_field(path: Path) -> Field:
    try:
        return Field.of(load_file(path))
    except (SafetensorError, FileNotFoundError, KeyError, TypeError, ValueError) as error:
        remedy = "Run the same `tondo train` to write it again."
        raise TondoError(f"Cannot read {path}: it is missing, cut short or damaged. {remedy}") from error
