"""For each command, the public function behind it and what a person wants to know of its result."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tondo
from tondo.cli import (
    comparing,
    converting,
    editing,
    georeferencing,
    handeye,
    inspecting,
    light_calibration,
    material_capturing,
    material_demo,
    material_fitting,
    material_training,
    measuring,
    meshing,
    planning,
    polarising,
    publishing,
    registering,
    serving,
    sharing,
    simulating,
    studio,
)
from tondo.cli.keyboard import Keyboard
from tondo.reporting.scale import scale_source, scan_summary
from tondo.reporting.words import counted, duration, percent

if TYPE_CHECKING:
    from tondo.pipeline.align import Alignment
    from tondo.pipeline.batch import Batch
    from tondo.pipeline.board import PrintedBoard
    from tondo.pipeline.calibrate_lens import LensCalibration
    from tondo.pipeline.calibrate_rig import RigCalibration
    from tondo.pipeline.demo import Demo
    from tondo.pipeline.evaluate import Scores
    from tondo.pipeline.run import Run
    from tondo.pipeline.train import Training


@dataclass(frozen=True)
class Command:
    function: str
    summary: Callable[[Any], list[str]]
    timed: bool = False  # whether the function is told when the process began
    attended: bool = False  # whether it may need someone at the keyboard
    failure: Callable[[Any], str | None] = lambda _: None  # for a result that is worth showing, yet no success

    def call(self, **options: Any) -> object:
        if self.attended and not options.get("simulate"):
            options["ask"] = (keyboard := Keyboard(options["progress"])).ask
            options["control"] = keyboard.control
        elif self.attended and options.get("real_time"):
            options["control"] = Keyboard(options["progress"]).control
        return getattr(tondo, self.function)(**options)


def _alignment(result: "Alignment") -> list[str]:
    placed = f"{result.placed:,} of {result.total:,} photos placed"
    fit = f"{result.points:,} points, mean error {result.mean_error_px:.2f} px" if result.points else "with no points"
    lines = [f"Cameras  {placed}, {fit}", f"Scale    {_scale(result)}", *georeferencing.frame_summary(result)]
    lines += handeye.arm_summary(result.arm) if result.arm else []
    lines += [f"Scan     {scan_summary(result.scan)}", *_warnings(result.scan["warnings"])] if result.scan else []
    return lines + _left_out(result.left_out) + _warnings(result.warnings)


def _scale(result: "Alignment") -> str:
    if not result.units:
        return "unknown. Add --marker-size for metres" if result.markers else "unknown"
    source, deviation = scale_source(vars(result))
    return "metres" + (f" ± {percent(deviation)}" if deviation else "") + (f", from {source}" if source else "")


def _warnings(warnings: list[str]) -> list[str]:
    return [f"Warning  {warning}" for warning in warnings]


def _left_out(reasons: dict[str, str]) -> list[str]:
    return [f"Left out {name}: {why}" for name, why in reasons.items()]


def _training(result: "Training") -> list[str]:
    if result.method == "mvs":
        return [f"Cloud    {result.splat} ({result.gaussians:,} points, in {duration(result.seconds)})"]
    effort = f"{result.steps:,} steps in {duration(result.seconds)}" + ", on a scan too" * result.trained_on_scan
    if result.method == "nerf":
        return [f"NeRF     {result.splat.parent} ({effort}), with {result.gaussians:,} points in {result.splat.name}"]
    return [f"Splat    {result.splat} ({result.gaussians:,} Gaussians, {effort})"]


def _scores(result: "Scores | None") -> list[str]:
    if result is None:
        return ["Scores   none, because no photo was held out"]
    lpips = "" if result.lpips is None else f", LPIPS {result.lpips:.3f}"
    photos = counted(len(result.views), "held-out photo")
    alone = "" if result.psnr_subject is None else f" ({result.psnr_subject:.2f} dB on the subject alone)"
    return [f"Scores   PSNR {result.psnr:.2f} dB{alone}, SSIM {result.ssim:.3f}{lpips}, on {photos}"]


def _report(path: Path) -> list[str]:
    return [f"Report   {path}"]


def _run(result: "Run") -> list[str]:
    lines = _alignment(result.alignment) + _training(result.training) + _scores(result.scores)
    return lines + (meshing.mesh_summary(result.mesh) if result.mesh else []) + _report(result.report)


def _demo(result: "Demo") -> list[str]:
    errors = f"{result.truth.median_position * 1000:.2f} mm and {result.truth.median_rotation_degrees:.3f} degrees"
    return [f"Truth    the cameras found are {errors} from the simulated ones (medians)", *_run(result)]


def _lens(result: "LensCalibration") -> list[str]:
    def terms(values: dict[str, float], digits: int) -> str:
        return ", ".join(f"{name} {v:.{digits}f} ± {result.deviations[name]:.{digits}f}" for name, v in values.items())

    photos = f"{counted(len(result.photos), 'photo')} of {result.board}"
    return [
        f"Camera   {result.camera}: {photos}, RMS error {result.rms_px:.2f} px",
        f"Focal    {terms({'fx': result.fx, 'fy': result.fy}, 1)} px",
        f"Centre   {terms({'cx': result.cx, 'cy': result.cy}, 1)} px",
        f"Bending  {terms(result.distortion, 4)}",
        *_left_out(result.left_out),
        *_warnings(result.warnings),
        _saved(result, "lens.json"),
        *(line for other in result.other_cameras for line in ("", *_lens(other))),
    ]


def _board(result: "PrintedBoard") -> list[str]:
    paper = f"{counted(result.sheets, 'sheet')} of {result.paper.title()}"
    return [f"Board    {result.file}, {paper}. Print at 100% and check the rulers", f"Then     {result.command}"]


def _rig(result: "RigCalibration") -> list[str]:
    seen = f"{counted(len(result.cameras), 'camera')} in {counted(result.shots, 'shot')}"
    lines = [f"Rig      {seen}, RMS error {result.rms_px:.2f} px"]
    for name, camera in result.cameras.items():
        focal = f"fx {camera.fx:.1f} ± {camera.deviations['fx']:.1f} px"
        lines += [f"Camera   {name or 'the only one'}: {focal}, RMS error {camera.rms_px:.2f} px"]
    neighbours = set(pairwise(result.cameras))
    for line in result.baselines:
        if result.units and line.cameras in neighbours:
            length = f"{line.length * 1000:.2f} ± {line.deviation * 1000:.2f} mm"
            lines += [f"Baseline {' to '.join(line.cameras)}: {length}"]
    if not result.units:
        lines += ["Scale    unknown. Add --marker-size for metres"]
    return [*lines, *_left_out(result.left_out), *_warnings(result.warnings), _saved(result, "rig.json")]


def _saved(result: "LensCalibration | RigCalibration", example: str) -> str:
    if result.file is None:
        return f"Saved    nothing. Add -o {example} for a file and a plot"
    return f"Saved    {result.file}, and {result.coverage}"


def _batch(result: "Batch") -> list[str]:
    lines = []
    for row in result.objects:
        placed = f", {row.placed:,} of {row.total:,} photos placed" if row.total else ""
        score = "" if row.psnr is None else f", PSNR {row.psnr:.2f} dB"
        lines += [f"Object   {row.name}: {row.status}{placed}{score}" + (f". {row.problem}" if row.problem else "")]
        lines += _warnings([f"{row.name}: {warning}" for warning in row.warnings])
    lines += _left_out(result.passed_over)
    unused = [f"Unused   {counted(len(result.unused), 'photo')} in no object's folder"] if result.unused else []
    return [*lines, *unused, f"Summary  {result.summary}, and {result.table.name}"]


def _batch_failure(result: "Batch") -> str | None:
    failed = f"{counted(len(result.failed), 'object')} failed: {', '.join(result.failed)}"
    return f"{failed}. Mend the cause, and run the same command to retry." if result.failed else None


def choose(options: dict[str, Any]) -> tuple[Command, dict[str, Any]]:
    """The command to call and its keywords. `align` and `run` hand a folder of several objects to `batch`."""
    name, keywords = options["command"], {k: v for k, v in options.items() if k not in ("command", "json", "batch")}
    if name in ("align", "run"):
        from tondo.pipeline.aligning.batch_plan import is_batch

        wanted = options.get("batch", False if options.keys() & {"poses", "scan"} else None)  # each is of one capture
        if wanted is None:
            wanted = is_batch(options["input"], options["project"], "handeye" in options, options.get("polarised"))
        if wanted:
            output = keywords.pop("project")
            return _BATCH, keywords | {"output": output, "train": name == "run"}
    if name == "capture" and material_capturing.is_wanted(keywords):
        name = "capture --scanner"
    elif "preview" in keywords:
        keywords["seconds"] = keywords.pop("preview")
        name = "capture --preview"
    return COMMANDS["capture --grey-card" if keywords.pop("grey_card", False) else name], keywords


_BATCH = Command("batch", _batch, failure=_batch_failure)
COMMANDS = {
    "run": Command("run", _run),
    "demo": Command("demo", _demo),
    "capture": Command("capture", studio.capture_summary, attended=True),
    "capture --preview": Command("preview", studio.preview_summary, attended=True),
    "capture --grey-card": Command("grey_card", studio.grey_card_summary, attended=True),
    "doctor": Command("doctor", studio.doctor_summary, failure=studio.doctor_failure),
    "align": Command("align", _alignment),
    "train": Command("train", _training, timed=True),
    "mesh": Command("mesh", meshing.mesh_summary),
    "clean": Command("clean", editing.clean_summary),
    "scale": Command("scale", editing.scale_summary),
    "eval": Command("evaluate", _scores),
    "compare": Command("compare", comparing.compare_summary, failure=comparing.compare_failure),
    "inspect": Command("inspect", inspecting.inspect_summary),
    "separate": Command("separate", polarising.separate_summary),
    "export": Command("export", publishing.export_summary),
    "register": Command("register", registering.register_summary),
    "measure": Command("measure", measuring.measure_summary),
    "report": Command("report", _report),
    "calibrate lens": Command("calibrate_lens", _lens),
    "calibrate rig": Command("calibrate_rig", _rig),
    "calibrate handeye": Command("calibrate_handeye", handeye.handeye_summary),
    "calibrate lights": Command("calibrate_lights", light_calibration.summary),
    "capture --scanner": Command("material_capture", material_capturing.summary, attended=True),
    "material scanner": Command("material_scanner", light_calibration.scanner_summary),
    "material train": Command("material_train", material_training.summary, timed=True),
    "material fit": Command("material_fit", material_fitting.summary),
    "material demo": Command("material_demo", material_demo.summary),
    "board": Command("board", _board),
    "convert": Command("convert", converting.convert_summary),
    "share": Command("share", sharing.share_summary),
    "render": Command("render", converting.render_summary),
    "app": Command("app", serving.summary),
    "view": Command("view", serving.summary),
    "simulate": Command("simulate", simulating.simulate_summary),
    "plan": Command("plan", planning.plan_summary),
}
