"""Independent jobs on the local cores or on a Dask cluster, with the same results either way."""

import operator
import pickle
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from softgauge import progress
from softgauge.errors import InputError

T = TypeVar("T")
Job = tuple[Any, ...]
Outcomes = Iterator[tuple[int, Any]]  # each with the number of its job, as they finish

PATIENCE = 20.0  # seconds for which a cluster may be out of reach, or without workers
WORTH_PROCESSES = 15.0  # seconds of work left that repay starting processes and their imports
BUSY = 0.75  # share of the cores that threads must keep at work


@dataclass(frozen=True)
class Failure:
    """A job that did not finish. The others went on."""

    message: str


_KILLED = Failure("The process running it died, perhaps for lack of memory.")


def run_jobs(
    function: Callable[..., T], jobs: Sequence[Job], description: str, cluster: str | None = None
) -> list[T | Failure]:
    """`function(*job)` for each job, in order. `cluster` is the address of a Dask scheduler.

    The function and the jobs must be picklable, and no job may change its arguments.
    """
    attempt, outcomes = partial(_attempt, function), {}
    with progress.task(description, len(jobs)) as advance:
        for number, outcome in _on_cluster(attempt, jobs, cluster) if cluster else _locally(attempt, jobs):
            outcomes[number] = outcome
            advance()
    return [outcomes[number] for number in range(len(jobs))]


def _attempt(function: Callable[..., T], job: Job) -> T | Failure:
    try:
        return function(*job)
    except Exception as error:
        return _failure(error)


def _failure(error: BaseException) -> Failure:
    return Failure(str(error) if isinstance(error, InputError) else traceback.format_exception_only(error)[0].strip())


def _locally(attempt: Callable[[Job], Any], jobs: Sequence[Job]) -> Outcomes:
    """Threads cost nothing to start and suit compiled kernels. Long work that they cannot spread moves to processes."""
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    workers, waiting = min(cpu_count(), len(jobs)), dict(enumerate(jobs))
    if workers <= 1:
        yield from enumerate(map(attempt, jobs))
        return
    started, computed = time.perf_counter(), time.process_time()

    def threads_will_do(done: int) -> bool:
        elapsed = time.perf_counter() - started
        if done < workers or len(waiting) < workers or elapsed < WORTH_PROCESSES / 10:
            return True
        return (
            elapsed / done * len(waiting) < WORTH_PROCESSES or time.process_time() - computed > BUSY * workers * elapsed
        )

    with ThreadPoolExecutor(workers) as threads:
        yield from _drain(threads, workers, attempt, waiting, threads_will_do)
    while waiting:  # a dead process takes its pool with it, and the jobs then running are each tried again alone
        with ProcessPoolExecutor(workers, env={"OMP_NUM_THREADS": "1"}) as processes:
            suspects: list[int] = []
            for number, outcome in _drain(processes, workers, attempt, waiting, lambda done: not suspects):  # noqa: B023
                if outcome is _KILLED:
                    suspects.append(number)
                else:
                    yield number, outcome
        for number in suspects:
            with ProcessPoolExecutor(1) as process:
                yield from _drain(process, 1, attempt, {number: jobs[number]}, lambda done: True)


def _drain(
    pool: Executor, workers: int, attempt: Callable[[Job], Any], waiting: dict[int, Job], go_on: Callable[[int], bool]
) -> Outcomes:
    """Take jobs out of `waiting` as workers fall idle, until `go_on(jobs done)` says no or the pool breaks."""
    running: dict[Future[Any], int] = {}
    done, taking = 0, True
    while running or (waiting and taking):
        while waiting and len(running) < workers and (taking := taking and go_on(done)):
            number = next(iter(waiting))
            try:
                running[pool.submit(attempt, waiting[number])] = number
                del waiting[number]
            except BrokenExecutor:
                taking = False
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            error, done = future.exception(), done + 1
            outcome = _KILLED if isinstance(error, BrokenExecutor) else _failure(error) if error else future.result()
            yield running.pop(future), outcome


def _on_cluster(attempt: Callable[[Job], Any], jobs: Sequence[Job], address: str) -> Outcomes:
    """Dask gives a dead worker's jobs to the others, and gives up on a job that kills several."""
    try:
        import cloudpickle
        import distributed
    except ImportError:
        raise InputError("--cluster needs Dask. In Softgauge's source folder, run: pip install '.[cluster]'") from None
    try:
        client = distributed.Client(address, timeout=PATIENCE / 2, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`, and give its "
            "address like tcp://host:8786."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would be lost with its worker
        # Each argument travels once, however many jobs share it, and as bytes, so the scheduler needs no Softgauge.
        parts = {id(part): part for job in [(attempt,), *jobs] for part in job}
        sent = {key: client.submit(pickle.loads, cloudpickle.dumps(part), pure=False) for key, part in parts.items()}
        running = {
            client.submit(operator.call, sent[id(attempt)], [sent[id(part)] for part in job], pure=False): number
            for number, job in enumerate(jobs)
        }
        staffed = time.monotonic()
        while running:
            for future in [future for future in running if future.status in ("finished", "error")]:
                try:
                    outcome = future.result(timeout=PATIENCE)
                except (TimeoutError, OSError, distributed.client.FutureCancelledError):
                    continue  # lost with its worker, and being made again
                except Exception as error:
                    outcome = _KILLED if isinstance(error, distributed.KilledWorker) else _failure(error)
                yield running.pop(future), outcome
            if client.status != "running" or any(future.cancelled() for future in running):
                raise InputError(f"The Dask scheduler at {address} was lost. Restart it, then run this again.")
            if _has_workers(client):
                staffed = time.monotonic()
            elif running and time.monotonic() - staffed > PATIENCE:
                raise InputError(
                    f"The Dask cluster at {address} has no workers. Start some with `dask worker {address}`."
                )
            time.sleep(0.05)


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.sync(client.scheduler.ncores, callback_timeout=PATIENCE / 4))
    except Exception:  # the scheduler is gone or silent, which the caller finds out
        return False
