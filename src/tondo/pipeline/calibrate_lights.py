"""`tondo calibrate lights`: photos of mirror balls, a board and a colour chart to a calibrated scanner."""

from dataclasses import dataclass, replace
from pathlib import Path

from tondo.blas import one_blas_thread
from tondo.calibration.board_finder import board_to_find
from tondo.calibration.boards import Charuco, parse_board
from tondo.calibration.lights_advice import advise
from tondo.calibration.lights_chart import measure_chart
from tondo.calibration.lights_gains import measure_gains, measure_paper
from tondo.calibration.lights_lens import CheckedLens, check_lens
from tondo.calibration.lights_photos import SeenBoard, Take, find_corners, see_board
from tondo.calibration.lights_places import place_lights
from tondo.calibration.lights_sequence import BALLS, BOARD
from tondo.errors import TondoError
from tondo.formats.files import reading
from tondo.formats.lens_file import read_lens
from tondo.formats.materials.scanner_file import read_scanner, write_scanner
from tondo.formats.materials.session import MaterialSession, with_size
from tondo.geometry.lengths import positive_length
from tondo.geometry.lens import Lens
from tondo.kernels.pool import parallel_map
from tondo.pipeline.calibrating.light_takes import Poses, read_takes
from tondo.pipeline.materials.wiring import wiring_remark
from tondo.progress import Event, Progress, silent

STAGE = "calibrate"
_MARK = "Measured by `tondo calibrate lights`"
_SIMULATED = f"{_MARK} in simulation"


@dataclass(frozen=True)
class LightCalibration:
    """Lengths are metres. Each `_sd` is one standard deviation, for the light or the zone that is known worst."""

    scanner: str
    lights: int
    moved_m: float  # the farthest that a light lies from where the scanner's file had it
    position_sd: float | None  # None where the places were kept
    rms_px: float | None  # of the highlights
    balls: int
    zones: int
    gains: list[float]  # of each zone, on what the scanner's file had
    gain_sd: float  # as a share; the paper's reflectance is taken as exact
    beam_power: float  # a light falls off about as the cosine to this power
    beam_power_sd: float
    vignetting: float  # the lens dims a ray by the cosine from its axis to this power
    shading_error: float  # the median share by which the paper differs from its prediction
    camera_from_light: list[list[float]] | None  # None where the lights show one colour only
    srgb_from_camera: list[list[float]] | None  # None without a chart
    chart_degrees: float | None
    lens_measured: bool  # the scanner's lens did not fit the photos, and was replaced
    simulated: bool
    poses: list[str]
    left_out: dict[str, str]
    warnings: list[str]
    file: Path | None


@one_blas_thread()
def calibrate_lights(
    photos: Path | str,
    board: str,
    ball_diameter: float | str | None,
    output: Path | str | None = None,
    *,
    scanner: Path | str | None = None,
    lens: Path | str | None = None,
    paper: float = 0.85,
    progress: Progress = silent,
) -> LightCalibration:
    """Calibrate from the folder that `tondo capture --calibration` wrote, and save the scanner as `output`.

    `board` is such as "charuco:9x7:20mm:12mm", and `paper` is the reflectance of its white. `scanner` and `lens`
    replace those that the photos were captured with. With no `ball_diameter`, the lights keep their places.
    """
    folder, stated, file = Path(photos), parse_board(board), None if output is None else Path(output)
    diameter = None if ball_diameter is None else positive_length(ball_diameter, "The balls' diameter")
    if not isinstance(stated, Charuco):
        raise TondoError("A chessboard looks the same upside down. Use a ChArUco board, such as charuco:9x7:20mm:12mm.")
    if not 0 < paper <= 1:
        raise TondoError(f"The paper's reflectance cannot be {paper:g}. Give a share, such as 0.85.")
    left_out: dict[str, str] = {}
    takes = read_takes(folder, None if scanner is None else read_scanner(scanner), left_out)
    if file:
        _refuse_output(file, scanner, takes.simulated)
    given = takes.scanner
    if lens is not None:
        size = given.lens.width, given.lens.height
        given = with_size(replace(given, lens=read_lens(Path(lens))), size, f"Each frame in {folder}")
    poses = Poses(folder, left_out)
    poses.require(takes.boards)

    progress(Event(STAGE, "Looking for the board", 0))
    sought, checked, seen = _see(takes.boards, stated, given.lens, poses, lens)
    placed, places = replace(given, lens=checked.lens), None
    if diameter:
        progress(Event(STAGE, "Placing the lights", 0.3))
        places = place_lights(placed, _of_kind(seen, BALLS), diameter / 2, checked.doubt)
    progress(Event(STAGE, "Measuring their gains", 0.6))
    papers = parallel_map(measure_paper, _of_kind(seen, BOARD))
    gains = measure_gains(places.scanner if places else placed, papers, paper, (places or checked).doubt)
    matrix, degrees = measure_chart(gains.scanner, takes.chart) if takes.chart else (None, None)
    calibrated = gains.scanner if matrix is None else replace(gains.scanner, srgb_from_camera=matrix)
    progress(Event(STAGE, "", 1))

    warnings = advise(given, checked, places, gains, chart=matrix is not None)
    if str(sought) != str(stated):
        warnings.insert(0, f"The board seen in the photos is {sought}, not {stated}, so that was used.")
    if file:
        how = f"{_SIMULATED if takes.simulated else _MARK}, from {sought} with paper of reflectance {paper:g}."
        known = f"within {1000 * places.errors.max():.2f} mm" if places else "as they were given"
        sure = f"Gains are within {gains.errors.max():.1%}, and places {known} (1 SD)."
        wired = wiring_remark(MaterialSession.open(folder / min(seen)).record.flags, takes.simulated)
        write_scanner(file, calibrated, f"{how}\n{sure}\n{wired}")
    return LightCalibration(
        scanner=given.name,
        lights=given.lights,
        moved_m=float(places.moved.max()) if places else 0.0,
        position_sd=float(places.errors.max()) if places else None,
        rms_px=places.rms_px if places else None,
        balls=places.balls if places else 0,
        zones=len(gains.factors),
        gains=gains.factors.mean(axis=1).tolist(),
        gain_sd=float(gains.errors.max()),
        beam_power=gains.narrowness,
        beam_power_sd=gains.narrowness_error,
        vignetting=calibrated.vignetting,
        shading_error=gains.miss,
        camera_from_light=calibrated.camera_from_light.tolist() if gains.coloured else None,
        srgb_from_camera=None if matrix is None else matrix.tolist(),
        chart_degrees=degrees,
        lens_measured=checked.lens != given.lens,
        simulated=takes.simulated,
        poses=list(seen),
        left_out=left_out,
        warnings=warnings,
        file=file,
    )


def _see(
    takes: dict[str, Take], stated: Charuco, lens: Lens, poses: Poses, lens_file: Path | str | None
) -> tuple[Charuco, CheckedLens, dict[str, SeenBoard]]:
    board = board_to_find(parallel_map(lambda take: take.picture, list(takes.values())[-3:]), stated)
    if not isinstance(board, Charuco):
        raise TondoError(f"No ChArUco board was found in {poses.folder}. Capture it again, in focus and well lit.")
    corners = poses.each(lambda name: find_corners(takes[name], board, lens), takes)
    checked = check_lens(lens, corners)
    if lens_file is not None and checked.lens != lens:
        raise TondoError(
            f"{lens_file} is {checked.off:.1%} off the lens that took {poses.folder}. Calibrate it again at this focus "
            "and zoom, or leave --lens out to have it measured from these photos."
        )
    return board, checked, poses.each(lambda name: see_board(takes[name], corners[name], board, checked.lens), corners)


def _of_kind(seen: dict[str, SeenBoard], kind: str) -> list[SeenBoard]:
    return [own for name, own in seen.items() if name.startswith(kind)]


def _refuse_output(file: Path, scanner: Path | str | None, simulated: bool) -> None:
    """Only an earlier calibration is replaced, and never a real one by a simulated one."""
    if file.suffix.lower() != ".toml" or file.is_dir():
        raise TondoError(f"Cannot save a scanner as {file}. Name a .toml file.")
    if file.exists():
        with reading(file, "Name another file."):
            ours = (_SIMULATED if simulated else _MARK).encode() in file.read_bytes()
        if not ours or (scanner and Path(scanner).resolve() == file.resolve()):
            raise TondoError(f"{file} describes a scanner already, and would be lost. Name another file.")
