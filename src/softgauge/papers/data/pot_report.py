"""The daily report of one cell, as in the papers of Yao and others, and the identities that tie its columns."""

from functools import partial

import numpy as np
import polars as pl

from softgauge.aluminium import metal_production, simulate
from softgauge.papers.data.records import Records, Spellings, recognise
from softgauge.papers.studies.entrants import Entrant, Result
from softgauge.papers.studies.splits import Split

ENERGY: Spellings = {"energy": ("energy consumption", "dc energy", "dc consumption", "specific energy", "直流电耗")}
EFFICIENCY: Spellings = {"current_efficiency": ("efficiency", "ce", "电流效率")}
NINE: Spellings = {
    "line_current": ("current", "series current", "系列电流"),
    "molecular_ratio": ("last molecular ratio", "分子比"),
    "metal_level": ("aluminium level", "aluminum level", "铝水平"),
    "bath_level": ("electrolyte level", "电解质水平"),
    "temperature": ("bath temperature", "cell temperature", "电解温度"),
    "metal_output": ("metal tapped", "aluminium output", "aluminum output", "出铝量"),
    "alf3_dose": ("alf3", "fluoride salt", "氟化铝"),
    "feed_interval": ("nb", "nb time"),
    "voltage": ("cell voltage", "mean voltage", "平均电压"),
}
_POWERS = {
    "energy": {"voltage": 1, "line_current": 1, "metal_output": -1},
    "current_efficiency": {"metal_output": 1, "line_current": -1},
}
FORMULA = (
    "Energy per tonne is 24,000 × voltage × current / metal output, and current efficiency is metal output / "
    "(8.054 × current). Where these are inputs of the same day, a model can only relearn that arithmetic, so the "
    "formula is entered as a baseline, with its constant taken from the training rows."
)
FORECAST = (
    "The task here is a true forecast: each result is estimated from the readings one sampling interval earlier, "
    "without the metal output. The formula therefore cannot take part."
)


def simulated(days: int, seed: int) -> Records:
    """A 170 kA cell whose metal output is booked from its measured efficiency, so that the identities hold."""
    run = simulate(cells=1, days=days + 4, seed=seed, preset="170kA", faults=False)
    rows = run.daily.join(run.lab.select("time", "reported", *_POWERS), on="time").tail(days)
    metal = metal_production(rows["line_current"], rows["current_efficiency"]).round()
    rows = rows.with_columns(metal_output=metal, molecular_ratio=pl.col("last_molecular_ratio"))
    note = (
        f"{days} daily reports of a simulated 170 kA cell, with no gaps or gross errors. Its metal output is booked "
        "from the measured current efficiency, as the paper's targets are tied to that input."
    )
    measures = {"energy": "kWh/t", "current_efficiency": "%"}
    return Records(rows.select("time", *NINE), rows.select("time", "reported", *_POWERS), [note], measures)


def forecasting(records: Records) -> Records:
    metal = recognise(NINE, records.inputs).get("metal_output")
    return records.ahead(without=[metal] if metal and len(records.inputs) > 1 else [])


def formula(records: Records) -> dict[str, Entrant]:
    """The identities as an entrant, if every target and the inputs that make it can be told by their names."""
    inputs, targets = recognise(NINE, records.inputs), recognise({**ENERGY, **EFFICIENCY}, records.targets)
    if len(targets) < len(records.targets) or any(not _POWERS[target].keys() <= inputs.keys() for target in targets):
        return {}
    powers = np.zeros((len(records.inputs), len(targets)))
    for target, column in targets.items():
        for name, power in _POWERS[target].items():
            powers[records.inputs.index(inputs[name]), records.targets.index(column)] = power
    return {"formula": partial(_product, powers)}


def _product(powers: np.ndarray, split: Split) -> Result:
    """A day without a tap has no value by the formula, and gets the usual one."""
    with np.errstate(all="ignore"):
        products = np.prod(split.x[:, :, None] ** powers, axis=1).reshape(split.y.shape)
        values = products[split.test] * np.nanmedian((split.y / products)[split.train], axis=0)
    return Result(np.where(np.isfinite(values) & (values != 0), values, np.median(split.y[split.train], axis=0)))
