"""Moving vectors between registers and C-ordered arrays. Nothing here checks bounds."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import DTypeLike, NDArray

from tondo.kernels.compile import inlined
from tondo.kernels.lanes import FLOATS, INTS, WIDTH, call_llvm, lanes, shuffle

_CACHE_LINE = 64
_ROWS = types.Array(types.float32, 2, "C")
_QUAD = ir.VectorType(ir.FloatType(), 4)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that begin on a cache line, so that no vector straddles two. Pages never touched cost no memory."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def address(context: Any, builder: Any, signature: Any, values: Any, holding: Any, rows_down: int = 0) -> Any:
    """Where `array[index]` lies, for a call whose first arguments are the array and a tuple of indices."""
    kind, index_kinds = signature.args[:2]
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    index = [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]
    if rows_down:
        index[-2] = builder.add(index[-2], index[-2].type(rows_down))
    array = context.make_array(kind)(context, builder, values[0])
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, index), holding.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Sixteen float32 or uint8 values along the last axis, from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        vector = builder.load(address(context, builder, signature, values, stored), align=1, typ=stored)
        return vector if array.dtype == types.float32 else builder.uitofp(vector, FLOATS)

    return lanes(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, signature, values, FLOATS), align=4)

    return types.none(array, index, lanes), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line of `array[index]`. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        line = address(context, builder, signature, values, ir.IntType(8))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, *map(ir.IntType(32), (0, 3, 1)))

    return types.none(array, index), emit


@intrinsic
def load_square(typing: Any, array: Any, index: Any) -> Any:
    """Four rows of four values of the last two axes, from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = (
            builder.load(address(context, builder, signature, values, _QUAD, row), align=4, typ=_QUAD)
            for row in range(4)
        )
        return shuffle(builder, shuffle(builder, a, b, range(8)), shuffle(builder, c, d, range(8)), range(WIDTH))

    return lanes(array, index), emit


@intrinsic
def store_square(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for row in range(4):
            quad = shuffle(builder, values[2], values[2], range(4 * row, 4 * row + 4))
            builder.store(quad, address(context, builder, signature, values, _QUAD, row), align=4)

    return types.none(array, index, lanes), emit


@intrinsic
def gather(typing: Any, array: Any, index: Any, offsets: Any) -> Any:
    """The float32 or uint8 values that lie `offsets` (whole numbers below 2²⁴) elements after `index`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = context.get_data_type(array.dtype)
        start = address(context, builder, signature, values, stored)
        whole, result = builder.fptosi(values[2], INTS), ir.Constant(ir.VectorType(stored, WIDTH), ir.Undefined)
        for lane in map(ir.IntType(32), range(WIDTH)):
            value = builder.load(builder.gep(start, [builder.extract_element(whole, lane)]))
            result = builder.insert_element(result, value, lane)
        return result if array.dtype == types.float32 else builder.uitofp(result, FLOATS)

    return lanes(array, index, lanes), emit


def _on_stack(rows: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.ArrayType(FLOATS, rows))
        memory.align = _CACHE_LINE
        array, number = context.make_array(_ROWS)(context, builder), context.get_value_type(types.intp)
        shape, strides = [number(rows), number(WIDTH)], [number(4 * WIDTH), number(4)]
        populate_array(array, builder.bitcast(memory, array.data.type), shape, strides, number(4), meminfo=None)
        return array._getvalue()

    return emit


@intrinsic(prefer_literal=True)
def scratch(typing: Any, rows: Any) -> Any:
    """An uninitialised (rows, 16) array on the stack. Rows that are only indexed by constants live in registers."""
    return (_ROWS(rows), _on_stack(rows.literal_value)) if isinstance(rows, types.IntegerLiteral) else None


@intrinsic(prefer_literal=True)
def scratch_for(typing: Any, items: Any, rows: Any) -> Any:
    """The same, with `rows` rows for each item of a tuple."""
    literal = isinstance(rows, types.IntegerLiteral)
    return (_ROWS(items, rows), _on_stack(len(items) * rows.literal_value)) if literal else None


def _load_rows(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    places = [address(context, builder, signature, values, FLOATS, row) for row in range(WIDTH)]
    return [builder.load(place, align=4, typ=FLOATS) for place in places]


@intrinsic
def sixteen_rows(typing: Any, array: Any, index: Any) -> Any:
    """Sixteen rows as a tuple, from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, _load_rows(context, builder, signature, values))

    return types.UniTuple(lanes, WIDTH)(array, index), emit


@intrinsic
def row_totals(typing: Any, array: Any, index: Any) -> Any:
    """The sums of sixteen rows, one in each lane, at a fraction of the cost of sixteen separate sums."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _load_rows(context, builder, signature, values)
        for bit in (1, 2, 4, 8):
            kept = [lane + WIDTH * bool(lane & bit) for lane in range(WIDTH)]
            crossed = [pick ^ bit for pick in kept]
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [builder.fadd(shuffle(builder, a, b, kept), shuffle(builder, a, b, crossed)) for a, b in pairs]
        return rows[0]

    return lanes(array, index), emit


@intrinsic
def claim(typing: Any, counter: Any, amount: Any) -> Any:
    """Add to an int64 array's first element, atomically, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw(
            "add", context.make_array(counter)(context, builder, values[0]).data, values[1], "monotonic"
        )

    return types.int64(counter, types.int64), emit


@inlined
def claimed(tickets: Any, count: int) -> Iterator[int]:
    """This thread's share of range(count), taken as it becomes free. See `tondo.kernels.pool.launch`."""
    ticket = claim(tickets, 1)
    while ticket < count:
        yield ticket
        ticket = claim(tickets, 1)


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_llvm(builder, "llvm.cttz.i64", ir.IntType(64), values[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit
