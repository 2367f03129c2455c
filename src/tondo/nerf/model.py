"""A finished field, as a `Model`."""

from collections.abc import Callable

import numpy as np

from tondo.arrays import Floats
from tondo.device import CPU, Device
from tondo.geometry.camera import Camera
from tondo.geometry.cloud import Cloud
from tondo.nerf.back_end import BackEnd, back_end_on
from tondo.nerf.field import Field
from tondo.nerf.layout import ALPHA, COLOUR, D_ORIGIN, DEPTH, Plan, grid_levels
from tondo.nerf.pixels import ways_through
from tondo.scene.model import Rendering

_RAYS_AT_ONCE = 2**15 + 128  # not a power of two, or a batch's rows would compete for one set of the cache


class FieldModel:
    """It shows no photo's own appearance: every code is zero."""

    def __init__(self, field: Field, cloud: Callable[[], Cloud], device: Device = CPU) -> None:
        self.field, self.points, self.device = field, cloud, device
        self._back_end: BackEnd | None = None

    def on(self, device: Device) -> "FieldModel":
        return FieldModel(self.field, self.points, device)

    def render(self, camera: Camera) -> Rendering:
        """Depth is the median's, and 0 where less than half of the light is stopped."""
        shape, move = (camera.lens.height, camera.lens.width), self.field.space.field_from_scene
        planes = np.zeros((D_ORIGIN, shape[0] * shape[1]), np.float32)
        for start in range(0, planes.shape[1], _RAYS_AT_ONCE):
            part = planes[:, start : start + _RAYS_AT_ONCE]
            rows, columns = np.divmod(start + np.arange(part.shape[1]), shape[1])
            ways, lengths = ways_through(camera, np.column_stack([columns, rows]) + 0.5, move.rotation)
            part[:] = self.follow(move(camera.position)[:, None], ways)
            part[DEPTH] /= lengths * move.scale
        colour = planes[COLOUR:ALPHA].T + (1 - planes[ALPHA, :, None]) * self.field.backdrop.astype(np.float32)
        return Rendering(
            colour.reshape(*shape, 3).clip(0, 1), planes[DEPTH].reshape(shape), planes[ALPHA].reshape(shape)
        )

    def follow(self, origins: Floats, ways: Floats) -> Floats:
        """Colour, alpha and distance, for rays in the field's frame."""
        field = self.field
        with self.device.unless_full():
            if self._back_end is None:
                learned = {"grids": field.grids, "weights": field.weights}
                self._back_end = back_end_on(self.device, grid_levels(field.space.finest), learned)
            return self._back_end.follow(field.space.batch(origins, ways), field.live, Plan())[:D_ORIGIN]
        self.device, self._back_end = CPU, None
        return self.follow(origins, ways)
