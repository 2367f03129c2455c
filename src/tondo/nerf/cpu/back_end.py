"""The CPU's back end."""

from functools import cached_property

import numpy as np

from tondo.arrays import Bytes, Floats, Ints
from tondo.kernels.lanes import WIDTH
from tondo.kernels.memory import aligned_zeros
from tondo.kernels.pool import THREADS, launch
from tondo.nerf.cpu.buffers import SHARE, Desks, Gradients, Networks
from tondo.nerf.cpu.grid import update
from tondo.nerf.cpu.trace import probe, trace
from tondo.nerf.formulas import stepped
from tondo.nerf.layout import RESULT_ROWS, START_OF, Plan


class CpuBackEnd:
    def __init__(self, levels: Ints, arrays: dict[str, Floats]) -> None:
        self._levels, self._arrays = levels, {name: _aligned(array) for name, array in arrays.items()}
        self._desks, self._gradients = Desks.for_threads(THREADS), Gradients.for_rays(SHARE)

    def arrays(self) -> dict[str, Floats]:
        return self._arrays

    def densities(self, positions: Floats) -> Floats:
        padded = _padded(positions, WIDTH)
        found = np.empty(padded.shape[1], np.float32)
        launch(probe, _seats(), self._networks(np.zeros(0, np.uint8)), padded, self._desks, found)
        return found[: positions.shape[1]]

    def follow(self, rays: Floats, live: Bytes, plan: Plan) -> Floats:
        padded, networks = _padded(rays, SHARE), self._networks(live)
        results, shares = np.zeros((RESULT_ROWS, padded.shape[1]), np.float32), padded.shape[1] // SHARE
        if plan.rate and len(self._gradients.counts) != shares:
            self._gradients = Gradients.for_rays(padded.shape[1])
        launch(trace, _seats(), networks, padded, plan, self._desks, self._gradients, results)
        if plan.rate:
            launch(update, _seats(), networks, self._arrays["grid_moments"], self._gradients, self._sums, plan.rate)
            weights, moments = self._arrays["weights"], self._arrays["weight_moments"]
            gradient = self._gradients.weights.sum(0).reshape(weights.shape)
            weights[:], moments[0], moments[1] = stepped(gradient, weights, moments[0], moments[1], plan.rate)
            self._gradients.weights.fill(0)
        return results[:, : rays.shape[1]]

    def _networks(self, live: Bytes) -> Networks:
        return Networks(self._levels, self._arrays["grids"], self._arrays["weights"].reshape(-1), live)

    @cached_property
    def _sums(self) -> Floats:
        return aligned_zeros((THREADS, int(np.diff(self._levels[:, START_OF]).max())))


def _aligned(array: Floats) -> Floats:
    copy = aligned_zeros(array.shape)
    copy[:] = array
    return copy


def _padded(columns: Floats, multiple: int) -> Floats:
    """A ray of zeros has no length, and so finds and teaches nothing."""
    spare = -columns.shape[1] % multiple
    return np.ascontiguousarray(np.pad(columns, ((0, 0), (0, spare))) if spare else columns, np.float32)


def _seats() -> Ints:
    """A counter from which each thread takes the number of its own part of an array."""
    return np.zeros(1, np.int64)
