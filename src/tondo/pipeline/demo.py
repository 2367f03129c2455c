"""The whole job, on a capture that is ray-traced on the spot."""

from dataclasses import asdict, dataclass
from pathlib import Path

from tondo.errors import TondoError
from tondo.formats.colmap import read_colmap
from tondo.formats.files import whole_folder
from tondo.formats.project import Project
from tondo.pipeline.report import aligned_inputs, report
from tondo.pipeline.run import Run, run
from tondo.progress import Event, Progress, silent
from tondo.simulation.capture import simulate_capture
from tondo.simulation.truth import CameraErrors, compare_cameras

_MINUTES = 1.0


@dataclass(frozen=True)
class Demo(Run):
    """A run, and how close its cameras came to the simulated ones."""

    truth: CameraErrors


def demo(output: Path | str = "demo", *, minutes: float | None = None, progress: Progress = silent) -> Demo:
    """Make the project `output` from photos simulated in `output/simulation`, training for `minutes`.

    The job is given the photos alone. The true cameras are read only afterwards, to judge it."""
    project = Project.create(output)
    capture = project.root / "simulation"
    with project.lock("simulation"):
        if not capture.exists():
            if project.images.exists():
                raise TondoError(f"{project.root} is a project with other photos. Give -o a new folder for the demo.")
            progress(Event("simulate", f"Ray-tracing photos of a painted amphora into {capture / 'photos'}"))
            with whole_folder(capture) as folder:
                simulate_capture(folder, progress=progress)
    result = run(capture / "photos", project.root, minutes=minutes or _MINUTES, progress=progress)
    truth = compare_cameras(project.scene(), read_colmap(capture / "truth" / "sparse", capture / "photos"))
    project.record("simulation", asdict(truth) | {"subject": "Painted amphora", "inputs": aligned_inputs(project)})
    report(project.root, progress=progress)
    return Demo(**vars(result), truth=truth)
