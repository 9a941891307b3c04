"""What the electrical signals of a cell say."""

import numpy as np
from numpy.typing import NDArray

from softgauge.aluminium.formulas.equation import Values, checked, formula
from softgauge.errors import InputError

BACK_EMF = 1.65  # V: about where the tangent of voltage against current meets zero current
_ZONES = np.array(["anode effect", "control", "insensitive", "high", ""])


@formula
def pseudo_resistance(voltage: Values, current: Values, back_emf: Values = BACK_EMF) -> Values:
    """Cell resistance in µΩ, from voltage in V and line current in kA. NaN at zero current."""
    return 1000 * (voltage - back_emf) / current


@formula
def anode_current(
    drop: Values,
    rod_temperature: Values,
    spacing: Values,
    section: Values,
    resistivity: Values = 2.65e-8,
    coefficient: Values = 0.0043,
) -> Values:
    """Current in kA through an anode rod, from the `drop` in mV between two probes `spacing` m apart.

    The rod's `section` is in m² and its temperature in °C. The `resistivity` (Ω·m at 20 °C) and its temperature
    `coefficient` (1/K) are those of pure aluminium; for an alloy of unknown make, see `rescale_to_line`.
    """
    return 1e-6 * drop * section / (resistivity * (1 + coefficient * (rod_temperature - 20)) * spacing)


def rescale_to_line(anode_currents: Values, current: Values) -> Values:
    """Scale the currents of all a cell's anodes (the last axis) so that they add up to the line current in kA."""
    anodes, line = np.atleast_1d(checked("anode_currents", anode_currents)), checked("current", current)
    if line.ndim and line.shape != anodes.shape[:-1]:
        raise InputError(f"Give one line current for each row of anode currents, not {line.shape} for {anodes.shape}.")
    total = anodes.sum(axis=-1, keepdims=True)
    return anodes * line[..., None] / np.where(total == 0, np.nan, total)


def resistance_zone(alumina: Values, limits: tuple[float, float, float] = (1.5, 3.5, 4.5)) -> NDArray[np.str_]:
    """Where alumina (wt%) lies on the U-shaped resistance curve: "anode effect", "control", "insensitive" or "high".

    The `limits` between the zones are our reading and vary by plant. A gap gives "".
    """
    edges, values = checked("limits", limits), checked("alumina", alumina)
    if edges.shape != (3,) or not (np.diff(edges) > 0).all():
        raise InputError(f"limits must be three rising alumina contents, not {limits}.")
    return _ZONES[np.where(np.isnan(values), 4, np.digitize(values, edges))]
