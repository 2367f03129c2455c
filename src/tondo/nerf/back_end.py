"""What a field needs from a device."""

from typing import Protocol

from tondo.arrays import Bytes, Floats, Ints
from tondo.device import Device
from tondo.nerf.layout import Plan


class BackEnd(Protocol):
    """Owns `grids` and `weights` and, if it is to learn, `grid_moments` and `weight_moments`."""

    def arrays(self) -> dict[str, Floats]:
        """They may change at the next step."""

    def densities(self, positions: Floats) -> Floats:
        """The first proposal's, at `positions` (3, N)."""

    def follow(self, rays: Floats, live: Bytes, plan: Plan) -> Floats:
        """Render a batch through the `live` cells, and learn from it if the plan says so. `layout` has the rows."""


def back_end_on(device: Device, levels: Ints, arrays: dict[str, Floats]) -> BackEnd:
    if device.card:
        from tondo.kernels.gpu import CARD
        from tondo.nerf.gpu.back_end import TorchBackEnd
        from tondo.nerf.gpu.grid import encode

        return TorchBackEnd(levels, arrays, encode, CARD)
    from tondo.nerf.cpu.back_end import CpuBackEnd

    return CpuBackEnd(levels, arrays)
