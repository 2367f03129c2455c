"""The networks' layers, on blocks of sixteen samples, one in each lane."""

from tondo.arrays import Floats
from tondo.kernels.compile import inlined
from tondo.kernels.elementary import Real, Reals
from tondo.kernels.lanes import WIDTH, lane_numbers, maximum, repeat, where
from tondo.kernels.memory import load, row_totals, scratch, store
from tondo.kernels.ragged import load_one, packed
from tondo.nerf.cpu.buffers import D_FEATURES, FEATURES, INNER, OUTER, Networks, fetch, formulas, put
from tondo.nerf.cpu.grid import encode
from tondo.nerf.layout import BASE, FIRST_LEVELS, HIDDEN, WIDE, Layer

density_of = formulas.density_of
Matrix = tuple[int, int, int, int, int]  # its start, the steps between outputs and between inputs, and their counts
PLAIN, RECTIFIED, ADDED_AND_RECTIFIED, GATED = range(4)  # the last keeps only what replaces something positive
_TILE = 8


@inlined
def matrix_of(layer: Layer) -> Matrix:
    return layer[0] * WIDE + layer[1], WIDE, 1, layer[2], layer[3]


@inlined
def multiply(weights: Floats, matrix: Matrix, work: Floats, blocks: range, source: int, target: int, how: int) -> None:
    """Outputs are written eight at a time, so a narrow layer is followed by rows that may be overwritten."""
    start, output_step, input_step, outputs, inputs = matrix
    sums = scratch(_TILE)
    for block in blocks:
        for first in range(0, outputs, _TILE):
            for k in range(_TILE):
                store(sums, (k, 0), fetch(work, block, target + first + k) if how == ADDED_AND_RECTIFIED else repeat(0))
            for number in range(inputs):
                value, at = fetch(work, block, source + number), start + first * output_step + number * input_step
                for k in range(_TILE):
                    store(sums, (k, 0), load(sums, (k, 0)) + value * load_one(weights, (at + k * output_step,)))
            for k in range(_TILE):
                value, row = load(sums, (k, 0)), target + first + k
                if how == GATED:
                    value = where(fetch(work, block, row) > 0.0, value, 0.0)
                put(work, block, row, value if how in (PLAIN, GATED) else maximum(value, 0.0))


@inlined
def correlate(totals: Floats, matrix: Matrix, work: Floats, blocks: range, source: int, target: int) -> None:
    """Add the gradient of a matrix to `totals`, from its inputs and its outputs' gradients."""
    start, output_step, _, outputs, inputs = matrix
    sums = scratch(WIDTH)
    for output in range(0, outputs, 4):
        for first in range(0, inputs, 4):
            for k in range(WIDTH):
                store(sums, (k, 0), repeat(0.0))
            for block in blocks:
                for k in range(WIDTH):
                    product = fetch(work, block, target + output + k // 4) * fetch(work, block, source + first + k % 4)
                    store(sums, (k, 0), load(sums, (k, 0)) + product)
            tile = row_totals(sums, (0, 0))
            for row in range(min(4, outputs - output)):
                at = (start + (output + row) * output_step + first,)
                own = (lane_numbers() >= 4 * row) & (lane_numbers() < 4 * row + 4)
                store(totals, at, load(totals, at) + packed(own, tile))


@inlined
def backward(
    weights: Floats, d_weights: Floats, layer: Layer, work: Floats, blocks: range, source: int, target: int, how: int
) -> None:
    """Go back through a layer, whose inputs become their gradients."""
    start, output_step, input_step, outputs, inputs = matrix = matrix_of(layer)
    correlate(d_weights, matrix, work, blocks, source, target)
    multiply(weights, (start, input_step, output_step, inputs, outputs), work, blocks, target, source, how)


@inlined
def base_forward(networks: Networks, network: int, work: Floats, blocks: range) -> None:
    multiply(networks.weights, matrix_of(HIDDEN[network]), work, blocks, FEATURES, INNER, RECTIFIED)
    multiply(networks.weights, matrix_of(BASE[network]), work, blocks, INNER, OUTER, PLAIN)


@inlined
def base_backward(
    networks: Networks, network: int, work: Floats, blocks: range, d_weights: Floats, samples: Floats, at: int
) -> None:
    """The features' gradients also go in the list of `samples`, from `at` on."""
    backward(networks.weights, d_weights, BASE[network], work, blocks, INNER, OUTER, GATED)
    backward(networks.weights, d_weights, HIDDEN[network], work, blocks, FEATURES, INNER, PLAIN)
    for block in blocks:
        for row in range(2 * (FIRST_LEVELS[network + 1] - FIRST_LEVELS[network])):
            store(samples, (D_FEATURES + row, at + block * WIDTH), fetch(work, block, FEATURES + row))


@inlined
def density_at(networks: Networks, network: int, position: Reals, work: Floats) -> Real:
    encode(networks, network, position, work, 0)
    start, output_step, input_step, _, inputs = matrix_of(BASE[network])
    multiply(networks.weights, matrix_of(HIDDEN[network]), work, range(1), FEATURES, INNER, RECTIFIED)
    multiply(networks.weights, (start, output_step, input_step, 1, inputs), work, range(1), INNER, OUTER, PLAIN)
    return density_of(fetch(work, 0, OUTER))
