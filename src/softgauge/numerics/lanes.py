"""Arithmetic for kernels on a float, or on sixteen float32 "lanes" at once.

Lanes are LLVM's portable vectors: one register with AVX-512, two with AVX2, four with NEON. They let a kernel keep a
block of sums in registers, which the automatic vectoriser will not do. In a function of several values the first
sets the type, and plain numbers are converted to it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from softgauge.numerics.arrays import Singles

intrinsic: Any = extending.intrinsic  # untyped, since callers leave out the first argument

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(count: int, multiple: int = WIDTH) -> int:
    """`count` rounded up to whole lanes."""
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int) -> Singles:
    """A float32 array that starts on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + WIDTH, np.float32)
    skip = -spare.__array_interface__["data"][0] % 64 // 4
    return spare[skip : skip + size].reshape(shape)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if target != _LANES or source == _LANES:
        return context.cast(builder, value, source, target)
    single = context.cast(builder, value, source, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), single, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _lowered(emit: Callable[..., Any], result: Any, *kinds: Any) -> Any:
    """An intrinsic's signature and code: `emit(builder, *values)`, with every value converted to `result`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, value, kind, result) for value, kind in pairs))

    return result(*kinds), generate


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    suffix = f"v{WIDTH}f32" if kind == _VECTOR else kind.intrinsic_name
    declared = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.{suffix}"), values)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, fused where the processor can."""
    return _lowered(lambda builder, *values: _call(builder, "fmuladd", *values), a, a, b, c)


@intrinsic
def nearest(_: Any, x: Any) -> Any:
    """The nearest whole number."""
    return _lowered(lambda builder, value: _call(builder, "rint", value), x, x)


@intrinsic
def clamp(_: Any, x: Any, low: Any, high: Any) -> Any:
    """x held between the limits. NaN stays NaN."""

    def emit(builder: Any, x: Any, low: Any, high: Any) -> Any:
        x = builder.select(builder.fcmp_ordered(">", low, x), low, x)
        return builder.select(builder.fcmp_ordered("<", high, x), high, x)

    return _lowered(emit, x, x, low, high)


@intrinsic
def power_of_two(_: Any, n: Any) -> Any:
    """2 to a whole power, written straight into the exponent's bits."""
    size, fraction, bias = (64, 52, 1023) if n == types.float64 else (32, 23, 127)

    def emit(builder: Any, n: Any) -> Any:
        whole = ir.VectorType(_INDEX, WIDTH) if n.type == _VECTOR else ir.IntType(size)
        biased = builder.fadd(n, n.type(float(2**fraction + bias)))  # leaves n + bias in the lowest bits
        return builder.bitcast(builder.shl(builder.bitcast(biased, whole), whole(fraction)), n.type)

    return _lowered(emit, n, n)


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """A polynomial by Horner's rule, from a tuple of coefficients with the constant first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = [_convert(context, builder, c, coefficients.dtype, x) for c in cgutils.unpack_tuple(builder, values[1])]
        result = terms.pop()
        while terms:
            result = _call(builder, "fmuladd", result, values[0], terms.pop())
        return result

    return x(x, coefficients), generate


@intrinsic
def spread(_: Any, x: Any) -> Any:
    """One number in every lane."""
    return _lowered(lambda builder, value: value, _LANES, x)


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes, always added in the same order."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        for half in (8, 4, 2, 1):
            partners = ir.VectorType(_INDEX, WIDTH)([lane ^ half for lane in range(WIDTH)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(x), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    indices = [
        context.cast(builder, value, index, types.intp)
        for value, index in zip(values[1:3], signature.args[1:3], strict=True)
    ]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, indices), _VECTOR.as_pointer())


def _holds_lanes(matrix: Any) -> bool:
    return matrix.dtype == types.float32 and matrix.ndim == 2 and matrix.layout == "C"


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + WIDTH]. Bounds are not checked: pad the rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_LANES(matrix, row, column), generate) if _holds_lanes(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, x: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return (types.void(matrix, row, column, _LANES), generate) if _holds_lanes(matrix) else None


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lowered(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]), _LANES, a, b)

    overload(operation, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
overload(operator.neg, jit_options={"forceinline": True})(lambda a: (lambda a: -0.0 - a) if a == _LANES else None)
