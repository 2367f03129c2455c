"""How far recovered cameras are from the true ones."""

from dataclasses import dataclass

import numpy as np

from tondo.geometry.transforms import nearest_rotation
from tondo.scene.views import Scene


@dataclass(frozen=True)
class CameraErrors:
    """Positions are in the truth's units, which for a simulation are metres."""

    cameras: int
    median_position: float
    worst_position: float
    median_rotation_degrees: float
    worst_rotation_degrees: float


def compare_cameras(found: Scene, truth: Scene) -> CameraErrors:
    """Photos alone fix neither place, heading nor size, so the best fit of those three (Umeyama's) is removed first."""
    true_cameras = {view.name: view.camera for view in truth.views}
    ours, theirs = [view.camera for view in found.views], [true_cameras[view.name] for view in found.views]
    source, target = (np.array([camera.position for camera in cameras]) for cameras in (ours, theirs))
    source, target = source - source.mean(axis=0), target - target.mean(axis=0)
    truth_from_found = nearest_rotation(target.T @ source)
    scale = (target * (source @ truth_from_found.T)).sum() / (source**2).sum()
    distances = np.linalg.norm(scale * source @ truth_from_found.T - target, axis=1)

    turned, wanted = (np.array([camera.camera_from_world[:3, :3] for camera in cameras]) for cameras in (ours, theirs))
    chords = np.linalg.norm(turned - wanted @ truth_from_found, axis=(1, 2))
    angles = np.degrees(2 * np.arcsin(np.minimum(chords / np.sqrt(8), 1)))
    return CameraErrors(
        len(ours), float(np.median(distances)), float(distances.max()), float(np.median(angles)), float(angles.max())
    )
