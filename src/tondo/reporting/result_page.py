"""A comparison as a page, and as Markdown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tondo.arrays import Bytes
from tondo.reporting import comparison
from tondo.reporting.embedding import embed_pixels
from tondo.reporting.result_tables import budget_of
from tondo.reporting.results import Comparison
from tondo.reporting.tables import Table, as_markdown, markdown_text
from tondo.reporting.templating import render
from tondo.scene.pictures import Picture

_LONGEST_SIDE = 560
_MARGIN = 0.04  # of the object's size


@dataclass(frozen=True)
class Lineup:
    """One held-out photo, and by each method's name its render and its map of errors."""

    label: str
    name: str
    photo: str
    scored: str | None  # the pixels of the object
    renders: dict[str, tuple[str, str]]


def line_up(label: str, name: str, photo: Picture, subject: Bytes | None, renders: dict[str, Bytes]) -> Lineup:
    """Cropped to the `subject`, where there is one."""
    window = np.s_[:, :]
    if subject is not None and subject.any():
        places = np.argwhere(subject)
        margin = int(_MARGIN * np.ptp(places, axis=0).max()) + 1
        (top, left), (bottom, right) = (places.min(axis=0) - margin).clip(0), places.max(axis=0) + margin
        window = np.s_[top:bottom, left:right]

    def embedded(pixels: Bytes) -> str:
        return embed_pixels(pixels[window], _LONGEST_SIDE)

    pairs = {method: (embedded(own), embedded(comparison.error_map(photo, own))) for method, own in renders.items()}
    return Lineup(label, name, embedded(photo.colour), None if subject is None else embedded(subject), pairs)


def result_page(
    result: Comparison, tables: Sequence[Table], lineups: dict[str, list[Lineup]], hidden: list[str]
) -> str:
    """`lineups` are by each project's name."""
    problems, warnings = (_remarks(result, kind, hidden) for kind in (True, False))
    return render(
        "comparison.html",
        result=result,
        budget=budget_of(result),
        tables=tables,
        lineups=lineups,
        problems=problems,
        warnings=warnings,
        comparison=comparison,
    )


def result_markdown(result: Comparison, tables: Sequence[Table], hidden: list[str]) -> str:
    lines = [
        f"Project {own.name}: {own.trained_on:,} photos to learn from and {len(own.held_out):,} held out, "
        f"scored at {own.size[0]}×{own.size[1]}."
        for own in result.projects
    ]
    lines += [f"Failed: {text}" for text in _remarks(result, True, hidden)]
    lines += [f"Note: {text}" for text in result.warnings + _remarks(result, False, hidden)]
    bullets = "".join(f"- {markdown_text(line)}\n" for line in lines)
    return "\n".join(["# Comparison of methods\n", bullets, *map(as_markdown, tables)])


def _remarks(result: Comparison, failures: bool, hidden: list[str]) -> list[str]:
    """Pages are passed around, and should not give away their author's folders."""
    folders = "|".join(rf"(?<!\S){re.escape(folder)}" for folder in sorted(hidden, key=len, reverse=True))
    return [re.sub(folders, "", text) for text in result.remarks(failures)]
