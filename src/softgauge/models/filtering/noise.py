"""What to make of a surprising result: noise, an outlier, or a change of the plant.

A filter that distrusts every surprise locks a real change out. So the first is doubted, a second that agrees is taken
for a shift of level, and a longer run reopens all the weights.
"""

import math

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel, inlined

GAUSSIAN, STUDENT, HYPOTHESES = range(3)
FREEDOM = 4.0  # of Student's noise
_GATE, _SURPRISE = (
    5.0,
    3.0,
)  # standard deviations at which a result surprises under Gaussian noise, and under the others
_RUN = 3  # surprises in a row that reopen the weights

# What a particle may believe of a result: (prior probability, extra noise, shift of level), as multiples of R.
_HYPOTHESES = ((0.9, 0.0, 0.0), (0.07, 15.0, 0.0), (0.02, 200.0, 0.0), (0.008, 0.0, 15.0), (0.002, 0.0, 200.0))
_WIDEST = 200.0


@inlined
def log_density(tails: int, error: float, variance: float) -> float:
    """Of an error under Gaussian noise with this variance, or Student's with this squared scale."""
    if tails == STUDENT:
        return math.log(3 / 8) - (FREEDOM + 1) / 2 * math.log1p(error**2 / variance / FREEDOM) - math.log(variance) / 2
    return -(error**2 / variance + math.log(2 * math.pi * variance)) / 2


@fast_kernel
def judge(
    tails: int, error: float, spread: float, noise: float, doubt: Floats, luck: float
) -> tuple[float, float, float, float]:
    """The noise variance to grant a result, the variance to add to its output's bias, that to add to every weight, and
    the log of this judgement's prior probability over its chance of being drawn.

    `spread` is the variance of the forecast. `doubt` holds the last error and the number of surprises in a row.
    """
    variance = spread + noise
    excess = error**2 / variance / (_GATE if tails == GAUSSIAN else _SURPRISE) ** 2
    agrees = excess > 1 and doubt[1] > 0 and 0.5 < doubt[0] / error < 2
    doubt[0], doubt[1] = error, doubt[1] + 1 if excess > 1 else 0.0
    reopened = 0.02 * min(error**2, 1.0) if doubt[1] >= _RUN else 0.0
    if tails == HYPOTHESES and error**2 < _GATE**2 * (variance + _WIDEST * noise):
        extra, shift, odds = _draw_hypothesis(error, variance, noise, luck)
        return noise + extra, shift, reopened, odds
    if agrees:
        return noise, error**2, reopened, 0.0
    if tails == GAUSSIAN:
        return noise + variance * max(excess - 1, 0.0), 0.0, reopened, 0.0
    granted = noise
    for _ in range(4):  # the expected variance of Student's noise, given the part of the error that is left to it
        share = granted / (granted + spread)
        granted = (FREEDOM * noise + (share * error) ** 2 + share * spread) / (FREEDOM + 1)
    return granted, 0.0, reopened, 0.0


@inlined
def _draw_hypothesis(error: float, variance: float, noise: float, luck: float) -> tuple[float, float, float]:
    """One hypothesis, drawn with its probability given the error."""
    total = 0.0
    for prior, extra, shift in _HYPOTHESES:
        total += prior * math.exp(log_density(GAUSSIAN, error, variance + (extra + shift) * noise))
    left = luck * total
    for prior, extra, shift in _HYPOTHESES:
        fit = log_density(GAUSSIAN, error, variance + (extra + shift) * noise)
        left -= prior * math.exp(fit)
        if left <= 0:
            break
    return extra * noise, shift * noise, math.log(total) - fit
