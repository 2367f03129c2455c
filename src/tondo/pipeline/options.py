"""The choices that `train` and `run` share, checked before any slow work."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from tondo.errors import TondoError
from tondo.formats.scan_files import Paths, ScanFiles
from tondo.pipeline.devices import require_known
from tondo.pipeline.models import DEFAULT_METHOD, MVS
from tondo.splat.strategies import STRATEGIES
from tondo.training.schedule import Budget


class TrainingKeywords(TypedDict, total=False):
    """docs/commands.md explains each, as the option of the same name."""

    method: str
    name: str | None
    steps: int | None
    minutes: float | None
    holdout: int | None
    split: Path | str | None
    views: int | None
    downscale: float | None
    seed: int
    scan: Paths | None
    device: str


@dataclass(frozen=True)
class TrainingOptions:
    method: str = DEFAULT_METHOD
    name: str | None = None
    steps: int | None = None
    minutes: float | None = None
    holdout: int | None = None
    split: Path | str | None = None
    views: int | None = None
    downscale: float | None = None
    seed: int = 0
    scan: Paths | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.method not in (*STRATEGIES, MVS):
            raise TondoError(f"There is no method {self.method!r}. Choose from: {', '.join(STRATEGIES)}, {MVS}.")
        if self.method == MVS and (self.steps, self.minutes) != (None, None):
            raise TondoError("Stereo takes no --steps or --minutes. To make it quicker, raise --downscale.")
        if self.method == MVS and self.scan:
            raise TondoError("Stereo learns nothing from a scan. Use `tondo align --scan` and then `tondo measure`.")
        if self.scan:
            ScanFiles.of(self.scan)
        require_known(self.device)
        if self.steps is not None and self.minutes is not None:
            raise TondoError("--steps and --minutes both set the budget. Give only one.")
        for option, least in (("steps", 1), ("minutes", 0.01), ("downscale", 1), ("seed", 0)):
            if (value := getattr(self, option)) is not None and not least <= value < math.inf:
                raise TondoError(f"--{option} {value} cannot be met. Give a number of at least {least}.")

    @property
    def budget(self) -> Budget | None:
        if self.minutes is not None:
            return Budget(seconds=60.0 * self.minutes)
        return None if self.steps is None else Budget(steps=self.steps)
