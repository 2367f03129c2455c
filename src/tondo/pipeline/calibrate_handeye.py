"""`tondo calibrate handeye`: an arm's poses and a camera's, to where the camera sits and how sure that is."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from tondo.arrays import Floats
from tondo.blas import one_blas_thread
from tondo.calibration.arm_stream import Stream, is_stream
from tondo.calibration.handeye_fit import HandEyeFit, refine
from tondo.calibration.handeye_motion import lacking_motion
from tondo.calibration.handeye_solvers import CLASSIC, Placement, classic, consensus
from tondo.errors import TondoError
from tondo.formats.arms.handeye_file import HandEye, write_handeye
from tondo.formats.files import whole_file
from tondo.formats.intake.sources import is_arm_session
from tondo.formats.pose_log import UNSTATED, LogFormat, LogKeywords, read_written
from tondo.formats.studio.manifest import POSES
from tondo.geometry.lens import Lens
from tondo.pipeline.calibrating.handeye_camera import CameraSide, read_camera
from tondo.pipeline.calibrating.handeye_pairs import Paired, pair_up
from tondo.pipeline.calibrating.handeye_remarks import label_of, left_out_of, warnings_about
from tondo.progress import Event, Progress, silent

Matrix = list[list[float]]

METHODS = ("refined", "shah", *CLASSIC)
_LONGEST_OFFSET = 1e11  # seconds, which is 3,000 years
_MOVING = np.radians(1)  # a second; slower at the photos, and any offset is as good as the next


@dataclass(frozen=True)
class MethodResult:
    """The camera's transform by one method, and its RMS residuals."""

    transform: Matrix
    residual_m: float
    residual_degrees: float


@dataclass(frozen=True)
class HandEyeCalibration:
    """Metres and seconds. The arm's time is the camera's time plus `time_offset`. See docs/handeye.md.

    A camera on the arm has the first two transforms, and a fixed camera the other two.
    """

    tip_from_camera: Matrix | None
    base_from_target: Matrix | None
    base_from_camera: Matrix | None
    tip_from_target: Matrix | None
    time_offset: float
    time_offset_sd: float | None  # None unless the motion gave it
    translation_sd: list[float]  # one standard deviation, along the axes of the tip (or the base)
    rotation_sd_degrees: list[float]  # and about them
    residual_m: float  # how far the target seems to wander, RMS
    residual_degrees: float
    pairs: int
    used: int
    paired_by: str
    outliers: list[str]
    left_out: dict[str, str]
    method: str
    methods: dict[str, MethodResult]
    lens: Lens | None
    warnings: list[str]
    file: Path | None = None
    plot: Path | None = None


@one_blas_thread()
def calibrate_handeye(
    arm: Path | str,
    camera: Path | str,
    output: Path | str | None = None,
    *,
    board: str | None = None,
    lens: Path | str | None = None,
    fixed_camera: bool = False,
    time_offset: float | None = None,
    method: str = "refined",
    camera_format: LogFormat = UNSTATED,
    progress: Progress = silent,
    **arm_format: Unpack[LogKeywords],
) -> HandEyeCalibration:
    """`arm` is a log of base_from_tip. `camera` is one of target_from_camera, or photos or a video of a `board`.

    An arm's session will do for either.
    With `output`, the result is saved there and a plot beside it. `time_offset` need only make the streams overlap.
    """
    arm, file, given = Path(arm), None if output is None else Path(output), LogFormat(**arm_format)
    if file and (file.suffix.lower() != ".json" or file.is_dir()):
        raise TondoError(f"Cannot save a hand-eye calibration as {file}. Name a .json file.")
    if file and lens and file.resolve() == Path(lens).resolve():
        raise TondoError(f"{file} is the lens. Give -o another name.")
    if method not in METHODS:
        raise TondoError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if not abs(time_offset or 0) < _LONGEST_OFFSET:
        raise TondoError(f"No two clocks are {time_offset:g} s apart. Give --time-offset in seconds.")
    if not arm.exists():
        raise TondoError(f"{arm} does not exist. Give the arm's log of poses.")
    arm = arm / POSES if is_arm_session(arm) else arm
    camera = Path(camera, "images") if is_arm_session(Path(camera)) else Path(camera)
    side = read_camera(camera, board, Path(lens) if lens else None, camera_format, progress)
    progress(Event("calibrate", "Solving for the camera's place", 0.9))
    paired = pair_up(arm, given, side, time_offset, fixed=fixed_camera)
    fit, poses, cameras = _fit(paired, side, fixed_camera)
    used, rows = fit.used, paired.pairing.rows
    tips = np.linalg.inv(poses[used]) if fixed_camera else poses[used]

    placements = {"refined": fit.placement} | classic(poses[used], cameras[used])
    methods = {name: _judged(each, poses[used], cameras[used]) for name, each in placements.items()}
    if lacking := lacking_motion(tips, math.radians(methods["refined"].residual_degrees)):
        raise TondoError(f"The poses in {arm} leave the camera's place open: {lacking}.")
    if method not in methods:
        raise TondoError(f"The method {method} finds no answer for the poses in {arm}. Leave --method out.")
    placement, chosen = placements[method], methods[method]
    axes, both = placement.camera[:3, :3], (placement.camera.tolist(), placement.target.tolist())
    turn, shift = (np.sqrt(np.diag(axes @ fit.covariance[at : at + 3, at : at + 3] @ axes.T)) for at in (0, 3))
    result = HandEyeCalibration(
        tip_from_camera=None if fixed_camera else both[0],
        base_from_target=None if fixed_camera else both[1],
        base_from_camera=both[0] if fixed_camera else None,
        tip_from_target=both[1] if fixed_camera else None,
        time_offset=paired.pairing.offset + fit.delay,
        time_offset_sd=math.sqrt(fit.covariance[12, 12]) if len(fit.covariance) > 12 else None,
        translation_sd=shift.tolist(),
        rotation_sd_degrees=np.degrees(turn).tolist(),
        residual_m=chosen.residual_m,
        residual_degrees=chosen.residual_degrees,
        pairs=len(rows),
        used=int(used.sum()),
        paired_by=paired.pairing.by,
        outliers=[label_of(side, row) for row in rows[~used]],
        left_out=left_out_of(paired, side),
        method=method,
        methods=methods,
        lens=side.lens,
        warnings=warnings_about(fit, tips, paired, side, fixed_camera) + side.warnings,
    )
    progress(Event("calibrate", "", 1))
    if not file:
        return result
    from tondo.reporting.handeye import handeye_figure

    fixed, options = placement.camera if fixed_camera else None, given if given != UNSTATED else None
    covariance = fit.covariance[:6, :6]
    handeye = HandEye(placement.camera, result.time_offset, side.lens, fixed, covariance, options, side.orientation)
    handeye = replace(handeye, log_headings=read_written(arm, given).headings if options else None)
    write_handeye(file, handeye, {key: value for key, value in asdict(result).items() if key not in ("file", "plot")})
    with whole_file(plot := file.with_name(f"{file.stem}-residuals.png")) as temporary:
        handeye_figure(placements, method, poses, cameras, used, paired.pairing.times).savefig(temporary, dpi=130)
    return replace(result, file=file, plot=plot)


def _fit(paired: Paired, side: CameraSide, fixed: bool) -> tuple[HandEyeFit, Floats, Floats]:
    """With the arm's poses and the camera's as the solvers take them."""
    log, pairing = paired.log, paired.pairing
    stream, times = None, np.zeros(0)
    if pairing.times is not None and log.times is not None:  # seconds since 1970 are too coarse to differentiate
        stream, times = Stream(log.poses, log.times - log.times[0]), pairing.times - log.times[0]

    def arm(delay: float) -> Floats:
        poses = stream.at(times + delay) if stream else pairing.poses(log)
        return np.linalg.inv(poses) if fixed else poses

    ways = side.ways[pairing.rows]
    start = consensus(arm(0), ways)[0]
    cameras = start.facing(arm(0), ways)
    doubts = [cameras @ np.linalg.inv(ways[:, 0]) @ each[pairing.rows] for each in side.doubts]
    speeds = np.linalg.norm(arm(0.05) - arm(-0.05), axis=(1, 2)) / 0.1
    timed = paired.synchronised and bool(np.quantile(speeds, 0.8) > _MOVING)
    dense = is_stream(cameras, np.arange(len(cameras)) / 10)  # by the motion alone, whatever the times
    fit = refine(arm, cameras, start, timed=timed, dense=dense, doubts=doubts)
    return fit, arm(fit.delay), cameras


def _judged(placement: Placement, arm: Floats, cameras: Floats) -> MethodResult:
    turn, place = (float(np.sqrt(np.mean(each**2))) for each in placement.misses(arm, cameras))
    return MethodResult(placement.camera.tolist(), place, math.degrees(turn))
