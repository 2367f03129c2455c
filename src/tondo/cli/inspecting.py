"""The flags of `inspect`, and what a person wants to know of its result."""

from argparse import ArgumentParser
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from tondo.reporting.words import counted

if TYPE_CHECKING:
    from tondo.pipeline.inspect import Inspection


def inspect_flags(parser: ArgumentParser) -> None:
    parser.epilog = "Inspect before the object leaves the table, and again after `tondo align` for gaps in coverage."
    add = parser.add_argument
    add("input", metavar="INPUT", type=Path, help="a project or data set, a capture session, or a folder of photos")
    where = "for inspection.html and inspection.csv (default: the project, or else NAME-inspection here)"
    add("-o", "--output", metavar="DIR", type=Path, help=where)


def inspect_summary(result: "Inspection") -> list[str]:
    own, blur = result.measures, median(photo.blur_px for photo in result.photos)
    shares = f"{own.low_share:.1%} low, {own.mid_share:.1%} middle, {own.high_share:.1%} high"
    means = f"red {own.mean_red:.1f}, green {own.mean_green:.1f}, blue {own.mean_blue:.1f}"
    lines = [
        f"Photos      {counted(len(result.photos), 'photo')}, median blur {blur:.1f} px",
        f"Light       luminance {own.luminance:.1f}, dynamic range {own.dynamic_range:.1f}; {shares}",
        f"Colour      {means}; entropy {own.entropy:.2f} bits",
    ]
    if not any(advice.fault for advice in result.advice):
        lines += ["Faults      none found"]
    lines += [f"{'Fault' if advice.fault else 'Suggestion':12}{advice}" for advice in result.advice]
    return [*lines, *(f"Not judged  {said}" for said in result.not_judged), f"Page        {result.page}"]
