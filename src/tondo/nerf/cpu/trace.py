"""Following rays through the field and, in a step, back again as far as the gradients of the features."""

import math

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.kernels.compile import inlined, kernel
from tondo.kernels.lanes import WIDTH, repeat
from tondo.kernels.memory import claim, claimed, load, store
from tondo.nerf.cpu.buffers import (
    COLUMNS,
    D_FEATURES,
    MOST_BLOCKS,
    OUTER,
    SHARE,
    Desks,
    Gradients,
    Networks,
    put,
    three_rows,
)
from tondo.nerf.cpu.grid import encode
from tondo.nerf.cpu.layers import base_backward, base_forward, density_at
from tondo.nerf.cpu.march import criticise, march
from tondo.nerf.cpu.shade import aim_backward, colour_backward, colour_forward, composite, composite_backward
from tondo.nerf.layout import MAIN, Plan

_PROBED_AT_ONCE = 4096


@inlined
def _teach(networks: Networks, network: int, work: Floats, samples: Floats, end: int, d_weights: Floats) -> None:
    """Go back through a proposal, from the gradients of its listed samples' outputs."""
    store(samples, (D_FEATURES, end), repeat(0.0))
    for start in range(COLUMNS[network], end, MOST_BLOCKS * WIDTH):
        blocks = range(min(math.ceil((end - start) / WIDTH), MOST_BLOCKS))
        for block in blocks:
            encode(networks, network, three_rows(samples, 0, start + block * WIDTH), work, block)
        base_forward(networks, network, work, blocks)
        for block in blocks:
            put(work, block, OUTER, load(samples, (D_FEATURES, start + block * WIDTH)))
        base_backward(networks, network, work, blocks, d_weights, samples, start)


@kernel
def trace(
    tickets: Ints,
    seats: Ints,
    networks: Networks,
    rays: Floats,
    plan: Plan,
    desks: Desks,
    gradients: Gradients,
    results: Floats,
) -> None:
    seat, starts, ends = claim(seats, 1), np.zeros(WIDTH + 1, np.int64), np.zeros(len(COLUMNS), np.int64)
    work, kept, waiting = desks.work[seat], desks.kept[seat], desks.waiting[seat]
    desk = Desks(work, desks.edges[seat], desks.thickness[seat], desks.clear[seat], desks.spare[seat], waiting, kept)
    for share in claimed(tickets, rays.shape[1] // SHARE):
        samples, d_weights = gradients.samples[share * (plan.rate > 0)], gradients.weights[share * (plan.rate > 0)]
        for network in range(len(COLUMNS)):
            ends[network] = COLUMNS[network]
        for first in range(share * SHARE, (share + 1) * SHARE, WIDTH):
            for lane in range(WIDTH):
                starts[lane + 1] = march(networks, rays, first + lane, desk, plan, starts[lane])
                for network in range(MAIN * plan.teach):
                    ends[network] = criticise(network, rays, first + lane, desk, plan, samples, ends[network])
            count = starts[WIDTH]
            if not count:
                continue
            blocks = range(math.ceil(count / WIDTH))
            colour_forward(networks, rays, first, work, kept, blocks)
            for lane in range(WIDTH):
                composite(kept, starts[lane], starts[lane + 1], results, first + lane)
            if plan.rate == 0:
                continue
            for lane in range(WIDTH):
                composite_backward(kept, starts[lane], starts[lane + 1], rays, results, first + lane)
            colour_backward(networks.weights, d_weights, work, kept, count, results, first)
            base_backward(networks, MAIN, work, blocks, d_weights, samples, ends[MAIN])
            for block in blocks:
                for axis in range(3):
                    store(samples, (axis, ends[MAIN] + block * WIDTH), load(kept, (axis, block * WIDTH)))
            ends[MAIN] += count
            if plan.aim:
                aim_backward(networks, rays, first, work, kept, count, results)
        for network in range(MAIN * plan.teach):
            _teach(networks, network, work, samples, ends[network], d_weights)
        for network in range(len(COLUMNS) * (plan.rate > 0)):
            gradients.counts[share, network] = ends[network] - COLUMNS[network]


@kernel
def probe(tickets: Ints, seats: Ints, networks: Networks, positions: Floats, desks: Desks, densities: Floats) -> None:
    """The first proposal's density at `positions` (3, N), where N is a multiple of sixteen."""
    work = desks.work[claim(seats, 1)]
    for part in claimed(tickets, math.ceil(len(densities) / _PROBED_AT_ONCE)):
        for at in range(part * _PROBED_AT_ONCE, min((part + 1) * _PROBED_AT_ONCE, len(densities)), WIDTH):
            store(densities, (at,), density_at(networks, 0, three_rows(positions, 0, at), work))
