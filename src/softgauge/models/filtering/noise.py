"""What to make of a surprising result: noise, an outlier, or a change of the plant.

A filter that distrusts every surprise locks a real change out. So the first is doubted, a second that agrees is taken
for a shift of level, and a longer run reopens all the weights. If lone surprises keep coming, the noise has grown.
Particles need not decide: each draws a hypothesis, and later results weed out the wrong ones.
"""

import math

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.compiled import fast_kernel, inlined

GAUSSIAN, STUDENT, HYPOTHESES = range(3)
FREEDOM = 4.0  # of Student's noise
_GATE, _SURPRISE = (
    5.0,
    3.0,
)  # standard deviations at which a result surprises under Gaussian noise, and under the others

_CALM, _LOUDER, _QUIETER = 0.5, 1.2, 0.98  # R grows from the fourth lone surprise, until one result in ten is one
_RARE = 0.04  # where surprises are more frequent, two may agree by chance, and it takes a third
_FORGETTING, _ANCHOR = 0.01, 0.2  # of the frequencies, and the share of the prior that stays in them

# What a particle may believe of a result: (prior probability, extra noise, shift of level), as multiples of R.
_WIDEST = 200.0
_HYPOTHESES = ((0.9, 0.0, 0.0), (0.07, 15.0, 0.0), (0.02, _WIDEST, 0.0), (0.008, 0.0, 15.0), (0.002, 0.0, _WIDEST))

# An output's memory: its last error, the surprises in a row, how frequent lone ones are, a factor on R that counts
# once it passes 1, and from there on the frequency of each hypothesis.
_LAST, _STREAK, _RATE, LOUDNESS, _BELIEFS = range(5)


def calm(particles: int, outputs: int) -> Floats:
    """The memory of outputs that have met no surprise."""
    return np.tile([0.0, 0.0, 0.0, _CALM, *(prior for prior, *_ in _HYPOTHESES)], (particles, outputs, 1))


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

    `spread` is the variance of the forecast, and `doubt` the output's memory.
    """
    noise *= max(doubt[LOUDNESS], 1.0)
    variance = spread + noise
    excess = error**2 / variance / (_GATE if tails == GAUSSIAN else _SURPRISE) ** 2
    agrees = (error - doubt[_LAST]) ** 2 < 6 * variance + 0.04 * error**2
    lone, needed = excess > 1 and not agrees, 2 if doubt[_RATE] < _RARE else 3
    doubt[_LAST], doubt[_STREAK] = error, doubt[_STREAK] + 1 if excess > 1 else 0.0
    doubt[_RATE] += _FORGETTING * (lone - doubt[_RATE])
    doubt[LOUDNESS] = doubt[LOUDNESS] * _LOUDER if lone else max(doubt[LOUDNESS] * _QUIETER, _CALM)
    reopened = 0.02 * min(error**2, 1.0) if lone and doubt[_STREAK] > needed else 0.0
    foreseen = tails == HYPOTHESES and error**2 < _SURPRISE**2 * (variance + _WIDEST * noise)
    if agrees and doubt[_STREAK] >= needed + foreseen:  # give the hypotheses their chance first
        return noise, error**2, 0.0, 0.0
    if foreseen and not reopened:
        extra, shift, odds = _draw_hypothesis(error, variance, noise, doubt[_BELIEFS:], luck)
        return noise + extra, shift, 0.0, odds
    if tails == GAUSSIAN:
        return noise + variance * max(excess - 1, 0.0), 0.0, reopened, 0.0
    granted = noise
    for _ in range(4):  # the expected variance of Student's noise, given the part of the error that is left to it
        share = granted / (granted + spread)
        granted = (FREEDOM * noise + (share * error) ** 2 + share * spread) / (FREEDOM + 1)
    return granted, 0.0, reopened, 0.0


@inlined
def _draw_hypothesis(
    error: float, variance: float, noise: float, beliefs: Floats, luck: float
) -> tuple[float, float, float]:
    """Draw a hypothesis with its probability given the error, and count it towards the particle's beliefs."""
    total = 0.0
    for k, (_, extra, shift) in enumerate(_HYPOTHESES):
        total += beliefs[k] * math.exp(log_density(GAUSSIAN, error, variance + (extra + shift) * noise))
    left, drawn = luck * total, 0
    for drawn, (_, extra, shift) in enumerate(_HYPOTHESES):
        fit = log_density(GAUSSIAN, error, variance + (extra + shift) * noise)
        left -= beliefs[drawn] * math.exp(fit)
        if left <= 0:
            break
    for k, (prior, _, _) in enumerate(_HYPOTHESES):
        beliefs[k] += _FORGETTING * ((1 - _ANCHOR) * (k == drawn) + _ANCHOR * prior - beliefs[k])
    return extra * noise, shift * noise, math.log(total) - fit
