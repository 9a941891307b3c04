"""The whole method: cluster, grow trees, amend the expert's map, learn its weights, and run it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from softgauge.errors import InputError, unknown
from softgauge.fuzzy.clustering import efkm, fkm
from softgauge.fuzzy.expert import ExpertMap, amend
from softgauge.fuzzy.inference import Dynamics, Settled, settle
from softgauge.fuzzy.learning import Learnt, learn_weights
from softgauge.fuzzy.terms import Scale, Terms, cumulative_change
from softgauge.fuzzy.tree import Rule, grow_tree
from softgauge.numerics.arrays import Flags, Floats

Series = Mapping[str, Floats]  # by concept, each (days) or (units, days)

_CLUSTERING = ("efkm", "fkm")
_FEWEST_DAYS = 10
_MOST_FOR_RULES, _MOST_FOR_WEIGHTS = 4000, 1024  # records beyond these cost time and change little


@dataclass(frozen=True)
class MapSettings:
    """The method's choices.

    In "advice" mode the inputs are held and each decision has a bias. In "paper" mode every concept moves and
    remembers itself, so a map that settles has forgotten the day that it started from.
    """

    mode: Literal["advice", "paper"] = "advice"
    clustering: Literal["efkm", "fkm"] = "efkm"
    amend: bool = True
    learner: str = "sta"
    squash: Literal["tanh", "logistic"] = "tanh"
    alpha: float = 0.5
    beta: float = 0.7
    depth: int = 6
    iterations: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        if self.mode not in ("advice", "paper"):
            raise unknown("mode", self.mode, ("advice", "paper"))
        if self.clustering not in _CLUSTERING:
            raise unknown("clustering", self.clustering, _CLUSTERING)

    @property
    def dynamics(self) -> Dynamics:
        return Dynamics(memory=float(self.mode == "paper"), squash=self.squash)


@dataclass(frozen=True)
class CognitiveMap:
    """A fitted map. `structure` is the expert's, with any discovered edges; `rules` are by decision."""

    structure: ExpertMap
    settings: MapSettings
    scales: dict[str, Scale]
    terms: dict[str, Terms]
    rules: dict[str, list[Rule[int]]]
    learnt: Learnt

    def weight(self, source: str, target: str) -> float | None:
        """An edge's weight, or None if its target is held, so that no weight could be learnt."""
        keys = list(self.structure.concepts)
        moves = keys.index(target) in _moving(self.structure, self.settings)
        return float(self.learnt.weights[keys.index(source), keys.index(target)]) if moves else None

    def starts(self, series: Series) -> Floats:
        """Each day's activations before the map runs (units, days, concepts)."""
        return _starts(self.structure, _activations(self.scales, with_changes(self.structure, series)))

    def settle(self, starts: Floats) -> Settled:
        """Run the map from start states (records, concepts)."""
        moving = _moving(self.structure, self.settings)
        return settle(self.learnt.weights, starts, moving, self.learnt.bias, self.settings.dynamics)

    def decisions(self, settled: Settled) -> dict[str, Floats]:
        """What each record's final state calls for, in the decisions' own units."""
        final = dict(zip(self.structure.concepts, settled.states.T, strict=True))
        return {key: self.scales[key].value(final[key]) for key in self.structure.decisions}

    def predict(self, series: Series) -> dict[str, Floats]:
        """Each day's decisions, from its inputs and the decisions of the day before. NaN where an input is missing."""
        starts = self.starts(series)
        found = self.decisions(self.settle(starts.reshape(-1, starts.shape[-1])))
        return {key: values.reshape(np.shape(series[key])) for key, values in found.items()}


def fit_map(
    expert: ExpertMap,
    series: Series,
    examples: Flags | None = None,
    settings: MapSettings = MapSettings(),
) -> CognitiveMap:
    """Learn to decide as the operators did, on the days flagged in `examples` (all, by default).

    A day's inputs must be those that were known when its decisions were taken.
    """
    values = with_changes(expert, series)
    whole = np.all([np.isfinite(value) for value in values.values()], axis=0)
    days = np.flatnonzero(whole if examples is None else whole & examples)
    if len(days) < _FEWEST_DAYS:
        raise InputError(
            f"The map needs {_FEWEST_DAYS} calm days with every concept recorded, and there are {len(days)}. "
            "Give a longer history, or take rarely measured concepts out of the map."
        )

    def sample(most: int) -> np.ndarray:
        return np.sort(np.random.default_rng(settings.seed).permutation(days)[:most])

    scales = {key: Scale.fit(values[key], bool(concept.change_of)) for key, concept in expert.concepts.items()}
    terms = {
        key: _terms(np.clip(values[key], scales[key].low, scales[key].high), concept.terms, settings.clustering)
        for key, concept in expert.concepts.items()
    }
    cases = sample(_MOST_FOR_RULES)
    fuzzy = {key: terms[key].memberships(values[key].ravel()[cases]) for key in values}
    inputs = {key: fuzzy[key] for key in expert.inputs}
    rules = {
        key: grow_tree(inputs, fuzzy[key], settings.alpha, settings.beta, settings.depth) for key in expert.decisions
    }
    structure = amend(expert, rules, settings.beta) if settings.amend else expert

    recorded = _activations(scales, values)
    # Hebbian learning needs each day's neighbour, and forgets all but the latest few hundred anyway.
    chosen = days[-_MOST_FOR_WEIGHTS:] if settings.learner == "dhl" else sample(_MOST_FOR_WEIGHTS)
    learnt = learn_weights(
        structure.signs,
        _starts(structure, recorded).reshape(-1, len(values))[chosen],
        recorded.reshape(-1, len(values))[chosen],
        _moving(structure, settings),
        method=settings.learner,
        biased=settings.mode == "advice",
        dynamics=settings.dynamics,
        iterations=settings.iterations,
        seed=settings.seed,
    )
    return CognitiveMap(structure, settings, scales, terms, rules, learnt)


def with_changes(expert: ExpertMap, series: Series) -> dict[str, Floats]:
    """Every concept's values (units, days), the cumulative changes included."""
    values = {}
    for key, concept in expert.concepts.items():
        if (concept.change_of or key) not in series:
            raise InputError(f"There are no values for the concept {concept.change_of or key!r}.")
        given = np.atleast_2d(np.asarray(series[concept.change_of or key], float))
        values[key] = cumulative_change(given) if concept.change_of else given
    return values


def _terms(values: Floats, count: int, clustering: str) -> Terms:
    """EFKM's centres fall together on a series that is mostly noise, and then FKM's must do."""
    plain = fkm(values, count)
    extended = efkm(values, count) if clustering == "efkm" else plain
    return Terms(extended if len(extended) >= len(plain) and np.ptp(extended) >= np.ptp(plain) / 2 else plain)


def _activations(scales: dict[str, Scale], values: Series) -> Floats:
    return np.stack([scale.activation(values[key]) for key, scale in scales.items()], axis=-1)


def _starts(expert: ExpertMap, activations: Floats) -> Floats:
    """Decisions start from yesterday's, never from today's, or from mid-scale where there is none."""
    starts = activations.copy()
    for index in map(list(expert.concepts).index, expert.decisions):
        starts[:, 0, index] = 0.5
        starts[:, 1:, index] = np.nan_to_num(activations[:, :-1, index], nan=0.5)
    return starts


def _moving(expert: ExpertMap, settings: MapSettings) -> list[int]:
    return [i for i, concept in enumerate(expert.concepts.values()) if concept.decision or settings.mode == "paper"]
