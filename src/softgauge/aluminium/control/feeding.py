"""Demand feeding: starve the bath until its resistance climbs, then overfeed it for a while.

The controller sees only measured voltage and current. It is one record of `CONTROLLER`, stepped every 10 s.
"""

from typing import Any

import numpy as np

from softgauge.aluminium.control.ideal import ALUMINA_SHOT
from softgauge.aluminium.formulas.electrical import BACK_EMF, pseudo_resistance
from softgauge.aluminium.formulas.equation import compilable

Controller = Any  # a record of CONTROLLER

STEP = 10.0  # s
UNDERFEED, OVERFEED, QUENCH = 0.7, 1.4, 3.0  # multiples of the nominal feed rate
_WINDOW = 60  # readings, over ten minutes
_SLOPE = 0.002 / 60  # V/s that end the underfeed
_SHORTEST, _LONGEST, _OVERFEED_TIME = 900.0, 10800.0, 2700.0  # s
_VOLTS_PER_CM = 0.307

_SETTINGS = ("set_voltage", "rated_current", "nominal_rate")  # V, kA, kg/s
_STATE = ("rate", "elapsed", "owed")  # multiple of nominal, s at this rate, kg not yet fed
CONTROLLER = np.dtype(
    [*((name, np.float64) for name in _SETTINGS + _STATE), ("readings", np.int64), ("window", np.float64, _WINDOW)],
    align=True,
)


@compilable
def switch(controller: Controller, rate: float) -> None:
    """Start a phase at this multiple of the nominal rate."""
    controller.rate, controller.elapsed = rate, 0.0


@compilable
def shots_due(controller: Controller) -> float:
    """How many times the feeder strikes in this step."""
    controller.owed += controller.rate * controller.nominal_rate * STEP
    shots = controller.owed // ALUMINA_SHOT
    controller.owed -= shots * ALUMINA_SHOT
    return shots


@compilable
def react(controller: Controller, voltage: float, current: float) -> float:
    """Take a reading and change phase if it is time. Returns how far to raise the beam, in cm."""
    normalised = BACK_EMF + pseudo_resistance(voltage, current, BACK_EMF) * controller.rated_current / 1000
    controller.window[controller.readings % _WINDOW] = normalised
    controller.readings += 1
    controller.elapsed += STEP
    mean = moment = 0.0
    for age in range(_WINDOW):
        reading = controller.window[(controller.readings + age) % _WINDOW]
        mean += reading / _WINDOW
        moment += reading * (age - (_WINDOW - 1) / 2)
    slope, full = 12 * moment / (_WINDOW * (_WINDOW**2 - 1) * STEP), controller.readings >= _WINDOW

    if controller.rate == UNDERFEED:
        if controller.elapsed >= _LONGEST or (controller.elapsed >= _SHORTEST and full and slope > _SLOPE):
            switch(controller, OVERFEED)
    elif controller.rate == OVERFEED and controller.elapsed >= _OVERFEED_TIME:
        switch(controller, UNDERFEED)
        error = controller.set_voltage - 0.015 - mean  # the bath is at its richest, and the voltage at its lowest
        if full and abs(error) > 0.010:
            controller.readings = 0
            return min(max(error / _VOLTS_PER_CM, -0.1), 0.1)
    return 0.0
