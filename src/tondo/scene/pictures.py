"""Photos made ready to learn from: reduced, and with the lens's distortion removed."""

from dataclasses import dataclass

from tondo.arrays import Bytes
from tondo.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class Picture:
    """What an ideal pinhole `camera` would have seen."""

    camera: Camera
    colour: Bytes  # (H, W, 3) sRGB, already multiplied by alpha: as it looks over black
    alpha: Bytes | None = None  # (H, W); 0 where nothing is there
    known: Bytes | None = None  # (H, W); 0 where the pixel must be ignored, otherwise 255
