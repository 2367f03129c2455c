"""A COLMAP project of PINHOLE cameras, for trainers that take no other."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from tondo.formats.cameras.colmap import write_colmap
from tondo.formats.cameras.lenses import STAGE
from tondo.formats.files import whole_file, whole_folder
from tondo.formats.intake.photo_files import is_ready, ordinary_suffix
from tondo.formats.project import Project
from tondo.geometry.camera import Camera
from tondo.geometry.lens import Lens
from tondo.progress import Event, Progress, silent
from tondo.scene.cutouts import DOUBTFUL, backdrop_of, save_cutout
from tondo.scene.facets import Parts, cut_up, facets_of
from tondo.scene.photos import describe_photo
from tondo.scene.pictures import decoding_threads, load_picture
from tondo.scene.views import Scene, Sightings, View


def write_undistorted(scene: Scene, folder: Path, progress: Progress = silent, *, rims: bool = False) -> int:
    """Photos keep their size and focal length. Masks also hide whatever part of a picture the photo did not cover.

    With `rims`, a fisheye gives several views, as a panorama always does. It returns how many there are in all.
    """
    scene = cut_up(scene, facets_of if rims else _one_each)
    names = _names(scene)
    with whole_folder(folder) as root:
        project, views, pool = Project(root), [], ThreadPoolExecutor(decoding_threads(scene.views))
        try:
            for view in pool.map(_write_view, scene.views, names, [project] * len(names)):
                views.append(view)
                progress(Event(STAGE, f"undistorting photo {len(views)} of {len(names)}", len(views) / len(names)))
        finally:
            pool.shutdown(cancel_futures=True)
        if project.masks.exists():  # COLMAP wants a mask for every photo, or for none
            for view in views:
                if not (mask := project.masks / f"{view.name}.png").exists():
                    write_blank_mask(view.camera.lens, mask)
        straight = replace(scene, views=tuple(views), sightings=_straightened(scene))
        write_colmap(straight.subset(views), project.sparse)
        project.set_units(scene.units)
        if stated := {view.name: [view.part, view.depth_range] for view in views if view.part or view.depth_range}:
            project.record("align", {"stated": stated})
    return len(views)


def write_blank_mask(lens: Lens, target: Path) -> None:
    _save(Image.new("L", (lens.width, lens.height), 255), target)


def _names(scene: Scene) -> list[str]:
    """A photo that is no JPEG or PNG becomes one. It keeps its old suffix too where the new name is taken."""
    names, taken = [], {view.name.casefold() for view in scene.views}
    for view in scene.views:
        suffix = ordinary_suffix(view.photo.suffix, describe_photo(view.photo))
        name = str(PurePosixPath(view.name).with_suffix(suffix))
        names.append(view.name + suffix if name != view.name and name.casefold() in taken else name)
        taken.add(names[-1].casefold())
    return names


def _write_view(view: View, name: str, project: Project) -> View:
    lens, info, target = view.camera.lens, describe_photo(view.photo), project.images / name
    picture = load_picture(replace(view, silhouette=None))  # the backdrop stays in the photo
    if is_ready(info) and not (lens.distorted or view.cut) and info.size == (lens.width, lens.height):
        with whole_file(target) as temporary:
            shutil.copyfile(view.photo, temporary)
    elif picture.alpha is None:
        _save(Image.fromarray(picture.colour), target)
    else:
        multiplied = np.dstack([picture.colour, picture.alpha]).tobytes()
        _save(Image.frombytes("RGBa", (lens.width, lens.height), multiplied).convert("RGBA"), target)
    if picture.known is not None:
        _save(Image.fromarray(picture.known), project.masks / f"{name}.png")
    if view.silhouette:
        _write_silhouette(view, project.silhouettes / f"{name}.png")
    camera = Camera(lens.ideal(), view.camera.camera_from_world)
    return View(name, camera, target, part=view.part, depth_range=None if view.cut else view.depth_range)


def _write_silhouette(view: View, target: Path) -> None:
    """An automatic one stays so, or scores would be taken on photos that it had cut."""
    picture = load_picture(view)
    alpha = np.full(picture.colour.shape[:2], 255, np.uint8) if picture.alpha is None else picture.alpha
    if not (backdrop := backdrop_of(view.silhouette)):
        _save(Image.fromarray(alpha), target)
        return
    alpha = np.where(alpha == DOUBTFUL, np.uint8(255), alpha)
    with whole_file(target) as temporary:
        doubtful = False if picture.doubtful is None else picture.doubtful > 0
        save_cutout(temporary, np.where(doubtful, np.uint8(DOUBTFUL), alpha), backdrop)


def _save(image: Image.Image, target: Path) -> None:
    options = {"compress_level": 1} if target.suffix.lower() == ".png" else {"quality": 97, "subsampling": 0}
    with whole_file(target) as temporary:
        image.save(temporary, None, **options)


def _one_each(lens: Lens) -> Parts:
    """No one pinhole can stand for a panorama."""
    return {"": (lens.rectified(), np.eye(3))} if lens.fisheye else facets_of(lens)


def _straightened(scene: Scene) -> Sightings:
    """Where the pinholes see what the lenses saw, less what falls outside their pictures."""
    seen = scene.sightings
    pixels, inside = np.empty_like(seen.pixel), np.zeros(len(seen.pixel), bool)
    for view, own in zip(scene.views, seen.rows_by_view(len(scene.views)), strict=True):
        lens = view.camera.lens
        pixels[own] = lens.ideal().project(lens.unproject(seen.pixel[own]))
        inside[own] = ((pixels[own] >= 0) & (pixels[own] <= (lens.width, lens.height))).all(axis=1)
    return Sightings(seen.point[inside], seen.view[inside], pixels[inside])
