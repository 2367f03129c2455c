"""`tondo measure`: how large a cloud or a mesh is, and how far it lies from a reference."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from tondo.arrays import Floats
from tondo.errors import TondoError
from tondo.formats.files import write_json
from tondo.formats.shapes.reading import read_surface, unit_metres, write_shape
from tondo.geometry.boxes import box_of
from tondo.geometry.lengths import positive_length
from tondo.geometry.shape import Shape
from tondo.kernels.compile import announcing_compilation
from tondo.measurement.distances import CloudTarget
from tondo.measurement.scores import Scores, score
from tondo.pipeline.measure_inputs import Input, check_comparable, read_reference
from tondo.pipeline.room import TO_READ, TO_SEARCH, check_room
from tondo.pipeline.training.scan import fair_patches
from tondo.progress import Event, Progress, silent

STAGE = "Measuring"
_FIGURES = "measurement.json"
_COMPARISON = "distances.ply", "histogram.png", "errors.png", "missing.png"


@dataclass(frozen=True)
class Measurement:
    """Lengths are in metres and shares from 0 to 1, all of the part inside any crop box. docs/measuring.md defines
    each figure. Those from `reference` on are None without one."""

    file: Path
    points: int
    triangles: int
    lowest: list[float]
    highest: list[float]
    size: list[float]
    area: float | None = None
    volume: float | None = None
    closed: bool | None = None
    euler_number: int | None = None
    units: str | None = "m"  # None for a model of unknown scale, measured alone
    warnings: tuple[str, ...] = ()
    written: tuple[Path, ...] = ()
    reference: Path | None = None
    method: str | None = None
    signed: bool | None = None
    threshold: float | None = None
    mean: float | None = None
    sd: float | None = None
    rmse: float | None = None
    mean_absolute: float | None = None
    median: float | None = None
    p95: float | None = None
    maximum: float | None = None
    precision: float | None = None
    completeness: float | None = None
    fscore: float | None = None
    chamfer: float | None = None
    withheld_only: bool = False  # for a model that learned from a scan
    to_planes: Scores | None = None  # where the gaps in a reference cloud add to the figures above


def measure(
    file: Path | str,
    reference: Path | str | None = None,
    *,
    threshold: float | str = 0.005,
    units: str | None = None,
    reference_units: str | None = None,
    crop: Sequence[float] | None = None,
    planes: bool = False,
    output: Path | str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Measurement:
    """Measure `file` as it lies: neither shape is moved. A splat counts as its means.

    `units`, such as "mm", are for files that state none, and `reference_units` for a reference that differs. `crop` is
    the lowest x, y and z, then the highest, in metres. `planes` measures to planes fitted to a reference cloud.
    The folder `output` gets the figures, a histogram, pictures and a PLY coloured by distance.
    """
    threshold, box = positive_length(threshold, "The threshold"), box_of(crop)
    unit_metres(reference_units)
    sources = [Path(file), *([] if reference is None else [Path(reference)])]
    names = _FIGURES, *(() if reference is None else _COMPARISON)
    written = () if output is None else tuple(Path(output, name) for name in names)
    _check_free(written, sources, overwrite)
    warnings: list[str] = []

    def noting(event: Event) -> None:
        if event.fraction is None:
            warnings.append(event.message)
        else:
            progress(event)

    progress(Event(STAGE, f"Reading {sources[0].name}", 0))
    check_room(sources[0], TO_READ if reference is None else TO_SEARCH)
    own = Input(sources[0], read_surface(sources[0], units, noting))
    warnings += own.doubts()
    part = own.cropped(box)
    result = _dimensions(part)
    if reference is None and own.unscaled and not units:
        result = replace(result, units=None)
    if reference is not None:
        patches = fair_patches(sources[0], sources[1], noting)
        progress(Event(STAGE, f"Reading {sources[1].name}", 0))
        other = read_reference(sources[1], reference_units or units, planes, box, noting)
        warnings += other.doubts()
        progress(Event(STAGE, "Preparing the search", 0.1))
        with announcing_compilation(progress, STAGE):
            warnings += check_comparable(own, other, threshold)
        # Each part is measured to the whole of the other, so that the box's walls add no error.
        other_part = other.cropped(box)
        if patches:
            part, other_part = part.withheld(patches), other_part.withheld(patches)
        target, kind = other.target, "mesh" if other.mesh else "planes" if other.planes else "cloud"
        errors = target.distances(part.samples, _telling(progress, "Distances to the reference", 0.3, 0.7))
        gaps = np.abs(own.target.distances(other_part.samples, _telling(progress, "Completeness", 0.7, 0.9)))
        result = replace(
            result,
            reference=other.path,
            method=f"{'mesh' if own.mesh else 'cloud'} to {kind}",
            signed=target.signed or part.samples.normals is not None,
            threshold=threshold,
            withheld_only=bool(patches),
            **asdict(score(errors, gaps, threshold)),
        )
        if isinstance(target, CloudTarget) and not target.planes and target.needs_planes(part.samples):
            target.planes = True
            bridged = target.distances(part.samples, _telling(progress, "Distances to planes", 0.9, 0.9))
            result = replace(result, to_planes=score(bridged, gaps, threshold))
        if written:
            progress(Event(STAGE, "Drawing", 0.9))
            _write_comparison(written[1:], result, part, errors, other, other_part.samples, gaps)
    result = replace(result, warnings=tuple(warnings), written=written)
    if written:
        write_json(written[0], asdict(result))
    progress(Event(STAGE, "", 1))
    return result


def _check_free(paths: Sequence[Path], sources: list[Path], overwrite: bool) -> None:
    for path in paths:
        if path.parent.is_file():
            raise TondoError(f"{path.parent} is a file. Give -o a folder.")
        if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
            raise TondoError(f"{path} is being measured, and would be replaced. Give -o another folder.")
        if path.exists() and not overwrite:
            raise TondoError(f"{path} already exists. Give -o another folder, or add --overwrite.")


def _dimensions(part: Input) -> Measurement:
    mesh = part.mesh
    points = mesh.points if mesh else part.shape.points
    low, high = points.min(axis=0), points.max(axis=0)
    result = Measurement(part.path, len(points), 0, low.tolist(), high.tolist(), (high - low).tolist())
    if not mesh:
        return result
    return replace(
        result,
        triangles=len(mesh.faces),
        area=float(mesh.areas.sum()),
        volume=mesh.volume,
        closed=mesh.volume is not None,
        euler_number=mesh.euler_number,
    )


def _telling(progress: Progress, message: str, start: float, end: float) -> Callable[[float], None]:
    return lambda share: progress(Event(STAGE, message, start + share * (end - start)))


def _write_comparison(
    paths: Sequence[Path], result: Measurement, part: Input, errors: Floats, other: Input, covered: Shape, gaps: Floats
) -> None:
    from tondo.reporting import distances as drawing

    scale = drawing.fitting_scale(errors, bool(result.signed))
    shape, values = part.shape, errors
    if part.mesh:
        corners = Shape(part.mesh.points, part.mesh.faces, normals=part.mesh.corner_normals)
        shape, values = corners, other.target.distances(corners)
    write_shape(paths[0], replace(shape, colours=scale.colours(values)), {"scalar_distance": values}, metres=True)
    threshold = result.threshold or scale.limit
    drawing.save(paths[1], drawing.histogram(errors, scale, threshold))
    drawing.save(paths[2], drawing.views(part.samples.points, errors, scale, "Distance to the reference"))
    missing = drawing.Scale(threshold, signed=False)
    drawing.save(paths[3], drawing.views(covered.points, gaps, missing, "From the reference to what was measured"))
