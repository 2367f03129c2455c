"""The UVs that a mesh's file holds."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from tondo.arrays import Floats
from tondo.formats.shapes.glb import load_parts
from tondo.geometry.limits import within_limits
from tondo.geometry.shape import Shape


def read_uv(path: Path, shape: Shape) -> tuple[Shape, Floats] | None:
    """`shape`, which was read from `path`, with its faces in the order of their UVs (F, 3, 2). Those run from the
    top left. None unless every face has them."""
    try:
        parts: list[tuple[Any, Floats]] = [own for own in _parts(path) if isinstance(own[0], trimesh.Trimesh)]
        uv = np.concatenate([np.asarray(part.visual.uv, float)[part.faces[:, _turn(place)]] for part, place in parts])
        corners = np.vstack([own.triangles[:, _turn(place)] @ place[:3, :3].T + place[:3, 3] for own, place in parts])
    except Exception:  # none, or damaged, and trimesh fails in many ways; the shape itself has been read
        return None
    assert shape.faces is not None
    sound = within_limits(uv) and within_limits(corners) and np.ptp(corners, axis=(0, 1)).any()
    if uv.shape != (len(shape.faces), 3, 2) or not sound:
        return None
    # `shape` has the file's unit and origin applied.
    points, used = corners.reshape(-1, 3), shape.points[np.unique(shape.faces)]
    points = (points - points.min(axis=0)) * (np.ptp(used, axis=0).max() / np.ptp(points, axis=0).max())
    return Shape(points + used.min(axis=0), np.arange(len(points)).reshape(-1, 3)), uv * [1, -1] + [0, 1]


def _parts(path: Path) -> list[tuple[Any, Floats]]:
    kind = path.suffix.lower()
    if kind in (".glb", ".gltf"):
        return load_parts(path, materials=True)[1]
    scene: Any = trimesh.load_scene(path, process=False, skip_materials=True) if kind in (".obj", ".ply") else None
    return [(part, np.eye(4)) for part in scene.geometry.values()] if scene else []


def _turn(place: Floats) -> slice:
    return slice(None, None, 1 if np.linalg.det(place[:3, :3]) > 0 else -1)
