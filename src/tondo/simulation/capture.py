"""A whole simulated photo session, saved with the truth about it."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from tondo.arrays import Bytes, Floats, Ints
from tondo.errors import TondoError
from tondo.formats.colmap import write_colmap
from tondo.formats.files import whole_file, whole_folder
from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud
from tondo.kernels.pool import parallel_map
from tondo.progress import Event, Progress, silent
from tondo.scene.views import Scene, Sightings, View
from tondo.simulation import amphora
from tondo.simulation.mesh import Mesh, unit
from tondo.simulation.rig import rings
from tondo.simulation.studio import Studio, encode

_SHOT_NOISE, _READ_NOISE = 0.006, 0.00002  # deviations in linear light; the first is at white


def amphora_studio(size: tuple[int, int], seed: int = 0) -> Studio:
    """The studio in which a capture of this `size` and `seed` is taken. It gives true depth and the true surface."""
    return Studio(amphora.amphora(min(size), seed))


def simulate_capture(
    folder: Path,
    *,
    photos: int = 40,
    size: tuple[int, int] = (576, 576),
    seed: int = 0,
    cut_out: bool = False,
    progress: Progress = silent,
) -> Scene:
    """Write `photos/`, then `truth/sparse` (COLMAP) and `truth/surface.ply`, in metres with z up.

    Photos are JPEG, or with `cut_out` PNG with alpha."""
    _require_absent(folder / "photos", folder / "truth")
    studio = amphora_studio(size, seed)
    progress(Event("simulate", "Taking the photos", 0.0))
    scene = _photograph(studio, folder / "photos", photos, size, seed, cut_out, progress)
    with whole_folder(folder / "truth") as truth:
        write_colmap(scene, truth / "sparse")
        _write_surface(truth / "surface.ply", studio.surface)
    return scene


def simulate_dataset(
    folder: Path, *, photos: int = 12, size: tuple[int, int] = (96, 72), seed: int = 0, cut_out: bool = False
) -> Scene:
    """Write `images/` and `sparse/0` with the true cameras and points: a project that is ready to train."""
    _require_absent(folder / "images", folder / "sparse")
    scene = _photograph(amphora_studio(size, seed), folder / "images", photos, size, seed, cut_out, silent)
    write_colmap(scene, folder / "sparse" / "0")
    return scene


def develop(light: Floats, alpha: Floats | None, rng: np.random.Generator) -> Bytes:
    """A noisy sensor's photo: (H, W, 3) before a black backdrop, or (H, W, 4) cut out by `alpha`."""
    light = light if alpha is None else light / np.maximum(alpha, 1e-6)[..., None]
    noise = np.sqrt(_SHOT_NOISE**2 * light + _READ_NOISE**2) * rng.standard_normal(light.shape, np.float32)
    photo = encode(light + noise) if alpha is None else np.dstack([encode(light + noise), alpha])
    return (photo * 255 + 0.5).astype(np.uint8)


def _require_absent(*folders: Path) -> None:
    for folder in folders:
        if folder.exists():
            raise TondoError(f"{folder} already exists. Simulate into a new folder.")


def _photograph(
    studio: Studio, folder: Path, photos: int, size: tuple[int, int], seed: int, cut_out: bool, progress: Progress
) -> Scene:
    rng = np.random.default_rng([seed, photos])
    cameras = rings(photos, size, amphora.CENTRE, amphora.RADIUS, rng)
    names = [f"{number + 1:0{max(3, len(str(photos)))}}.{'png' if cut_out else 'jpg'}" for number in range(photos)]
    points, sightings = _tie_points(studio, cameras, min(4000, 8 * min(size)), rng)
    colours = np.zeros((len(sightings.point), 3), np.uint8)
    taken = count(1)

    def take(number: int) -> None:
        light, alpha = studio.expose(cameras[number])
        photo = develop(light, alpha if cut_out else None, np.random.default_rng([seed, photos, number]))
        with whole_file(folder / names[number]) as path:
            Image.fromarray(photo).save(path, "PNG" if cut_out else "JPEG", quality=95, subsampling=0)
        columns, rows = sightings.pixel[sightings.view == number].astype(int).T
        colours[sightings.view == number] = photo[rows, columns, :3]
        done = next(taken)
        progress(Event("simulate", f"Photo {done} of {photos}", done / photos))

    folder.mkdir(parents=True)
    parallel_map(take, range(photos))
    views = tuple(View(name, camera, folder / name) for name, camera in zip(names, cameras, strict=True))
    first_sighting = np.unique(sightings.point, return_index=True)[1]
    return Scene(views, Cloud(points, colours[first_sighting]), sightings, np.zeros(3), "m")


def _tie_points(
    studio: Studio, cameras: Sequence[Camera], tries: int, rng: np.random.Generator
) -> tuple[Floats, Sightings]:
    """Points scattered over the surface, where at least two cameras see them."""
    corners = studio.surface.vertices[studio.surface.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    chosen: Ints = rng.choice(len(areas), tries, p=areas / areas.sum())
    points = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), tries), corners[chosen])
    pixels, visible = np.zeros((tries, len(cameras), 2)), np.zeros((tries, len(cameras)), bool)
    for view, camera in enumerate(cameras):
        rays = points - camera.position
        pixels[:, view] = pixel = camera.lens.project(rays @ camera.camera_from_world[:3, :3].T)
        framed = ((pixel > 0) & (pixel < (camera.lens.width, camera.lens.height))).all(axis=1)
        squarely = (unit(rays) * unit(normals[chosen])).sum(axis=1) < -0.25
        visible[:, view] = framed & squarely & (studio.caster.cast(camera.position, rays).face == chosen)
    tied = visible.sum(axis=1) >= 2
    point, seen_by = np.nonzero(visible[tied])
    return points[tied], Sightings(point, seen_by, pixels[tied][point, seen_by])


def _write_surface(path: Path, mesh: Mesh) -> None:
    header = (
        f"ply\nformat binary_little_endian 1.0\ncomment Vertical Axis: z\nelement vertex {len(mesh.vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(mesh.faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    faces = np.empty(len(mesh.faces), [("corners", "u1"), ("indices", "<i4", 3)])
    faces["corners"], faces["indices"] = 3, mesh.faces
    path.write_bytes(header.encode() + mesh.vertices.astype("<f4").tobytes() + faces.tobytes())
