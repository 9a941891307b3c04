"""The two earlier dosing strategies that the cognitive map is compared with, as we read them."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from softgauge.fuzzy.clustering import fkm
from softgauge.fuzzy.terms import Terms
from softgauge.numerics.arrays import Floats


@dataclass(frozen=True)
class LinearProgram:
    """dose = base + slopes · (inputs - targets), fitted for least absolute error with slopes of given signs."""

    targets: Floats
    base: float
    slopes: Floats

    @classmethod
    def fit(cls, inputs: Floats, doses: Floats, signs: ArrayLike) -> Self:
        """`inputs` is (records, inputs), without gaps. The targets are their medians."""
        from scipy.optimize import linprog

        targets, spread = np.median(inputs, axis=0), inputs.std(axis=0)
        towards = np.asarray(signs) / np.where(spread > 0, spread, np.inf)
        # The dual program has a constraint for each slope, not for each record; its multipliers are the fit.
        dual = linprog(
            -doses,
            A_ub=((inputs - targets) * towards).T,
            b_ub=np.zeros(len(targets)),
            A_eq=np.ones((1, len(doses))),
            b_eq=[0.0],
            bounds=(-1, 1),
        )
        return cls(targets, -float(dual.eqlin.marginals[0]), -dual.ineqlin.marginals * towards)

    def predict(self, inputs: Floats) -> Floats:
        return np.maximum(self.base + (inputs - self.targets) @ self.slopes, 0)


@dataclass(frozen=True)
class FuzzyController:
    """A Mamdani controller. The dose's level is the mean of the inputs' levels, rounded away from zero."""

    inputs: list[Terms]
    signs: Floats
    dose: Terms

    @classmethod
    def fit(cls, inputs: Floats, doses: Floats, signs: ArrayLike) -> Self:
        """Place five terms on each of a few inputs (records, inputs) and on the dose. The rules are fixed."""
        return cls([Terms(fkm(column, 5)) for column in inputs.T], np.asarray(signs, float), Terms(fkm(doses, 5)))

    def predict(self, inputs: Floats) -> Floats:
        fuzzy = [terms.memberships(column) for terms, column in zip(self.inputs, inputs.T, strict=True)]
        firing = {level: np.zeros(len(inputs)) for level in self.dose.levels}
        for levels in product(*fuzzy):
            mean = self.signs @ levels / len(levels)
            wanted = np.sign(mean) * np.ceil(abs(mean))
            level = self.dose.levels[np.abs(np.array(self.dose.levels) - wanted).argmin()]
            strength = np.min([terms[own] for terms, own in zip(fuzzy, levels, strict=True)], axis=0)
            firing[level] = np.maximum(firing[level], strength)
        grid = np.linspace(self.dose.centres[0], self.dose.centres[-1], 101)
        shapes = self.dose.memberships(grid)
        area = np.zeros((len(inputs), len(grid)))
        for level, strength in firing.items():
            np.maximum(area, np.minimum(strength[:, None], shapes[level]), out=area)
        return area @ grid / area.sum(axis=1)
