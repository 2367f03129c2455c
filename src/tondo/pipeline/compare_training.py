"""Finding a model that was trained under a comparison's terms, or training one in a process of its own."""

import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from numba.core.event import Listener, install_listener
from pydantic import TypeAdapter

from tondo.child import Message, run_child, serve
from tondo.errors import TondoError
from tondo.formats.files import read_json, write_json
from tondo.formats.model_record import RECORD_FILE, ModelRecord
from tondo.formats.project import Project, contents
from tondo.kernels.compile import announcing_compilation
from tondo.machine import peak_memory
from tondo.pipeline.compare_terms import Terms
from tondo.pipeline.devices import choose_device
from tondo.pipeline.models import MVS, model_file
from tondo.pipeline.stereo_run import StereoRun
from tondo.pipeline.train import train
from tondo.pipeline.train_history import earlier_history
from tondo.progress import Progress, silent
from tondo.training.checkpoint import Recipe

WHOLE_MESH, _EFFORT_FILE = "whole.glb", "effort.json"
_FACES = 300_000
_SECONDS_TO_SAVE = 15
_COMPILED = "Its peak memory includes compiling kernels, which happens once. Its time does not."
_CACHED = "Its time is not known, since it found depth maps in the project's cache/ folder."


@dataclass(frozen=True)
class Effort:
    """What making a model took. `of` tells that model from any later one in its folder."""

    of: str
    seconds: float | None
    memory_bytes: int
    card: str | None
    card_memory_bytes: int | None
    warnings: list[str] = field(default_factory=list)

    @staticmethod
    def load(folder: Path) -> "Effort | None":
        with suppress(TondoError, ValueError):
            effort = TypeAdapter(Effort).validate_python(read_json(folder / _EFFORT_FILE))
            return effort if effort.of == _identity(ModelRecord.load(folder)) else None
        return None


def trained(terms: Terms, method: str, progress: Progress) -> str:
    """The name of a finished model. One that was made under other terms is never changed."""
    project, options = terms.project, terms.options
    suited = [name for name in project.models() if _suits(terms, method, project.model(name))]
    if done := [name for name in suited if _is_done(project.model(name))]:
        return done[0]
    names = (f"{method}-{number}" if number > 1 else method for number in count(1))
    name = suited[0] if suited else next(name for name in names if _is_free(project.model(name)))
    keywords = {key: getattr(options, key) for key in ("holdout", "views", "seed", "downscale")}
    keywords |= {"method": method, "name": name, "split": options.split and str(Path(options.split).absolute())}
    keywords["device"] = options.device if terms.device.card else "cpu"
    if method != MVS:
        keywords |= {"steps": options.steps, "minutes": options.minutes, "downscale": terms.downscale}
    request = {"project": str(project.cameras_file or project.root), "keywords": keywords}
    run_child("tondo.pipeline.compare_training", request, progress, "training", _SECONDS_TO_SAVE)
    return name


def _suits(terms: Terms, method: str, folder: Path) -> bool:
    with suppress(TondoError):
        record, effort = ModelRecord.load(folder), Effort.load(folder)
        if record.method != method or record.inputs != terms.inputs or record.cleaned:
            return False
        if method == MVS:
            run = StereoRun(terms.project, terms.scene.subset(terms.views), terms.device, terms.options.downscale)
            return record.downscale == run.downscale and model_file(folder, record).exists()
        history, recipe = earlier_history(folder), Recipe(method, terms.options.seed, terms.downscale, terms.inputs)
        if not history or (history.recipe, history.budget) != (recipe, terms.options.budget):
            return False
        if record.finished and (record.steps != history.moment.step or not model_file(folder, record).exists()):
            return False  # its owner is carrying it on, or has removed it
        return not (terms.options.minutes and effort and effort.card != terms.device.card)
    return False


def _is_done(folder: Path) -> bool:
    record = ModelRecord.load(folder)
    return bool(Effort.load(folder)) and (folder / WHOLE_MESH).exists() if record.method == MVS else record.finished


def _is_free(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not contents(folder))


def _identity(record: ModelRecord) -> str:
    """Rescaling a project moves its models, but not the whole mesh, which must then be made again."""
    return f"{record.method} {record.steps} {record.seconds} {record.inputs if record.method == MVS else ''}"


class _Clock(Listener):  # type: ignore[misc]
    """Stands still while kernels compile, or the first method on a new machine would have less time than the rest."""

    def __init__(self) -> None:
        self.lost, self._depth, self._stopped_at = 0.0, 0, 0.0

    def __call__(self) -> float:
        return (self._stopped_at if self._depth else time.monotonic()) - self.lost

    def on_start(self, _: object) -> None:
        self._stopped_at = self._stopped_at if self._depth else time.monotonic()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self.lost += time.monotonic() - self._stopped_at if self._depth == 1 else 0
        self._depth -= 1


def _train(request: Message, progress: Progress) -> Message:
    keywords, project, clock = request["keywords"], Project.open(request["project"]), _Clock()
    folder, cached = project.model(keywords["name"]), _depth_maps(project)
    made_before, warnings = (folder / RECORD_FILE).exists(), []
    with install_listener("numba:compile", clock):
        result = train(
            request["project"], progress=progress, started=clock() - time.process_time(), clock=clock, **keywords
        )
        seconds: float | None = result.seconds
        if result.method == MVS:
            began = clock()
            _write_whole_mesh(project, result.name, keywords["device"], progress)
            matched = _depth_maps(project) - cached >= result.steps
            seconds = clock() - began + (0 if made_before and matched else result.seconds)  # the matching counts once
            if not made_before and not matched:
                seconds, warnings = None, [_CACHED]
    if clock.lost > 1:
        warnings.append(_COMPILED)
    card = choose_device(keywords["device"], silent).card
    held = sys.modules["torch"].cuda.max_memory_allocated() if card else None
    effort = Effort(_identity(ModelRecord.load(folder)), seconds, peak_memory(), card, held, warnings)
    write_json(folder / _EFFORT_FILE, asdict(effort))
    return {}


def _depth_maps(project: Project) -> int:
    return sum(1 for _ in project.cache.glob("depth/*/*.npy"))


def _write_whole_mesh(project: Project, name: str, device: str, progress: Progress) -> None:
    """As `tondo mesh` makes it, but with any turntable's disc, which the photos show and the other methods keep."""
    from tondo.formats.mesh_files import write_mesh
    from tondo.pipeline.mesh_steps import STAGE, Wish, shape_of, textured

    record, scene = ModelRecord.load(project.model(name)), project.scene()
    trained_on = set(record.trained_on)
    photos = scene.subset(view for view in scene.views if view.name in trained_on)
    run = StereoRun(project, photos, choose_device(device, progress), record.downscale)
    run.disc_from_scene = None
    with project.lock(name), announcing_compilation(progress, STAGE):
        surface, _, nearest = shape_of(run, None, Wish(False, _FACES, None), progress)
        mesh = textured(run, surface, nearest, progress)
        write_mesh(project.model(name) / WHOLE_MESH, mesh, scene.origin, upright=True)


if __name__ == "__main__":
    serve(_train)
