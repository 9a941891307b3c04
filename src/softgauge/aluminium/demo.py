"""The files of the demo: what a small simulated potline would export, with the units in the headers."""

from pathlib import Path

import polars as pl

from softgauge.aluminium.fast import simulate_fast
from softgauge.aluminium.slow import simulate
from softgauge.tables import write_table

CELLS, DAYS = 12, 180
FED_CELLS, FED_DAYS = 4, 10  # those whose feeding is logged every minute
_COLUMNS_BY_MEASURE = {
    "V": ("voltage", "set_voltage"),
    "mV": ("noise",),
    "kA": ("line_current", "anode_current_1"),
    "µΩ": ("resistance",),
    "°C": ("temperature",),
    "K": ("superheat",),
    "cm": ("metal_level", "bath_level", "set_metal_level", "set_bath_level"),
    "mm": ("beam_move",),
    "kg": ("metal_tapped", "alf3_dose"),
    "s": ("feed_interval",),
    "%": ("feed_rate", "current_efficiency"),
    "wt%": ("alumina", "excess_alf3", "excess_alf3_target"),
    "kWh/t": ("energy",),
}


def write_plant_files(folder: Path) -> None:
    """Write signals.csv and alumina.csv by the minute and hour, and daily.csv, lab.csv and tomorrow.csv by the day."""
    feeding, line = simulate_fast(FED_CELLS, FED_DAYS), simulate(CELLS, DAYS)
    frames = {
        "signals": feeding.signals,
        "alumina": feeding.lab,
        "daily": line.daily,
        "lab": line.lab,
        "tomorrow": line.tomorrow,
    }
    headers = {name: f"{name} ({measure})" for measure, names in _COLUMNS_BY_MEASURE.items() for name in names}
    for name, frame in frames.items():
        rounded = frame.with_columns(pl.col(pl.Float64).round_sig_figs(6))
        write_table(rounded.rename(headers, strict=False), folder / f"{name}.csv")
