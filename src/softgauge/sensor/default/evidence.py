"""Tuning a kernel by the marginal likelihood of a few blocks of results, taken as independent.

Every window of every input has a relevance of its own. A prior ties these together by input and by lag, which lets
hundreds of them be fitted to a few hundred results, and finds each input's dead time and lag.
"""

from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.sensor.default.block import LEAST_NOISE, Block
from softgauge.sensor.default.history import CYCLES, History
from softgauge.sensor.default.kernel import Kernel

_FARTHEST, _MOST_BEND = 8.0, 0.9
# The prior's standard deviations, on a log scale but for the bend.
_SIZE, _SCALE, _BEND, _GROUP = 1.5, 1.2, 0.5, 1.3


@dataclass(frozen=True)
class Prior:
    """The beliefs in which the processes of a blend differ."""

    linear: float  # the typical size of the linear part
    fading: float  # how fast relevance falls with lag
    by_lag: float  # how far relevance may depart from that, for all inputs together
    freedom: float  # how far relevance may differ between inputs and windows
    smoothness: float  # the correlation between the linear weights of adjacent windows


def _chain(length: int, correlation: float) -> Floats:
    """The Cholesky factor of a correlation that falls geometrically with distance."""
    index = np.arange(length)
    return np.linalg.cholesky(correlation ** np.abs(index[:, None] - index))


class Evidence:
    """The posterior over a kernel's settings, in coordinates where their prior is a standard normal.

    `gap` is the usual time between the blocks' results and `span` the time that they cover, both in ticks.
    """

    def __init__(self, history: History, blocks: list[Block], prior: Prior, gap: float, span: float) -> None:
        self.history, self.blocks = history, blocks
        inputs, lags = history.inputs, history.lags
        self.mixing = np.array([_chain(lags, prior.smoothness), _chain(lags, 0.3)])
        self.by_input, self.by_lag = prior.freedom, prior.by_lag * _chain(lags, 0.8)
        self.by_window = prior.freedom / 2 * _chain(lags, 0.6)
        profile = (1.0 + np.arange(lags)) ** -prior.fading
        profile /= np.linalg.norm(profile @ _chain(lags, 0.7)) * np.sqrt(inputs)
        self.parts = np.log([[prior.linear], [0.4]])
        self.profile = (self.parts + np.log(profile))[:, None]
        self.deviations = np.array([0.25, 0.25, 0.15, 0.3, 0.15, 0.3, 0.5, 0.2])  # the drifts, noise, curved, offset
        self.scales = np.array([2 * gap, max(span / 4, 4 * gap), 5 * gap, 30 * gap, 30 * gap])
        groups = np.arange(CYCLES + len(history.sharp.input))
        self.grouping = (history.groups[:, None] == groups).astype(float)
        self.levels = self.parts + np.where(groups < CYCLES, -2.2, [[-1.0], [-2.0]])
        self.shapes = [(8,), (5,), (), (2, 1, 1), (2, inputs, 1), (2, 1, lags), (2, inputs, lags), self.levels.shape]
        self.ends = np.cumsum([int(np.prod(shape)) for shape in self.shapes])

    def kernel(self, point: Floats) -> Kernel:
        point = np.clip(point, -_FARTHEST, _FARTHEST)
        parts = (part.reshape(s) for part, s in zip(np.split(point, self.ends[:-1]), self.shapes, strict=True))
        size, scale, bend, overall, by_input, by_lag, by_window, by_group = parts
        windows = (
            self.profile + overall + self.by_input * by_input + by_lag @ self.by_lag.T + by_window @ self.by_window.T
        )
        others = (self.levels + _GROUP * by_group) @ self.grouping.T
        *drifts, noise, curved, offset = ((self.deviations * np.exp(_SIZE * size)) ** 2).tolist()
        return Kernel(
            relevance=np.exp(np.hstack([windows.reshape(2, -1), others])),
            mixing=self.mixing,
            inputs=self.history.inputs,
            drifts=np.array(drifts),
            scales=self.scales * np.exp(_SCALE * scale),
            noise=noise + LEAST_NOISE,
            curved=curved,
            offset=offset,
            bend=_MOST_BEND * float(np.tanh(_BEND * bend)),
        )

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Minus the log posterior, and its gradient."""
        kernel, history = self.kernel(point), self.history
        try:
            parts = [block.loss(kernel) for block in self.blocks]
        except np.linalg.LinAlgError:  # a step too far: the line search will come back
            return 1e10, point
        loss, by_size, by_scale, by_relevance, by_bend = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        windows, others = np.split(by_relevance, [history.inputs * history.lags], axis=1)
        windows = windows.reshape(2, history.inputs, history.lags)
        gradient = [
            _SIZE * by_size,
            _SCALE * by_scale,
            _BEND * by_bend * (_MOST_BEND - kernel.bend**2 / _MOST_BEND),
            windows.sum(axis=(1, 2)),
            self.by_input * windows.sum(axis=2),
            windows.sum(axis=1) @ self.by_lag,
            windows @ self.by_window,
            _GROUP * others @ self.grouping,
        ]
        within = np.abs(point) < _FARTHEST
        return loss + point @ point / 2, within * np.concatenate([np.ravel(part) for part in gradient]) + point

    def best(self, rounds: tuple[int, ...]) -> Kernel:
        """The most probable kernel. Between rounds of steps, results that the rest cannot explain lose weight."""
        from scipy.optimize import minimize  # slow to import, and not needed to run a sensor

        point = np.zeros(self.ends[-1])
        for steps in rounds:
            options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-4, "maxcor": 20}
            point = minimize(self.loss, point, jac=True, method="L-BFGS-B", options=options).x
            for block in self.blocks:
                block.doubt = block.next_doubt
        return self.kernel(point)
