"""The hash encoding of sixteen positions, its gradients, and Adam on the grids."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from tondo.arrays import Floats, Ints
from tondo.kernels.compile import inlined, kernel
from tondo.kernels.elementary import Real, Reals
from tondo.kernels.lanes import FLOATS, INTS, WIDTH, as_vector, bits, lane_numbers, lanes, repeat, where
from tondo.kernels.memory import claim, claimed, load, store
from tondo.kernels.ragged import add_fours, gather_fours
from tondo.nerf.cpu.buffers import COLUMNS, D_FEATURES, FEATURES, Gradients, Networks, fetch, formulas, put, three_rows
from tondo.nerf.layout import FIRST_LEVELS, MAIN, MASK, RESOLUTION, START_OF, Y_STEP, Z_STEP

within, edge_shares, along_edge = formulas.within, formulas.edge_shares, formulas.along_edge
edge_backward, edge_slopes, stepped = formulas.edge_backward, formulas.edge_slopes, formulas.stepped


@intrinsic  # type: ignore[untyped-decorator]
def _twice_entry_of(typing: Any, x: Any, y: Any, z: Any, y_step: Any, z_step: Any, mask: Any) -> Any:
    """Vectors hold only floats, so they cannot use the formula."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        x, y, z, y_step, z_step, mask = (builder.fptosi(as_vector(context, builder, *pair), INTS) for pair in pairs)
        entry = builder.and_(builder.add(builder.xor(builder.mul(y, y_step), builder.mul(z, z_step)), x), mask)
        return builder.sitofp(builder.shl(entry, ir.Constant(INTS, [1] * WIDTH)), FLOATS)

    return lanes(x, y, z, y_step, z_step, mask), emit


@inlined
def _edges(position: Reals, levels: Ints, level: int) -> tuple[Reals, Reals]:
    """Where the four edges of each position's cell lie in the level, and how far the position is past its corner."""
    (x, y, z), past = within(position, repeat(levels[level, RESOLUTION]))
    a, b, mask = levels[level, Y_STEP], levels[level, Z_STEP], levels[level, MASK]
    lower = _twice_entry_of(x, y, z, a, b, mask), _twice_entry_of(x, y + 1.0, z, a, b, mask)
    upper = _twice_entry_of(x, y, z + 1.0, a, b, mask), _twice_entry_of(x, y + 1.0, z + 1.0, a, b, mask)
    return lower + upper, past


@inlined
def _feature_row(network: int, level: int) -> int:
    return 2 * (level - FIRST_LEVELS[network])


@inlined
def encode(networks: Networks, network: int, position: Reals, work: Floats, block: int) -> None:
    for row in range(8, WIDTH):
        put(work, block, FEATURES + row, repeat(0.0))
    for level in range(FIRST_LEVELS[network], FIRST_LEVELS[network + 1]):
        edges, past = _edges(position, networks.levels, level)
        shares, start = edge_shares(past), (networks.levels[level, START_OF],)
        a = along_edge(gather_fours(networks.grids, start, edges[0]), past[0], shares[0])
        b = along_edge(gather_fours(networks.grids, start, edges[1]), past[0], shares[1])
        c = along_edge(gather_fours(networks.grids, start, edges[2]), past[0], shares[2])
        d = along_edge(gather_fours(networks.grids, start, edges[3]), past[0], shares[3])
        put(work, block, FEATURES + _feature_row(network, level), a[0] + b[0] + c[0] + d[0])
        put(work, block, FEATURES + _feature_row(network, level) + 1, a[1] + b[1] + c[1] + d[1])


@inlined
def position_gradient(networks: Networks, position: Reals, work: Floats, block: int) -> Reals:
    """From the gradients of the main network's features."""
    x = y = z = repeat(0.0)
    for level in range(FIRST_LEVELS[MAIN], FIRST_LEVELS[MAIN + 1]):
        edges, past = _edges(position, networks.levels, level)
        row, resolution = FEATURES + _feature_row(MAIN, level), networks.levels[level, RESOLUTION]
        d_features = fetch(work, block, row) * resolution, fetch(work, block, row + 1) * resolution
        for edge in range(4):
            ends = gather_fours(networks.grids, (networks.levels[level, START_OF],), edges[edge])
            slopes = edge_slopes(ends, past, edge % 2, edge // 2, d_features)
            x, y, z = x + slopes[0], y + slopes[1], z + slopes[2]
    return x, y, z


@inlined
def _spread(levels: Ints, level: int, position: Reals, d_features: Reals, totals: Floats) -> None:
    edges, past = _edges(position, levels, level)
    shares = edge_shares(past)
    add_fours(totals, (0,), edges[0], edge_backward(past[0], shares[0], d_features))
    add_fours(totals, (0,), edges[1], edge_backward(past[0], shares[1], d_features))
    add_fours(totals, (0,), edges[2], edge_backward(past[0], shares[2], d_features))
    add_fours(totals, (0,), edges[3], edge_backward(past[0], shares[3], d_features))


@inlined
def _adam(grids: Floats, moments: Floats, at: int, gradient: Real, rate: float) -> None:
    value, first, second = load(grids, (at,)), load(moments, (0, at)), load(moments, (1, at))
    value, first, second = stepped(gradient, value, first, second, rate)
    store(grids, (at,), value)
    store(moments, (0, at), first)
    store(moments, (1, at), second)


@kernel
def update(
    tickets: Ints, seats: Ints, networks: Networks, moments: Floats, gradients: Gradients, sums: Floats, rate: float
) -> None:
    """A thread takes a whole level, so that none races another and the level's gradient never leaves the cache."""
    totals, levels = sums[claim(seats, 1)], networks.levels
    for ticket in claimed(tickets, FIRST_LEVELS[-1]):
        level = FIRST_LEVELS[-1] - 1 - ticket
        network = (level >= FIRST_LEVELS[1]) + (level >= FIRST_LEVELS[MAIN])
        row, start, reached = D_FEATURES + _feature_row(network, level), levels[level, START_OF], False
        for share in range(len(gradients.counts)):
            samples, end = gradients.samples[share], COLUMNS[network] + gradients.counts[share, network]
            for at in range(COLUMNS[network], end, WIDTH):
                real, reached = lane_numbers() < end - at, True
                d_features = where(real, load(samples, (row, at)), 0.0), where(real, load(samples, (row + 1, at)), 0.0)
                _spread(levels, level, three_rows(samples, 0, at), d_features, totals)
        for at in range(0, (levels[level + 1, START_OF] - start) * reached, WIDTH):
            gradient = load(totals, (at,))
            if bits(gradient == 0.0) != 2**WIDTH - 1:
                store(totals, (at,), repeat(0.0))
                _adam(networks.grids, moments, start + at, gradient, rate)
