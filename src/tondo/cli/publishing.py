"""The flags of `export`, and what a person wants to know of its result."""

from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

from tondo.cli.measuring import UNITS
from tondo.cli.values import at_least
from tondo.reporting.words import counted

if TYPE_CHECKING:
    from tondo.pipeline.export import Export


def export_flags(parser: ArgumentParser) -> None:
    parser.epilog = "The photos are copied with their pixels untouched. Read README.md in the result before publishing."
    add = parser.add_argument
    add("projects", metavar="PROJECT", type=Path, nargs="+", help="projects or data sets, or a batch's folder")
    add(
        "--dataset", action="store_true", required=True, help="write photos, cameras, splits, checksums and a data card"
    )
    add("-o", "--output", metavar="DIR", type=Path, required=True, help="a new or empty folder")
    add("--overwrite", action="store_true", help="replace an earlier export there")
    add = parser.add_argument_group("credits").add_argument
    add("--licence", "--license", metavar="NAME", help="such as CC-BY-4.0 or CC0-1.0, or a file that holds the terms")
    who = '"Family, Given" or an institution, with any ORCID after it; repeat it for more'
    add("--author", dest="authors", metavar="NAME", action="append", help=who)
    add("--title", metavar="TEXT", help="(default: the folder's name)")
    add("--description", metavar="TEXT", help="what the data set shows")
    add("--protocol", metavar="TEXT", help="what the photos cannot tell of their capture, such as the lighting")
    add("--release", metavar="TEXT", help="the data set's version")
    add("--doi", help="if one is reserved for it")
    group = parser.add_argument_group("contents")
    add, one_of = group.add_argument, group.add_mutually_exclusive_group().add_argument
    one_of("--holdout", metavar="N", type=at_least(0), help="test on every Nth photo (default: as `tondo train` does)")
    one_of("--split", metavar="FILE", type=Path, help="names the test photos")
    add("--reference", metavar="FILE", type=Path, help="a scan to include (default: the project's own, thinned)")
    add("--reference-units", choices=UNITS, help="if it states none (default: m)")
    add("--keep-gps", action="store_true", help="publish the photos' GPS tags and any map coordinates")
    add("--keep-serials", action="store_true", help="publish the serial numbers of cameras and lenses")


def export_summary(result: "Export") -> list[str]:
    lines = [f"Data set  {result.output}: {counted(result.files, 'file')}, {result.bytes / 1e6:,.1f} MB"]
    for card in result.objects:
        more = [name for name in ("masks", "silhouettes", "reference") if name in card.contents]
        photos = f"{counted(card.photos, 'photo')} ({card.train:,} to train on, {card.test:,} to test)"
        lines += [f"Object    {card.name}: {', '.join([photos, *more])}"]
        lines += [f"Fault     {finding}" for finding in card.findings]
    lines += [f"Licence   {'the terms in LICENSE' if result.licence == 'own' else result.licence or 'none'}"]
    return lines + [f"Warning   {warning}" for warning in result.warnings]
