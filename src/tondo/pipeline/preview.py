"""`tondo capture --preview`: what each camera sees, and how sharply."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from tondo.errors import TondoError
from tondo.formats.files import whole_file
from tondo.formats.studio.manifest import Applied
from tondo.pipeline.capturing.options import StudioKeywords, StudioOptions
from tondo.progress import Event, Progress, silent
from tondo.reporting.preview import preview_page
from tondo.scene.readout import Readout
from tondo.studio.checks import UNEVEN, flags_of, uneven
from tondo.studio.control import Stopped
from tondo.studio.looks import look_at
from tondo.studio.studio import STAGE, Studio


@dataclass(frozen=True)
class CameraView:
    """`focus` is 100 for a perfect edge and 50 for a blur of one pixel. `level` and `clipped` are from 0 to 1."""

    number: int
    serial: str
    model: str
    exposure_ms: float | None
    gain_db: float | None
    white_balance: tuple[float, float, float] | None
    focus: float
    best_focus: float
    level: float
    clipped: float
    flags: list[str]


@dataclass(frozen=True)
class Preview:
    cameras: list[CameraView]
    page: Path
    notes: list[str]


Watch = Callable[[list[CameraView], list[Readout]], None]


def preview(
    output: Path | str,
    *,
    seconds: float = 0,
    watch: Watch | None = None,
    progress: Progress = silent,
    **keywords: Unpack[StudioKeywords],
) -> Preview:
    """Write `output/preview.html`, again and again for so many `seconds`. The table is not moved.

    A `watch` is given each set of frames, in place of the page. With `math.inf` seconds, only `control` stops it.
    """
    if not seconds >= 0:
        raise TondoError(f"A preview cannot last {seconds} s. Give 0 for one look, or more.")
    page, options = Path(output, "preview.html"), StudioOptions.of(Path(output), keywords)
    views: list[CameraView] = []
    with options.connect(progress) as studio, suppress(Stopped):
        notes, began, share = studio.cameras.notes, time.monotonic(), 0.0
        while share < 1:
            views, readouts = _look(studio, {view.number: view.best_focus for view in views})
            share = min((time.monotonic() - began) / seconds, 1) if seconds else 1
            if watch:
                watch(views, readouts)
            else:
                with whole_file(page) as partial:
                    partial.write_text(preview_page(views, readouts, live=share < 1), encoding="utf-8")
            scores = "  ".join(f"{view.number}: {view.focus:.0f}" for view in views)
            progress(Event(STAGE, f"focus {scores}", share))
    return Preview(views, page, notes)


def _look(studio: Studio, best: dict[int, float]) -> tuple[list[CameraView], list[Readout]]:
    frames = studio.cameras.snapshot()
    looks = studio.cameras.each(lambda number: look_at(frames[number].readout), frames)
    views, odd = [], uneven(looks)
    for number, look in looks.items():
        own: Applied = studio.cameras.applied[number]
        flags, most = flags_of(look) + [UNEVEN] * (number in odd), max(look.focus, best.get(number, 0))
        settings = own.serial, own.model, own.exposure_ms, own.gain_db, own.white_balance
        views.append(CameraView(number, *settings, look.focus, most, look.level, look.clipped, flags))
    return views, [frames[view.number].readout for view in views]
