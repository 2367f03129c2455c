"""Every command on a small input and on one ten times as large, as a Markdown table.

    python benchmarks/growth.py [GROUP...] [--size N] [--keep DIR]

All inputs are simulated. The small ones also go through the Python functions, in a process that has run them once
before, and the app's jobs are timed from their start to their end. `--size` multiplies both inputs.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from material_work import Work, heading, row
from measure import write_pair
from timing import timed

from tondo.cli.arguments import parse
from tondo.cli.commands import choose
from tondo.formats.project import Project
from tondo.formats.shapes.reading import read_shape, write_shape
from tondo.formats.splats.files import write_any_splat
from tondo.geometry.shape import Shape
from tondo.progress import silent
from tondo.simulation.material.session import POSES, SCAN
from tondo.splat.raster.layout import MEAN, SCALE, from_rows
from tondo.web.projects.job import Job

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import board_samples
import flight_samples
import handeye_samples
from splat_samples import random_rows

_STUDIO = "--size 480x360 --seed 11"


def photos(n: int) -> Iterator[str]:
    """24 photos at 480×360, and 20 training steps for each."""
    yield f"simulate -o s --cameras 2 --positions {12 * n} {_STUDIO}"
    yield "align s/photos -o p --marker-size 30mm"
    yield f"train p --steps {480 * n}"
    yield "eval p"
    yield "mesh p"
    yield "report p"
    yield "inspect p"
    yield "export p --dataset -o published"
    yield "convert p transforms.json"
    yield "train p --method mvs"
    yield f"train p --method nerf --steps {40 * n}"
    yield f"compare p --methods splat --steps {480 * n} -o compared"
    yield "scale p --points 0 0 0 0 0 0.1 --distance 11cm"
    yield "calibrate rig s/photos --marker-size 30mm -o rig.json"


def sessions(n: int) -> Iterator[str]:
    """6 pairs of photos at 480×360."""
    yield f"capture --simulate -o c --cameras 1 --positions {6 * n} --cross-polarised {_STUDIO}"
    yield f"separate {next(Path('c').glob('*/session.json')).parent} -o separated"


def arms(n: int) -> Iterator[str]:
    """18 photos at 480×360."""
    yield f"capture --arm --simulate -o c --subject matte --positions {18 * n} {_STUDIO}"
    yield f"align {next(Path('c').glob('*/session.json')).parent} -o p"


def scanners(n: int) -> Iterator[str]:
    """30 frames of a sample, or 12 zones of lights."""
    yield f"capture --scanner panel --simulate -o sample --frames {30 * n} --size 306x256"
    yield f"capture --scanner panel --simulate -o targets --calibration --zones {12 * n}"
    yield "calibrate lights targets --board charuco:9x7:20mm:12mm --ball-diameter 25mm -o lights.toml"


def splats(n: int) -> Iterator[str]:
    """100,000 Gaussians."""
    rows = random_rows(11, 100_000 * n, log_scale=-5 - np.log(n) / 2)
    rows[:, MEAN:SCALE] /= np.linalg.norm(rows[:, MEAN:SCALE], axis=1, keepdims=True)
    write_any_splat(Path("a.ply"), from_rows(rows), np.zeros(3))
    yield "convert a.ply a.spz"
    yield "convert a.ply a.sog"
    yield "share a.ply"
    yield "render a.ply -o a.mp4 --seconds 1"


def clouds(n: int) -> Iterator[str]:
    """300,000 points, and 30,000 triangles."""
    write_pair(Path(), 300_000 * n, 30_000 * n, floaters=0.001)
    for name, axes in ("cloud", [1, 2, 0]), ("mesh", [0, 1, 2]):  # the ball is too symmetric to register
        shape = read_shape(Path(f"{name}.ply"))
        bent = shape.points * (1, 0.8, 0.6) + 3 * shape.points[:, [1, 2, 0]] ** 2
        write_shape(Path(f"bent-{name}.ply"), Shape(bent[:, axes], shape.faces))
    yield "measure cloud.ply --reference mesh.ply -o measured"
    yield "register bent-cloud.ply bent-mesh.ply"
    yield "clean cloud.ply -o cleaned.ply"
    yield "convert cloud.ply cloud.laz"


def calibrations(n: int) -> Iterator[str]:
    """15 photos of a board, or 30 poses."""
    board_samples.write_photos(Path("boards"), board_samples.chess_art(), 15 * n, seed=11)
    yield "calibrate lens boards --board chess:9x6:25mm -o lens.json"
    arm, camera = handeye_samples.still_logs(Path(), 11, 30 * n)
    yield f"calibrate handeye {arm} {camera} -o handeye.json"


def flights(n: int) -> Iterator[str]:
    """4 hectares."""
    flight_samples.save(Path("site.json"), flight_samples.feature(shapely.box(0, 0, *[200 * n**0.5] * 2)))
    yield "plan site.json --camera mavic-3e --gsd 2cm --pattern nadir,oblique"


def materials(n: int) -> Iterator[str]:
    """40 frames 204 pixels wide, and 20 training steps."""
    yield f"material train --scanner panel --size small --steps {20 * n} -o a.safetensors"
    session = Work(Path(), None, 0).session(Path("a.safetensors"), "teapot", 40 * n, 204)
    given = f"--mesh {session / SCAN} --poses {session / POSES} --network a.safetensors"
    yield f"material fit {session} -o fit {given} --texels 128"


def app_jobs() -> None:
    heading("The app's jobs, on the small set of photos", "Job", "Function", "App")
    options = {"input": str(Path("s/photos").absolute()), "marker_size": 0.03, "steps": 480}
    jobs = {"run": ("model", options), "export": ("export", {"name": "splat", "kind": "sog"})}
    lines = {"run": "run s/photos -o q --marker-size 30mm --steps 480", "export": "convert q q.sog"}
    for task, (kind, keywords) in jobs.items():
        job, began = Job(Project.create("r").root.absolute(), kind), time.perf_counter()
        job.start(task, keywords)
        while job.alive:
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        if (status := job.status()).state != "done":
            sys.exit(status.error)
        row(task, f"{as_function(lines[task])[0]:.1f} s", f"{seconds:.1f} s")


def as_function(line: str) -> tuple[float, int]:
    command, options = choose(parse(line.split()))
    began = time.perf_counter()
    command.call(progress=silent, **options)
    return time.perf_counter() - began, 0


def as_command(line: str) -> tuple[float, int]:
    return timed([sys.executable, "-m", "tondo", *line.split()])


def through(face: Callable[[str], tuple[float, int]], lines: Iterator[str], folder: Path) -> dict[str, tuple]:
    folder.mkdir(parents=True)
    with chdir(folder):
        return {line: face(line) for line in lines}


_GROUPS = sessions, arms, scanners, splats, clouds, calibrations, flights, materials, photos
GROUPS = {group.__name__: group for group in _GROUPS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--size", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the inputs and results")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        for name in options.groups:
            group, root, n = GROUPS[name], (options.keep or Path(temporary)) / name, options.size
            through(as_function, group(n), root / "warming")
            called = through(as_function, group(n), root / "called").values()
            small = through(as_command, group(n), root / "small")
            large = through(as_command, group(10 * n), root / "large").values()
            heading(f"{n}× {group.__doc__}", "Command", "Function", "Small", "Ten times", "Growth", "Memory")
            for (line, one), (inside, _), ten in zip(small.items(), called, large, strict=True):
                times = (f"{seconds:.1f} s" for seconds in (inside, one[0], ten[0]))
                row(f"`{line:.36}`", *times, f"{ten[0] / one[0]:.1f}×", f"{one[1] / 1e9:.1f}, {ten[1] / 1e9:.1f} GB")
            if group is photos:
                with chdir(root / "small"):
                    app_jobs()


if __name__ == "__main__":
    main()
