"""Where the plant has really operated, and which inputs go along when a set point is moved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softgauge.numerics.arrays import Floats

_USUAL = 0.95  # the share of past states that count as usual
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Envelope:
    """Past states, scaled, with the columns that are moved and those that respond to them. The rest are held."""

    states: Floats
    moved: list[int]
    following: list[int]

    @property
    def held(self) -> list[int]:
        return [j for j in range(self.states.shape[1]) if j not in self.moved + self.following]

    def apply(self, settings: Floats, conditions: Floats) -> Floats:
        """The states (settings, conditions, inputs) that each of the settings makes of each of the conditions."""
        states = np.tile(conditions, (len(settings), 1, 1))
        states[..., self.following] += (settings[:, None] - conditions[:, self.moved]) @ self._response
        states[..., self.moved] = settings[:, None]
        return states

    def excess(self, settings: Floats, conditions: Floats) -> Floats:
        """Positive for settings far from any used before, or never used under such conditions."""
        implied = self._implied(conditions)
        oddness = np.median(self._oddness(settings[:, None] - implied), axis=1)
        return np.maximum(self._distance(settings, _NEIGHBOURS - 1) / self._usual[0], oddness / self._usual[1]) - 1

    def ties(self) -> list[tuple[int, int]]:
        """Each moved input that the held ones all but fix, with the held one that it goes with most."""
        freedom = self._leftover.std(axis=0) / (self.states[:, self.moved].std(axis=0) + 1e-12)
        centred = self.states - self.states.mean(axis=0)
        likeness = np.abs(centred.T @ centred) / (np.linalg.norm(centred, axis=0) + 1e-12)
        return [
            (j, self.held[likeness[j, self.held].argmax()])
            for j, free in zip(self.moved, freedom, strict=True)
            if free < 0.6 and self.held
        ]

    @cached_property
    def _response(self) -> Floats:
        return _regress(self.states[:, self.moved + self.held], self.states[:, self.following])[: len(self.moved)]

    @cached_property
    def _habit(self) -> Floats:
        """How the moved inputs have gone with the held ones."""
        return _regress(self.states[:, self.held], self.states[:, self.moved])

    def _implied(self, states: Floats) -> Floats:
        return states[:, self.held] @ self._habit[:-1] + self._habit[-1]

    @cached_property
    def _leftover(self) -> Floats:
        return self.states[:, self.moved] - self._implied(self.states)

    def _oddness(self, leftover: Floats) -> Floats:
        spread = self._leftover.T @ self._leftover / len(self._leftover) + 1e-9 * np.eye(len(self.moved))
        return np.sqrt((leftover @ np.linalg.inv(spread) * leftover).sum(axis=-1))

    def _distance(self, settings: Floats, rank: int) -> Floats:
        past = self.states[:, self.moved]
        squares = (settings**2).sum(axis=1)[:, None] - 2 * settings @ past.T + (past**2).sum(axis=1)
        return np.sqrt(np.maximum(np.sort(squares, axis=1)[:, min(rank, len(past) - 1)], 0))

    @cached_property
    def _usual(self) -> tuple[float, float]:
        gap = np.quantile(self._distance(self.states[:, self.moved], _NEIGHBOURS), _USUAL)
        return max(float(gap), 0.3), max(float(np.quantile(self._oddness(self._leftover), _USUAL)), 1e-9)


def _regress(x: Floats, y: Floats) -> Floats:
    """Lightly ridged weights, with the constant last."""
    design = np.column_stack([x, np.ones(len(x))])
    ridge = np.diag([1e-3 * len(x)] * x.shape[1] + [0])
    return np.linalg.solve(design.T @ design + ridge, design.T @ y)
