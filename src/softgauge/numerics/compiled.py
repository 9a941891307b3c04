"""The decorators that turn plain loops into cached machine code.

numba keeps the code beside the source, or in the user's cache folder if the installation is read-only.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba import njit
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_COMMON: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDER = {"reassoc", "contract", "arcp", "nsz"}  # fast maths that still respects NaN and infinity


def kernel(function: F) -> F:
    """Compile with strict arithmetic: the same numbers however the work is split."""
    return _compiled(function)


def fast_kernel(function: F) -> F:
    """Compile with sums free to be reordered, so that they vectorise."""
    return _compiled(function, fastmath=_REORDER)


def inlined(function: F) -> F:
    """Compile a small function into each kernel that calls it."""
    return _compiled(function, fastmath=_REORDER, forceinline=True)


def _compiled(function: F, **options: Any) -> F:
    try:
        return njit(cache=True, **_COMMON, **options)(function)
    except RuntimeError:  # numba found no folder that it may write to
        _say_once("Compiled code cannot be kept, so every start is slow. Set NUMBA_CACHE_DIR to a writable folder.")
        return njit(**_COMMON, **options)(function)


@cache
def _say_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


class _Announcer(event.Listener):
    def on_start(self, compiling: event.Event) -> None:
        if str(compiling.data["dispatcher"].py_func.__module__).startswith("softgauge."):
            _say_once("Compiling for this machine. That takes some seconds, and only the first time.")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
