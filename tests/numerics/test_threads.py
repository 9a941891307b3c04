import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np  # noqa: F401  (brings a BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from softgauge.numerics.threads import in_parallel, one_blas_thread, thread_count


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_is_held_until_the_last_block_ends():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)  # out of order, as two threads may do
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_one_thread_may_hold_blas_and_another_release_it():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        before, block = blas_threads(), one_blas_thread()
        other.submit(block.__enter__).result()
        assert blas_threads() == {1}
        block.__exit__(None, None, None)
        assert blas_threads() == before


def test_results_keep_their_order_when_nested_and_called_from_threads():
    def sums(_):
        return in_parallel(lambda n: sum(in_parallel(abs, range(n))), (n for n in range(50)))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sums, range(4))) == [[n * (n - 1) // 2 for n in range(50)]] * 4


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda n: 1 / n, range(-20, 20))
    assert in_parallel(abs, []) == []


@pytest.mark.filterwarnings("ignore:.*fork")
def test_works_in_a_forked_child():
    in_parallel(abs, range(9))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(in_parallel, (abs, [-1, -2])).get(20) == [1, 2]


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count() == 1
