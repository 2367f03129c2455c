"""Sixteen float32 values that Numba treats as one number. LLVM splits them to fit AVX-512, AVX2 or NEON.

Arithmetic and comparisons work as on scalars, and a scalar operand is cast to float32 and repeated.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tondo.kernels.compile import inlined
from tondo.kernels.elementary import Real

WIDTH = 16
FLOATS, INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_RELAXED = ("contract", "arcp", "afn", "nsz")  # not "fast": NaN must stay detectable, and rounding tricks intact


class _Vector(types.Type):  # type: ignore[misc]
    """`lanes` holds numbers, and `flags` the result of comparing them."""


lanes, flags = _Vector("lanes"), _Vector("flags")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, FLOATS if kind == lanes else ir.VectorType(ir.IntType(1), WIDTH))


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    picks = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks))


def as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), scalar, ir.IntType(32)(0))
    return shuffle(builder, single, single, [0] * WIDTH)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _define(function: Any, arity: int, emit: Callable[..., Any], result: Any = lanes) -> None:
    """Teach Numba `function` for every mix of vectors and scalars that holds a vector."""

    def typed(*kinds: Any) -> Any:
        return result if any(isinstance(kind, _Vector) for kind in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(as_vector(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    typers = {1: lambda a: typed(a), 2: lambda a, b: typed(a, b), 3: lambda a, b, c: typed(a, b, c)}
    type_callable(function)(lambda context: typers[arity])
    for first_vector in range(arity):
        lower_builtin(function, *[types.Number] * first_vector, _Vector, *[types.Any] * (arity - first_vector - 1))(
            lower
        )


def operation(emit: Callable[..., Any]) -> Callable[..., Real]:
    """A kernel function, from a function that emits its instructions for vector operands."""
    _define(emit, emit.__code__.co_argcount - 1, emit)
    return emit


def _define_operators() -> None:
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for spelling in (name, f"i{name}"):
            _define(getattr(operator, spelling), 2, lambda b, x, y, i=instruction: getattr(b, i)(x, y, flags=_RELAXED))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        _define(getattr(operator, name), 2, lambda b, x, y, s=symbol: b.fcmp_ordered(s, x, y), flags)
    _define(operator.and_, 2, lambda b, x, y: b.and_(x, y), flags)
    _define(operator.or_, 2, lambda b, x, y: b.or_(x, y), flags)
    _define(operator.neg, 1, lambda b, x: b.fneg(x))
    _define(abs, 1, lambda b, x: call_llvm(b, "llvm.fabs.v16f32", FLOATS, x))


_define_operators()


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    """A scalar in every lane."""
    return lanes(value), lambda context, builder, signature, values: as_vector(context, builder, values[0], value)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, … 15."""
    return lanes(), lambda *_: ir.Constant(FLOATS, [float(lane) for lane in range(WIDTH)])


@intrinsic
def bits(typing: Any, condition: Any) -> Any:
    """An integer whose bit n is set where lane n is true."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(flags), emit


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (8, 4, 2, 1):
        value = combine(value, shuffle(builder, value, value, [lane ^ distance for lane in range(WIDTH)]))
    return builder.extract_element(value, ir.IntType(32)(0))


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return types.float32(lanes), lambda context, builder, signature, values: _fold(builder, values[0], builder.fadd)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def least(typing: Any, value: Any) -> Any:
    """The smallest lane."""
    return types.float32(lanes), lambda _, builder, __, values: _fold(
        builder, values[0], lambda a, b: _lesser(builder, a, b)
    )


minimum = operation(_lesser)  # a NaN in the first operand gives the second


@operation
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@operation
def where(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(condition, a, b)


@operation
def sqrt(builder: Any, x: Any) -> Any:
    return call_llvm(builder, "llvm.sqrt.v16f32", FLOATS, x)


@operation
def floor(builder: Any, x: Any) -> Any:
    return call_llvm(builder, "llvm.floor.v16f32", FLOATS, x)


@operation
def _add_to_exponent(builder: Any, x: Any, rounded: Any) -> Any:
    exponent = builder.shl(builder.bitcast(rounded, INTS), ir.Constant(INTS, [23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(x, INTS), exponent), FLOATS)


@operation
def _rough_log2(builder: Any, x: Any) -> Any:
    """A float's bits, read as an integer, are 2²³·(log2 x + 127) to within 0.09·2²³."""
    return builder.sitofp(builder.bitcast(x, INTS), FLOATS)


@inlined
def exp2(x: Real) -> Real:
    """2ˣ to within 4e-6, for |x| < 126. Outside that range the result is meaningless."""
    rounded = x + 12582912.0  # adding 1.5·2²³ leaves the nearest integer in the low bits
    f = x - (rounded - 12582912.0)
    return _add_to_exponent(
        1.0 + f * (0.6931241934 + f * (0.2402409861 + f * (0.0559064247 + f * 0.009582853))), rounded
    )


@inlined
def exp(x: Real) -> Real:
    return exp2(minimum(maximum(x * 1.4426950408889634, -120.0), 120.0))


@inlined
def log2(x: Real) -> Real:
    """For positive x, to within 1e-6."""
    whole = floor(_rough_log2(x) * 2.0**-23 - 126.41421356)
    mantissa = x * exp2(-whole)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return whole + s * (2.8853900818 + s * s * (0.9617966939 + s * s * (0.5770780164 + s * s * 0.4121985831)))
