"""`tondo material fit`: a sample's frames to texture maps, a GLB and a report."""

from pathlib import Path

from tondo.blas import one_blas_thread
from tondo.errors import TondoError
from tondo.formats.materials.session import is_session
from tondo.kernels.compile import announcing_compilation
from tondo.materials.gathering import MOST_VIEWS
from tondo.materials.solver.refine import ITERATIONS
from tondo.pipeline.materials.fit_exposure import glance
from tondo.pipeline.materials.fit_folder import FitFolder, Stopwatch
from tondo.pipeline.materials.fit_inputs import Mesh, check_limits, open_session, read_mesh
from tondo.pipeline.materials.fit_job import STAGE, Job
from tondo.pipeline.materials.fit_result import Judge, MaterialFit, finish, recalled
from tondo.pipeline.materials.fit_texels import Predictor
from tondo.pipeline.materials.register import register_photos
from tondo.progress import Event, Progress, silent

Place = Path | str


@one_blas_thread()
def material_fit(
    session: Place,
    output: Place,
    *,
    mesh: Place | None = None,
    network: Place | None = None,
    poses: Place | None = None,
    texels: int = 1024,
    views: int = MOST_VIEWS,
    holdout: int | None = None,
    iterations: int = ITERATIONS,
    scanner: Place | None = None,
    pattern: Place | None = None,
    exposure_ms: float | None = None,
    units: str | None = None,
    sample_size: float | str | None = None,
    title: str | None = None,
    judge: Judge | None = None,
    progress: Progress = silent,
) -> MaterialFit:
    """Fit `texels`² texels to a `session` from `tondo capture`, or to a folder of linear frames from a `scanner`.

    Without a `mesh` one is made, whose scale comes from `sample_size`, its longest. Without a `network` the texels
    are fitted directly. `holdout` keeps back one photo in so many, to be scored. `judge` is shown the finished fit, and
    gives more photos to score and more rows for the report. A rerun redoes only what its changes affect.
    """
    timed, frames, root = Stopwatch(), Path(session), Path(output)
    mesh, network, poses, pattern = (None if own is None else Path(own) for own in (mesh, network, poses, pattern))
    with timed("check"):
        check_limits(texels, views, holdout, iterations)
        folder = FitFolder(root, {"The session": frames, "--mesh": mesh, "--network": network, "--poses": poses})
        opened = open_session(frames, scanner, pattern, network, exposure_ms)
        if not is_session(frames) and root.resolve().is_relative_to(frames.resolve()):
            raise TondoError(f"{root} lies in {frames}, where its maps would pass for frames. Name a folder outside.")
        if units and not mesh:
            raise TondoError("--units is the unit of a mesh's file. Give --mesh too, or leave it out.")
        given = read_mesh(mesh, units, progress) if mesh else None
        glance(opened)
        loaded = Predictor(network) if network else None
    if not network:
        progress(Event(STAGE, "No --network was given, so each texel is fitted directly."))
    with folder.held(), announcing_compilation(progress, STAGE):
        with timed("register"):
            shape = given.shape if given else None
            registered = register_photos(opened, shape, folder.cache, poses, progress, sample_size=sample_size)
        surface = given or Mesh(registered.mesh)
        job = Job(folder, opened, registered, surface, loaded, texels, views, holdout, iterations, timed, progress)
        if not judge and (earlier := recalled(job, mesh, title)):
            progress(Event(STAGE, "This fit is already finished."))
            return earlier
        return finish(job, job.fit(), mesh, title, judge)
