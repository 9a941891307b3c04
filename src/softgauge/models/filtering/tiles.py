"""Matrix products and Cholesky's factor on 8 by 8 tiles of float64, each held in vector registers while it is summed.

A filter factorises a matrix of about a hundred rows at every step. At that size LAPACK spends most of its time on
packing, and the automatic vectoriser on loads and stores. Matrices are padded to whole tiles; bounds are not checked.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel

TILE = 8
intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument
_ROW = ir.VectorType(ir.DoubleType(), TILE)


def tiled_zeros(*shape: int) -> Floats:
    """Zeros with the last two axes padded to whole tiles, starting on a cache line."""
    shape = (*shape[:-2], *(size + -size % TILE for size in shape[-2:]))
    spare = np.zeros(math.prod(shape) + TILE)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip - TILE].reshape(shape)


class _Matrix:
    """Emits the loads and stores of one matrix argument, at `row + down` and `column + across`."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)

    def _address(self, row: Any, column: Any, down: int, across: int = 0) -> Any:
        at = [self.builder.add(row, row.type(down)), self.builder.add(column, column.type(across))]
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, at)

    def repeated(self, row: Any, column: Any, down: int, across: int) -> Any:
        return _repeat(self.builder, self.builder.load(self._address(row, column, down, across)))

    def load(self, row: Any, column: Any, down: int = 0) -> Any:
        return self.builder.load(self.builder.bitcast(self._address(row, column, down), _ROW.as_pointer()), align=8)

    def store(self, value: Any, row: Any, column: Any, down: int) -> None:
        self.builder.store(value, self.builder.bitcast(self._address(row, column, down), _ROW.as_pointer()), align=8)


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_ROW(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), TILE)(None))


def _fma(builder: Any, *values: Any) -> Any:
    name = f"llvm.fmuladd.v{TILE}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(_ROW, [_ROW] * 3), name), values)


@intrinsic
def _product(_: Any, out: Any, base: Any, left: Any, right: Any, scales: Any, corner: Any, depth: Any) -> Any:
    """One tile of out = scales[0] base + scales[1] left[:depth].T @ right[:depth]. Only `left` may be strided."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, base, left, right = (_Matrix(context, builder, signature.args[i], values[i]) for i in range(4))
        kept, added = (_repeat(builder, scale) for scale in cgutils.unpack_tuple(builder, values[4]))
        row, column = cgutils.unpack_tuple(builder, values[5])
        sums = [cgutils.alloca_once_value(builder, _ROW(None)) for _ in range(TILE)]
        with cgutils.for_range(builder, values[6]) as loop:
            along = right.load(loop.index, column)
            for i, total in enumerate(sums):
                builder.store(_fma(builder, left.repeated(loop.index, row, 0, i), along, builder.load(total)), total)
        for i, total in enumerate(sums):
            old = builder.fmul(kept, base.load(row, column, i))
            out.store(_fma(builder, added, builder.load(total), old), row, column, i)

    pair = types.UniTuple
    return types.void(out, base, left, right, pair(types.float64, 2), pair(types.intp, 2), types.intp), generate


@intrinsic
def _substitute(_: Any, factor: Any, row: Any, column: Any) -> Any:
    """Solve D.T x = tile in place, where D is the row's diagonal tile with its own diagonal inverted."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        factor, (row, column) = _Matrix(context, builder, signature.args[0], values[0]), values[1:]
        solved: list[Any] = []
        for i in range(TILE):
            rest = factor.load(row, column, i)
            for k, earlier in enumerate(solved):
                rest = _fma(builder, builder.fneg(factor.repeated(row, row, k, i)), earlier, rest)
            solved.append(builder.fmul(rest, factor.repeated(row, row, i, i)))
        for i, value in enumerate(solved):
            factor.store(value, row, column, i)

    return types.void(factor, types.intp, types.intp), generate


@fast_kernel
def multiply(rows: Floats, matrix: Floats, upper: bool, out: Floats) -> None:
    """out = rows @ matrix, skipping the zeros of a matrix that is `upper` triangular."""
    columns = rows.T
    for i in range(0, len(rows), TILE):
        for j in range(0, len(matrix), TILE):
            _product(out, rows, columns, matrix, (0.0, 1.0), (i, j), j + TILE if upper else len(matrix))


@fast_kernel
def downdate(matrix: Floats, rows: Floats, count: int, kept: float) -> None:
    """matrix = kept (matrix - W.T W) for the first `count` rows W. Symmetry is kept to the last bit."""
    for i in range(0, len(matrix), TILE):
        for j in range(0, len(matrix), TILE):
            _product(matrix, matrix, rows, rows, (kept, -kept), (i, j), count)


@fast_kernel
def _cholesky(matrix: Floats, size: int, factor: Floats) -> bool:
    for top in range(0, size, TILE):
        for j in range(top, size, TILE):
            _product(factor, matrix, factor, factor, (1.0, -1.0), (top, j), top)
        block = factor[top : top + TILE, top : top + TILE]
        for i in range(TILE):
            pivot = block[i, i] if top + i < size else 1.0
            if not pivot > 0:
                return False
            inverse = 1 / math.sqrt(pivot)
            for j in range(TILE):
                block[i, j] = block[i, j] * inverse if j > i else 0.0
            for k in range(i + 1, TILE):
                along = block[i, k]
                for j in range(TILE):
                    block[k, j] -= along * block[i, j]
            block[i, i] = inverse
        for j in range(top + TILE, size, TILE):
            _substitute(factor, top, j)
        for i in range(TILE):
            block[i, i] = 1 / block[i, i]
    return True


@fast_kernel
def factorise(matrix: Floats, size: int, factor: Floats) -> bool:
    """The upper triangular factor of matrix[:size, :size] = factor.T @ factor, into an array that began as zeros.

    A matrix that has lost definiteness gets a growing jitter on its diagonal, from 1e-12 of the diagonal's mean size.
    """
    for attempt in range(16):
        if _cholesky(matrix, size, factor):
            return True
        trace = 1e-100
        for i in range(size):
            trace += abs(matrix[i, i])
        for i in range(size):
            matrix[i, i] += trace / size * 10.0 ** (attempt - 12.0)
    return False
