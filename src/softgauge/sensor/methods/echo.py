"""The echo state network as a sensor: the reservoir runs on every row, and its readout learns from every result."""

from dataclasses import dataclass

import numpy as np

from softgauge.errors import InputError
from softgauge.models.reservoir import Reservoir
from softgauge.models.scaling import RangeScaler
from softgauge.numerics.arrays import Floats
from softgauge.sensor.member import Batch, Brief, Design
from softgauge.sensor.methods.static import configured, searched_by
from softgauge.sensor.methods.tuning import best_tuning, readout_for, recent

_SETTLING = 64  # steps for which a unit's first row is taken to have held
_MOST_ROWS = 100_000  # that the search runs on
_SEARCH_ROWS = 1_500_000  # that all its candidates run together, unless the user sets `evaluations`


@dataclass(frozen=True)
class Echoes:
    """The reservoir's states, kept on the tape so that a late result finds those of its sample time."""

    reservoir: Reservoir
    scaler: RangeScaler
    scale: float = 1.0

    def advance(self, batch: Batch) -> np.ndarray:
        """Run the reservoir over the batch's rows, and return the tape's column of states."""
        tape, rows = batch.tape, batch.rows
        states = tape.column("echoes", self.reservoir.units, np.float32)
        previous = tape.previous(rows.unit, rows.position)
        inputs = self.scaler.scale(tape.inputs[rows.position])
        repeats = np.where(previous < 0, _SETTLING, 1)
        row = np.repeat(np.arange(len(rows)), repeats)
        again = np.diff(row, prepend=-1) == 0
        position = rows.position[row]
        self.reservoir.run_linked(inputs[row], states, position, np.where(again, position, previous[row]))
        return states

    def expand(self, batch: Batch) -> tuple[Floats, Floats]:
        states = self.advance(batch)
        return states[batch.rows.position] / np.float64(self.scale), states[batch.samples.position] / np.float64(
            self.scale
        )


def design(search: str | None, brief: Brief) -> Design:
    from softgauge.models import EchoStateNetwork

    history, tape = brief.history, brief.history.tape
    labels = np.full(len(tape.time), np.nan)
    labels[history.samples.position] = history.values[:, 0]
    rows = history.rows[: np.searchsorted(history.rows.time, history.samples.time.max(), side="right")]
    rows = rows[-max(_MOST_ROWS, int((rows.time >= np.sort(history.samples.time)[-200:][0]).sum())) :]
    rows = rows[np.argsort(rows.position)]
    starts = np.flatnonzero(np.diff(rows.unit, prepend=-1))

    budget = int(np.clip(_SEARCH_ROWS / len(rows), 60, 1000))
    network = configured(EchoStateNetwork(), brief, search=search, evaluations=budget, population=min(budget // 4, 50))
    if network.feedback:
        raise InputError("A sensor's reservoir has no output feedback: lab results reach it through its bias instead.")
    network.fit(tape.inputs[rows.position], labels[rows.position], starts)

    echoes = Echoes(network.reservoir_, network.input_scaler_)
    tuned_on = recent(history)
    states = echoes.advance(history)[tuned_on.samples.position].astype(float)
    scale = float(np.sqrt(states.var(axis=0).mean())) or 1.0
    tuning = best_tuning(tuned_on, states / scale)
    description = (
        f"An echo state network of {states.shape[1]} units{searched_by(search)}, with a bias gain of {tuning.gain:g}."
    )
    readout = readout_for(tuned_on, Echoes(echoes.reservoir, echoes.scaler, scale), states / scale, tuning)
    return Design(readout, description, network.history_ if search else None)
