"""How much work a reproduction does, and where it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from softgauge.errors import InputError
from softgauge.numerics.threads import one_blas_thread
from softgauge.parallel import Failure, run_jobs

Effort = Literal["quick", "full", "all-runs"]
K = TypeVar("K")
T = TypeVar("T")


@dataclass(frozen=True)
class Bench:
    """Runs an experiment's jobs, and remembers which of the paper's counts were cut to save time."""

    effort: Effort = "full"
    seed: int = 0
    cluster: str | None = None
    reductions: list[str] = field(default_factory=list)

    def choose(self, quick: T, full: T) -> T:
        """A size that the paper does not give."""
        return quick if self.effort == "quick" else full

    def count(self, what: str, paper: int, quick: int, full: int | None = None) -> int:
        """A count that the paper gives. A full run keeps it, unless `full` is given."""
        used = {"quick": quick, "full": full or paper, "all-runs": paper}[self.effort]
        if used != paper:
            self.reductions.append(f"{what}: {used:,} in place of the paper's {paper:,}.")
        return used

    def run(self, function: Callable[..., T], jobs: Mapping[K, tuple[Any, ...]], description: str) -> dict[K, T]:
        """`function(*job)` by each job's key. A failure stops the study, which would mislead with a rival missing."""
        with one_blas_thread():
            outcomes = run_jobs(function, list(jobs.values()), description, self.cluster)
        done = {}
        for key, outcome in zip(jobs, outcomes, strict=True):
            if isinstance(outcome, Failure):
                raise InputError(f"{description} failed at {key}: {outcome.message}")
            done[key] = outcome
        return done
