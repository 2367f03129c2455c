"""The flags of `measure`, and what a person wants to know of its result."""

from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

from tondo.cli.values import length
from tondo.reporting.words import counted, distance

if TYPE_CHECKING:
    from tondo.pipeline.measure import Measurement

UNITS = "um", "mm", "cm", "m", "in", "ft"
PAIR = "X0", "Y0", "Z0", "X1", "Y1", "Z1"


def measure_flags(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Neither file is moved. A splat counts as its means; for its surface, give the mesh of `tondo mesh`."
    )
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help="PLY, OBJ, STL, GLB, E57, LAS, LAZ, PTX, PTS, XYZ or CSV")
    add("--units", choices=UNITS, help="of files that state none (default: m)")
    add("--crop", metavar=PAIR, type=float, nargs=6, help="the lowest and highest corners of what counts, in metres")
    add("-o", "--output", metavar="DIR", type=Path, help="for the figures, a histogram, pictures and a coloured PLY")
    add("--overwrite", action="store_true", help="replace an earlier measurement there")
    add = parser.add_argument_group("against a reference").add_argument
    add("--reference", metavar="FILE", type=Path, help="the cloud or mesh that is taken as true")
    add("--reference-units", choices=UNITS, help="where they differ from --units")
    add("--threshold", metavar="LENGTH", type=length, help="for precision, completeness and F-score (default: 5mm)")
    add("--planes", action="store_true", help="measure to planes fitted to a reference cloud, not to its points")


def measure_summary(result: "Measurement") -> list[str]:
    parts = counted(result.points, "point") + f", {counted(result.triangles, 'triangle')}" * bool(result.triangles)
    sides = (distance(side) if result.units else f"{side:.4g}" for side in result.size)
    lines = [f"Size      {' × '.join(sides)}; {parts}"]
    if result.area is not None:
        amount = _amount if result.units else lambda value, power: f"{value:.4g}"
        volume = "none, since the surface is not closed" if result.volume is None else amount(result.volume, 3)
        lines += [f"Area      {amount(result.area, 2)}", f"Volume    {volume}"]
    if result.reference:
        lines += _comparison(result)
    lines += [f"Warning   {warning}" for warning in result.warnings]
    if result.written:
        lines += [f"Written   {result.written[0].parent}: {', '.join(path.name for path in result.written)}"]
    return lines


def _comparison(result: "Measurement") -> list[str]:
    own = {name: _fine(value) for name, value in vars(result).items() if isinstance(value, float)}
    sign = "positive outside" if result.signed else "unsigned, since neither has normals"
    shares = f"precision {result.precision:.1%}, completeness {result.completeness:.1%}, F-score {result.fscore:.1%}"
    lines = [
        f"Distance  mean {own['mean']}, SD {own['sd']}, RMSE {own['rmse']} ({result.method}, {sign})",
        f"Unsigned  median {own['median']}, 95% within {own['p95']}, at most {own['maximum']}",
        f"Chamfer   {own['chamfer']}",
        f"Within    {own['threshold']}: {shares}",
    ]
    if flat := result.to_planes:
        figures = f"mean {_fine(flat.mean)}, SD {_fine(flat.sd)}, RMSE {_fine(flat.rmse)}"
        lines.insert(1, f"Planes    {figures}, without the gaps between the reference's points")
    return lines


def _fine(metres: float) -> str:
    """Good scans differ by micrometres."""
    return f"{1000 * metres:z.3f} mm" if abs(metres) < 0.001 else distance(metres)


def _amount(value: float, power: int) -> str:
    units = {"m": 1, "cm": 100, "mm": 1000}
    unit = next((name for name, per_metre in units.items() if value * per_metre**power >= 1), "mm")
    return f"{value * units[unit] ** power:,.{3 if unit == 'm' else 2}f} {unit}{'²³'[power - 2]}"
