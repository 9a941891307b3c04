"""The papers' methods as named compositions, and the loop that drives one."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from softgauge.errors import InputError, unknown
from softgauge.numerics.arrays import Floats
from softgauge.progress import task
from softgauge.search import operators as op
from softgauge.search.binary import BinaryGA
from softgauge.search.biogeography import Biogeography
from softgauge.search.genetic import GeneticAlgorithm
from softgauge.search.neighbourhood import NeighbourhoodGA
from softgauge.search.optimiser import Optimiser, RandomSearch
from softgauge.search.random_keys import RandomKeyGA
from softgauge.search.swarm import ParticleSwarm
from softgauge.search.transition import StateTransition
from softgauge.search.whale import Whales

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

_regular = partial(
    GeneticAlgorithm,
    selection=op.resampling,
    mating=op.roulette_pairs,
    crossover=op.one_point_crossover,
    mutation=op.cauchy_mutation,
)

METHODS: dict[str, Callable[..., Optimiser]] = {
    "ega": partial(_regular, selection=op.crowding, crossover=op.alpha_crossover, mutation=op.gamma_cauchy_mutation),
    "rg": _regular,
    "ga": _regular,
    "es": partial(_regular, selection=op.crowding),
    "ec": partial(_regular, crossover=op.alpha_crossover),
    "em": partial(_regular, mutation=op.gamma_cauchy_mutation),
    "ssp": partial(_regular, mating=op.single_super_parent),
    "msp": partial(_regular, mating=op.multiple_super_parents),
    "nsg": NeighbourhoodGA,
    "brkga": RandomKeyGA,
    "iga": BinaryGA,
    "tga": partial(BinaryGA, crossover_rate=(0.7, 0.7), mutation_rate=(0.03, 0.03), diversity=0.0),
    "woa": Whales,
    "cawoa": partial(Whales, inertia="step", chaos=10),
    "pso": ParticleSwarm,
    "bbo": Biogeography,
    "sta": StateTransition,
    "random": RandomSearch,
}


def create(method: str | type[Optimiser], bounds: Any, **settings: Any) -> Optimiser:
    """An optimiser to drive with `ask` and `tell`. The arguments are those of `minimize`."""
    build: Callable[..., Optimiser]
    if isinstance(method, str):
        if method not in METHODS:
            raise unknown("search method", method, METHODS)
        build = METHODS[method]
    elif isinstance(method, type) and issubclass(method, Optimiser):
        build = method
    else:
        raise InputError(f"method must be a name such as 'cawoa' or a subclass of Optimiser, not {method!r}.")
    known = signature(build).parameters
    if all(parameter.kind is not Parameter.VAR_KEYWORD for parameter in known.values()):
        for name in settings:
            if name not in known:
                raise unknown(f"{getattr(method, '__name__', method)} option", name, known)
    return build(bounds, **settings)


def minimize(
    objective: Callable[[Floats], ArrayLike],
    bounds: Any,
    method: str | type[Optimiser] = "cawoa",
    population: int = 30,
    iterations: int = 1000,
    seed: Any = 0,
    *,
    evaluations: int | None = None,
    goal: float | None = None,
    start: ArrayLike | None = None,
    **options: Any,
) -> "OptimizeResult":
    """Search a box for the least value of `objective`, which maps points (n, d) to values (n,).

    bounds: a (low, high) pair for each coordinate. No point outside them is ever evaluated.
    method: a name in `METHODS`, or a subclass of `Optimiser`; `options` go to it.
    evaluations: an exact budget in place of `iterations`. Schedules run over it, so that methods compare fairly.
    goal: stop once a value is this low.
    start: up to `population` starting points; the rest are drawn at random.

    The result has `x`, `fun`, `nfev`, `nit` and `history`, whose rows are [evaluations so far, best value].
    If no evaluation gave a finite value, `success` is False and `fun` is infinite.
    """
    settings = {"evaluations": evaluations, "goal": goal, "start": start, **options}
    search = create(method, bounds, population=population, iterations=iterations, seed=seed, **settings)
    with task("Searching", 100) as advance:
        shown = 0
        while not search.done:
            search.tell(objective(search.ask()))
            while shown + 1 <= 100 * search.progress:
                shown += 1
                advance()
    return _result(search)


def _result(search: Optimiser) -> "OptimizeResult":
    from scipy.optimize import OptimizeResult

    success = search.fun < float("inf")
    reached = search.goal is not None and search.fun <= search.goal
    message = "Reached the goal." if reached else "Spent the budget." if success else "No value was finite."
    return OptimizeResult(
        x=search.x,
        fun=search.fun,
        nfev=search.nfev,
        nit=search.nit,
        history=search.history,
        success=success,
        message=message,
    )
