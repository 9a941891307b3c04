"""Who gets the cores: BLAS is held to one thread, and independent pieces of work are spread over a small pool."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 16
_lock = threading.Lock()
_holders = 0
_limits: list[Any] = []
_sharing = ContextVar("sharing", default=False)  # is this thread already one of several on a job?


@lru_cache(maxsize=1)
def _blas(with_scipy: bool) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so look again only once SciPy has brought its own."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _in_control() -> Iterator[None]:
    """threadpoolctl heeds only the thread that first set OpenBLAS's limit, but any of ours may set or restore it."""
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread until the last such block, in any thread, has ended. Cheap, and may be nested.

    Small products are faster so, and their last bits no longer depend on the number of cores.
    """
    global _holders
    with _lock:
        blas = _blas("scipy.linalg" in sys.modules)
        if not _limits or _limits[-1][0] is not blas:
            with _in_control():
                _limits.append((blas, blas.limit(limits=1)))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _limits and not _holders:
                with _in_control():
                    _limits.pop()[1].restore_original_limits()


def thread_count() -> int:
    """The cores that this process may use. joblib and Dask lower it in their workers through OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(limit), _cores())) if limit.isdecimal() else _cores()


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows about affinity and container quotas

    return min(cpu_count(), _MOST_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(_cores() - 1, thread_name_prefix="softgauge")


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on every core, for functions that release the GIL.

    Items are drawn one at a time, as threads fall idle. The caller works too and never waits for a helper that has
    not started, so calls may be made from many threads. A nested call stays on its own thread.
    """
    if _sharing.get():
        return [function(item) for item in items]
    numbered, turn = enumerate(items), threading.Lock()
    results: dict[int, R] = {}
    stopped = False

    def work() -> None:
        nonlocal stopped
        token = _sharing.set(True)
        try:
            while not stopped:
                with turn:
                    job = next(numbered, None)
                if job is None:
                    return
                results[job[0]] = function(job[1])
        finally:
            stopped = True
            _sharing.reset(token)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(thread_count() - 1)]
    try:
        work()
    finally:
        for helper in [helper for helper in helpers if not helper.cancel()]:
            helper.result()
    return [results[index] for index in range(len(results))]
