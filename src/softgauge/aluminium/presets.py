"""Cell designs, and the reference point at which each is in balance. All are assumed, none fitted to a plant."""

from dataclasses import dataclass

from softgauge.errors import unknown

TEMPERATURE = 965.0  # °C
EXCESS_ALF3, ALUMINA, CAF2, LIF, MGF2 = 10.0, 2.5, 5.0, 1.0, 0.5  # wt%
ANODES = 24  # positions; those of the larger cell hold a pair of blocks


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
