"""From footprints' gradients to new parameters: the backward pass of projection and harmonics, fused with Adam."""

import triton.language as tl

from tondo.kernels.elementary import Real, Reals
from tondo.kernels.gpu import Pointer, bind, items, kernel, part
from tondo.kernels.lanes import WIDTH
from tondo.splat.raster.gpu.gaussian import formulas, harmonics, load_shape, vectors, viewed
from tondo.splat.raster.gpu.records import D_CORRECTIONS, OWN_CHANNELS, enter, load_columns, load_record
from tondo.splat.raster.layout import (
    ABSOLUTE,
    BLENDED,
    CHANNELS,
    COLOUR,
    GAIN,
    LARGEST_RADIUS,
    MEAN,
    MOMENTS,
    OPACITY,
    ROTATION,
    SCALE,
    SHIFT,
    STATISTICS,
    TURN,
    H,
)
from tondo.training import adam as optimiser

add, dot, dots, only, times = vectors.add, vectors.dot, vectors.dots, vectors.only, vectors.times
adam = bind(optimiser).adam
basis, basis_backward, sight_line = harmonics.basis, harmonics.basis_backward, formulas.sight_line
footprint_backward, place_backward = formulas.footprint_backward, formulas.place_backward
penalised, scaled_axes, shaken = formulas.penalised, formulas.scaled_axes, formulas.shaken
step_statistics, shown_backward = formulas.step_statistics, formulas.shown_backward


@part
def _step(table: Reals, column: tl.constexpr, gradients: Reals, rate: Real, betas: Reals) -> Reals:
    """Adam on several columns, which returns their old values. Every load comes first, so that their waits overlap."""
    values, first, second, stride, active = table
    count: tl.constexpr = len(gradients)
    old = load_columns(values, stride, column, count, active)
    firsts = load_columns(first, stride, column, count, active)
    seconds = load_columns(second, stride, column, count, active)
    for index in tl.static_range(count):
        direction, new_first, new_second = adam(gradients[index], firsts[index], seconds[index], betas)
        at = (column + index) * stride
        tl.store(values + at, old[index] - direction * rate, active)
        tl.store(first + at, new_first, active)
        tl.store(second + at, new_second, active)
    return old


@kernel
def update(
    values: Pointer,
    first: Pointer,
    second: Pointer,
    statistics: Pointer,
    stride: int,
    count: int,
    camera: Reals,
    width: int,
    height: int,
    coefficients: int,
    rates: Reals,
    betas: Reals,
    only_visible: int,
    footprints: Pointer,
    gradients: Pointer,
    halted: Pointer,
    ledger: Pointer,
    each: tl.constexpr,
) -> None:
    """One Adam step on every Gaussian. `rates` are the floats of a Rates."""
    mean_rate, per_distance, scale_rate, turn_rate, opacity_rate, colour_rate, band_rate = rates[:7]
    row, columns = items(each), tl.cast(stride, tl.int64)
    real = row < count * (1 - tl.load(halted))
    d = load_record(gradients, row, 0, CHANNELS + 4, real)
    blended = d[BLENDED] > 0.0
    active = real & (blended.to(tl.int32) >= only_visible)
    if tl.max(active.to(tl.int32)) == 0:
        return
    table = values + row, first + row, second + row, columns, active
    gaussian, size = (
        load_shape(values + row, columns, active),
        (tl.cast(width, tl.float32), tl.cast(height, tl.float32)),
    )
    point, axes, _, shape, _, half, _, visible = viewed(gaussian, row, camera, size)
    direction, nearness = sight_line(point, camera[0])

    moments, d_depth = d[MOMENTS:ABSOLUTE], d[CHANNELS + 3]
    d_pixel, d_point, d_log_scales, torque = footprint_backward(point, axes, camera[2], shape, moments, d_depth)
    d_mean, d_wxyz, d_turn = place_backward(point, gaussian[2], camera[0], d_point, torque)
    d_log_scales, d_logit = penalised(only(blended, d_log_scales), gaussian[1], d[H], gaussian[3], rates[7:])
    _step(table, SCALE, d_log_scales, scale_rate, betas)
    _step(table, ROTATION, (tl.where(blended, d_wxyz[0], 0.0),) + only(blended, d_wxyz[1:]), turn_rate, betas)  # noqa: RUF005
    _step(table, OPACITY, (d_logit,), opacity_rate, betas)

    so_far = load_columns(statistics + row, columns, 0, STATISTICS, active)
    gained = step_statistics(d_pixel, d[ABSOLUTE : BLENDED + 1], shape, half, visible, size)
    for column in tl.static_range(STATISTICS):
        total = (
            tl.maximum(so_far[column], gained[column]) if column == LARGEST_RADIUS else so_far[column] + gained[column]
        )
        tl.store(statistics + row + column * columns, total, active)

    colour = load_record(footprints, row, OWN_CHANNELS, 3, blended)
    d_colour: Reals = ()
    for channel in tl.static_range(3):
        d_sum, d_gain = shown_backward(colour[channel], camera[3][channel], d[CHANNELS + channel], blended)
        d_colour += (d_sum,)
        enter(ledger, D_CORRECTIONS + GAIN + channel, d_gain)
        enter(ledger, D_CORRECTIONS + TURN + channel, tl.where(blended, d_turn[channel], 0.0))
    weights = basis(direction)
    d_weights: Reals = ()
    for index in tl.static_range(16):
        d_weight = tl.zeros((each,), tl.float32)
        if index < coefficients:
            rate = band_rate if index > 0 else colour_rate
            d_weight = dot(d_colour, _step(table, COLOUR + 3 * index, times(d_colour, weights[index]), rate, betas))
        d_weights += (d_weight,)

    d_mean = only(blended, add(d_mean, times(basis_backward(direction, d_weights), nearness)))
    _step(table, MEAN, d_mean, mean_rate + per_distance / nearness, betas)
    d_shift = dots(camera[0], d_mean)
    for axis in tl.static_range(3):
        enter(ledger, D_CORRECTIONS + SHIFT + axis, d_shift[axis])


@kernel
def shake(
    values: Pointer,
    stride: int,
    count: int,
    noise: Pointer,
    blocks: int,
    offset: int,
    strength: float,
    halted: Pointer,
    each: tl.constexpr,
) -> None:
    """Move nearly clear Gaussians as 3DGS-MCMC does. `noise` is read as (blocks, 3, 16), as the CPU reads it."""
    row, columns = items(each), tl.cast(stride, tl.int64)
    real = row < count * (1 - tl.load(halted))
    mean, log_scales, wxyz, opacity = load_shape(values + row, columns, real)
    deviates = load_columns(noise + (row // WIDTH + offset) % blocks * 3 * WIDTH + row % WIDTH, WIDTH, 0, 3, real)
    moved = add(mean, shaken(scaled_axes(log_scales, wxyz), opacity, deviates, strength))
    for axis in tl.static_range(3):
        tl.store(values + row + (MEAN + axis) * columns, moved[axis], real)
