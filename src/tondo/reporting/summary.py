"""A batch's summary: a row for each object, as a spreadsheet and as a page."""

import csv
import io
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from tondo.reporting.tables import spreadsheet_text
from tondo.reporting.templating import render


@dataclass(frozen=True)
class ObjectSummary:
    """A figure is None until its step has finished. `name` is also the name of the project's folder."""

    name: str
    status: Literal["waiting", "aligned", "trained", "failed"] = "waiting"
    placed: int | None = None
    total: int | None = None
    points: int | None = None
    mean_error_px: float | None = None
    median_error_px: float | None = None
    mean_track_length: float | None = None
    units: Literal["m"] | None = None
    scale_sd: float | None = None  # as a share
    alignment_seconds: float | None = None
    model: str | None = None
    psnr: float | None = None
    ssim: float | None = None
    training_seconds: float | None = None
    problem: str | None = None
    warnings: Sequence[str] = ()
    sessions: Sequence[str] = ()
    project: Path | None = None
    report: Path | None = None


def summary_table(rows: Sequence[ObjectSummary], root: Path) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(field.name for field in fields(ObjectSummary))
    writer.writerows([_cell(value, root) for value in asdict(row).values()] for row in rows)
    return text.getvalue()


def summary_page(rows: Sequence[ObjectSummary], root: Path) -> str:
    def link(path: Path) -> str:
        return quote(os.fsencode(path.relative_to(root).as_posix()))

    return render("batch.html", title=root.resolve().name, rows=rows, link=link)


def _cell(value: object, root: Path) -> object:
    match value:
        case float():
            return f"{value:.5g}"
        case Path():
            return _cell(value.relative_to(root).as_posix(), root)
        case list() | tuple():
            return _cell(" | ".join(value), root)
        case str():
            return spreadsheet_text(value)
        case _:
            return value
