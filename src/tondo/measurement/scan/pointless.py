"""Whether a scan is in the frame of cameras that came without points, as from a tracker or a simulator."""

import numpy as np

from tondo.measurement.scan.evidence import correlation
from tondo.measurement.scan.surface import Surface
from tondo.scene.pictures import load_picture
from tondo.scene.views import Scene

_VIEWS, _SIDE = 8, 48  # and pixels across each
_LEAST_SEEN, _LEAST_LIKENESS = 0.1, 0.55


def looks_like_the_photos(scene: Scene, surface: Surface) -> bool:
    """From each camera, the scan must have the photo's colours. One without colours need only fill the view."""
    seen, likeness = [], []
    for view in scene.views[:: 1 + len(scene.views) // _VIEWS]:
        picture = load_picture(view, max(1, view.camera.lens.width / _SIDE))
        known = np.ones(picture.colour.shape[:2], bool) if picture.known is None else picture.known > 0
        rows, columns = np.nonzero(known if picture.alpha is None else known & (picture.alpha > 127))
        rays = picture.camera.lens.unproject(np.column_stack([columns, rows]) + 0.5)
        rays = np.nan_to_num(rays) @ picture.camera.camera_from_world[:3, :3]
        eye = picture.camera.position + scene.origin - surface.middle
        hits = surface.hits(eye, eye + rays, surface.radius / 40)
        seen.append((met := hits > 0).sum() / max(len(met), 1))
        if surface.coloured and met.sum() > _SIDE:
            level = surface.level(surface.radius / 40)
            theirs = level.colours[level.tree.query(eye + hits[met, None] * rays[met])[1]]
            likeness.append(correlation(picture.colour[rows[met], columns[met]], theirs))
    if shown := [value for value in likeness if value is not None]:
        return bool(np.mean(seen) > _LEAST_SEEN and np.median(shown) > _LEAST_LIKENESS)
    return bool(np.mean(seen) > 0.7)
