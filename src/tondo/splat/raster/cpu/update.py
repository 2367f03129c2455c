"""From members' gradients to new parameters: the backward pass of projection and harmonics, fused with Adam."""

import numpy as np

from tondo.arrays import Floats, Ints
from tondo.geometry import vectors as vectors_module
from tondo.kernels import lanes
from tondo.kernels.compile import inlined, kernel
from tondo.kernels.elementary import Real, Reals, bind
from tondo.kernels.lanes import WIDTH, bits, lane_numbers, maximum, repeat, total, where
from tondo.kernels.memory import claimed, load, prefetch, scratch, sixteen_rows, store
from tondo.splat.raster.cpu.buffers import CHUNK, Bins, Table, blocks_of, count_chunks
from tondo.splat.raster.cpu.gaussian import formulas, harmonics, load_axes, load_rotation, load_three, shade, view_block
from tondo.splat.raster.layout import (
    ABSOLUTE,
    BLENDED,
    CHANNELS,
    COLOUR,
    CORRECTIONS,
    GAIN,
    LARGEST_RADIUS,
    MEAN,
    MOMENTS,
    OPACITY,
    ROTATION,
    SCALE,
    SHIFT,
    TURN,
    H,
    Rates,
    Viewpoint,
)
from tondo.training import adam as optimiser

_vectors = bind(vectors_module, lanes, inlined)
add, dots, only, times = _vectors.add, _vectors.dots, _vectors.only, _vectors.times
adam = bind(optimiser, lanes, inlined).adam
sight_line, basis_backward = formulas.sight_line, harmonics.basis_backward
footprint_backward, place_backward = formulas.footprint_backward, formulas.place_backward
penalised, step_statistics = formulas.penalised, formulas.step_statistics
shaken, shown_backward = formulas.shaken, formulas.shown_backward
_GRADIENTS = CHANNELS + 4  # red, green, blue and depth


@kernel
def update(tickets: Ints, table: Table, view: Viewpoint, bins: Bins, rates: Rates, d_corrections: Floats) -> None:
    """One Adam step on every Gaussian. Each chunk leaves its share of the photo's own gradients in `d_corrections`."""
    summed = np.empty((CHUNK, WIDTH), np.float32)
    for chunk in claimed(tickets, count_chunks(table.size)):
        _update_chunk(table, chunk, view, bins, rates, summed, d_corrections)


@inlined
def _add_to(array: Floats, index: tuple[int, ...], value: Real) -> None:
    store(array, index, load(array, index) + value)


@inlined
def _update_chunk(
    table: Table, chunk: int, view: Viewpoint, bins: Bins, rates: Rates, summed: Floats, d_corrections: Floats
) -> None:
    size = min(CHUNK, table.size - chunk * CHUNK)
    for row in range(CHUNK):
        store(summed, (row, 0), repeat(0.0))
    for member in range(bins.starts[chunk, 0], bins.starts[chunk, -1]):
        _add_to(summed, (bins.owners[member] % CHUNK, 0), load(bins.gradients, (member, 0)))

    d, d_photo = scratch(WIDTH), scratch(CORRECTIONS)
    for row in range(CORRECTIONS):
        store(d_photo, (row, 0), repeat(0.0))
    for first in range(0, size, WIDTH):
        any_blended = repeat(0.0)
        for lane in range(WIDTH):
            any_blended += abs(load(summed, (first + lane, 0)))
        if rates.only_visible and not bits(any_blended > 0.0):
            continue
        for lane in range(WIDTH):
            for column in range(_GRADIENTS):
                d[column, lane] = summed[np.uint64(first + lane), column]
        _update_block(table, (chunk * CHUNK + first) // WIDTH, view, rates, d, d_photo)
    for row in range(CORRECTIONS):
        d_corrections[chunk, row] = total(load(d_photo, (row, 0)))


@inlined
def _step(table: Table, block: int, column: int, gradient: Real, rate: Real, rates: Rates, active: Real) -> None:
    at = (block, column, 0)
    for part in (table.values, table.first, table.second):
        prefetch(part, (block + 1, column, 0))
    value, first, second = load(table.values, at), load(table.first, at), load(table.second, at)
    direction, new_first, new_second = adam(gradient, first, second, rates.betas)
    store(table.values, at, where(active, value - direction * rate, value))
    store(table.first, at, where(active, new_first, first))
    store(table.second, at, where(active, new_second, second))


@inlined
def _update_block(table: Table, block: int, view: Viewpoint, rates: Rates, d: Floats, d_photo: Floats) -> None:
    values = table.values
    point, axes, _, shape, _, half, _, visible = view_block(table, block, view)
    blended = load(d, (BLENDED, 0)) > 0.0
    active = blended if rates.only_visible else lane_numbers() < table.size - block * WIDTH
    direction, nearness = sight_line(point, view.rotation)
    d_direction = _update_harmonics(table, block, view, rates, direction, d, d_photo, blended, active)

    moments, d_depth = sixteen_rows(d, (0, 0))[MOMENTS:ABSOLUTE], load(d, (CHANNELS + 3, 0))
    d_pixel, d_point, d_log_scales, torque = footprint_backward(point, axes, view.lens, shape, moments, d_depth)
    wxyz = load_rotation(values, block)
    d_mean, d_wxyz, d_turn = place_backward(point, wxyz, view.rotation, d_point, torque)
    d_mean = add(d_mean, times(d_direction, nearness))
    d_shift = dots(view.rotation, d_mean)

    d_log_scales, d_logit = penalised(
        only(blended, d_log_scales),
        load_three(values, block, SCALE),
        load(d, (H, 0)),
        load(values, (block, OPACITY, 0)),
        (rates.opacity_penalty, rates.scale_penalty),
    )

    mean_rate = rates.mean + rates.mean_per_distance / nearness
    for axis in range(3):
        _add_to(d_photo, (SHIFT + axis, 0), where(blended, d_shift[axis], 0.0))
        _add_to(d_photo, (TURN + axis, 0), where(blended, d_turn[axis], 0.0))
        _step(table, block, MEAN + axis, where(blended, d_mean[axis], 0.0), mean_rate, rates, active)
        _step(table, block, SCALE + axis, d_log_scales[axis], rates.scale, rates, active)
    for part in range(4):
        _step(table, block, ROTATION + part, where(blended, d_wxyz[part], 0.0), rates.rotation, rates, active)
    _step(table, block, OPACITY, d_logit, rates.opacity, rates, active)

    sums, size = sixteen_rows(d, (0, 0))[ABSOLUTE:CHANNELS], (view.width, view.height)
    for column, value in enumerate(step_statistics(d_pixel, sums, shape, half, visible & active, size)):
        so_far = load(table.statistics, (block, column, 0))
        store(
            table.statistics, (block, column, 0), maximum(so_far, value) if column == LARGEST_RADIUS else so_far + value
        )


@inlined
def _update_harmonics(
    table: Table,
    block: int,
    view: Viewpoint,
    rates: Rates,
    direction: Reals,
    d: Floats,
    d_photo: Floats,
    blended: Real,
    active: Real,
) -> Reals:
    """Step the colours, and return the gradient for the line of sight."""
    basis, d_basis, d_colour = scratch(16), scratch(16), scratch(3)
    colour = shade(table.values, block, view, direction, basis)
    for channel in range(3):
        d_sum, d_gain = shown_backward(colour[channel], view.gain[channel], load(d, (CHANNELS + channel, 0)), blended)
        _add_to(d_photo, (GAIN + channel, 0), d_gain)
        store(d_colour, (channel, 0), d_sum)
    for index in range(16):
        store(d_basis, (index, 0), repeat(0.0))
    for index in range(view.harmonics):
        rate = rates.higher_bands if index else rates.colour
        for channel in range(3):
            column, gradient = COLOUR + 3 * index + channel, load(d_colour, (channel, 0))
            _add_to(d_basis, (index, 0), gradient * load(table.values, (block, column, 0)))
            _step(table, block, column, gradient * load(basis, (index, 0)), rate, rates, active)
    d_direction: Reals = basis_backward(direction, sixteen_rows(d_basis, (0, 0)))
    return d_direction


@kernel
def shake(tickets: Ints, table: Table, noise: Floats, offset: int, strength: float) -> None:
    """Move nearly clear Gaussians by their covariance times `noise` (blocks, 3, 16), as 3DGS-MCMC does."""
    for chunk in claimed(tickets, count_chunks(table.size)):
        for block in blocks_of(chunk, table.size):
            axes, opacity = load_axes(table.values, block), load(table.values, (block, OPACITY, 0))
            move = shaken(axes, opacity, load_three(noise, (block + offset) % len(noise), 0), strength)
            for axis in range(3):
                _add_to(table.values, (block, MEAN + axis, 0), move[axis])
