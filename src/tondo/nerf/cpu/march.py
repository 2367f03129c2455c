"""Along one ray: placing each network's samples, finding their densities, and what the proposals got wrong."""

import numpy as np

from tondo.arrays import Floats
from tondo.kernels.compile import inlined
from tondo.kernels.elementary import Reals
from tondo.kernels.lanes import WIDTH, exp, lane_numbers, minimum, repeat, total, where
from tondo.kernels.memory import gather, load, store
from tondo.kernels.ragged import how_many, load_one, running_totals
from tondo.nerf.cpu.buffers import LENGTH, NUMBER, Desks, Networks, append, formulas, three_rows
from tondo.nerf.cpu.layers import density_at
from tondo.nerf.layout import JITTER, MAIN, NEAREST, OPAQUE, ORIGIN, THICKEST, WAY, Plan

distance_at, position_of, cell_of = formulas.distance_at, formulas.position_of, formulas.cell_of
_LEAST_GRADIENT = 1e-5


@inlined
def _placed(rays: Floats, ray: int, edges: Floats, network: int, at: int) -> tuple[Reals, Reals]:
    """Sixteen samples' positions, then their distances and lengths."""
    course = rays[NEAREST, ray], rays[NEAREST + 1, ray], rays[NEAREST + 2, ray], rays[NEAREST + 3, ray]
    near, far = distance_at(load(edges, (network, at)), course), distance_at(load(edges, (network, at + 1)), course)
    middle = 0.5 * (near + far)
    x, y = rays[ORIGIN, ray] + middle * rays[WAY, ray], rays[ORIGIN + 1, ray] + middle * rays[WAY + 1, ray]
    return position_of((x, y, rays[ORIGIN + 2, ray] + middle * rays[WAY + 2, ray])), (middle, far - near)


@inlined
def _resample(desk: Desks, network: int, jitter: float, plan: Plan) -> None:
    """Place a network's edges so that equal shares of the last one's weight, with the padding, lie between them."""
    edges, spare, count = desk.edges, desk.spare, plan.samples[network]
    if network == 0:
        for at in range(0, count + 1, WIDTH):
            store(edges, (0, at), minimum((lane_numbers() + at + jitter) / (count + 1), 1.0))
        return
    last, bins = network - 1, plan.samples[network - 1]
    for at in range(0, bins + 1, WIDTH):
        store(spare, (0, at), 1.0 - load(desk.clear, (last, at)) + (lane_numbers() + at) * (plan.padding / bins))
    for at in range(0, bins, WIDTH):
        width = load(edges, (last, at + 1)) - load(edges, (last, at))
        store(spare, (1, at), width / (load(spare, (0, at + 1)) - load(spare, (0, at))))
    step, one = spare[0, bins] / (count + 1), 0
    for at in range(0, count + 1, WIDTH):
        wanted = (minimum(lane_numbers() + at, count) + jitter) * step
        most = (min(at + WIDTH - 1, count) + jitter) * step
        found, one = repeat(0.0), max(one - 1, 0)
        while one < bins and spare[0, one] <= most:
            past = wanted - load_one(spare, (0, one))
            found = where(past > -1e-6, load_one(edges, (last, one)) + past * load_one(spare, (1, one)), found)
            one += 1
        store(edges, (network, at), found)


@inlined
def _survey(networks: Networks, network: int, rays: Floats, ray: int, desk: Desks, plan: Plan) -> None:
    """Each sample's thickness. Those in empty space, or behind something opaque, are not looked up."""
    waiting, count, queued, depth = desk.waiting, plan.samples[network], 0, 0.0
    for at in range(0, count, WIDTH):
        store(desk.thickness, (network, at), repeat(0.0))
    for at in range(0, count, WIDTH):
        position, (_, length) = _placed(rays, ray, desk.edges, network, at)
        live = (gather(networks.live, (0,), cell_of(position)) > 0.0) & (length > 0.0)
        append(waiting, queued, live, (*position, length, lane_numbers() + at))
        queued += how_many(live)
        while queued >= (1 if at + WIDTH == count else WIDTH):
            density, taken = density_at(networks, network, three_rows(waiting, 0, 0), desk.work), min(queued, WIDTH)
            thickness = where(lane_numbers() < taken, minimum(density * load(waiting, (LENGTH, 0)), THICKEST), 0.0)
            store(waiting, (LENGTH, 0), thickness)
            for lane in range(taken):
                desk.thickness[network, np.uint32(waiting[NUMBER, lane])] = waiting[LENGTH, lane]
            depth, queued = depth + total(thickness), queued - taken
            if depth > OPAQUE + 0.01:
                return
            for row in range(NUMBER + 1):
                store(waiting, (row, 0), load(waiting, (row, WIDTH)))


@inlined
def march(networks: Networks, rays: Floats, ray: int, desk: Desks, plan: Plan, at_kept: int) -> int:
    """Add the samples that are worth shading to the desk's list, and return its new length."""
    for network in range(len(plan.samples)):
        _resample(desk, network, rays[JITTER + network, ray], plan)
        _survey(networks, network, rays, ray, desk, plan)
        desk.clear[network, 0], before = 1.0, repeat(0.0)
        for at in range(0, plan.samples[network], WIDTH):
            thickness = load(desk.thickness, (network, at))
            depth, before = before + running_totals(thickness), before + total(thickness)
            store(desk.clear, (network, at + 1), where(depth > OPAQUE, 0.0, exp(-depth)))
    for at in range(0, plan.samples[MAIN], WIDTH):
        chosen = load(desk.clear, (MAIN, at)) - load(desk.clear, (MAIN, at + 1)) > plan.faint
        position, (distance, _) = _placed(rays, ray, desk.edges, MAIN, at)
        near, far = load(desk.edges, (MAIN, at)), load(desk.edges, (MAIN, at + 1))
        about = load(desk.thickness, (MAIN, at)), repeat(ray % WIDTH), distance, 0.5 * (near + far), far - near
        append(desk.kept, at_kept, chosen, position + about)
        at_kept += how_many(chosen)
    return at_kept


@inlined
def _shortfall(weight: float, bound: float) -> float:
    """The gradient for `bound` of max(weight − bound, 0)² / weight."""
    return -2.0 * max(weight - bound, 0.0) / (weight + 1e-7)


@inlined
def criticise(network: int, rays: Floats, ray: int, desk: Desks, plan: Plan, samples: Floats, end: int) -> int:
    """List a proposal's samples with the gradients of their outputs, from `end` on, and return the new end.

    Its weight must cover the main network's on every stretch of the ray, and beyond the last.
    """
    edges, clear, spare, count = desk.edges, desk.clear, desk.spare, plan.samples[network]
    for at in range(0, count + 1, WIDTH):
        store(spare, (0, at), repeat(0.0))
    low = high = 0
    for own in range(plan.samples[MAIN]):
        while low < count - 1 and edges[network, low + 1] <= edges[MAIN, own]:
            low += 1
        while high < count and edges[network, high] < edges[MAIN, own + 1]:
            high += 1
        push = _shortfall(clear[MAIN, own] - clear[MAIN, own + 1], clear[network, low] - clear[network, high])
        spare[0, low] += push * clear[network, low]
        spare[0, high] -= push * clear[network, high]
    spare[0, count] += _shortfall(clear[MAIN, plan.samples[MAIN]], clear[network, count]) * clear[network, count]
    behind = repeat(0.0)
    for at in range(count - WIDTH, -1, -WIDTH):
        pushes = load(spare, (0, at + 1))
        behind += total(pushes)
        gradient = (running_totals(pushes) - pushes - behind) * load(desk.thickness, (network, at))
        chosen = abs(gradient) > _LEAST_GRADIENT
        if how_many(chosen):
            append(samples, end, chosen, (*_placed(rays, ray, edges, network, at)[0], gradient))
            end += how_many(chosen)
    return end
