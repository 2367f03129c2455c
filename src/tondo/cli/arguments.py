"""The commands and their flags. A flag that is left out is not passed on, so each default lives in one place."""

import argparse
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tondo.errors import TondoError


class UsageError(TondoError):
    """The command line itself is wrong."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"tondo {version('tondo')}")
        parser.exit()


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    """`command`, `json` if it was given, and the keyword arguments of the command's public function."""
    parser = _Parser(
        prog="tondo",
        description="From photos to a measured 3D model, fast on a plain CPU.",
        epilog="Start with `tondo demo`, or `tondo run PHOTOS -o PROJECT`. Stopping is safe: the same command goes on.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, *flags: Callable[[_Parser], None]) -> None:
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        for add in flags:
            add(subparser)
        subparser.add_argument("--json", action="store_true", help="print the result, or the error, as one JSON object")

    command("run", "photos or a video in; cameras, a splat, scores and a report out", _capture, _training)
    command("demo", "the whole job on a simulated capture, with nothing to download", _demo)
    command("align", "find where each photo was taken from", _capture)
    command("train", "train a Gaussian splat on aligned photos", _project, _training)
    command("eval", "score a model on the photos that it never saw", _project, _scoring)
    command("report", "write the project's report, as one HTML file", _project)
    return vars(parser.parse_args(arguments or ["--help"]))


def _capture(parser: _Parser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", type=Path, help="a folder of photos, or a video")
    add("-o", "--output", dest="project", metavar="PROJECT", type=Path, required=True, help="the folder to write")


def _project(parser: _Parser) -> None:
    kinds = "a tondo project, or a COLMAP, nerfstudio, Blender or LLFF dataset"
    parser.add_argument("project", metavar="PROJECT", type=Path, help=kinds)


def _training(parser: _Parser) -> None:
    group = parser.add_argument_group("training")
    add = group.add_argument
    add("--method", choices=["splat", "3dgs", "splatfacto", "mcmc"], help="default: splat, the best picture soonest")
    add("--name", help="the model's folder in PROJECT/models (default: the method)")
    budget = group.add_mutually_exclusive_group().add_argument
    budget("--steps", metavar="N", type=_at_least(1), help="train for this many steps in all")
    budget("--minutes", metavar="M", type=_above_zero, help="train for this long (default: chosen to suit the photos)")
    split = group.add_mutually_exclusive_group().add_argument
    split("--holdout", metavar="N", type=_at_least(0), help="keep every Nth photo for scoring; 0 for none (default: 8)")
    split("--split", metavar="FILE", type=Path, help="a file that names the photos to keep for scoring")
    add("--views", metavar="N", type=_at_least(1), help="train on only N photos")
    add("--downscale", metavar="N", type=_above_zero, help="reduce photos N times (default: chosen for you)")
    add("--seed", metavar="N", type=_at_least(0), help="for the random choices (default: 0)")
    add("--device", metavar="D", help="where to compute (default: auto)")


def _scoring(parser: _Parser) -> None:
    parser.add_argument("--name", help="the model to score, where there are several")
    parser.add_argument("--lpips", action="store_true", help="add LPIPS, which downloads a 553 MB network once")


def _demo(parser: _Parser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, help="the folder to write (default: demo)")
    parser.add_argument("--minutes", metavar="M", type=_above_zero, help="train for this long (default: 1)")


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number of at least {least}, not {text!r}")
        return int(text)

    return whole_number


def _above_zero(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number above zero, not {text!r}")
    return number
