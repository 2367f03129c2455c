"""Where the subject lies in each photo, so that a large one is cropped before it is reduced."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from tondo.arrays import Floats
from tondo.geometry.camera import Camera
from tondo.kernels.pool import parallel_map
from tondo.scene.cutouts import are_cut_out, backdrop_of, read_cutout
from tondo.scene.photos import describe_photo
from tondo.scene.pictures import decoding_threads, load_picture
from tondo.scene.views import View
from tondo.scene.windows import Window

Windows = dict[str, Window]  # by the view's name, in its lens's pixels

_MARGIN = 0.04  # of the subject's size: some empty space must be seen all round it
_WORTHWHILE = 0.9  # of the photo's area
_GLIMPSE_SIDE = 256


def subject_windows(views: Sequence[View], large_side: int) -> Windows:
    """A window for every view, or for none. All have one size, and the photos of one unmoved camera share theirs.

    Photos with the user's own silhouettes or alpha are cropped only if they are longer than `large_side`.
    """
    if any(view.cut or view.camera.lens.wide for view in views):
        return {}
    backdrops = [backdrop_of(view.silhouette) for view in views]
    large = any(max(_frame(view)) > large_side for view in views)
    if not (are_cut_out(views) or (large and all(v.silhouette or describe_photo(v.photo).transparent for v in views))):
        return {}
    owners = [backdrop or view.name for backdrop, view in zip(backdrops, views, strict=True)]
    corners: dict[str, list[Floats]] = defaultdict(list)
    for owner, found in zip(owners, parallel_map(_corners, views, decoding_threads(views)), strict=True):
        corners[owner].extend(found)
    boxes = {owner: Window(*cv2.boundingRect(np.array(found, np.float32))) for owner, found in corners.items()}
    size = np.max([box[2:] for box in boxes.values()], axis=0)
    width, height = (size + 2 * _MARGIN * size.max()).round().astype(int).tolist()
    windows = {v.name: boxes[o].resized((width, height), _frame(v)) for v, o in zip(views, owners, strict=True)}
    shares = [np.prod(windows[view.name][2:]) / np.prod(_frame(view)) for view in views]
    return windows if np.mean(shares) < _WORTHWHILE else {}


def _frame(view: View) -> tuple[int, int]:
    return view.camera.lens.width, view.camera.lens.height


def _corners(view: View) -> Floats:
    """Those of the subject's box, and where they move to once distortion is removed or added."""
    lens = view.camera.lens
    if view.silhouette and backdrop_of(view.silhouette):
        outline = read_cutout(view.silhouette)
    else:
        picture = load_picture(view, max(1, max(_frame(view)) / _GLIMPSE_SIDE))
        outline = np.ones(picture.colour.shape[:2], np.uint8) if picture.alpha is None else picture.alpha
    left, top, width, height = np.array(cv2.boundingRect(outline)) * lens.width / len(outline.T)
    corners = np.array([(x, y) for x in (left, left + width) for y in (top, top + height)])
    rays = Camera(lens, np.eye(4)).points_at(corners, np.ones(4))
    shift = np.nan_to_num(lens.project(rays) - corners)
    return np.concatenate([corners - shift, corners + shift])
