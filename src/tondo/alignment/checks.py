"""Whether a model deserves belief. A small reprojection error proves little: mappers discard what does not fit."""

import numpy as np
import pycolmap

from tondo.alignment.database import Evidence
from tondo.arrays import Floats

_AGREES_PX = 2.5
_FEWEST_POINTS = 12  # that a placed photo must see
_LEAST_AGREEMENT = 0.5  # of one photo's matches
_SAMPLED_MATCHES = 100


def agreement(model: pycolmap.Reconstruction, evidence: Evidence) -> float:
    """The share of the matches between placed photos that their cameras explain."""
    explained, matched = _explained(model, evidence)
    return float(explained.sum() / max(matched.sum(), 1))


def doubtful_photos(model: pycolmap.Reconstruction, evidence: Evidence) -> list[int]:
    """Placed photos that see too few points, have an impossible lens, or contradict most of their own matches."""
    explained, matched = _explained(model, evidence)
    return [
        number - 1
        for number in sorted(model.reg_image_ids())
        if (image := model.image(number)).num_points3D < _FEWEST_POINTS
        or image.camera.has_bogus_params(0.1, 30.0, 10.0)
        or explained[number - 1] < _LEAST_AGREEMENT * matched[number - 1]
    ]


def mixed_focals(model: pycolmap.Reconstruction) -> bool:
    """Whether some photo fits its points far better at a focal length that is clearly not its lens's."""
    options = pycolmap.AbsolutePoseRefinementOptions(refine_focal_length=True, max_num_iterations=10)
    for image in map(model.image, model.reg_image_ids()):
        seen = image.get_observation_points2D()
        seen = seen[:: 1 + len(seen) // _SAMPLED_MATCHES]
        if len(seen) < _SAMPLED_MATCHES / 3:
            continue
        pixels = np.array([point.xy for point in seen])
        points = np.array([model.point3D(point.point3D_id).xyz for point in seen])
        own = pycolmap.Camera(image.camera.todict())
        fit = pycolmap.refine_absolute_pose(
            image.cam_from_world(), pixels, points, np.ones(len(seen), bool), own, options
        )
        if fit and abs(own.mean_focal_length() / image.camera.mean_focal_length() - 1) > 0.02:
            before = np.linalg.norm(image.camera.img_from_cam(image.cam_from_world() * points) - pixels, axis=1)
            after = np.linalg.norm(own.img_from_cam(fit["cam_from_world"] * points) - pixels, axis=1)
            if np.median(after) < 0.75 * np.median(before):
                return True
    return False


def _explained(model: pycolmap.Reconstruction, evidence: Evidence) -> tuple[Floats, Floats]:
    """For each photo, how many of its matches with placed photos lie on their epipolar lines, and how many it has."""
    explained, matched = np.zeros((2, len(evidence.shots)))
    images = {number - 1: model.image(number) for number in model.reg_image_ids()}
    for (first, second), matches in evidence.matches.items():
        if first in images and second in images:
            one, other, sample = images[first], images[second], matches[:: 1 + len(matches) // _SAMPLED_MATCHES]
            here = one.camera.cam_from_img(evidence.features[first].pixels[sample[:, 0]].astype(float))
            there = other.camera.cam_from_img(evidence.features[second].pixels[sample[:, 1]].astype(float))
            essential = pycolmap.essential_matrix_from_pose(other.cam_from_world() * one.cam_from_world().inverse())
            squared = np.array(pycolmap.compute_squared_sampson_error(here, there, essential))
            limit = _AGREES_PX**2 / (one.camera.mean_focal_length() * other.camera.mean_focal_length())
            explained[[first, second]] += len(matches) * np.mean(squared < limit)
            matched[[first, second]] += len(matches)
    return explained, matched
