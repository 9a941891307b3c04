"""`gp` is one tuned process, and `auto` a blend of three that start from different beliefs."""

from dataclasses import dataclass, replace

import numpy as np

from softgauge.errors import InputError
from softgauge.numerics.threads import in_parallel, one_blas_thread
from softgauge.sensor.default import delays
from softgauge.sensor.default.basis import Basis
from softgauge.sensor.default.blend import Blend
from softgauge.sensor.default.block import Block
from softgauge.sensor.default.drift import Crowding
from softgauge.sensor.default.evidence import Evidence, Prior
from softgauge.sensor.default.history import History, tamed
from softgauge.sensor.default.kernel import Kernel
from softgauge.sensor.default.process import Process
from softgauge.sensor.member import Batch, Brief, Design, Points
from softgauge.sensor.profile import intervals_within, usual
from softgauge.sensor.tape import Windows

BLOCK, MOST_TUNED = 350, 1050  # results
_RUN, _PAIRS = 50, 300
_HALF_FREE = 200  # results. With fewer, some input fits by chance, so one process treats all of them nearly alike
_ROUGH, _THOROUGH = (7, 7), (10, 10, 20)  # rounds of the search's steps
_EXAMPLES = 1000  # rows, beside the results, that the basis must reproduce the kernel on


@dataclass(frozen=True)
class Outlook:
    """A prior, and which results tune it when there are too many: runs of successive ones, or single ones."""

    prior: Prior
    run: int


BALANCED = Outlook(Prior(linear=0.5, fading=1.0, by_lag=0.7, freedom=1.0, smoothness=0.7), _RUN)
CURVED = Outlook(Prior(linear=0.01, fading=1.0, by_lag=0.7, freedom=1.0, smoothness=0.7), 1)
PATIENT = Outlook(Prior(linear=0.5, fading=0.5, by_lag=1.1, freedom=1.0, smoothness=0.4), 1)


def design_gp(brief: Brief) -> Design:
    blend = _blend(brief, [BALANCED])
    return Design(blend, f"A Gaussian process on {_worded(blend.history)}, fitted together with its drift.")


def design_auto(brief: Brief) -> Design:
    results = len(brief.history.samples)
    wary = replace(PATIENT, prior=replace(PATIENT.prior, freedom=results / (results + _HALF_FREE)))
    blend = _blend(brief, [BALANCED, CURVED, wary])
    return Design(blend, f"A blend of three Gaussian processes on {_worded(blend.history)}, fitted with their drift.")


@dataclass(frozen=True)
class _Tuned:
    kernel: Kernel
    basis: Basis
    gap: float  # ticks between the results that tuned it


def _blend(brief: Brief, outlooks: list[Outlook]) -> Blend:
    if brief.settings:
        raise InputError(f"This method tunes itself and has no setting {next(iter(brief.settings))!r}.")
    batch = brief.history
    jobs = zip(outlooks, np.random.default_rng(brief.seed).spawn(len(outlooks)), strict=True)
    with one_blas_thread():
        history = _with_dead_times(batch, History.suiting(batch))
        tuned = in_parallel(lambda job: _tune(batch, history, *job), jobs)
    # The first process saw successive results, so it knows how much of the others' noise is really independent.
    closest, independent = _gap(batch, batch.samples), tuned[0].kernel.noise
    processes, pairs = [], [history.at(batch.tape, points) for points in _successive(batch.samples)]
    for one in tuned:
        shared = 2 * max(float(one.kernel.unforeseen(one.gap)) - independent, 0.0)
        fading = -np.log(np.clip(one.basis.lingering(*pairs), 1e-6, 0.999)) / closest
        processes.append(Process.start(one.kernel, one.basis, Crowding(one.gap, closest, shared), fading))
    return Blend.start(history, processes)


def _evidence(batch: Batch, history: History, outlook: Outlook) -> tuple[Evidence, Points]:
    """The evidence of the results that this outlook is tuned on, and their samples."""
    chosen = np.lexsort((batch.samples.time, batch.samples.unit))
    if len(chosen) > MOST_TUNED:
        starts = np.linspace(0, len(chosen) - outlook.run, MOST_TUNED // outlook.run).astype(np.int64)
        chosen = chosen[(starts[:, None] + np.arange(outlook.run)).ravel()]
    points, values = batch.samples[chosen], batch.values[chosen, 0]
    columns = history.at(batch.tape, points)
    columns -= columns.mean(axis=0)
    parts = np.array_split(np.arange(len(points)), -(-len(points) // BLOCK))
    blocks = [Block(columns[part], points[part], values[part]) for part in parts]
    return Evidence(history, blocks, outlook.prior, _gap(batch, points), float(np.ptp(points.time))), points


def _with_dead_times(batch: Batch, history: History) -> History:
    """Add the narrow windows that explain what a roughly tuned process cannot."""
    evidence, _ = _evidence(batch, history, PATIENT)
    kernel = evidence.best(_ROUGH)
    tried = delays.candidates(history, kernel)
    table = np.vstack([block.whiten(kernel, tamed(batch.features(tried, block.points))) for block in evidence.blocks])
    found = delays.pursue(table[:, :-1], table[:, -1])
    return replace(history, sharp=Windows(tried.input[found], tried.lag[found], tried.width[found]))


def _tune(batch: Batch, history: History, outlook: Outlook, rng: np.random.Generator) -> _Tuned:
    evidence, points = _evidence(batch, history, outlook)
    kernel = evidence.best(_THOROUGH)
    examples = batch.rows[rng.choice(len(batch.rows), min(len(batch.rows), _EXAMPLES), replace=False)]
    columns = history.at(batch.tape, points, examples)
    return _Tuned(kernel, Basis.of(kernel, columns, columns[: len(points)].mean(axis=0), rng), _gap(batch, points))


def _successive(samples: Points) -> tuple[Points, Points]:
    """Some samples, and the next of the same unit after each."""
    order = np.lexsort((samples.time, samples.unit))
    followed = np.flatnonzero(np.diff(samples.unit[order]) == 0)
    some = followed[:: 1 + len(followed) // _PAIRS]
    return samples[order[some]], samples[order[some + 1]]


def _gap(batch: Batch, points: Points) -> float:
    """The usual time between a unit's results."""
    return float(usual(intervals_within(points.time, points.unit), 0.5, batch.tape.step))


def _worded(history: History) -> str:
    steps = int(history.edges[-1])
    parts = [f"the last {steps} steps of each input" if steps > 1 else "the present inputs"]
    return " and ".join(parts + ["the time of day"] * history.daily + ["the day of the week"] * history.weekly)
