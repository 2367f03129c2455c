"""The hash encoding and its gradients, each as one Triton kernel with a thread for every position and level."""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from tondo.kernels import gpu
from tondo.kernels.elementary import Real, Reals
from tondo.kernels.gpu import Pointer, bind, items, kernel, part
from tondo.nerf import formulas as formulas_module
from tondo.nerf.layout import LEVEL_COLUMNS, MASK, RESOLUTION, START_OF, Y_STEP, Z_STEP

formulas = bind(formulas_module)
within, entry_of, edge_shares = formulas.within, formulas.entry_of, formulas.edge_shares
along_edge, edge_backward, edge_slopes = formulas.along_edge, formulas.edge_backward, formulas.edge_slopes
_EACH = 256


@part
def _edges(positions: Pointer, levels: Pointer, count: Real, item: Real, real: Real) -> Reals:
    """Where the four edges of an item's cell lie, how far it is past the corner, and its level's resolution."""
    at, level = positions + item % count, levels + item // count * LEVEL_COLUMNS
    position = tl.load(at, real, 0.0), tl.load(at + count, real, 0.0), tl.load(at + 2 * count, real, 0.0)
    resolution, start = tl.load(level + RESOLUTION, real, 0).to(tl.float32), tl.load(level + START_OF, real, 0)
    steps = tl.load(level + Y_STEP, real, 0), tl.load(level + Z_STEP, real, 0), tl.load(level + MASK, real, 0)
    corner, past = within(position, resolution)
    x, y, z = corner[0].to(tl.int32), corner[1].to(tl.int32), corner[2].to(tl.int32)
    edges: Reals = ()
    for edge in tl.static_range(4):
        edges += (start + 2 * entry_of(x, y + edge % 2, z + edge // 2, steps),)
    return edges, past, resolution


@part
def _ends(at: Pointer, real: Real) -> Reals:
    return tl.load(at, real, 0.0), tl.load(at + 1, real, 0.0), tl.load(at + 2, real, 0.0), tl.load(at + 3, real, 0.0)


@kernel
def look_up(
    positions: Pointer, levels: Pointer, grids: Pointer, features: Pointer, count: int, total: int, each: tl.constexpr
) -> None:
    item = items(each)
    real = item < total
    edges, past, _ = _edges(positions, levels, count, item, real)
    shares, first, second = edge_shares(past), tl.zeros((each,), tl.float32), tl.zeros((each,), tl.float32)
    for edge in tl.static_range(4):
        own = along_edge(_ends(grids + edges[edge], real), past[0], shares[edge])
        first, second = first + own[0], second + own[1]
    at = features + item + item // count * count
    tl.store(at, first, real)
    tl.store(at + count, second, real)


@kernel
def look_up_backward(
    positions: Pointer,
    levels: Pointer,
    grids: Pointer,
    d_features: Pointer,
    d_grids: Pointer,
    d_positions: Pointer,
    count: int,
    total: int,
    aiming: int,
    each: tl.constexpr,
) -> None:
    item = items(each)
    at = d_features + item + item // count * count
    d = tl.load(at, item < total, 0.0), tl.load(at + count, item < total, 0.0)
    real = (d[0] != 0.0) | (d[1] != 0.0)
    edges, past, resolution = _edges(positions, levels, count, item, real)
    shares = edge_shares(past)
    for edge in tl.static_range(4):
        amounts = edge_backward(past[0], shares[edge], d)
        for k in tl.static_range(4):
            tl.atomic_add(d_grids + edges[edge] + k, amounts[k], real, sem="relaxed")
        if aiming:
            slopes = edge_slopes(_ends(grids + edges[edge], real), past, edge % 2, edge // 2, d)
            for axis in tl.static_range(3):
                tl.atomic_add(d_positions + axis * count + item % count, resolution * slopes[axis], real, sem="relaxed")


class _Encoding(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, positions: Tensor, levels: Tensor, grids: Tensor) -> Tensor:
        context.save_for_backward(positions, levels, grids)
        count = positions.shape[1]
        features, total = grids.new_empty(2 * len(levels), count), len(levels) * count
        if count:
            gpu.launch(look_up, total, _EACH, positions, levels, grids, features, count, total)
        return features

    @staticmethod
    def backward(context: Any, d_features: Tensor) -> tuple[Tensor | None, None, Tensor]:
        positions, levels, grids = context.saved_tensors
        d_positions, d_grids, aiming = torch.zeros_like(positions), torch.zeros_like(grids), context.needs_input_grad[0]
        if count := positions.shape[1]:
            tensors, total = (
                (positions, levels, grids, d_features.contiguous(), d_grids, d_positions),
                len(levels) * count,
            )
            gpu.launch(look_up_backward, total, _EACH, *tensors, count, total, int(aiming))
        return d_positions if aiming else None, None, d_grids


def encode(positions: Tensor, levels: Tensor, grids: Tensor) -> Tensor:
    """(2 · levels, N) features, of `positions` (3, N)."""
    features: Tensor = _Encoding.apply(positions.contiguous(), levels, grids)  # type: ignore[no-untyped-call]
    return features
