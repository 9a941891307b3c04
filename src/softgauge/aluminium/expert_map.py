"""What smelters take for granted about dosing AlF3, with the expert's map in `expert_map.toml`."""

from pathlib import Path

from softgauge.advice.dosing import Conventions
from softgauge.aluminium.dosing import ALF3_SHOT
from softgauge.fuzzy import read_map

MAP_FILE = Path(__file__).with_suffix(".toml")
EXPERT_MAP = read_map(MAP_FILE)

SMELTER = Conventions(
    EXPERT_MAP,
    outcomes={"excess_alf3": 1, "excess AlF3": 1, **dict.fromkeys(EXPERT_MAP.concepts["MR"].columns, -1)},
    indicators=(*EXPERT_MAP.concepts["ET"].columns, *EXPERT_MAP.concepts["EL"].columns),
    loads=(*EXPERT_MAP.concepts["SV"].columns, "set_metal_level", "set_bath_level"),
    shot=ALF3_SHOT,
)
