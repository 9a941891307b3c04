"""Cell designs, and the reference point at which each is in balance. All are assumed, none fitted to a plant."""

from dataclasses import dataclass

import numpy as np

from softgauge.aluminium.formulas.equation import checked
from softgauge.errors import unknown

TEMPERATURE = 965.0  # °C
EXCESS_ALF3, ALUMINA, CAF2, LIF, MGF2 = 10.0, 2.5, 5.0, 1.0, 0.5  # wt%
ANODES = 24  # positions; those of the larger cell hold a pair of blocks

_PLAUSIBLE = {
    "current": (50, 800, "kA"),
    "anode_density": (0.6, 1.1, "A/cm²"),
    "distance": (3.5, 6, "cm"),
    "fixed_drop": (0.4, 1.3, "V"),
    "efficiency": (80, 98, "%"),
    "metal_level": (10, 45, "cm"),
    "bath_level": (14, 28, "cm"),
}


@dataclass(frozen=True)
class Preset:
    """A cell design at its reference point."""

    current: float  # kA
    anode_density: float  # A/cm²
    distance: float  # cm from anode to metal
    fixed_drop: float  # V in anode, cathode and busbar
    efficiency: float  # %
    metal_level: float  # cm
    bath_level: float  # cm

    def __post_init__(self) -> None:
        for name, limits in _PLAUSIBLE.items():
            checked(f"A preset's {name}", np.nan_to_num(getattr(self, name)), limits)


PRESETS = {
    "170kA": Preset(170.0, 0.75, 4.5, 0.85, 92.5, 20.0, 19.0),
    "400kA": Preset(400.0, 0.78, 4.2, 0.75, 93.5, 22.0, 18.0),
}


def find_preset(preset: str | Preset) -> Preset:
    """The design of this name."""
    if isinstance(preset, Preset):
        return preset
    if preset not in PRESETS:
        raise unknown("preset", str(preset), PRESETS)
    return PRESETS[preset]
