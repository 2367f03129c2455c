"""What every reconstruction method offers, so that scoring and reports are written once."""

from dataclasses import dataclass
from typing import Protocol

from tondo.arrays import Floats
from tondo.device import Device
from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud


@dataclass(frozen=True, eq=False)
class Rendering:
    """`colour` (H, W, 3) from 0 to 1 over black, `depth` (H, W) as `Camera.see` has it or 0, and `alpha` (H, W)."""

    colour: Floats
    depth: Floats
    alpha: Floats


class Model(Protocol):
    def render(self, camera: Camera) -> Rendering:
        """The view through an ideal lens, in the scene's frame."""

    def on(self, device: Device) -> "Model":
        """The same model, rendered there."""

    def points(self) -> Cloud:
        """Points that stand for the model."""
