"""The flags of `compare`, and what a person wants to know of its result."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tondo.cli import flags
from tondo.cli.measuring import UNITS
from tondo.cli.values import above_zero, at_least, length
from tondo.reporting.words import counted, distance

if TYPE_CHECKING:
    from tondo.reporting.results import Comparison, Likeness


class _ByName(Action):
    """The paths that were given for each name."""

    def __call__(self, _: object, options: Namespace, value: Any, __: object = None) -> None:
        vars(options).setdefault(self.dest, {}).setdefault(value[0], []).append(value[1])


def compare_flags(parser: ArgumentParser) -> None:
    parser.epilog = (
        "With several projects, give --reference and each --other once for each, in their order, or as none."
    )
    add = parser.add_argument
    add("projects", metavar="PROJECT", type=Path, nargs="+", help="projects or data sets, or a batch's folder")
    add("-o", "--output", metavar="DIR", type=Path, help="for the page and the tables (default: PROJECT/comparison)")
    add = parser.add_argument_group("what to compare").add_argument
    add("--methods", metavar="A,B", nargs="+", help="default: mvs,nerf,splat,3dgs,splatfacto,mcmc; or surface, or none")
    add("--model", dest="models", metavar="NAME", action="append", help="also score one of the project's, as it is")
    said = "also score another program's splat PLY, or its folder of renders"
    add("--other", dest="others", metavar=("NAME", "PATH"), nargs=2, action=_ByName, help=said)
    group = parser.add_argument_group("the terms, which are the same for all")
    add, budget, split = (one.add_argument for one in (group, *(group.add_mutually_exclusive_group() for _ in "ab")))
    budget("--minutes", metavar="M", type=above_zero, help="of training for each method and project (default: 5)")
    budget(
        "--steps", metavar="N", type=at_least(1), help="instead; a splat's step is a photo, a NeRF's a batch of rays"
    )
    split("--holdout", metavar="N", type=at_least(2), help="score on every Nth photo (default: 8)")
    split("--split", metavar="FILE", type=Path, help="a file that names the photos to score on")
    add("--views", metavar="N", type=at_least(1), help="learn from only N photos")
    add("--downscale", metavar="N", type=above_zero, help="learn and score N times smaller (default: chosen for you)")
    add("--seed", metavar="N", type=at_least(0), help="of every method (default: 0)")
    add("--lpips", action=BooleanOptionalAction, help="downloads 553 MB once, and is slow on a CPU (default: on)")
    flags.device(group)
    add = parser.add_argument_group("accuracy and completeness").add_argument
    add(
        "--reference",
        metavar="FILE",
        action="append",
        help="the true surface, in any frame (default: a project's scan)",
    )
    add("--reference-units", choices=UNITS, help="of references that state none (default: m)")
    add(
        "--threshold", metavar="LENGTH", type=length, help="within which the reference counts as covered (default: 5mm)"
    )


def compare_summary(result: "Comparison") -> list[str]:
    width = max((len(own.name) for project in result.projects for own in project.methods), default=0)
    lines = []
    for project in result.projects:
        photos = f"{counted(len(project.held_out), 'held-out photo')} at {project.size[0]}×{project.size[1]}"
        lines += [f"Project  {project.name}: {photos}, listed in {project.split}"]
        for own in project.methods:
            shape = "".join(f"; RMSE {distance(a.rmse)}, {a.completeness:.1%} complete" for a in own.accuracy[-1:])
            lines += [f"  {own.name:{width}}  {'failed' if own.problem else _scores(own.scores) + shape}"]
    if len(result.projects) > 1 and result.means:
        lines += [f"Mean     of {counted(len(result.means_over), 'project')}"]
        lines += [f"  {name:{width}}  {_scores(scores)}" for name, scores in result.means.items()]
    lines += [f"Warning  {text}" for text in result.warnings + result.remarks(failures=False)]
    return [*lines, f"Page     {result.page}, with Markdown beside it, and CSV and LaTeX in tables/"]


def compare_failure(result: "Comparison") -> str | None:
    failures = result.remarks(failures=True)
    return (
        "\n".join([*failures, "The rest is written. The same command retries only what failed."]) if failures else None
    )


def _scores(scores: "Likeness") -> str:
    alone = "" if scores.object_psnr is None else f" ({scores.object_psnr:.2f} on the object)"
    rest = [
        f", {name} {value:.3f}" for name, value in (("SSIM", scores.ssim), ("LPIPS", scores.lpips)) if value is not None
    ]
    return f"PSNR {scores.psnr:.2f} dB{alone}{''.join(rest)}"
