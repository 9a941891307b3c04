"""An equation is written once, and serves NumPy arrays and the compiled simulator alike."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from numba.extending import overload
from numpy.typing import ArrayLike

from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats

F = TypeVar("F", bound=Callable[..., Any])
Values = Any  # a number, or anything that NumPy turns into an array of numbers

_OPTIONS: Any = {
    "error_model": "numpy",
    "fastmath": {"arcp", "contract"},  # dividing by a constant becomes multiplying
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}

# By argument name: where the equations hold. Most mix-ups of units or conventions fall outside.
_LIMITS = {
    "temperature": (800, 1100, "°C"),
    "excess_alf3": (0, 20, "wt%"),
    "alumina": (0, 15, "wt%"),
    "caf2": (0, 20, "wt%"),
    "lif": (0, 20, "wt%"),
    "mgf2": (0, 5, "wt%"),
    "kf": (0, 5, "wt%"),
    "molecular_ratio": (1.55, 3, "mol NaF per mol AlF3 (twice the bath ratio, which is by mass)"),
    "current": (0, 1000, "kA"),
    "voltage": (0, 200, "V"),
    "back_emf": (0, 3, "V"),
    "efficiency": (2, 300, "%"),  # a day's tapping can be far from a day's production
    "metal": (0, np.inf, "kg"),
    "hours": (0, np.inf, "h"),
    "rod_temperature": (-50, 660, "°C"),
    "spacing": (0.001, 5, "m"),
    "section": (1e-5, 1, "m²"),
}


def compilable(function: F) -> F:
    """Let kernels call a plain function. It is compiled with the first kernel that does."""
    overload(function, jit_options=_OPTIONS, strict=False)(lambda *_, **__: inspect.unwrap(function))
    return function


def formula(function: F) -> F:
    """A public equation: Python callers pass arrays, which are checked; kernels pass numbers, which are not."""
    signature = inspect.signature(function)

    @wraps(function)
    def on_arrays(*args: Values, **kwargs: Values) -> Values:
        given = signature.bind(*args, **kwargs).arguments
        arrays = {name: checked(name, value) for name, value in given.items()}
        try:
            np.broadcast_shapes(*(array.shape for array in arrays.values()))
        except ValueError:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
            raise InputError(f"The shapes differ: {shapes}. Give arrays of one length, or single numbers.") from None
        with np.errstate(divide="ignore", invalid="ignore"):
            result = function(**arrays)
        return np.where(np.isinf(result), np.nan, result)[()]  # undefined, as at zero current

    return compilable(on_arrays)  # type: ignore[return-value]


def checked(name: str, values: ArrayLike, limits: tuple[float, float, str] | None = None) -> Floats:
    """`values` as floats, refused if outside the limits of their name. A gap (NaN) stays a gap."""
    low, high, unit = limits or _LIMITS.get(name, (-np.inf, np.inf, "its unit"))
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers in {unit}: {error}.") from None
    outside = (array < low) | (array > high)
    if outside.any():
        raise InputError(f"{name} is {array[outside][0]:g}, but must be from {low:g} to {high:g} {unit}.")
    return array
