"""The hash encoding in plain torch. With it, `TorchBackEnd` is what the fused kernels are checked and timed against."""

from itertools import product

import torch
from torch import Tensor


def encode(positions: Tensor, levels: Tensor, grids: Tensor) -> Tensor:
    """(2 · levels, N) features, of `positions` (3, N)."""
    resolution, y_step, z_step, mask, start = levels.long().T[..., None]
    scaled = positions[:, None] * resolution
    (x, y, z), past = scaled.long(), scaled - scaled.floor()
    entries, shares = [], []
    for right, up, back in product((0, 1), repeat=3):
        entries.append(start // 2 + (((((y + up) * y_step) ^ ((z + back) * z_step)) + x) & mask) + right)
        a, b, c = (own if far else 1 - own for own, far in zip(past, (right, up, back), strict=True))
        shares.append(a * b * c)
    corners = torch.stack(entries)
    found = grids.view(-1, 2).index_select(0, corners.ravel()).view(*corners.shape, 2)
    return (found * torch.stack(shares)[..., None]).sum(0).transpose(1, 2).flatten(0, 1)
