"""The flags for cross-polarised pairs, and what a person wants to know of `separate`."""

from argparse import ArgumentParser, _ArgumentGroup
from pathlib import Path
from typing import TYPE_CHECKING

from tondo.cli.values import above_zero
from tondo.reporting.words import counted

if TYPE_CHECKING:
    from tondo.pipeline.separate import Separation

_WHICH = "the folder of cross-polarised photos, or a pattern such as '*_b.jpg' (default: from their names)"


def pair_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("photos with and without crossed polarisers").add_mutually_exclusive_group()
    add.add_argument("--polarised", "--polarized", metavar="PATH", help=_WHICH)
    said = "treat all the photos alike, whatever their names say"
    add.add_argument("--no-polarised", "--no-polarized", dest="polarised", action="store_false", help=said)


def appearance_flag(group: _ArgumentGroup) -> None:
    said = "of cross-polarised pairs, learn from the polarised (the default) or the unpolarised photos"
    group.add_argument("--appearance", metavar="PASS", help=said)


def separate_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", type=Path, help="a project, or a folder that holds both passes")
    add("-o", "--output", metavar="DIR", type=Path, help="the folder to write (default: PROJECT/separated)")
    add("--polarised", "--polarized", metavar="PATH", help=_WHICH)
    said = "how many times brighter matt things are without the polarisers crossed (default: from each pair)"
    add("--ratio", metavar="N", type=above_zero, help=said)
    add("--linear", action="store_true", help="write 16-bit TIFF in linear light, in place of sRGB PNG")


def separate_summary(result: "Separation") -> list[str]:
    lines = [f"Pictures {result.folder} (diffuse and specular, of {counted(len(result.pairs), 'pair')})"]
    if result.highlights_fell is None:
        lines += ["Glare    none was found: the two passes look alike"]
    else:
        fell = f"{'at least ' * result.at_least}{result.highlights_fell:.0%}"
        lines += [f"Glare    highlights cover {result.highlight_share:.1%} of what is lit, and fell by {fell}"]
    lost = f"; the polarisers cost {result.stops_lost:.1f} stops" if (result.stops_lost or 0) >= 0.05 else ""
    lines += [f"Exposure matt things are {result.ratio:.2f} times as bright in the unpolarised photos{lost}"]
    lines += [f"Left out {name}: {why}" for name, why in result.left_out.items()]
    return lines + [f"Warning  {warning}" for warning in result.warnings]
