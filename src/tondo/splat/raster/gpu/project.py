"""Projection and harmonics, and the tiles that each Gaussian reaches."""

import triton.language as tl

from tondo.kernels.elementary import Reals
from tondo.kernels.gpu import Pointer, items, kernel
from tondo.splat.raster.formulas import LEAST_LEVEL
from tondo.splat.raster.gpu.gaussian import formulas, harmonics, load_shape, vectors, viewed
from tondo.splat.raster.gpu.records import (
    CENTRE,
    FIRST_TILE,
    MEMBERS,
    PUT_OFF,
    TILE,
    load_columns,
    load_record,
    store_record,
)
from tondo.splat.raster.layout import COLOUR

add, times, basis = vectors.add, vectors.times, harmonics.basis
sight_line, shown, tiles_spanned = formulas.sight_line, formulas.shown, formulas.tiles_spanned
reaches, ridges = formulas.reaches, formulas.ridges


@kernel
def project(
    values: Pointer,
    stride: int,
    count: int,
    camera: Reals,
    width: int,
    height: int,
    coefficients: int,
    faint: float,
    footprints: Pointer,
    depths: Pointer,
    boxes: Pointer,
    each: tl.constexpr,
) -> None:
    """Fill `footprints`, each Gaussian's sort key in `depths`, and in `boxes` how many tiles its box covers."""
    row, columns = items(each), tl.cast(stride, tl.int64)
    real, size = row < count, (tl.cast(width, tl.float32), tl.cast(height, tl.float32))
    gaussian = load_shape(values + row, columns, real)
    point, _, centre, shape, level, half, key, visible = viewed(gaussian, row, camera, size)
    visible = visible & real & (level - faint > LEAST_LEVEL)

    weights, zero = basis(sight_line(point, camera[0])[0]), tl.zeros((each,), tl.float32)
    colour, in_use = (zero, zero, zero), tl.where(visible, coefficients, 0)
    for index in tl.static_range(16):
        band = load_columns(values + row, columns, COLOUR + 3 * index, 3, index < in_use)
        colour = add(colour, times(band, weights[index]))

    shrink = tl.sqrt(1.0 - faint / (level - LEAST_LEVEL))
    left, wide = tiles_spanned(centre[0], half[0] * shrink, size[0], 1 / TILE)
    top, high = tiles_spanned(centre[1], half[1] * shrink, size[1], 1 / TILE)
    first = top.to(tl.int32) * ((width + TILE - 1) // TILE) + left.to(tl.int32)
    rest = key, zero + 1.0, zero, first.to(tl.float32), wide
    store_record(footprints, row, centre + shape + (level,) + shown(colour, camera[3]) + rest, visible)
    tl.store(depths + row, tl.where(visible, key, 0.0), real)
    tl.store(boxes + row, tl.where(visible, wide * high, 0.0).to(tl.int32), real)


@kernel
def assign(
    footprints: Pointer,
    order: Pointer,
    ends: Pointer,
    count: int,
    halvings: int,
    across: int,
    nowhere: int,
    faint: float,
    tiles: Pointer,
    owners: Pointer,
    capacity: int,
    halted: Pointer,
    ledger: Pointer,
    each: tl.constexpr,
) -> None:
    """Fill `tiles` and `owners` with a member for each tile of each box, from near to far.

    `ends` are the running totals of the boxes in that `order`. A thread takes one member and searches for its owner, so
    a huge Gaussian holds nothing up. Members that the Gaussian does not truly reach, and spare room, go `nowhere`.
    """
    place, members = items(each), tl.load(ends + count - 1)
    if tl.program_id(0) == 0:
        tl.store(ledger + MEMBERS, members.to(tl.float64))
        overflowed = (members > capacity).to(tl.int32)
        tl.store(ledger + PUT_OFF, (tl.atomic_max(halted, overflowed) | overflowed).to(tl.float64))

    used, rank = place < members, tl.zeros((each,), tl.int32)
    for halving in range(halvings):
        probe = tl.minimum(rank + (1 << halvings - 1 - halving), count)
        rank = tl.where(tl.load(ends + probe - 1) <= place, probe, rank)
    owner = tl.load(order + rank, used, 0)
    within = place - tl.load(ends + rank - 1, used & (rank > 0), 0).to(tl.int32)
    first, wide = load_record(footprints, owner, FIRST_TILE, 2, used)
    row = tl.maximum(wide.to(tl.int32), 1)
    tile = first.to(tl.int32) + within // row * across + within % row

    x, y, p, r, s, level = load_record(footprints, owner, CENTRE, 6, used)
    left, top = (tile % across * TILE).to(tl.float32) + 0.5 - x, (tile // across * TILE).to(tl.float32) + 0.5 - y
    reached = used & reaches((p, r, s), ridges((p, r, s)), level - faint, left, top, TILE - 1.0)
    tl.store(tiles + place, tl.where(reached, tile, nowhere), place < capacity)
    tl.store(owners + place, owner, place < capacity)
