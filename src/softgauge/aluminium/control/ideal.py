"""Ideal control, which is all that matters from one day to the next, and the crew's tapping."""

import numpy as np

from softgauge.aluminium.formulas.equation import Values, compilable
from softgauge.aluminium.formulas.production import ALUMINA_PER_METAL
from softgauge.aluminium.physics.cell import Cell, describe_circuit, production_rate

ALUMINA_SHOT = 1.8  # kg


@compilable
def hold_voltage(cell: Cell, voltage: float) -> None:
    """An ideal beam: put the anodes where the cell has this voltage."""
    describe_circuit(cell)
    cell.distance = (voltage - cell.base_voltage) * cell.conductivity / cell.density


@compilable
def hold_alumina(cell: Cell, alumina: float, seconds: float) -> float:
    """An ideal feeder: the kg that replace what this step uses, and restore this content in wt%."""
    used = ALUMINA_PER_METAL * production_rate(cell) * seconds
    return max(used + (alumina - cell.alumina) / 100 * cell.bath_mass, 0.0)


def metal_to_tap(expected: Values, surplus: Values) -> Values:
    """A day's expected production and a fifth of the metal above the set level, within half a day's worth. In kg."""
    return expected + np.clip(surplus / 5, -expected / 2, expected / 2)
