"""`tondo calibrate lens`: photos of a board to a lens, its uncertainty, and advice."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tondo.blas import one_blas_thread
from tondo.calibration.board_finder import board_to_find
from tondo.calibration.board_pairs import image_circle, split_pairs, without_blind_halves
from tondo.calibration.board_photos import SAMPLES, BoardPhoto, by_camera, list_photos, samples
from tondo.calibration.boards import Board, Charuco, Sighting, parse_board
from tondo.calibration.lens import LensEstimate, TooFewPlaces, estimate_lens
from tondo.calibration.lens_advice import TOO_FEW, advise, refusal
from tondo.calibration.lens_choice import better_fisheye, estimate_fisheye
from tondo.errors import TondoError
from tondo.formats.files import whole_file
from tondo.formats.lens_file import LENS_SUFFIXES, write_lens, write_pair
from tondo.geometry.lens import Lens
from tondo.pipeline.calibrating.board_search import NO_BOARD, STAGE, board_seen, find_corners, misstated, why_no_board
from tondo.progress import Event, Progress, silent

_MODELS = None, "ordinary", "fisheye"
_NOT_ORDINARY = "The photos are a fisheye's, and this lens is wrong towards their edge. Give --model fisheye."
_A_FISHEYE = "The photos are a fisheye's, so that model was used, as with --model fisheye."


@dataclass(frozen=True)
class LensCalibration:
    """In pixels, with the first pixel's centre at (0.5, 0.5). `model` and `params` are COLMAP's."""

    rms_px: float
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: dict[str, float]  # the terms that the photos support
    deviations: dict[str, float]  # one standard deviation of each of the above
    model: str
    width: int
    height: int
    params: tuple[float, ...]
    camera: str  # from the photos' names, or else their size
    board: str  # as seen, which may not be as stated
    dictionary: str | None
    photos: dict[str, float]  # the RMS error of each that was used
    left_out: dict[str, str]
    warnings: list[str]
    file: Path | None = None
    coverage: Path | None = None
    other_cameras: list["LensCalibration"] = field(default_factory=list)

    @property
    def lens(self) -> Lens:
        return Lens(self.model, self.width, self.height, self.params)


@one_blas_thread()
def calibrate_lens(
    photos: Path | str | Sequence[Path | str],
    board: str,
    output: Path | str | None = None,
    *,
    model: str | None = None,
    dual_fisheye: bool = False,
    progress: Progress = silent,
) -> LensCalibration:
    """Calibrate from folders, photos or videos of a `board` such as "chess:9x6:25mm" or "charuco:7x5:30mm:22mm".

    With `output`, the lens is saved there and its coverage plot beside it. Where the photos come from several cameras,
    the result is that of the one with most photos, and holds the `other_cameras`. A `dual_fisheye` gives its front
    lens, holds the back one, and saves both in one file. `model` is "ordinary" or "fisheye". The photos decide what is
    not said.
    """
    sources = [Path(photos)] if isinstance(photos, Path | str) else [Path(each) for each in photos]
    stated, file = parse_board(board), None if output is None else Path(output)
    if not sources:
        raise TondoError("No photos were given. Give a folder of photos of the board, or a video.")
    if file and (file.suffix.lower() not in LENS_SUFFIXES or file.is_dir()):
        raise TondoError(f"Cannot save a lens as {file}. Name a .json file, or a .yml or .xml file for OpenCV.")
    if model not in _MODELS or (dual_fisheye and model == "ordinary"):
        raise TondoError(f"Cannot calibrate with the model {model!r}. Choose fisheye, or for a single lens ordinary.")
    where = str(sources[0]) + (" and the rest" if len(sources) > 1 else "")
    left_out: dict[str, str] = {}
    with TemporaryDirectory() as scratch:
        cameras = by_camera(list_photos(sources, Path(scratch), progress), left_out)
        pair = None if model == "ordinary" else split_pairs(cameras, dual_fisheye, bool(model), where, left_out)
        if pair:
            cameras, model = pair, "fisheye"
            if file and file.suffix.lower() != ".json":
                raise TondoError(f"Cannot save a dual fisheye as {file}, which holds one lens. Name a .json file.")
        progress(Event(STAGE, "Looking for the board", 0))
        every = [photo for group in cameras.values() for photo in group]
        sought = board_to_find(samples(every, most=SAMPLES * (1 + (len(cameras) > 1))), stated)
        sightings = find_corners(every, sought, left_out, progress) if every else {}
        if not sightings:
            raise TondoError(why_no_board(where, stated, left_out))
        estimates, remarks, failures = _estimate_each(cameras, sought, model, sightings, left_out, progress)
    if pair and failures:
        label, why = next(iter(failures.items()))
        raise TondoError(f"The {label} lens's photos in {where} {why}. Show the board to each lens in turn.")
    if not estimates:
        apart = f" Photos of {len(cameras)} cameras, zooms or sizes were kept apart." * (len(cameras) > 1)
        raise TondoError(f"The photos in {where} {next(iter(failures.values()))}.{apart}")

    seen = board_seen(sought, sightings) or sought
    left_out = without_blind_halves(left_out, sightings, NO_BOARD) if pair else left_out
    results: list[LensCalibration] = []
    for label, estimate in estimates.items():
        others = {photo.name for other in estimates.keys() - {label} for photo in cameras[other]}
        own = {photo.name for photo in cameras[label]}
        missing = {name: why for name, why in left_out.items() if name in own or not (results or name in others)}
        results.append(_result(label, estimate, seen, stated, missing))
        results[-1].warnings[:0] = [remarks[label]] if label in remarks else []
    if len(results) > 1 and not pair:
        several = f"The photos come from {len(estimates)} cameras or settings ({', '.join(estimates)})"
        results[0].warnings.insert(0, f"{several}, so each has its own lens. The first is {results[0].camera}.")
    if file:
        results = _save(results, estimates, file, bool(pair))
    return replace(results[0], other_cameras=results[1:])


def _estimate_each(
    cameras: dict[str, list[BoardPhoto]],
    board: Board,
    model: str | None,
    sightings: dict[str, Sighting],
    left_out: dict[str, str],
    progress: Progress,
) -> tuple[dict[str, LensEstimate], dict[str, str], dict[str, str]]:
    """By camera: its lens, any remark on its model, or why it has none. A failure costs only its own photos."""
    estimates, remarks, failures = {}, {}, {}
    for number, (label, photos) in enumerate(cameras.items()):
        progress(Event(STAGE, "Fitting the lens", 0.8 + 0.2 * number / len(cameras)))
        own = {photo.name: sightings[photo.name] for photo in photos if photo.name in sightings}
        size, circle = photos[0].size, image_circle(photos)
        as_fisheye = partial(estimate_fisheye, own, size, circle, partial(find_corners, photos, board, {}, silent))
        try:
            estimate = as_fisheye() if model == "fisheye" else estimate_lens(own, size, circle=circle)
            if model != "fisheye" and (fisheye := better_fisheye(estimate, as_fisheye)):
                remarks[label] = _NOT_ORDINARY if model else _A_FISHEYE
                estimate = estimate if model else fisheye
            why = refusal(estimate)
        except TooFewPlaces:
            why = TOO_FEW
        if why:
            failures[label] = why
            left_out |= dict.fromkeys(own, f"the photos of its camera or size ({label}) {why.split('.')[0]}")
            continue
        estimates[label] = estimate
        sightings |= estimate.sightings
        left_out |= estimate.left_out
        for name in estimate.sightings:
            left_out.pop(name, None)
    progress(Event(STAGE, "", 1))
    return estimates, remarks, failures


def _result(
    label: str, estimate: LensEstimate, seen: Board, stated: Board, left_out: dict[str, str]
) -> LensCalibration:
    lens = estimate.lens
    return LensCalibration(
        estimate.rms,
        *lens.focal,
        *lens.centre,
        distortion=dict(list(estimate.values.items())[4:]),
        deviations=estimate.deviations,
        **asdict(lens),
        camera=label,
        board=str(seen),
        dictionary=seen.dictionary if isinstance(seen, Charuco) else None,
        photos=estimate.photo_rms,
        left_out=dict(sorted(left_out.items())),
        warnings=misstated(seen, stated) + advise(estimate),
    )


def _save(
    results: list[LensCalibration], estimates: dict[str, LensEstimate], file: Path, pair: bool
) -> list[LensCalibration]:
    from tondo.reporting.coverage import coverage_figure

    saved, lenses = list[LensCalibration](), {}
    for result in results:
        own = file.with_stem(f"{file.stem}-{result.camera}") if saved or pair else file
        details = {k: value for k, value in asdict(result).items() if k not in ("file", "coverage", "other_cameras")}
        lenses[result.camera] = result.lens, details
        if not pair:
            write_lens(own, result.lens, details)
        with whole_file(coverage := own.with_name(f"{own.stem}-coverage.png")) as temporary:
            coverage_figure(estimates[result.camera]).savefig(temporary, dpi=130)
        saved.append(replace(result, file=file if pair else own, coverage=coverage))
    if pair:
        write_pair(file, lenses)
    return saved
