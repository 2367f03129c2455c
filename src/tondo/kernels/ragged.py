"""Vectors whose lanes come from scattered places, or of which only some count. Nothing here checks bounds."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from tondo.kernels.lanes import FLOATS, INTS, WIDTH, as_vector, call_llvm, flags, lanes, operation, shuffle
from tondo.kernels.memory import address

_QUAD = ir.VectorType(ir.FloatType(), 4)
_FOUR = types.UniTuple(lanes, 4)
_ZEROS = ir.Constant(FLOATS, None)


@intrinsic
def load_one(typing: Any, array: Any, index: Any) -> Any:
    """One float32 in every lane. Unlike `repeat(array[index])`, it does not allow for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(address(context, builder, signature, values, ir.FloatType()))
        return as_vector(context, builder, value, types.float32)

    return lanes(array, index), emit


@intrinsic
def how_many(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))
        return builder.ctpop(mask)

    return types.int64(flags), emit


@operation
def packed(builder: Any, condition: Any, value: Any) -> Any:
    """The lanes where the condition holds, in order, and then zeros."""
    # As integers, because LLVM aborts on floats wherever there is no AVX-512.
    whole = builder.bitcast(value, INTS), condition, ir.Constant(INTS, None)
    return builder.bitcast(call_llvm(builder, "llvm.experimental.vector.compress.v16i32", INTS, *whole), FLOATS)


@operation
def running_totals(builder: Any, value: Any) -> Any:
    """In each lane, the sum of it and those before it."""
    for distance in 1, 2, 4, 8:
        value = builder.fadd(value, shuffle(builder, _ZEROS, value, range(WIDTH - distance, 2 * WIDTH - distance)))
    return value


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Within each group of four lanes, element j of row i becomes element i of row j."""

    def mixed(first: Any, second: Any, pattern: tuple[int, ...]) -> Any:
        return shuffle(builder, first, second, [group + pick for group in range(0, WIDTH, 4) for pick in pattern])

    low, high = ([mixed(a, b, (k, WIDTH + k, k + 1, WIDTH + k + 1)) for a, b in (rows[:2], rows[2:])] for k in (0, 2))
    return [mixed(a, b, (k, k + 1, WIDTH + k, WIDTH + k + 1)) for a, b in (low, high) for k in (0, 2)]


def _quads(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    start = address(context, builder, signature, values, ir.FloatType())
    spilled = cgutils.alloca_once(builder, INTS)
    builder.store(builder.fptosi(values[2], INTS), spilled)
    offsets, places = builder.bitcast(spilled, ir.IntType(32).as_pointer()), []
    for lane in range(WIDTH):
        # Atomic only so that LLVM keeps the load: pulling each lane out of its register is much slower.
        offset = builder.load_atomic(builder.gep(offsets, [ir.IntType(32)(lane)]), "monotonic", 4)
        places.append(builder.bitcast(builder.gep(start, [builder.zext(offset, ir.IntType(64))]), _QUAD.as_pointer()))
    return places


@intrinsic
def gather_fours(typing: Any, array: Any, index: Any, offsets: Any) -> Any:
    """As `gather` at `offsets`, `offsets + 1`, `+ 2` and `+ 3`, for the price of one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        quads = [builder.load(place, align=4, typ=_QUAD) for place in _quads(context, builder, signature, values)]
        halves = [[shuffle(builder, quads[k], quads[k + 4], range(8)) for k in (row, row + 8)] for row in range(4)]
        rows = [shuffle(builder, a, b, range(WIDTH)) for a, b in halves]
        return context.make_tuple(builder, _FOUR, _transposed(builder, rows))

    return _FOUR(array, index, lanes), emit


@intrinsic
def add_fours(typing: Any, array: Any, index: Any, offsets: Any, amounts: Any) -> Any:
    """Add four vectors to what `gather_fours` would read. Lanes may share a place."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = _transposed(builder, cgutils.unpack_tuple(builder, values[3]))
        for lane, place in enumerate(_quads(context, builder, signature, values)):
            quad = shuffle(builder, rows[lane % 4], rows[lane % 4], range(lane - lane % 4, lane - lane % 4 + 4))
            builder.store(builder.fadd(builder.load(place, align=4, typ=_QUAD), quad), place, align=4)

    return types.none(array, index, lanes, _FOUR), emit
