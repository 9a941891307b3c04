"""What each input does to the estimate, found by step tests on the fitted model itself, whatever it is made of."""

import copy
from dataclasses import dataclass

import numpy as np

from softgauge.numerics.arrays import Floats
from softgauge.numerics.threads import one_blas_thread
from softgauge.sensor.engine import Engine
from softgauge.sensor.intervals import said_on
from softgauge.sensor.member import Batch, Points
from softgauge.sensor.tape import Tape

RECENT_ROWS = 24  # that stand for the plant's present conditions
_TRIALS = 256  # made-up units replayed at once
_ROWS = 40_000  # about the most that all step tests together replay


@dataclass(frozen=True)
class Effect:
    """An input's step response, and the first-order lag with dead time that fits it best. Times are in steps."""

    input: str
    gain: float  # target units per input unit, once settled
    dead_time: float
    lag: float
    swing: float  # the most that one standard deviation of the input moves the target
    times: Floats
    response: Floats  # target units per input unit


def respond(engine: Engine, inputs: Floats, times: Floats) -> Floats:
    """The scaled estimates (trials, times, targets) of made-up units fed `inputs` (trials, times, inputs)."""
    live, out = engine.intake.tape, []
    member = copy.deepcopy(engine.member)
    clock = engine.intake.conditioner.last_row.max() + np.rint(times * live.step).astype(np.int64)
    for first in range(0, len(inputs), _TRIALS):
        trials = inputs[first : first + _TRIALS]
        tape = Tape.empty(inputs.shape[2], live.step, live.dated)
        time, unit = np.repeat(clock, len(trials)), np.tile(live.units + np.arange(len(trials)), len(times))
        rows = Points(time, unit, tape.append(time, unit, np.concatenate(trials.swapaxes(0, 1))))
        batch = Batch(tape, rows, rows[:0], np.zeros((0, len(engine.centre))), np.zeros(0, np.int64))
        with one_blas_thread():
            means = np.vstack([member.replay(piece)[0] for piece in batch.pieces()])
        out.append(means.reshape(len(times), len(trials), -1).swapaxes(0, 1))
    return np.concatenate(out)


def settle(engine: Engine, raw: Floats) -> Floats:
    """The steady estimates (rows, targets) at raw inputs, on the level to which recent results have led."""
    tape = engine.intake.tape
    recent = tape.latest(RECENT_ROWS)
    inputs = np.vstack([tape.inputs[recent], engine.intake.conditioner.profile.scaled(raw)])
    lately, wanted = np.split(respond(engine, inputs[:, None], np.ones(1))[:, 0], [len(recent)])
    said = [np.mean(said_on(tape, k)[recent, 0]) for k in range(len(engine.centre))]
    return engine.centre + engine.scale * (wanted + said - lately.mean(axis=0))


def step_tests(engine: Engine) -> list[list[Effect]]:
    """For each target, the effect of each input, averaged over some states in which the plant has been."""
    profile, tape = engine.intake.conditioner.profile, engine.intake.tape
    longest = max(tape.reach // tape.step + 2, 40)  # every step is tried at first, then times 4% apart
    times = np.unique(
        np.concatenate([np.arange(40.0), np.geomspace(40, longest, 1 + int(25 * np.log(longest / 40))).round()])
    )
    inputs = len(profile.centre)
    count = int(np.clip(_ROWS // (len(times) * (inputs + 1)), 2, 16))
    states = profile.examples[np.linspace(0, len(profile.examples) - 1, count).astype(int)]
    towards_centre = np.where(states > 0, -1.0, 1.0) * (profile.high > profile.low)

    trials = np.tile(states[:, None, None], (1, inputs + 1, len(times) + 1, 1))
    for j in range(inputs):
        trials[:, j + 1, 1:, j] += towards_centre[:, j, None]
    estimates = respond(engine, np.concatenate(trials), np.append(0, times + 1)).reshape(*trials.shape[:3], -1)
    changes = (estimates[:, 1:, 1:] - estimates[:, :1, 1:]) * towards_centre[:, :, None, None] * engine.scale
    swings, responses = np.sqrt(np.mean(changes**2, axis=0)).max(axis=1), changes.mean(axis=0)
    responses = responses / profile.scale[:, None, None]
    figures = np.stack([*_first_order(times, responses), swings], axis=-1).tolist()
    return [
        [
            Effect(name, gain, dead_time, lag, swing, times, responses[j, :, k].copy())
            for j, name in enumerate(engine.intake.inputs)
            for gain, dead_time, lag, swing in [figures[j][k]]
        ]
        for k in range(len(engine.centre))
    ]


def _first_order(times: Floats, responses: Floats) -> tuple[Floats, Floats, Floats]:
    """The gain, dead time and lag of the first-order response closest to each of (inputs, times, targets)."""
    lags = np.append(1e-9, np.geomspace(0.3, times[-1] / 2, 40))
    since = np.maximum(times - times[:-4, None] + 1, 0)
    shapes = np.concatenate(1 - np.exp(-since[:, None] / lags[:, None]))
    power, overlap = (shapes**2).sum(axis=1), shapes @ responses
    best = np.argmax(overlap**2 / power[:, None], axis=1)
    dead, lag = np.divmod(best, len(lags))
    return np.take_along_axis(overlap, best[:, None], 1)[:, 0] / power[best], times[dead], lags[lag].round(2)
