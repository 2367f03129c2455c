"""The colours of sixteen rays, from the samples that were kept along them, and the way back from the loss."""

import math

import numpy as np

from tondo.arrays import Floats
from tondo.geometry import harmonics
from tondo.kernels import lanes
from tondo.kernels.compile import inlined
from tondo.kernels.elementary import bind
from tondo.kernels.lanes import WIDTH, exp, lane_numbers, repeat, where
from tondo.kernels.memory import gather, load, store
from tondo.nerf.cpu.buffers import (
    BLOCK_ROWS,
    BREADTH,
    CLEAR,
    D_OUTPUT,
    DISTANCE,
    FIRST_COLOUR,
    MIDDLE,
    MOST_BLOCKS,
    OUTER,
    RAY,
    RGB,
    SECOND_COLOUR,
    SHOWN,
    THICKNESS,
    WEIGHT,
    WHICH_RAY,
    Networks,
    fetch,
    formulas,
    put,
    three_rows,
)
from tondo.nerf.cpu.grid import encode, position_gradient
from tondo.nerf.cpu.layers import (
    ADDED_AND_RECTIFIED,
    GATED,
    PLAIN,
    RECTIFIED,
    backward,
    base_forward,
    correlate,
    matrix_of,
    multiply,
)
from tondo.nerf.layout import (
    ALPHA,
    BACKGROUND,
    CODE,
    CODE_SIZE,
    COLOUR,
    D_CODE,
    D_ORIGIN,
    D_WAY,
    DEPTH,
    DISTORTION,
    FROM_BASE,
    FROM_VIEW,
    LAST,
    MAIN,
    ORIGIN,
    SECOND,
    TARGET,
    WAY,
    WIDE,
)

basis, position_backward = bind(harmonics, lanes, inlined).basis, formulas.position_backward
# What the view adds to the first colour layer is found once for each ray, in a block of its own. That block is then a
# matrix, from which a sample picks its ray's column by an input of one 1 and fifteen zeros.
_VIEWS = MOST_BLOCKS
_BY_RAY = (_VIEWS * BLOCK_ROWS + FIRST_COLOUR) * WIDTH, WIDTH, 1, WIDE, WIDTH


@inlined
def colour_forward(networks: Networks, rays: Floats, first: int, work: Floats, kept: Floats, blocks: range) -> None:
    weights, seen = networks.weights, basis(three_rows(rays, WAY, first))
    for row in range(WIDTH):
        put(work, _VIEWS, row, seen[row])
    for row in range(CODE_SIZE):
        put(work, _VIEWS, WIDTH + row, load(rays, (CODE + row, first)))
    multiply(weights, matrix_of(FROM_VIEW), work, range(_VIEWS, _VIEWS + 1), 0, FIRST_COLOUR, PLAIN)
    for block in blocks:
        encode(networks, MAIN, three_rows(kept, 0, block * WIDTH), work, block)
        for ray in range(WIDTH):
            put(work, block, WHICH_RAY + ray, where(load(kept, (RAY, block * WIDTH)) == ray, 1.0, 0.0))
    base_forward(networks, MAIN, work, blocks)
    multiply(work, _BY_RAY, work, blocks, WHICH_RAY, FIRST_COLOUR, PLAIN)
    multiply(weights, matrix_of(FROM_BASE), work, blocks, OUTER, FIRST_COLOUR, ADDED_AND_RECTIFIED)
    multiply(weights, matrix_of(SECOND), work, blocks, FIRST_COLOUR, SECOND_COLOUR, RECTIFIED)
    multiply(weights, matrix_of(LAST), work, blocks, SECOND_COLOUR, RGB, PLAIN)
    for block in blocks:
        store(kept, (CLEAR, block * WIDTH), exp(-load(kept, (THICKNESS, block * WIDTH))))
        for channel in range(3):
            store(kept, (SHOWN + channel, block * WIDTH), 1.0 / (1.0 + exp(-fetch(work, block, RGB + channel))))


@inlined
def composite(kept: Floats, start: int, end: int, results: Floats, ray: int) -> None:
    """Colour over black, alpha, and the distance by which half of the light is stopped."""
    clear, red, green, blue, depth = 1.0, 0.0, 0.0, 0.0, 0.0
    for at in range(start, end):
        depth = kept[DISTANCE, at] if clear > 0.5 else depth
        weight = clear * (1.0 - kept[CLEAR, at])
        clear *= kept[CLEAR, at]
        kept[WEIGHT, at], kept[CLEAR, at] = weight, clear
        red, green = red + weight * kept[SHOWN, at], green + weight * kept[SHOWN + 1, at]
        blue += weight * kept[SHOWN + 2, at]
    results[COLOUR, ray], results[COLOUR + 1, ray], results[COLOUR + 2, ray] = red, green, blue
    results[ALPHA, ray], results[DEPTH, ray] = 1.0 - clear, depth if clear <= 0.5 else 0.0


@inlined
def _error(rays: Floats, results: Floats, ray: int, channel: int) -> float:
    shown = results[COLOUR + channel, ray] + (1.0 - results[ALPHA, ray]) * rays[BACKGROUND + channel, ray]
    return float(shown - rays[TARGET + channel, ray])


@inlined
def composite_backward(kept: Floats, start: int, end: int, rays: Floats, results: Floats, ray: int) -> None:
    """For the mean squared error and the distortion. Each sample's colour becomes the gradient of its logit."""
    errors = _error(rays, results, ray, 0), _error(rays, results, ray, 1), _error(rays, results, ray, 2)
    surplus = moment = behind = 0.0  # the first two are sums over the samples in front, less those behind
    for at in range(start, end):
        surplus, moment = surplus + kept[WEIGHT, at], moment + kept[WEIGHT, at] * kept[MIDDLE, at]
    for at in range(end - 1, start - 1, -1):
        weight, middle = kept[WEIGHT, at], kept[MIDDLE, at]
        d_weight = 2.0 * DISTORTION * (middle * surplus - moment + weight * kept[BREADTH, at] / 3.0)
        surplus, moment = surplus - 2.0 * weight, moment - 2.0 * weight * middle
        for channel in range(3):
            colour, d_colour = kept[SHOWN + channel, at], errors[channel] * (2.0 / 3.0)
            d_weight += d_colour * (colour - rays[BACKGROUND + channel, ray])
            kept[SHOWN + channel, at] = d_colour * weight * colour * (1.0 - colour)
        kept[D_OUTPUT, at] = (d_weight * kept[CLEAR, at] - behind) * kept[THICKNESS, at]
        behind += d_weight * weight


@inlined
def colour_backward(
    weights: Floats, d_weights: Floats, work: Floats, kept: Floats, count: int, results: Floats, first: int
) -> None:
    """As far as the base's outputs, and the codes."""
    blocks = range(math.ceil(count / WIDTH))
    for block in blocks:
        real = lane_numbers() < count - block * WIDTH
        for channel in range(3):
            put(work, block, RGB + channel, where(real, load(kept, (SHOWN + channel, block * WIDTH)), 0.0))
    backward(weights, d_weights, LAST, work, blocks, SECOND_COLOUR, RGB, GATED)
    backward(weights, d_weights, SECOND, work, blocks, FIRST_COLOUR, SECOND_COLOUR, GATED)
    backward(weights, d_weights, FROM_BASE, work, blocks, OUTER, FIRST_COLOUR, PLAIN)
    for block in blocks:
        d_output = where(lane_numbers() < count - block * WIDTH, load(kept, (D_OUTPUT, block * WIDTH)), 0.0)
        put(work, block, OUTER, fetch(work, block, OUTER) + d_output)
    for row in range(WIDE):
        put(work, _VIEWS, FIRST_COLOUR + row, repeat(0.0))
    correlate(work, _BY_RAY, work, blocks, WHICH_RAY, FIRST_COLOUR)
    backward(weights, d_weights, FROM_VIEW, work, range(_VIEWS, _VIEWS + 1), 0, FIRST_COLOUR, PLAIN)
    for row in range(CODE_SIZE):
        store(results, (D_CODE + row, first), fetch(work, _VIEWS, WIDTH + row))


@inlined
def aim_backward(
    networks: Networks, rays: Floats, first: int, work: Floats, kept: Floats, count: int, results: Floats
) -> None:
    """The rays' own gradients, once the features' are known."""
    for at in range(0, count, WIDTH):
        which, distance = load(kept, (RAY, at)), load(kept, (DISTANCE, at))
        x = gather(rays, (ORIGIN, first), which) + distance * gather(rays, (WAY, first), which)
        y = gather(rays, (ORIGIN + 1, first), which) + distance * gather(rays, (WAY + 1, first), which)
        z = gather(rays, (ORIGIN + 2, first), which) + distance * gather(rays, (WAY + 2, first), which)
        d_point = position_backward((x, y, z), position_gradient(networks, three_rows(kept, 0, at), work, at // WIDTH))
        for axis in range(3):
            store(kept, (SHOWN + axis, at), d_point[axis])
    for at in range(count):
        ray = first + np.int64(kept[RAY, at])
        for axis in range(3):
            results[D_ORIGIN + axis, ray] += kept[SHOWN + axis, at]
            results[D_WAY + axis, ray] += kept[SHOWN + axis, at] * kept[DISTANCE, at]
