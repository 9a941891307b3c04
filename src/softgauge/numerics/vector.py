"""exp, cos, tanh and sigmoid as short polynomials, which vectorise inside a kernel's plain loops.

numba's own versions call the C library once per element. These pass NaN through and never overflow: `exp` is held
between about 1e-38 and 1e38, `exp64` between 1e-307 and 1e307. The plain names take float32, good to about 2e-7;
those ending in 64 take float64, good to about 1e-15.
"""

import math
from typing import Any

import numpy as np

from softgauge.numerics.compiled import inlined
from softgauge.numerics.lanes import clamp, fma, nearest, polynomial, power_of_two

_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469057e-4  # a short head, so that its multiples are exact
_EXPM1_OVER_X = tuple(1 / math.factorial(k + 1) for k in range(13))
_EXPM1_OVER_X_SHORT = _EXPM1_OVER_X[:6]
_COS_OF_TURNS = tuple((-4 * math.pi**2) ** k / math.factorial(2 * k) for k in range(15))
_COS_OF_TURNS_SHORT = _COS_OF_TURNS[:9]
_ONE, _TWO, _TURNS = np.float32(1), np.float32(2), np.float32(0.5 / math.pi)


@inlined
def _split(x: Any, limit: float, series: tuple[float, ...]) -> tuple[Any, Any]:
    """The power of two s and the small q for which exp(x) = s (1 + q)."""
    x = clamp(x, -limit, limit)
    n = nearest(fma(x, _LOG2_E, -0.0))
    rest = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    return power_of_two(n), rest * polynomial(rest, series)


@inlined
def exp(x: Any) -> Any:
    scale, q = _split(x, 87.0, _EXPM1_OVER_X_SHORT)
    return fma(scale, q, scale)


@inlined
def exp64(x: Any) -> Any:
    scale, q = _split(x, 708.0, _EXPM1_OVER_X)
    return fma(scale, q, scale)


@inlined
def sigmoid(x: Any) -> Any:
    return _ONE / (_ONE + exp(-x))


@inlined
def sigmoid64(x: Any) -> Any:
    return 1.0 / (1.0 + exp64(-x))


@inlined
def tanh(x: Any) -> Any:
    scale, q = _split(x + x, 20.0, _EXPM1_OVER_X_SHORT)
    rise = fma(scale, q, scale - _ONE)  # exp(2x) - 1, without cancellation near zero
    return rise / (rise + _TWO)


@inlined
def tanh64(x: Any) -> Any:
    scale, q = _split(x + x, 40.0, _EXPM1_OVER_X)
    rise = fma(scale, q, scale - 1.0)
    return rise / (rise + 2.0)


@inlined
def cos(x: Any) -> Any:
    """The absolute error is about 2e-7 (2 + |x|)."""
    turns = x * _TURNS
    turns = turns - nearest(turns)
    return polynomial(turns * turns, _COS_OF_TURNS_SHORT)


@inlined
def cos64(x: Any) -> Any:
    turns = x * (0.5 / math.pi)
    turns = turns - nearest(turns)
    return polynomial(turns * turns, _COS_OF_TURNS)
