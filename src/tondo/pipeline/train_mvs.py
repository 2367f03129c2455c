"""`tondo train --method mvs`: a dense cloud from stereo."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from tondo.errors import TondoError
from tondo.formats.model_record import ModelRecord
from tondo.formats.shapes import write_shape
from tondo.geometry.shape import Shape
from tondo.geometry.transforms import rigid
from tondo.kernels.pool import parallel_map
from tondo.pipeline.models import MVS, POINTS_FILE
from tondo.pipeline.stereo_run import StereoRun
from tondo.progress import Progress
from tondo.stereo.fusion import cloud_of

_FEWEST_POINTS = 100


def reconstruct(
    run: StereoRun, held_out: list[str], folder: Path, seconds: Callable[[], float], progress: Progress
) -> ModelRecord:
    maps, best = run.depths(progress)
    jobs = zip(maps, best, run.references, strict=True)
    parts = parallel_map(lambda job: cloud_of(job[0], job[1], run.colours(job[2], job[0])), jobs)
    points, colours, normals = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("points", "colours", "normals")
    )
    if len(points) < _FEWEST_POINTS:
        raise TondoError(
            f"Stereo found no surface in {run.project.root}. It needs a pattern that several photos show from "
            "under 60° apart. For a plain or shiny object, train a splat and then run `tondo mesh`."
        )
    write_shape(folder / POINTS_FILE, Shape(points + run.scene.origin, colours=colours, normals=normals))
    window = next(iter(run.windows.values()), None)
    record = ModelRecord(
        method=MVS,
        seed=0,
        downscale=float(run.downscale),
        trained_on=[view.name for view in run.photos.views],
        held_out=held_out,
        inputs=run.inputs,
        world_from_model=rigid(np.eye(3), np.zeros(3)).tolist(),
        steps=len(maps),
        seconds=round(seconds(), 2),
        gaussians=len(points),
        finished=True,
        curves={},
        cropped_to=[window.width, window.height] if window else None,
    )
    record.save(folder)
    return record
