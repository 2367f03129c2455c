"""For each command, the public function behind it and what a person wants to know of its result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tondo
from tondo.reporting.words import counted, duration

if TYPE_CHECKING:
    from tondo.pipeline.align import Alignment
    from tondo.pipeline.demo import Demo
    from tondo.pipeline.evaluate import Scores
    from tondo.pipeline.run import Run
    from tondo.pipeline.train import Training


@dataclass(frozen=True)
class Command:
    function: str
    summary: Callable[[Any], list[str]]
    timed: bool = False  # whether the function is told when the process began

    def call(self, **options: object) -> object:
        return getattr(tondo, self.function)(**options)


def _alignment(result: "Alignment") -> list[str]:
    placed = f"{result.placed:,} of {result.total:,} photos placed"
    fit = f"{result.points:,} points, mean error {result.mean_error_px:.2f} px"
    return [f"Cameras  {placed}, {fit}", *(f"Left out {name}: {why}" for name, why in result.left_out.items())]


def _training(result: "Training") -> list[str]:
    effort = f"{result.steps:,} steps in {duration(result.seconds)}"
    return [f"Splat    {result.splat} ({result.gaussians:,} Gaussians, {effort})"]


def _scores(result: "Scores | None") -> list[str]:
    if result is None:
        return ["Scores   none, because no photo was held out"]
    lpips = "" if result.lpips is None else f", LPIPS {result.lpips:.3f}"
    photos = counted(len(result.views), "held-out photo")
    return [f"Scores   PSNR {result.psnr:.2f} dB, SSIM {result.ssim:.3f}{lpips}, on {photos}"]


def _report(path: Path) -> list[str]:
    return [f"Report   {path}"]


def _run(result: "Run") -> list[str]:
    return _alignment(result.alignment) + _training(result.training) + _scores(result.scores) + _report(result.report)


def _demo(result: "Demo") -> list[str]:
    errors = f"{result.truth.median_position * 1000:.2f} mm and {result.truth.median_rotation_degrees:.3f} degrees"
    return [f"Truth    the cameras found are {errors} from the simulated ones (medians)", *_run(result)]


COMMANDS = {
    "run": Command("run", _run),
    "demo": Command("demo", _demo),
    "align": Command("align", _alignment),
    "train": Command("train", _training, timed=True),
    "eval": Command("evaluate", _scores),
    "report": Command("report", _report),
}
