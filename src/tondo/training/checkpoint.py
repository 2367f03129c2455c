"""Everything that a run needs to carry on, in one safetensors file that is the same on every device."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from tondo.arrays import Floats
from tondo.errors import TondoError
from tondo.formats.files import whole_file
from tondo.training.schedule import Budget, Moment

CHECKPOINT_FILE = "checkpoint"


@dataclass(frozen=True)
class Recipe:
    """A run can continue a checkpoint only if all of these agree."""

    method: str
    seed: int
    downscale: float
    inputs: str
    scan: dict[str, Any] | None = None
    refine_poses: bool = False


@dataclass
class History:
    """How far a run has come. `curves` are as in a model's record."""

    recipe: Recipe
    budget: Budget
    moment: Moment = field(default_factory=Moment)
    seconds: float = 0.0
    curves: dict[str, list[float]] = field(default_factory=dict)


def write_checkpoint(path: Path, history: History, arrays: dict[str, Floats]) -> None:
    with whole_file(path) as temporary:
        temporary.write_bytes(save(arrays, {"history": json.dumps(asdict(history))}))


def read_history(path: Path) -> History:
    try:
        with safe_open(path, "numpy") as file:
            stored = json.loads(file.metadata()["history"])
        parts = Recipe(**stored["recipe"]), Budget(**stored["budget"]), Moment(**stored["moment"])
        return History(*parts, stored["seconds"], stored["curves"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        remedy = "Restore it from a copy, or delete it to train this model from the start."
        raise TondoError(f"Cannot read {path}: it is cut short or damaged. {remedy}") from error


def read_arrays(path: Path) -> dict[str, Floats]:
    return {name: np.asarray(array) for name, array in load_file(path).items()}
