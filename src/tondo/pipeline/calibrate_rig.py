"""`tondo calibrate rig`: photos of markers or of a board to each camera's lens and place, with their uncertainties."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from PIL import Image

from tondo.alignment.tally import Tally
from tondo.blas import one_blas_thread
from tondo.calibration.boards import Charuco, parse_board
from tondo.calibration.lens import LensEstimate
from tondo.calibration.rig_advice import advise_on_rig, lens_estimate
from tondo.calibration.rig_fit import RigFit, rms
from tondo.errors import TondoError
from tondo.formats.files import whole_file
from tondo.formats.rig_file import write_rig
from tondo.formats.studio.manifest import manifests_over
from tondo.pipeline.aligning.captured import with_sessions
from tondo.pipeline.aligning.options import AlignmentOptions
from tondo.pipeline.calibrating.rig_from_board import rig_from_board
from tondo.pipeline.calibrating.rig_from_markers import rig_from_markers
from tondo.pipeline.calibrating.rig_photos import RigPhotos
from tondo.progress import Progress, silent
from tondo.scene.photos import find_photos

_PLOT_DPI = 90


@dataclass(frozen=True)
class RigCamera:
    """Pixels are as in `LensCalibration`. `lens` has COLMAP's `model`, `width`, `height` and `params`."""

    rms_px: float
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: dict[str, float]
    position: list[float]
    deviations: dict[str, float]  # one standard deviation of each of the above, and of the rotation in degrees
    lens: dict[str, Any]
    camera_from_table: list[list[float]]
    photos: dict[str, float]  # the RMS error of each that was used


@dataclass(frozen=True)
class Baseline:
    cameras: tuple[str, str]
    length: float
    deviation: float


@dataclass(frozen=True)
class RigCalibration:
    """Where `on_axis`, the world is the table's frame, with z up its axis. Otherwise it is the first camera's."""

    rms_px: float
    cameras: dict[str, RigCamera]
    baselines: list[Baseline]  # of every pair
    on_axis: bool
    units: Literal["m"] | None
    scale_sd: float | None  # as a share
    shots: int
    left_out: dict[str, str]
    warnings: list[str]
    board: str | None = None  # as seen, which may not be as stated
    dictionary: str | None = None
    file: Path | None = None
    coverage: Path | None = None


@one_blas_thread()
def calibrate_rig(
    input: Path | str,
    output: Path | str | None = None,
    *,
    marker_size: float | str | None = None,
    board: str | None = None,
    progress: Progress = silent,
) -> RigCalibration:
    """Calibrate from one turn of markers, or from a `board` such as "chess:9x6:25mm" that the cameras saw together.

    With `output`, the rig is saved there for `align(rig=...)`, and its coverage plot beside it.
    """
    size, stated = (
        AlignmentOptions.of(marker_size=marker_size).marker_size,
        None if board is None else parse_board(board),
    )
    file = None if output is None else Path(output)
    if size and stated:
        raise TondoError("--marker-size is for loose markers, and --board states its own sizes. Give only one of them.")
    if file and (file.suffix.lower() != ".json" or file.is_dir()):
        raise TondoError(f"Cannot save a rig as {file}. Name a .json file.")
    tally = Tally(lambda event: progress(replace(event, stage="calibrate")))
    with TemporaryDirectory() as scratch:
        capture = RigPhotos.of(Path(input), Path(scratch), progress)
        if stated:
            found, seen = rig_from_board(capture, stated, tally)
            board, dictionary = str(seen), seen.dictionary if isinstance(seen, Charuco) else None
        else:
            sessions = manifests_over([file.absolute() for file in find_photos(Path(input))])
            size = with_sessions(AlignmentOptions(size), sessions).marker_size
            found, dictionary = rig_from_markers(capture, size, Path(scratch), tally)
    lenses = {name: lens_estimate(found, name) for name in found.rig.cameras}
    result = replace(_result(found, lenses), board=board, dictionary=dictionary)
    if file:
        write_rig(
            file, found.rig, {key: item for key, item in asdict(result).items() if key not in ("file", "coverage")}
        )
        result = replace(result, file=file, coverage=_plot(lenses, file.with_name(f"{file.stem}-coverage.png")))
    tally.show("", 1)
    return result


def _result(found: RigFit, lenses: Mapping[str, LensEstimate]) -> RigCalibration:
    return RigCalibration(
        rms(found.photos),
        {name: _camera(found, name, estimate) for name, estimate in lenses.items()},
        [Baseline(*baseline) for baseline in found.baselines()],
        found.rig.on_axis,
        found.rig.units,
        found.rig.scale_sd,
        found.shots,
        dict(sorted(found.left_out.items())),
        found.warnings + advise_on_rig(found, lenses),
    )


def _camera(found: RigFit, name: str, estimate: LensEstimate) -> RigCamera:
    camera, place = found.rig.cameras[name], dict(zip("xyz", found.position_deviations(name).tolist(), strict=True))
    return RigCamera(
        estimate.rms,
        *camera.lens.focal,
        *camera.lens.centre,
        distortion=dict(list(estimate.values.items())[4:]),
        position=(camera.position + 0.0).tolist(),
        deviations=estimate.deviations | place | {"rotation_degrees": found.rotation_deviation(name)},
        lens=asdict(camera.lens),
        camera_from_table=camera.camera_from_world.tolist(),
        photos=estimate.photo_rms,
    )


def _plot(lenses: Mapping[str, LensEstimate], file: Path) -> Path:
    """The cameras' plots, one below another, or in two columns where there are many."""
    from tondo.reporting.coverage import coverage_figure

    panels = []
    for name, estimate in lenses.items():
        figure, stream = coverage_figure(estimate), BytesIO()
        figure.suptitle(name, x=0.01, ha="left", weight="bold", parse_math=False)
        figure.savefig(stream, format="png", dpi=_PLOT_DPI)
        panels.append(Image.open(stream))
    (width, height), columns = map(max, zip(*(panel.size for panel in panels), strict=True)), 1 + (len(panels) > 3)
    sheet = Image.new("RGB", (columns * width, -(-len(panels) // columns) * height), "white")
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number % columns * width, number // columns * height))
    with whole_file(file) as temporary:
        sheet.save(temporary)
    return file
