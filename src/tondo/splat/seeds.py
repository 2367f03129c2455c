"""Where the first Gaussians go: on the sparse points, or densely on the surfaces that stereo finds."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from tondo.arrays import Bools, Bytes, Floats
from tondo.geometry.cloud import Cloud
from tondo.geometry.gaussians import Gaussians
from tondo.geometry.harmonics import BAND_0
from tondo.kernels.pool import parallel_map
from tondo.scene.split import well_spread
from tondo.splat.dataset import Dataset
from tondo.splat.growth import logit
from tondo.splat.tune import T
from tondo.stereo.depth import DepthMap, estimate_depth
from tondo.stereo.neighbours import choose_neighbours, depth_range

_LEAST_POINTS = 50
_NEIGHBOURS = 4


def round_gaussians(cloud: Cloud, scales: Floats, opacity: float, degree: int) -> Gaussians:
    harmonics = np.zeros((len(cloud), (degree + 1) ** 2, 3), np.float32)
    harmonics[:, 0] = (cloud.colours / 255 - 0.5) / BAND_0
    return Gaussians(
        means=cloud.points.astype(np.float32),
        log_scales=np.log(scales).astype(np.float32)[:, None].repeat(3, 1),
        wxyz=np.tile(np.float32([1, 0, 0, 0]), (len(cloud), 1)),
        opacity_logits=np.full(len(cloud), logit(opacity), np.float32),
        harmonics=harmonics,
    )


def sparse_seeds(data: Dataset, random: Generator) -> tuple[Cloud, Floats]:
    """The scene's points, or random ones if it has none, and each one's RMS distance to its three nearest."""
    from scipy.spatial import KDTree

    cloud = _recoloured(data) if len(data.scene.cloud) >= _LEAST_POINTS else random_points(data, 100_000, random)
    distances = KDTree(cloud.points).query(cloud.points, k=[2, 3, 4])[0]
    return cloud, np.sqrt((distances**2).mean(1)).clip(1e-4 * data.depth)


def random_points(data: Dataset, count: int, random: Generator) -> Cloud:
    """Grey points throughout what the cameras can see."""
    indices = range(0, len(data), 1 + len(data) // 32)
    parts = []
    for index in indices:
        camera, (near, _, far) = data.scene.views[index].camera, depth_range(data.scene, index)
        x, y, along = random.random((3, 1 + count // len(indices)))
        pixels = np.stack([x * camera.lens.width, y * camera.lens.height], 1)
        parts.append(camera.points_at(pixels, 1 / (along / near + (1 - along) / far)))
    points = np.concatenate(parts)
    return Cloud(points, np.full(points.shape, 128, np.uint8))


def _recoloured(data: Dataset) -> Cloud:
    """A point's stored colour may come from a held-out photo, so take it from a training photo that saw it."""
    scene = data.scene
    colours = np.full((len(scene.cloud), 3), 128, np.uint8)
    points, rows = np.unique(scene.sightings.point, return_index=True)
    if not len(points):
        return scene.cloud
    for index in np.unique(scene.sightings.view[rows]):
        picture, mine = data.picture(int(index)), points[scene.sightings.view[rows] == index]
        pixels, depths = picture.camera.see(scene.cloud.points[mine])
        inside = picture.camera.frames(pixels, depths)
        x, y = pixels[inside].astype(np.intp).T
        colours[mine[inside]] = picture.colour[y, x]
    return replace(scene.cloud, colours=colours)


def stereo_seeds(data: Dataset, count: int, anchors: int, reduction: int) -> tuple[Cloud, Floats]:
    """About `count` points that cover each surface once, closer together where it has detail, and their spacing."""
    maps = _depth_maps(data, anchors, reduction)
    if not maps:
        return Cloud(np.zeros((0, 3)), np.zeros((0, 3), np.uint8)), np.zeros(0)
    confirmed = parallel_map(lambda one: _confirmed(one, maps), maps)
    parts: list[tuple[Floats, Bytes, Floats, Floats, Floats]] = []
    # Sure depths first. Guesses then go only where a photo would otherwise see nothing.
    for guessing in (False, True):
        for one, sure in zip(maps, confirmed, strict=True):
            if guessing:
                one = _filled(one, sure)
            wanted = _subject(one) & ~sure if guessing else sure
            new = wanted & ~_covered(one, [part[0] for part in parts], at_any_depth=guessing)
            footprint = 1 / (one.nearness[new] * one.picture.camera.lens.focal[0])
            need = _detail(one)[new] * (T("guess", 0.3) if guessing else 1.0)
            parts.append((one.points(new), one.picture.colour[new], footprint, need, _dither(new)))
    points, colours, footprint, need, dither = (np.concatenate(column) for column in zip(*parts, strict=True))
    chance = np.minimum(need * count / max(need.sum(), 1e-9), 1)
    kept = dither < chance
    return Cloud(points[kept], colours[kept]), footprint[kept] / np.sqrt(chance[kept])


def _depth_maps(data: Dataset, anchors: int, reduction: int) -> list[DepthMap]:
    scene = data.scene
    positions, axes = scene.positions, np.array([view.camera.forward for view in scene.views])

    def depth_map(index: int) -> DepthMap | None:
        near, typical, far = depth_range(scene, index)
        others = [
            data.picture(int(i), reduction) for i in choose_neighbours(positions, axes, index, typical, _NEIGHBOURS)
        ]
        return estimate_depth(data.picture(index, reduction), others, near, far) if others else None

    chosen = [scene.views.index(view) for view in well_spread(list(scene.views), min(anchors, len(data)))]
    return [one for one in parallel_map(depth_map, chosen) if one]


def _subject(one: DepthMap) -> Bools:
    """The pixels that need a Gaussian: not ignored, not empty, and not as black as the background already is."""
    picture = one.picture
    subject: Bools = (
        cv2.cvtColor(picture.colour, cv2.COLOR_RGB2GRAY) > 6 if picture.alpha is None else picture.alpha > 127
    )
    return subject if picture.known is None else subject & (picture.known > 0)


def _confirmed(one: DepthMap, maps: list[DepthMap]) -> Bools:
    """Pixels that matched well, at a depth that another photo's map shares."""
    sure = _subject(one) & (one.cost < T("cost", 0.6))
    points = one.points(sure)
    others = sorted(maps, key=lambda other: np.linalg.norm(other.picture.camera.position - one.picture.camera.position))
    votes = sum((other.agrees(points, steps=T("agree", 1.0))[0] for other in others[1:5]), np.zeros(len(points), int))
    sure[sure] = (votes >= T("votes", 2)) | ((votes >= 1) & (one.cost[sure] < 0.2))
    return sure


def _filled(one: DepthMap, sure: Bools) -> DepthMap:
    """Unsure pixels take the depth of the sure ones around them."""
    weight = sure.astype(np.float32)
    pyramid = [np.dstack([one.nearness * weight, weight])]
    while min(pyramid[-1].shape[:2]) > 1:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    nearness = np.full(pyramid[-1].shape[:2], one.nearness.min(), np.float32)
    for level in reversed(pyramid):
        coarse = cv2.resize(nearness, level.shape[1::-1])
        nearness = (level[..., 0] + 0.01 * coarse) / (level[..., 1] + 0.01)
    return replace(one, nearness=np.where(sure | (one.cost < T("keepcost", 0.3)), one.nearness, nearness))


def _covered(one: DepthMap, clouds: list[Floats], at_any_depth: bool) -> Bools:
    covered = np.zeros(one.nearness.shape, np.uint8)
    if clouds:
        on_surface, pixels = one.agrees(np.concatenate(clouds), steps=np.inf if at_any_depth else T("cover", 2.0))
        x, y = pixels[on_surface].astype(np.intp).T
        covered[y, x] = 1
    return cv2.morphologyEx(covered, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0


def _detail(one: DepthMap) -> Floats:
    grey = cv2.cvtColor(one.picture.colour, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.asarray(T("floor", 1.0) + cv2.blur(np.abs(grey - cv2.blur(grey, (3, 3))), (3, 3)), np.float32)


def _dither(where: Bools) -> Floats:
    """Thresholds from a low-discrepancy sequence, so that any share of the pixels is evenly spread."""
    rows, columns = np.nonzero(where)
    return (0.7548776662 * columns + 0.5698402910 * rows) % 1
