"""Estimating the response from a plant's history, and judging whether that history can tell the dose's effect.

Operators dose in answer to the lab, so a regression of results on doses mostly finds their rule, with its sign. Here
each reading is instead forecast from everything before it, the hidden demand included, and the response that forecasts
best is taken (the prediction-error method). What the operators knew is then already in the forecast.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from softgauge.advice.history import filled, steps
from softgauge.advice.response import Response, Signals
from softgauge.numerics.arrays import Floats, Ints
from softgauge.numerics.threads import one_blas_thread

# Broad priors: (typical value, standard deviation of its logarithm). Sizes are relative to the results' own scatter,
# and the gain also to the usual dose, so they suit any units.
_PRIORS = {
    "gain": (0.7, 1.2),
    "dead_time": (0.5, 1.0),
    "lag": (1.0, 0.7),
    "memory": (10.0, 1.2),  # beyond the lag: the two could otherwise swap places
    "drift": (0.25, 0.5),
    "jolt": (0.2, 0.5),
    "swing": (0.7, 0.7),
    "swing_time": (3.0, 0.5),
    "noise": (0.8, 0.7),
}
_INDICATOR_PRIORS = (0.8, 0.7), (0.1, 1.0)  # its noise and drift
_MULTIPLE = 1.0  # prior standard deviation, about 0, of each multiple of an indicator and each effect of a load
# The search also starts from a process without inertia, and from one with a long wait.
_STARTS: tuple[dict[str, float], ...] = (
    {},
    {"gain": 3, "dead_time": 0.2, "lag": 0.2, "memory": 0.3},
    {"dead_time": 5.5},
)
_APART = 0.7  # optima are distinct if some parameter differs by this much in its logarithm
_ASSUMED = {name: _PRIORS[name][0] for name in ("gain", "dead_time", "lag", "memory")}  # in cautious feedback
_TAILS = 8  # degrees of freedom of the surprises, so that a gross error has little say
_MOST_DAYS, _MOST_UNIT_DAYS = 730, 12_000
_FEWEST_RESULTS = 20
_WIDEST = 0.25  # relative standard error of a gain that counts as identified


@dataclass(frozen=True)
class Effect:
    """The response to steer by, and what it rests on.

    `source` is "identified", "given" or "assumed". If assumed, `doubt` says why history could not tell the gain.
    """

    response: Response
    source: str
    error: float  # the gain's standard error, relative to it; NaN unless identified
    doubt: str
    scatter: float  # of the results, from one to the next
    usual: float  # dose


def identify(signals: Signals, sign: int, gain: float | None = None) -> Effect:
    """Fit the response, with the dose's effect held to `sign`, or to `gain` if that is given."""
    signals = _thinned(signals)
    scatter, usual = scatter_of(signals.errors), float(signals.doses.mean())
    if gain is not None:
        return Effect(
            _best(signals, sign, {"gain": abs(gain) * usual / scatter}).response, "given", np.nan, "", scatter, usual
        )
    doubt = _why_blind(signals, sign)
    if not doubt:
        fit = _best(signals, sign, {})
        if fit.error <= _WIDEST:
            return Effect(fit.response, "identified", fit.error, "", scatter, usual)
        width = f"{fit.error:.0%}" if fit.error < 1 else "more than its size"
        doubt = (
            "the results show no clear effect in the stated direction, once the dosing's own answer to them is allowed "
            f"for (the gain is uncertain by {width}, and {_WIDEST:.0%} is the most allowed)"
        )
    return Effect(_best(signals, sign, _ASSUMED).response, "assumed", np.nan, doubt, scatter, usual)


def scatter_of(values: Floats) -> float:
    """The scatter of readings (units, days) from one to the next. While they are few, also their distance from 0."""
    sizes = np.abs(steps(values)[0]) / np.sqrt(2)
    if np.count_nonzero(sizes) < 8:
        sizes = np.r_[sizes, np.abs(values[np.isfinite(values)])]
    if not sizes.any():
        return 1.0
    return 1.3 * float(np.minimum(sizes, np.quantile(sizes[sizes > 0], 0.9, method="lower")).mean())


def _thinned(signals: Signals) -> Signals:
    """The recent history of as many units as it takes to know a few numbers well, those with most results first."""
    units, days = signals.doses.shape
    order = np.random.default_rng(0).permutation(units)
    counts = np.isfinite(signals.errors[order, -_MOST_DAYS:]).sum(axis=1)
    order = order[np.argsort(-np.ceil(4 * counts / max(counts.max(), 1)), kind="stable")]
    pick = np.s_[np.sort(order[: _MOST_UNIT_DAYS // min(days, _MOST_DAYS)]), -_MOST_DAYS:]
    return Signals(signals.doses[pick], signals.readings[pick], signals.loads[pick])


def _why_blind(signals: Signals, sign: int) -> str:
    """Why no method could find the gain in this history, or nothing."""
    results = int(np.isfinite(signals.errors).sum())
    if results < _FEWEST_RESULTS:
        return f"it takes at least {_FEWEST_RESULTS} results, and there are {results}"
    doses = signals.doses
    if doses.shape[1] < 14:
        return "it is shorter than two weeks"
    if doses.std(axis=1).mean() <= 0.002 * doses.mean():
        return "the dose has hardly varied"
    if _follows_a_rule(signals, sign):
        return "the dose has followed a fixed rule, so its effect cannot be told from the rule's own answer"
    return ""


def _follows_a_rule(signals: Signals, sign: int) -> bool:
    """Whether the last few results and loads, and the dose before, dictate each dose."""
    doses, sources = signals.doses, np.dstack([filled(signals.errors), signals.loads])
    table = np.dstack([*(np.roll(sources, back, axis=1) for back in range(5)), np.roll(doses, 1, axis=1), doses])[
        :, 5:-1
    ]
    rows = (table - table.mean(axis=1, keepdims=True)).reshape(-1, table.shape[-1])
    causes, given = rows[:, :-1], rows[:, -1]
    weights = np.linalg.lstsq(causes, given)[0]
    if weights[0] * sign > 0:  # the same day's result moves with the dose: that is its effect, not an answer to it
        causes = causes[:, 1:]
        weights = np.linalg.lstsq(causes, given)[0]
    return len(rows) > 3 * len(weights) and (given - causes @ weights).var() < 0.02 * (given - causes[:, -1]).var()


def _best(signals: Signals, sign: int, fixed: dict[str, float]) -> "_Fit":
    """Fit the results alone from each start, then with indicators and loads if these help to forecast the results.

    Operators who also watch an indicator bias the fit without it, so the best optimum there need not lead to the best.
    """
    plain = Signals(signals.doses, signals.readings[:, :, :1], signals.loads[:, :, :0])
    typical = {name: value for name, (value, _) in _PRIORS.items()}
    with one_blas_thread():
        starts = (np.log(list((typical | start | fixed).values())) for start in _STARTS)
        optima = sorted((_Fit(plain, sign, start, fixed) for start in starts), key=lambda fit: fit.cost)
        alone = optima[0]
        if signals.readings.shape[2] + signals.loads.shape[2] == 1:
            return alone
        points = [fit.point for fit in optima]
        apart = [p for k, p in enumerate(points) if all(np.abs(p - better).max() > _APART for better in points[:k])]
        helped = min((_Fit(signals, sign, point, fixed) for point in apart), key=lambda fit: fit.cost)
    return helped if helped.result_misfit < alone.result_misfit + 2 else alone


class _Fit:
    """The most probable response near a start, by Fisher scoring.

    A point holds the logarithm of each positive parameter and each signed one as it is, all relative to their sizes.
    """

    def __init__(self, signals: Signals, sign: int, start: Floats, fixed: Collection[str]) -> None:
        self.cost: float = np.inf
        self.signals, self.seen = signals, np.isfinite(signals.readings)
        scatter = scatter_of(signals.errors)
        sizes = dict.fromkeys(("drift", "jolt", "swing", "noise"), scatter)
        sizes["gain"] = sign * scatter / signals.doses.mean()
        rows = [
            (sizes.get(name, 1.0), *prior) for name, prior in _PRIORS.items()
        ]  # size, typical (0 if signed), spread
        moves = np.ptp(signals.loads, axis=1).max(axis=0)
        per_load = 1 / np.where(moves > 0, moves, np.inf)
        for own in map(scatter_of, np.moveaxis(signals.readings, 2, 0)[1:]):
            rows += [(own, *prior) for prior in _INDICATOR_PRIORS]
            rows += [(own * per, 0, _MULTIPLE) for per in (1 / scatter, 1 / scatter, *(2 * per_load))]
        rows += [(scatter * per, 0, _MULTIPLE) for per in np.repeat(per_load, 2)]
        self.sizes, typical, self.spread = np.array(rows).T
        self.positive = typical > 0
        self.centre = np.log(np.where(self.positive, typical, 1))
        self._climb(
            np.r_[start, self.centre[len(start) :]],
            np.setdiff1d(range(len(rows)), [list(_PRIORS).index(name) for name in fixed]),
        )

    def _response(self, point: Floats) -> Response:
        values, loads = np.where(self.positive, np.exp(point), point) * self.sizes, self.signals.loads.shape[2]
        own, of_indicators, of_loads = np.split(values, [len(_PRIORS), len(values) - 2 * loads])
        named = dict(zip(_PRIORS, own.tolist(), strict=True))
        named |= {"dead_time": min(named["dead_time"], 10.0), "memory": named["memory"] + named["lag"]}
        return Response(**named, indicators=of_indicators.reshape(-1, 4 + loads), loads=of_loads.reshape(-1, 2))

    def _forecast(self, point: Floats) -> tuple[Floats, Floats]:
        """Each surprise, and the logarithm of its standard deviation."""
        track = self._response(point).follow(self.signals)
        return track.surprises[self.seen], 0.5 * np.log(track.variances[self.seen])

    def _move(self, point: Floats) -> bool:
        """Go to `point` if it is more probable."""
        surprises, widths = self._forecast(point)
        misfits = (_TAILS + 1) / 2 * np.log1p(surprises**2 * np.exp(-2 * widths) / _TAILS) + widths
        cost = misfits.sum() + 0.5 * np.sum(((point - self.centre) / self.spread) ** 2)
        if not cost < self.cost:
            return False
        self.point, self.cost, self._surprises, self._widths, self._misfits = point, cost, surprises, widths, misfits
        return True

    def _climb(self, start: Floats, free: Ints) -> None:
        self._move(start)
        nudge, prior = 1e-6, np.diag(self.spread[free] ** -2.0)
        for _ in range(30):
            nudged = np.array([self._forecast(self.point + change) for change in nudge * np.eye(len(start))[free]])
            scale = np.exp(-self._widths)
            shifts, widenings = (nudged[:, 0] - self._surprises) * scale / nudge, (nudged[:, 1] - self._widths) / nudge
            scores = self._surprises * scale
            pull = (_TAILS + 1) * scores / (_TAILS + scores**2)
            slopes = shifts * pull + widenings * (1 - pull * scores)
            information = ((_TAILS + 1) * shifts @ shifts.T + 2 * _TAILS * widenings @ widenings.T) / (
                _TAILS + 3
            ) + prior
            step, before = np.zeros(len(start)), self.cost
            step[free] = -np.linalg.solve(information, slopes.sum(axis=1) + prior @ (self.point - self.centre)[free])
            step /= max(1.0, np.abs(step).max())
            any(self._move(self.point + share * step) for share in (1, 0.4, 0.1, 0.02))
            if before - self.cost < 0.05 + 2e-5 * len(scores):
                break

        _, days, channels = np.nonzero(self.seen)
        self.response, self.result_misfit = self._response(self.point), self._misfits[channels == 0].sum()
        # The gain's error is the larger of the model's own, and one that lets all units share a week's surprises.
        information[0, 0] += 1e-9 - prior[0, 0]  # the prior is no evidence of an effect
        influence = np.linalg.inv(information)[0]
        weekly = np.bincount(days // 7, influence @ slopes)
        self.error = float(np.sqrt(max(abs(influence[0]), weekly @ weekly)))
