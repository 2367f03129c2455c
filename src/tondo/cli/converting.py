"""The flags of `convert` and `render`, and what a person wants to know of their results."""

from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

from tondo.cli import flags
from tondo.cli.sharing import share_summary
from tondo.cli.values import above_zero, picture_size
from tondo.reporting.words import counted

if TYPE_CHECKING:
    from tondo.pipeline.converting.cameras import Conversion
    from tondo.pipeline.converting.points import PointConversion
    from tondo.pipeline.converting.splat import SplatConversion
    from tondo.pipeline.render import Video
    from tondo.pipeline.share import Sharing

_NAME = "the project's model, where there are several"


def convert_flags(parser: ArgumentParser) -> None:
    add, formats = parser.add_argument, ["transforms", "xmp", "colmap", "undistorted", "cubemap", "ply", "spz", "sog"]
    cameras = "cameras from RealityCapture, Metashape, Meshroom, COLMAP or nerfstudio"
    add("input", metavar="IN", type=Path, help=f"a project; a splat as PLY, SPZ, SOG or .splat; or {cameras}")
    add(
        "output",
        metavar="OUT",
        type=Path,
        help="the file or folder to write; .sog, .spz, .ply or .html for a splat; .laz",
    )
    add("--to", choices=formats, metavar="FORMAT", help=f"{', '.join(formats)} (default: from OUT's name)")
    add = parser.add_argument_group("cameras").add_argument
    add("--photos", metavar="DIR", type=Path, help="the photos, where IN does not lead to them")
    add = parser.add_argument_group("a splat").add_argument
    add("--name", help=_NAME)
    add("--ratio", metavar="N", type=above_zero, help="how many times smaller than PLY; less looks better (default: 8)")
    add("--degree", metavar="N", type=int, help="leave out higher harmonics; 0 is one colour from all sides")
    add("--upright", action="store_true", help="turn it to stand as splat viewers expect, with y down")
    add("--spz-axes", choices=["ply", "rub"], help="default: ply to write, rub to read a file that names none")
    add("--spz-version", type=int, choices=[3, 4], help="3 is for older viewers (default: 4)")
    add = parser.add_argument_group("points, as .laz or .las").add_argument
    add("--points", choices=["cloud", "splat", "mesh", "sparse"], help="default: the first of these that there is")
    add("--crs", metavar="SYSTEM", help="as in EPSG:25833 (default: the control points' system, or the UTM zone)")
    add("--same-heights", action="store_true", help="the project's heights are already on the datum of --crs")


def convert_summary(result: "Conversion | SplatConversion | PointConversion | Sharing") -> list[str]:
    from tondo.pipeline.converting.splat import SplatConversion

    if isinstance(result, SplatConversion):
        smaller = f", {result.ratio:.1f} times smaller than PLY" * (result.ratio > 1)
        contents = f"{counted(result.gaussians, 'Gaussian')}, {result.bytes / 1e6:,.2f} MB{smaller}"
        return [f"Wrote    {result.output} ({contents})", *(f"Note     {own}" for own in result.warnings)]
    from tondo.pipeline.converting.cameras import Conversion

    if not isinstance(result, Conversion):
        from tondo.pipeline.converting.points import PointConversion

        return _points_summary(result) if isinstance(result, PointConversion) else share_summary(result)
    contents = f"{counted(result.cameras, 'camera')} and {counted(result.points, 'point')}"
    return [f"Wrote    {result.output} ({result.format}, {contents})", *(f"Left out {n}" for n in result.left_out)]


def _points_summary(result: "PointConversion") -> list[str]:
    contents = f"{result.kind}, {counted(result.points, 'point')}, {result.bytes / 1e6:,.2f} MB"
    heights = f", with heights from {result.heights}" if result.heights else ""
    system = [f"System   {result.system}{heights}"] if result.system else []
    return [f"Wrote    {result.output} ({contents})", *system, *(f"Note     {own}" for own in result.warnings)]


def render_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", type=Path, help="a project, or the file of a splat, a mesh or a cloud")
    add("-o", "--output", metavar="VIDEO", type=Path, required=True, help="the MP4 file to write")
    add("--name", help=_NAME)
    add("--mesh", action="store_true", help="show the model's mesh")
    add(
        "--path", choices=["orbit", "fly"], help="round the subject, or along the cameras (default: to suit the photos)"
    )
    add("--size", metavar="WxH", type=picture_size, help="in pixels (default: 1280x720)")
    add("--seconds", metavar="S", type=above_zero, help="default: 10, or for a flight as long as it needs")
    add("--fps", metavar="N", type=above_zero, help="frames a second (default: 30)")
    add("--background", metavar="COLOUR", help="a name, or as in '#f4f1ea' (default: black)")
    add("--up", metavar="AXIS", help="such as z, or --up=-y (default: from the cameras, or a guess)")
    flags.device(parser)


def render_summary(result: "Video") -> list[str]:
    contents = f"{result.path}, {round(result.seconds, 1):g} s at {result.size[0]}×{result.size[1]}"
    return [f"Video    {result.output} ({contents}, {result.bytes / 1e6:,.2f} MB)"]
