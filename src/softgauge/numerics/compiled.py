"""The decorators that turn plain loops into cached machine code."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

_COMMON: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDER = {"reassoc", "contract", "arcp", "nsz"}  # fast maths that still respects NaN and infinity


def kernel(function: F) -> F:
    """Compile with strict arithmetic: the same numbers however the work is split."""
    return njit(**_COMMON)(function)


def fast_kernel(function: F) -> F:
    """Compile with sums free to be reordered, so that they vectorise."""
    return njit(fastmath=_REORDER, **_COMMON)(function)


def inlined(function: F) -> F:
    """Compile a small function into each kernel that calls it."""
    return njit(fastmath=_REORDER, forceinline=True, **_COMMON)(function)
