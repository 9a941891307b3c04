"""Fuzzy decision trees (Yuan and Shaw, 1995), kept as their rules. AND is the minimum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from softgauge.numerics.arrays import Floats

T = TypeVar("T")  # what a term is called: a word, or a level


@dataclass(frozen=True)
class Rule(Generic[T]):
    """If each attribute in `conditions` has its term, the class is `conclusion`."""

    conditions: Mapping[str, T]
    conclusion: T
    truth: float = 1.0
    support: float = 1.0  # the share of cases that meet the conditions


def truth(evidence: Floats, classes: Floats) -> Floats:
    """How far the evidence (cases) implies each of the classes (classes, cases)."""
    return np.minimum(evidence, classes).sum(axis=-1) / evidence.sum()


def ambiguity(truths: ArrayLike) -> float:
    """0 when one class alone is possible, and ln n when n are equally so."""
    ranked = np.sort(truths)[::-1]
    possibility = ranked / ranked[0] if ranked[0] > 0 else np.ones(len(ranked))
    return float(-np.diff(possibility, append=0) @ np.log(np.arange(1, len(ranked) + 1)))


def significant(evidence: Floats, alpha: float) -> Floats:
    """The evidence, with whatever is below `alpha` set to 0."""
    return np.where(evidence >= alpha, evidence, 0.0)


def split_ambiguity(branches: Sequence[Floats], classes: Floats, alpha: float) -> float:
    """The ambiguity of each branch's significant evidence, averaged by its amount."""
    kept = [evidence for branch in branches if (evidence := significant(branch, alpha)).any()]
    return float(np.average([ambiguity(truth(e, classes)) for e in kept], weights=[e.sum() for e in kept]))


def grow_tree(
    attributes: Mapping[str, Mapping[T, Floats]],
    classes: Mapping[T, Floats],
    alpha: float = 0.5,
    beta: float = 0.7,
    depth: int = 6,
) -> list[Rule[T]]:
    """One rule for each leaf. `attributes` and `classes` give each term's membership in every case.

    Evidence below `alpha` is disregarded, and a branch ends once its truth reaches `beta`.
    """
    labels, members = list(classes), np.array(list(classes.values()), float)

    def best_split(path: dict[str, T], evidence: Floats, rows: np.ndarray) -> tuple[str, dict[T, Floats]] | None:
        best, here = None, members[:, rows]
        lowest = split_ambiguity([evidence], here, alpha) if path else np.inf
        for name, terms in attributes.items():
            if name in path:
                continue
            joint = {term: np.minimum(evidence, membership[rows]) for term, membership in terms.items()}
            branches = {term: branch for term, branch in joint.items() if significant(branch, alpha).any()}
            if len(branches) > 1 and (score := split_ambiguity(list(branches.values()), here, alpha)) < lowest:
                best, lowest = (name, branches), score
        return best

    def grow(path: dict[str, T], evidence: Floats, rows: np.ndarray) -> Iterator[Rule[T]]:
        evidence, rows = evidence[evidence > 0], rows[evidence > 0]
        truths = truth(evidence, members[:, rows])
        open_ended = len(path) < depth and (not path or truths.max() < beta)
        if open_ended and (split := best_split(path, evidence, rows)):
            for term, branch in split[1].items():
                yield from grow({**path, split[0]: term}, branch, rows)
        else:
            yield Rule(path, labels[truths.argmax()], float(truths.max()), float(evidence.sum() / members.shape[1]))

    return list(grow({}, np.ones(members.shape[1]), np.arange(members.shape[1])))


def classify(rules: Sequence[Rule[T]], attributes: Mapping[str, Mapping[T, Floats]]) -> dict[T, Floats]:
    """For each class that a rule concludes, its membership in every case: that of its strongest rule."""
    always = np.ones_like(next(membership for terms in attributes.values() for membership in terms.values()))
    classes: dict[T, Floats] = {}
    for rule in rules:
        firing = np.min([always, *(attributes[name][term] for name, term in rule.conditions.items())], axis=0)
        classes[rule.conclusion] = np.maximum(classes.get(rule.conclusion, 0.0), firing)
    return classes
