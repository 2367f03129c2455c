"""A lens at a place."""

from dataclasses import dataclass

from tondo.arrays import Floats
from tondo.geometry.lens import Lens


@dataclass(frozen=True, eq=False)
class Camera:
    """`camera_from_world` is a rigid 4×4 matrix in float64."""

    lens: Lens
    camera_from_world: Floats

    @property
    def position(self) -> Floats:
        return -self.camera_from_world[:3, 3] @ self.camera_from_world[:3, :3]

    @property
    def forward(self) -> Floats:
        return self.camera_from_world[2, :3]
