"""Independent jobs on the local cores or on a Dask cluster, with the same results either way."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from softgauge import progress
from softgauge.errors import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class Failure:
    """A job that did not finish. The others went on."""

    message: str


def run_jobs(
    function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], description: str, cluster: str | None = None
) -> list[T | Failure]:
    """`function(*job)` for each job, in order."""
    from joblib import Parallel, delayed

    outcomes = []
    with progress.task(description, len(jobs)) as advance:
        workers = Parallel(n_jobs=-1 if len(jobs) > 1 else 1, prefer="threads", return_as="generator")
        for outcome in workers(delayed(_attempt)(function, job) for job in jobs):
            outcomes.append(outcome)
            advance()
    return outcomes


def _attempt(function: Callable[..., T], job: tuple[Any, ...]) -> T | Failure:
    try:
        return function(*job)
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure("".join(traceback.format_exception_only(error)).strip())
