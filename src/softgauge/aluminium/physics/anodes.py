"""How a cell's current divides among its anodes. They are one record of `ANODES`."""

from typing import Any

import numpy as np

from softgauge.aluminium import presets
from softgauge.aluminium.formulas.equation import compilable
from softgauge.aluminium.physics.cell import ANODE_BURN, ANODE_WARMING, Cell
from softgauge.aluminium.physics.voltage import bubble_length

Anodes = Any  # a record of ANODES

COUNT, ZONES = presets.ANODES, 4  # each zone has a feeder, and its own alumina content
_ALLOWANCE = ANODE_BURN * ANODE_WARMING  # cm: a new anode is set high by what it will not burn while cold
_CARBON = 0.5  # Ω·cm²

ANODES = np.dtype(
    [
        ("cold", np.float64, COUNT),  # 1 when new, falling to 0 as the anode picks up current
        ("offset", np.float64, COUNT),  # cm above the mean distance
        ("current", np.float64, COUNT),  # kA
        ("zone_alumina", np.float64, ZONES),  # wt% above the cell's mean
        ("oldest", np.int64),
    ],
    align=True,
)


@compilable
def change_anode(cell: Cell, anodes: Anodes, setting_error: float) -> None:
    """Replace the oldest anode with a cold one, set so many cm too high."""
    cell.cold_anodes += 1 - anodes.cold[anodes.oldest]
    anodes.cold[anodes.oldest], anodes.offset[anodes.oldest] = 1.0, _ALLOWANCE + setting_error
    anodes.oldest = (anodes.oldest + 7) % COUNT  # never next to the last one


@compilable
def share_current(cell: Cell, anodes: Anodes, seconds: float) -> None:
    """Divide the current by conductance. An anode that takes more than its share burns back faster."""
    total = 0.0
    for zone in range(ZONES):
        bubbles = bubble_length(cell.density, cell.alumina + anodes.zone_alumina[zone])
        for n in range(zone * COUNT // ZONES, (zone + 1) * COUNT // ZONES):
            resistance = (cell.distance + anodes.offset[n] + bubbles) / cell.conductivity + _CARBON
            anodes.current[n] = (1 - anodes.cold[n]) / resistance
            total += anodes.current[n]
    for n in range(COUNT):
        share = anodes.current[n] / total
        anodes.current[n] = cell.current * share
        anodes.offset[n] += ANODE_BURN * seconds * (COUNT * share - 1)
        anodes.cold[n] -= anodes.cold[n] * seconds / ANODE_WARMING
