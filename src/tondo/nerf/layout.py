"""The field's sizes, and where each number lies in the arrays that every back end shares."""

from typing import NamedTuple

import numpy as np

from tondo.arrays import Ints

RAYS = 4096  # in a step
SAMPLES = 256, 96, 48  # along a ray, for each of the three networks
MAIN = 2  # the network that has colour. The two before it only propose where to sample.
FIRST_LEVELS = 0, 5, 10, 26  # of each network's grid, and the end
CODE_SIZE = 32
CELLS = 128  # along each side of the map of empty space
FINEST = 128, 4096  # the range of the main grid's resolution
OPAQUE = 9.2  # an optical depth that lets 1e-4 of the light through, and counts as none
THICKEST = 30.0  # any more in one sample changes nothing, and leads to slow subnormal numbers
DISTORTION = 0.002
BETAS = 0.9, 0.99

# Rows of a batch of rays. A ray passes the centre NEAREST along it, and REACH is the unit that it is sampled in.
ORIGIN, WAY, NEAREST, REACH, START, SPAN, JITTER, TARGET, BACKGROUND, CODE = 0, 3, 6, 7, 8, 9, 10, 13, 16, 19
RAY_ROWS = CODE + CODE_SIZE
# Rows of what is found for them. Only a step fills the gradients.
COLOUR, ALPHA, DEPTH, D_ORIGIN, D_WAY, D_CODE = 0, 3, 4, 5, 8, 11
RESULT_ROWS = D_CODE + CODE_SIZE

# All the layers lie in one matrix, a row for each output. A layer is its first row and column, outputs and inputs.
Layer = tuple[int, int, int, int]
WIDE = 64
HIDDEN = (0, 0, 16, 16), (24, 0, 16, 16), (48, 0, 64, 32)  # a proposal's ten features are followed by zeros
BASE = (16, 0, 1, 16), (40, 0, 1, 16), (112, 0, 16, 64)  # whose first output gives the density
FROM_BASE, FROM_VIEW = (128, 0, 64, 16), (128, 16, 64, 48)  # the view is 16 harmonics and the photo's code
SECOND, LAST = (192, 0, 64, 64), (256, 0, 3, 64)
LAYERS = *HIDDEN, *BASE, FROM_BASE, FROM_VIEW, SECOND, LAST
WEIGHT_ROWS = 264

# Columns of a grid's levels. An entry is two floats, and START_OF counts floats.
RESOLUTION, Y_STEP, Z_STEP, MASK, START_OF, LEVEL_COLUMNS = range(6)
_PRIMES = 2654435761, 805459861


class Plan(NamedTuple):
    """What one pass over a batch does. With a `rate` of 0 it only renders."""

    rate: float = 0.0
    samples: tuple[int, int, int] = SAMPLES  # multiples of sixteen, and no more than these
    faint: float = 1e-4  # a sample with no more weight than this is left out
    padding: float = 0.4  # spread evenly along a ray, beside a proposal's weights, which sum to 1 at most
    teach: bool = False  # whether the proposals learn
    aim: bool = False  # whether the rays' own gradients are wanted


def grid_levels(finest: int) -> Ints:
    """(27, 5), of which the last row holds only the end. At a resolution of 2,048 the sizes are Nerfacto's."""
    bits = min(2 * finest.bit_length() - 3, 19)
    grids = (5, min(128, finest // 4), bits - 2), (5, min(256, finest // 2), bits - 2), (16, finest, bits)
    rows, start = [], 0
    for count, last, most_bits in grids:
        for resolution in np.geomspace(16, last, count).round().astype(int).tolist():
            side = 1 << resolution.bit_length()
            size = min(side**3, 1 << max(most_bits, 15))
            y_step, z_step = (side, side**2) if size == side**3 else (prime % size for prime in _PRIMES)
            rows.append((resolution, y_step, z_step, size - 1, start))
            start += 2 * size + 16  # the last entry has a neighbour too
    return np.array([*rows, (0, 0, 0, 0, start)], np.int32)
