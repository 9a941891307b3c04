"""The fast mode: the signals from which alumina content is estimated, and a few late analyses of it."""

from collections import defaultdict

import numpy as np
import polars as pl

from softgauge import progress
from softgauge.aluminium.control.feeding import STEP
from softgauge.aluminium.formulas.electrical import pseudo_resistance
from softgauge.aluminium.measurement import Instruments, table
from softgauge.aluminium.physics.anodes import COUNT
from softgauge.aluminium.physics.cell import DAY, HOUR
from softgauge.aluminium.plant.chance import Chance
from softgauge.aluminium.plant.conditions import whole
from softgauge.aluminium.plant.pot import STEPS_A_DAY, Pot
from softgauge.aluminium.presets import Preset, find_preset
from softgauge.aluminium.simulation import FastSimulation
from softgauge.errors import InputError
from softgauge.numerics.arrays import Floats

MOST_DAYS, MOST_CELL_DAYS, MOST_VALUES = 100, 1000, 50_000_000
_STATES = ("alumina", "temperature", "superheat", "excess_alf3", "distance", "sludge")
_RESTLESS = round(4 * HOUR / STEP)  # steps of doubled voltage noise after an anode change


def simulate_fast(
    cells: int = 4,
    days: int = 7,
    seed: int = 0,
    scenario: str = "steady",
    preset: str | Preset = "400kA",
    *,
    interval: int = 60,
    lab_interval: int = 3600,
    anodes: int = 1,
    spread: float = 1.0,
    disturbances: bool = True,
    operations: bool = True,
    noise: str = "gaussian",
    faults: bool = True,
) -> FastSimulation:
    """Simulate cells under demand feeding at a constant AlF3 dose, and give their signals, lab sheet and truth.

    interval: seconds that a row sums up, a multiple of 10 that divides an hour.
    lab_interval: seconds between alumina samples, a multiple of `interval`. Results take one to three hours.
    anodes: how many of the 24 anode positions have their current measured.
    The other arguments are those of `simulate`.
    """
    cells = whole("cells", cells, 1, MOST_CELL_DAYS)
    days = whole(f"In fast mode with {cells} cells, days", days, 1, min(MOST_CELL_DAYS // cells, MOST_DAYS))
    seed, anodes = whole("seed", seed, 0, 2**64 - 1), whole("anodes", anodes, 0, COUNT)
    if whole("interval", interval, 10, 3600) % STEP or HOUR % interval:
        raise InputError(f"interval must be a multiple of 10 s that divides an hour, such as 60, not {interval}.")
    if whole("lab_interval", lab_interval, interval, days * int(DAY)) % interval:
        raise InputError(f"lab_interval must be a multiple of the interval, {interval} s, not {lab_interval}.")
    if cells * days * DAY / interval * (20 + anodes) > MOST_VALUES:
        raise InputError(f"That is over {MOST_VALUES:,} values. Ask for a longer interval, or fewer cells or days.")
    design, instruments, block = find_preset(preset), Instruments(noise, faults), round(interval / STEP)
    signals: dict[str, list[Floats]] = defaultdict(list)
    truth: dict[str, list[Floats]] = defaultdict(list)
    for number in progress.track(range(1, cells + 1), f"Simulating the feeding of {cells} cells for {days} days"):
        chance = Chance(seed, range(number, number + 1), days * STEPS_A_DAY)
        pot = Pot(design, chance, scenario, spread, disturbances, operations)
        for name, values in _log(pot, chance, instruments, anodes, block).items():
            signals[name].append(values)
        for name in _STATES:
            truth[name].append(pot.course[name][block - 1 :: block].copy())
        for name in ("voltage", "current_efficiency", "anode_effect"):
            truth[name].append(_means(pot.course[name], block))
    seconds = interval * np.arange(1.0, days * DAY / interval + 1)
    true = {name: np.array(rows) for name, rows in truth.items()}
    sampled = slice(lab_interval // interval - 1, None, lab_interval // interval)
    lab = _analyse(seconds[sampled], true["alumina"][:, sampled], seed, instruments)
    return FastSimulation(table(seconds, {k: np.array(rows) for k, rows in signals.items()}), lab, table(seconds, true))


def _log(pot: Pot, chance: Chance, instruments: Instruments, anodes: int, block: int) -> dict[str, Floats]:
    """Run a cell, and give what its controller logs for each `block` of steps."""
    changes = np.cumsum(pot.course.anode_change)
    restless = changes > np.concatenate([np.zeros(_RESTLESS), changes[:-_RESTLESS]])
    voltage_error = 0.005 * (1 + restless) * instruments.flutter(chance, "voltage", 1.0)[0]
    current_error = 0.003 * pot.course.current * instruments.scatter(chance.line(), "line current", 1)[0, 0]
    course = pot.run(voltage_error, current_error)
    measured = {"voltage": course.voltage + voltage_error, "line_current": course.current + current_error}
    deviations = {"voltage": 0.005, "line_current": 0.003 * pot.cell.rated_current}
    for n in range(anodes):
        name = f"anode_current_{n + 1}"
        gain = 1 + 0.03 * instruments.scatter(chance.once(), f"{name} gain", 1).item()
        measured[name] = course.anode_current[:, n] * gain * (1 + 0.02 * instruments.scatter(chance, name, 1)[0, 0])
        deviations[name] = 0.02 * pot.cell.rated_current / COUNT

    rows = Chance(chance.seed, chance.cells, chance.steps // block)
    logged = {
        name: _means(values, block) + deviations[name] * instruments.blunders(rows, name, 1)[0, 0]
        for name, values in measured.items()
    }
    return logged | {
        "resistance": pseudo_resistance(logged["voltage"], logged["line_current"]),
        "feed_shots": course.feed_shots.reshape(-1, block).sum(axis=1),
        "feed_rate": 100 * _means(course.feed_rate, block),
        "beam_move": 10 * course.beam_move.reshape(-1, block).sum(axis=1),
    }


def _means(values: Floats, block: int) -> Floats:
    return values.reshape(-1, block).mean(axis=1)


def _analyse(seconds: Floats, alumina: Floats, seed: int, instruments: Instruments) -> pl.DataFrame:
    """The lab sheet for samples of this true content, shaped (cells, samples)."""
    samples = Chance(seed, range(1, len(alumina) + 1), len(seconds))
    results = np.maximum(alumina + instruments.errors(samples, "lab", {"alumina": 0.2})["alumina"], 0)
    return table(seconds, {"alumina": results}, 60 * np.rint(60 + 120 * samples.uniform("lab delays", 1)[0]))
