"""Dense seeds on the surfaces that stereo finds, which save a run most of its early steps."""

from typing import NamedTuple

import cv2
import numpy as np

from tondo.arrays import Bools, Bytes, Floats
from tondo.geometry.cloud import Cloud
from tondo.imaging.silhouette_hull import Hull
from tondo.kernels.pool import parallel_map
from tondo.machine import threads_for
from tondo.scene.pictures import Picture
from tondo.scene.split import well_spread
from tondo.scene.views import View
from tondo.splat.hull_seeds import on_loose_hull, subject_hull, within_hull
from tondo.splat.scan_seeds import as_discs, on_scan
from tondo.splat.seeds import recoloured
from tondo.stereo.checks import confirmed, filled
from tondo.stereo.depth import DepthMap, estimate_depth
from tondo.stereo.neighbours import Neighbours, depth_range
from tondo.training.dataset import Dataset

_NEIGHBOURS = 4
_BLACK = 6  # grey levels that the black background already shows well enough
_GUESS_SHARE = 0.3  # how densely guessed depths are seeded, beside confirmed ones
_PLAIN_ON_A_SCAN = _GUESS_SHARE  # a scan confirms bare walls too, which need no more for that
_SKIRT_CELLS, _SKIRT_MARGIN = 12, 4  # across a photo, and beyond each of its edges
_SQUARE = np.ones((3, 3), np.uint8)


class Seeds(NamedTuple):
    points: Floats
    colours: Bytes
    spacing: Floats

    def only(self, kept: Bools) -> "Seeds":
        return Seeds(self.points[kept], self.colours[kept], self.spacing[kept])


def stereo_seeds(
    data: Dataset, count: int, anchors: int, megapixels: float, *, tied: bool = True, loose_hull: Hull | None = None
) -> tuple[Cloud, Floats]:
    """About `count` points and their spacing, from the depth maps of so many photos, reduced to about that size.

    Unless `tied`, the scene's own points are not taken to lie on a surface.
    """
    maps = _depth_maps(data, len(data) if loose_hull else anchors, megapixels)
    sure = parallel_map(lambda one: confirmed(one, maps) & _subject(one.picture, doubtful=bool(loose_hull)), maps)
    if data.scan:
        discs = as_discs(data.scan)
        for index, one in enumerate(maps):
            maps[index], sure[index] = on_scan(one, sure[index], discs)
    maps = parallel_map(lambda pair: filled(*pair), zip(maps, sure, strict=True))
    if hull := None if data.wide or data.scan else subject_hull(data):
        for index, one in enumerate(maps):
            maps[index], sure[index] = within_hull(
                one, sure[index], hull, data.scene.cloud.points[: None if tied else 0]
            )
    measured = list(sure)  # a loose hull's surface is no evidence against what lies behind it, or before it
    if loose_hull:
        for index, one in enumerate(maps):
            maps[index], sure[index] = on_loose_hull(one, sure[index], loose_hull)
    surface = _cover_surfaces(maps, sure, count, _PLAIN_ON_A_SCAN if data.scan else 1.0)
    surface = surface.only(~_in_free_space(surface.points, maps, measured))
    parts = [surface, _unseen_sparse_points(data, maps, count // 4)] if tied else [surface]
    if not (hull or loose_hull):  # round a subject that is cut out, space is empty
        parts.append(_skirt(data, maps))
    points, colours, spacing = _joined(parts)
    return Cloud(points, colours), spacing


def _joined(parts: list[Seeds]) -> Seeds:
    return Seeds(*map(np.concatenate, zip(*parts, strict=True)))


def _depth_maps(data: Dataset, anchors: int, megapixels: float) -> list[DepthMap]:
    views, neighbours = list(data.facets.views), Neighbours(data.facets)

    def small(view: View) -> Picture:
        return data.small_facet(view, megapixels)

    def depth_map(index: int) -> DepthMap:
        near, typical, far = depth_range(data.facets, index)
        picture, others = small(views[index]), neighbours.of(index, typical, _NEIGHBOURS)
        if not others:
            ones = np.ones(picture.colour.shape[:2], np.float32)
            return DepthMap(picture, ones / float(typical), ones, 0.05 / float(typical))
        return estimate_depth(picture, list(map(small, others)), near, far, data.device)

    chosen = map(views.index, well_spread(views, min(anchors, len(views))))
    return parallel_map(depth_map, chosen, min(data.threads, threads_for(2e9 * megapixels)))


def _subject(picture: Picture, doubtful: bool = False) -> Bools:
    """The pixels that need a Gaussian, and on request those that may."""
    shown = cv2.cvtColor(picture.colour, cv2.COLOR_RGB2GRAY) > _BLACK if picture.alpha is None else picture.solid
    if doubtful and picture.doubtful is not None:
        shown = shown | (picture.doubtful > 0)
    return shown if picture.known is None else shown & (picture.known > 0)


def _cover_surfaces(maps: list[DepthMap], sure: list[Bools], count: int, plain: float) -> Seeds:
    """Each surface once, however many photos saw it, and more densely where it has detail than the `plain` need."""
    parts: list[Seeds] = []
    needs, thresholds = [], []
    # Confirmed depths first. Guesses then go only where a photo would otherwise see nothing at all.
    for guessing in (False, True):
        for one, trusted in zip(maps, sure, strict=True):
            clearance, pixels = one.clearance(_near_view(one, parts))
            covered = np.zeros(trusted.size, np.uint8)
            covered[pixels[np.abs(clearance) < (np.inf if guessing else 2)]] = 1
            new = cv2.morphologyEx(covered.reshape(trusted.shape), cv2.MORPH_CLOSE, _SQUARE) == 0
            new &= _subject(one.picture) & ~trusted if guessing else trusted
            pixel_size = 1 / (one.nearness[new] * one.picture.camera.lens.focal[0])
            parts.append(Seeds(one.points(new), one.picture.colour[new], pixel_size))
            needs.append((plain + _detail(one.picture)[new]) * (_GUESS_SHARE if guessing else 1))
            rows, columns = np.nonzero(new)
            thresholds.append((0.7548776662 * columns + 0.5698402910 * rows) % 1)  # spreads any share evenly
    need, everything = np.concatenate(needs), _joined(parts)
    chance = np.minimum(need * count / max(need.sum(), 1), 1)
    return everything._replace(spacing=everything.spacing / np.sqrt(chance)).only(np.concatenate(thresholds) < chance)


def _near_view(one: DepthMap, parts: list[Seeds]) -> Floats:
    """The points of the parts that reach into this photo, judged by a sample: in a large site, few do."""
    camera = one.picture.camera
    near = [part.points for part in parts if camera.frames(*camera.see(part.points[::37])).any()]
    return np.concatenate([np.zeros((0, 3), np.float32), *near])


def _detail(picture: Picture) -> Floats:
    grey = cv2.cvtColor(picture.colour, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.asarray(cv2.blur(np.abs(grey - cv2.blur(grey, (3, 3))), (3, 3)), np.float32)


def _in_free_space(points: Floats, maps: list[DepthMap], sure: list[Bools]) -> Bools:
    """Points that more photos see straight through than agree with."""
    against = np.zeros(len(points), int)
    for one, trusted in zip(maps, sure, strict=True):
        clearance, pixels = one.clearance(points)
        against += trusted.ravel()[pixels] * ((clearance > 3).astype(int) - (np.abs(clearance) < 1.5))
    return against > 0


def _unseen_sparse_points(data: Dataset, maps: list[DepthMap], most: int) -> Seeds:
    """In a large capture the depth maps do not reach everywhere, and alignment's points fill in."""
    points, unseen = data.scene.cloud.points, np.ones(len(data.scene.cloud), bool)
    for one in maps:
        unseen[unseen] = ~(one.clearance(points[unseen])[0] > -3)  # outside the picture, or hidden
    rows = np.flatnonzero(unseen)
    rows = rows[:: 1 + len(rows) // max(most, 1)]
    distance = np.full(len(rows), np.inf)
    for position in data.scene.positions[:: 1 + len(data) // 200]:
        distance = np.minimum(distance, np.linalg.norm(points[rows] - position, axis=1))
    spacing = 3 * np.maximum(distance, 0.01 * data.depth) / maps[0].picture.camera.lens.focal[0]
    return Seeds(points[rows], recoloured(data, rows), spacing)


def _skirt(data: Dataset, maps: list[DepthMap]) -> Seeds:
    """A few large, soft Gaussians that carry each photo's edge colours outward, where no photo looked.

    Without them, a viewer who steps a little past the cameras sees a ragged black border.
    """
    skirt = _joined([_beyond_edges(one) for one in maps])
    for view in data.scene.views:
        skirt = skirt.only(~view.camera.frames(*view.camera.see(skirt.points)))
    sizes = np.round(np.log2(skirt.spacing))[:, None]
    first = np.unique(np.hstack([sizes, np.round(skirt.points / 2**sizes)]), axis=0, return_index=True)[1]
    return Seeds(skirt.points[first], skirt.colours[first], 1.3 * skirt.spacing[first])


def _beyond_edges(one: DepthMap) -> Seeds:
    camera, size = one.picture.camera, np.array(one.nearness.shape[::-1])
    across, down = np.ceil(size * _SKIRT_CELLS / size.max()).astype(int).tolist()

    def coarse(layer: Floats | Bytes) -> Floats:
        small = cv2.resize(layer, (across, down), interpolation=cv2.INTER_AREA)
        return np.pad(small.astype(np.float32), [(_SKIRT_MARGIN,) * 2] * 2 + [(0, 0)] * (layer.ndim - 2), "edge")

    y, x = np.nonzero(coarse(_subject(one.picture).astype(np.float32)) > 0.9)
    depth = 1.1 / np.asarray(cv2.erode(coarse(one.nearness), _SQUARE), np.float32)[y, x]  # behind everything nearby
    points = camera.points_at((np.stack([x, y], 1) + 0.5 - _SKIRT_MARGIN) * size / (across, down), depth)
    colours = cv2.blur(coarse(one.picture.colour), (3, 3))[y, x].astype(np.uint8)
    return Seeds(points, colours, depth * size.max() / _SKIRT_CELLS / camera.lens.focal[0])
