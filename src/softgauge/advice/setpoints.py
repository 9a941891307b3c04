"""`optimise`: the settings at which a sensor expects the best targets, among those that the plant has really run at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from softgauge import progress
from softgauge.advice.envelope import Envelope
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats
from softgauge.sensor.assessment import Assessment
from softgauge.sensor.effects import RECENT_ROWS
from softgauge.sensor.profile import Profile, unit_ranks
from softgauge.sensor.sensor import Sensor
from softgauge.tables import match_name

CAUTION = (
    "These effects were learnt from history, where settings also moved in answer to the plant. "
    "Confirm them in a plant trial before relying on them."
)
_POPULATION, _GENERATIONS, _BLOCKS = 40, 25, 12
Limits = tuple[float | None, float | None]


@dataclass(frozen=True)
class Move:
    """One input's setting, and the range that was searched."""

    input: str
    now: float
    suggested: float
    low: float
    high: float


@dataclass(frozen=True)
class Change:
    """What the suggested settings are expected to do to a target, with the 90% interval of that change."""

    target: str
    goal: str | None  # "minimise", "maximise", or None if it is only watched
    now: float
    change: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class SetPoints:
    """The suggestion. With several goals it is the most balanced point of the `front`."""

    moves: list[Move]
    changes: list[Change]
    goals: dict[str, str]
    front: pl.DataFrame  # settings and expected targets; no row is beaten on every goal by another
    curves: dict[str, pl.DataFrame]  # the targets as each input alone is moved about the suggestion
    measures: dict[str, str]
    notes: list[str]

    @property
    def settings(self) -> dict[str, float]:
        return {move.input: move.suggested for move in self.moves}

    def summary(self) -> dict[str, Any]:
        moves, changes = [asdict(move) for move in self.moves], [asdict(change) for change in self.changes]
        return {"moves": moves, "changes": changes, "front": self.front.to_dicts(), "notes": self.notes}

    def __repr__(self) -> str:
        moves = [f"{m.input}: {m.now:.4g} -> {m.suggested:.4g}" for m in self.moves]
        changes = [f"{c.target}: {c.change:+.3g} ({c.low:+.3g} to {c.high:+.3g})" for c in self.changes]
        return "\n".join(moves + changes + self.notes)


def optimise(
    sensor: Sensor,
    move: Mapping[str, Limits | None] | Sequence[str],
    *,
    minimise: str | Sequence[str] = (),
    maximise: str | Sequence[str] = (),
    follow: str | Sequence[str] = (),
    at: Mapping[str, float] | None = None,
    seed: int = 0,
) -> SetPoints:
    """Find the best steady settings under the plant's recent conditions.

    Args:
        sensor: A fitted sensor. It is not changed.
        move: The inputs that can be moved, each with its (low, high) limits or None.
        minimise, maximise: Targets, or moved inputs such as a dose. Several give a Pareto front.
        follow: Inputs that respond to the moves, as a measured voltage does to its set point. The rest are held.
        at: Values at which to hold inputs, in place of their recent ones.
    """
    inputs, targets, profile = sensor.inputs, sensor.targets, sensor.engines[0].intake.conditioner.profile
    given = move if isinstance(move, Mapping) else dict.fromkeys(_listed(move))
    limits = {match_name(name, inputs, "input"): span or (None, None) for name, span in given.items()}
    following = [match_name(name, inputs, "input") for name in _listed(follow)]
    fixed = {match_name(name, inputs, "input"): value for name, value in (at or {}).items()}
    wanted = [(name, "minimise") for name in _listed(minimise)] + [(name, "maximise") for name in _listed(maximise)]
    goals = {match_name(name, [*targets, *limits], "target or moved input"): goal for name, goal in wanted}
    _check(sensor, [*limits, *following, *fixed], len(limits), goals, len(wanted))

    envelope = Envelope(profile.examples, *([inputs.index(name) for name in names] for names in (limits, following)))
    conditions = _conditions(sensor, profile, fixed)
    centre, scale = profile.centre[envelope.moved], profile.scale[envelope.moved]
    box = np.array([_searched(name, span, profile, inputs.index(name)) for name, span in limits.items()])

    def expected(states: Floats) -> Floats:
        estimates = sensor.steady(profile.centre + profile.scale * np.concatenate(states))
        return estimates.reshape(*states.shape[:2], -1).mean(axis=1)

    def table(settings: Floats) -> pl.DataFrame:
        values = np.hstack([settings, expected(envelope.apply((settings - centre) / scale, conditions))])
        return pl.DataFrame(values, schema=[*limits, *targets], orient="row")

    def excess(settings: Floats) -> Floats:
        return envelope.excess((settings - centre) / scale, conditions)

    signs = np.array([1 if goal == "minimise" else -1 for goal in goals.values()])
    tried = np.clip(centre + scale * profile.examples[:, envelope.moved], *box.T)
    with progress.task("Searching set points"):
        settings = _search(lambda s: table(s)[list(goals)].to_numpy() * signs, excess, len(goals), box, tried, seed)
    front = table(settings).sort(next(iter(goals)))
    costs = front[list(goals)].to_numpy() * signs
    regret = (costs - costs.min(axis=0)) / (np.ptp(costs, axis=0) + 1e-300)
    best = front[list(limits)].to_numpy()[np.linalg.norm(regret, axis=1).argmin()]

    states = envelope.apply((best[None] - centre) / scale, conditions)
    now, then = expected(np.concatenate([conditions[None], states]))
    shift, changes = (states[0] - conditions).mean(axis=0), []
    for target, before, change in zip(targets, now.tolist(), (then - now).tolist(), strict=True):
        margin = _margin(sensor.assessments[target], profile, shift)
        changes.append(Change(target, goals.get(target), before, change, change - margin, change + margin))
    present = centre + scale * conditions[:, envelope.moved].mean(axis=0)
    moves = [Move(name, *row) for name, row in zip(limits, np.column_stack([present, best, box]).tolist(), strict=True)]
    sweeps = [np.where(np.arange(len(box)) == j, np.linspace(box[:, 0], box[:, 1], 25), best) for j in range(len(box))]
    curves = {name: table(s).filter(excess(s) <= 0) for name, s in zip(limits, sweeps, strict=True)}
    return SetPoints(moves, changes, goals, front, curves, sensor.measures, _notes(sensor, envelope, changes))


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check(sensor: Sensor, named: list[str], moved: int, goals: dict[str, str], wanted: int) -> None:
    if not moved:
        raise InputError(f"Name the inputs that can be moved with --move. The sensor has {', '.join(sensor.inputs)}.")
    if not goals.keys() & set(sensor.targets):
        raise InputError(f"Name a target with --minimise or --maximise. The sensor has {', '.join(sensor.targets)}.")
    if len(set(named)) < len(named) or len(goals) < wanted:
        raise InputError("Name each input once among --move, --follow and --at, and each goal once.")
    for name in goals.keys() & set(sensor.targets):
        if not sensor.assessments[name].comparisons:
            raise InputError(f"The sensor has too few lab results of {name!r} to advise on it. Fit it on more.")


def _conditions(sensor: Sensor, profile: Profile, fixed: dict[str, float]) -> Floats:
    """The plant's recent states, scaled, with the `fixed` inputs at their values."""
    tape = sensor.engines[0].intake.tape
    conditions = tape.inputs[tape.latest(RECENT_ROWS)]
    for name, value in fixed.items():
        j = sensor.inputs.index(name)
        low, high = profile.centre[j] + profile.scale[j] * np.array([profile.low[j], profile.high[j]])
        if not low <= value <= high:
            raise InputError(f"The plant has run with {name} from {low:.4g} to {high:.4g}, never at {value:g}.")
        conditions[:, j] = (value - profile.centre[j]) / profile.scale[j]
    return conditions


def _searched(name: str, limits: Limits, profile: Profile, j: int) -> tuple[float, float]:
    """The part of the user's limits in which the plant has run."""
    lowest, highest = profile.centre[j] + profile.scale[j] * np.quantile(profile.examples[:, j], [0.01, 0.99])
    low, high = (default if limit is None else limit for limit, default in zip(limits, (-np.inf, np.inf), strict=True))
    if not low <= high:
        raise InputError(f"The limits of {name} must be numbers, the lower one first: got {low:g} and {high:g}.")
    if low > highest or high < lowest:
        raise InputError(
            f"The plant has run with {name} from {lowest:.4g} to {highest:.4g}, which is outside your limits. "
            "Nothing is known about it there: that takes a plant trial."
        )
    return max(low, lowest), min(high, highest)


def _search(
    costs: Callable[[Floats], Floats],
    excess: Callable[[Floats], Floats],
    goals: int,
    box: Floats,
    tried: Floats,
    seed: int,
) -> Floats:
    """The Pareto set by NSGA-II, starting from settings that the plant has used."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    class Steady(Problem):
        def _evaluate(self, settings: Floats, out: dict[str, Floats], *_: Any, **__: Any) -> None:
            out["F"], out["G"] = costs(settings), excess(settings)

    start = np.random.default_rng(seed).permutation(np.unique(tried, axis=0))
    start = start[np.argsort(excess(start) > 0, kind="stable")[:_POPULATION]]
    problem = Steady(n_var=len(box), n_obj=goals, n_ieq_constr=1, xl=box[:, 0], xu=box[:, 1])
    found = minimize(problem, NSGA2(_POPULATION, sampling=start), ("n_gen", _GENERATIONS), seed=seed).X
    if found is None:
        raise InputError(
            "The plant has not run within those limits under such conditions. Widen the limits, or name the inputs "
            "that respond to the moves with --follow."
        )
    return np.atleast_2d(found)


def _margin(found: Assessment, profile: Profile, shift: Floats) -> float:
    """How wrong the change that `shift` brings may be, from how the held-out errors went with the inputs.

    The errors are those made without later results, which a bias could not hide. Their slope along the shift is the
    model's known error; its standard error treats units, or else blocks of time, as the independent pieces.
    """
    from scipy.special import stdtrit

    scored = found.scored
    if not found.comparisons:
        return np.inf
    states = np.clip(np.nan_to_num(profile.scaled(found.states)), profile.low, profile.high)
    x, error = states - states.mean(axis=0), (scored["value"] - scored["unaided"]).to_numpy()
    error, piece = error - error.mean(), unit_ranks(scored)
    if len(np.unique(piece)) < _BLOCKS:
        piece = (scored["time"].rank("ordinal").to_numpy() - 1).astype(int) * min(_BLOCKS, len(x)) // len(x)
    inverse = np.linalg.inv(x.T @ x + np.eye(len(shift)))
    slopes = inverse @ x.T @ error
    parts, pieces = np.bincount(piece, x @ inverse @ shift * (error - x @ slopes)), len(np.unique(piece))
    variance = (parts**2).sum() * pieces / (pieces - 1) * len(x) / max(len(x) - len(shift), 1)
    variance += error.var() * (inverse @ shift) @ (inverse @ shift)  # directions in which the held-out rows never moved
    return float(np.hypot(slopes @ shift, stdtrit(pieces - 1, 0.95) * np.sqrt(variance)))


def _notes(sensor: Sensor, envelope: Envelope, changes: list[Change]) -> list[str]:
    names = sensor.inputs
    notes = [
        f"{names[moved]} has always gone with {names[held]}, which was held, so it could move little. "
        f"If {names[held]} responds to it, name that with --follow."
        for moved, held in envelope.ties()
    ]
    if envelope.following:
        notes.append("The intervals take the responding inputs to follow as they did on the same row in history.")
    for change in changes:
        if change.goal and sensor.assessments[change.target].verdict == "not-useful":
            notes.append(f"The sensor for {change.target} did not clearly beat the lab alone, so doubt its effects.")
        if change.goal and change.low <= 0 <= change.high:
            notes.append(f"The change in {change.target} cannot be told from none.")
    return [*notes, CAUTION]
