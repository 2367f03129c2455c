"""Photos with their cameras, and the points that tie them together."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tondo.arrays import Floats, Ints
from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud


@dataclass(frozen=True, eq=False)
class View:
    """One placed photo. `name` is its path below `images/`, with forward slashes, and is the key for everything."""

    name: str
    camera: Camera
    photo: Path
    mask: Path | None = None  # black means "ignore this pixel"
    silhouette: Path | None = None  # black means "nothing is here"


@dataclass(frozen=True, eq=False)
class Sightings:
    """One row for each time a photo saw a point: `point` (M,) and `view` (M,) are indices, `pixel` is (M, 2)."""

    point: Ints
    view: Ints
    pixel: Floats


@dataclass(frozen=True, eq=False)
class Scene:
    """Views in name order. Add `origin` (3,) to a position to get the project's own coordinates."""

    views: tuple[View, ...]
    cloud: Cloud
    sightings: Sightings
    origin: Floats
    units: Literal["m"] | None = None
