"""Public plant records, cut into what a soft sensor would have seen. docs/methods/default.md lists the files."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@dataclass
class Case:
    """`rows` has time, unit, the inputs and the true y. A model sees y only in `labs`, and is fitted before `cut`."""

    rows: pl.DataFrame
    labs: pl.DataFrame
    cut: datetime


def sampled(rows, every, delay, fitted=0.6, labs_stop=False):
    """A result on every `every`-th row of each unit, reported after `delay`."""
    rows = rows if "unit" in rows.columns else rows.with_columns(unit=pl.lit("plant"))
    rows = rows.sort("time", "unit").with_columns(pl.exclude("time", "unit").cast(pl.Float64))
    times = rows["time"].unique().sort()
    cut = times[int(fitted * len(times))]
    labs = rows.with_row_index("row").filter(pl.int_range(pl.len()).over("unit") % every == 0).drop_nulls("y")
    labs = labs.select("row", "time", "unit", "y", reported=pl.col("time") + delay)
    return Case(rows, labs.filter(pl.col("reported") < cut) if labs_stop else labs, cut)


def clocked(rows, step):
    """A nominal clock, for a record published without one."""
    start = datetime(2020, 1, 1)
    return rows.with_columns(time=pl.datetime_range(start, start + step * (rows.height - 1), step))


class Records:
    """Each method reads one record from the folder, with `target` as y."""

    def __init__(self, folder):
        self.folder = folder

    def csv(self, name, **options):
        return pl.read_csv(self.folder / name, infer_schema_length=None, **options).rename(str.strip)

    def debutanizer(self, junk=0):
        values = np.loadtxt(self.folder / "debutanizer/debutanizer_data.txt", skiprows=2)
        rng, columns = np.random.default_rng(0), {f"u{j}": values[:, j] for j in range(7)}
        for j in range(junk):
            columns[f"junk{j}"] = lfilter([1], [1, -rng.choice([0, 0.9, 0.99])], rng.normal(size=len(values)))
        return clocked(pl.DataFrame(columns | {"y": values[:, 7]}), 6 * MINUTE)

    def sulphur(self, target):
        values = np.loadtxt(self.folder / "sru/SRU_data.txt", skiprows=1)
        columns = {f"u{j}": values[:, j] for j in range(5)}
        return clocked(pl.DataFrame(columns | {"y": values[:, {"H2S": 5, "SO2": 6}[target]]}), MINUTE)

    def turbine(self, target):
        years = [self.csv(f"uci-gas-turbine/gt_{year}.csv") for year in range(2011, 2016)]
        return clocked(pl.concat(years, how="vertical_relaxed").select(pl.exclude("CO", "NOX"), y=target), HOUR)

    def turbine_fleet(self):
        """Twelve stretches of one turbine, laid side by side as if they were twelve."""
        rows = self.turbine("NOX")[:36_000]
        unit, row = np.divmod(np.arange(rows.height), 3000)
        return rows.with_columns(time=rows["time"][row], unit=pl.Series(unit).cast(pl.String))

    def sewage(self, target):
        legend = (self.folder / "uci-water-treatment/water-treatment.names").read_text()
        names = re.findall(r"(?m)^ *\d+ +([A-Z][A-Z-]+) +\(", legend)
        options = {"has_header": False, "new_columns": ["day", *names], "null_values": "?"}
        rows = self.csv("uci-water-treatment/water-treatment.data", **options).drop_nulls("day")
        quick = [name for name in names if name != target and name.split("-")[0] not in ("RD", "DBO", "DQO")]
        return rows.select(*quick, y=target, time=pl.col("day").str.to_datetime("D-%d/%m/%y"))

    def melbourne(self, target, *more):
        rows = self.csv("melbourne-wwtp/Data-Melbourne_F_fixed.csv")
        weather = "Average Temperature", "Average humidity", "Total rainfall", "Average wind speed"
        return rows.select("Ammonia", *more, *weather, y=target, time=pl.datetime("Year", "Month", "Day"))

    def air(self, target):
        rows = self.csv("uci-air-quality/AirQualityUCI_1.csv", separator=";", decimal_comma=True).drop_nulls("Date")
        inputs = [name for name in rows.columns if name.startswith("PT08")] + ["T", "RH", "AH"]
        time = pl.concat_str("Date", "Time", separator=" ").str.to_datetime("%d/%m/%Y %H.%M.%S")
        rows = rows.with_columns(pl.col(*inputs, target).replace(-200, None))
        return rows.select(*inputs, y=target, time=time).drop_nulls(inputs)

    def digester(self):
        rows = self.csv("openmv-kamyr/kamyr-digester.csv").drop("Observation").rename({"Y-Kappa": "y"})
        return clocked(rows.select(pl.all().cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)), HOUR)

    def steel(self):
        rows = self.csv("uci-steel-energy/Steel_industry_data.csv")[:12_000]
        return clocked(rows.select("^(Lagging|Leading).*$", y="Usage_kWh"), 15 * MINUTE)


MAIN = {
    "debutanizer-analyser": lambda r: sampled(r.debutanizer(), 1, 48 * MINUTE),
    "debutanizer-lab": lambda r: sampled(r.debutanizer(), 10, 2 * HOUR),
    "sru-h2s-lab": lambda r: sampled(r.sulphur("H2S"), 15, 30 * MINUTE),
    "sru-so2-offline": lambda r: sampled(r.sulphur("SO2"), 1, MINUTE, fitted=0.794, labs_stop=True),
    "turbine-nox": lambda r: sampled(r.turbine("NOX"), 25, 4 * HOUR),
    "turbine-co": lambda r: sampled(r.turbine("CO"), 25, 4 * HOUR),
    "water-cod": lambda r: sampled(r.sewage("DQO-S"), 1, DAY),
    "melbourne-cod": lambda r: sampled(r.melbourne("Chemical Oxygen Demand"), 1, DAY),
    "melbourne-energy": lambda r: sampled(r.melbourne("Energy Consumption"), 1, DAY),
    "air-no2": lambda r: sampled(r.air("NO2(GT)"), 13, 6 * HOUR),
    "kamyr-kappa": lambda r: sampled(r.digester(), 1, 3 * HOUR),
}
FURTHER = {
    "air-co": lambda r: sampled(r.air("CO(GT)"), 23, 12 * HOUR),
    "steel-energy": lambda r: sampled(r.steel(), 17, 2 * HOUR),
    "water-bod": lambda r: sampled(r.sewage("DBO-S"), 1, 5 * DAY),
    "melbourne-nitrogen": lambda r: sampled(r.melbourne("Total Nitrogen", "Average Inflow"), 2, 2 * DAY),
    "debutanizer-junk": lambda r: sampled(r.debutanizer(junk=30), 5, HOUR),
    "turbine-nox-few": lambda r: sampled(r.turbine("NOX")[8000:14_000], 71, 8 * HOUR),
    "sru-so2-lab": lambda r: sampled(r.sulphur("SO2"), 40, HOUR),
    "turbine-fleet": lambda r: sampled(r.turbine_fleet(), 49, 4 * HOUR),
    "air-nox": lambda r: sampled(r.air("NOx(GT)"), 7, DAY),
    "water-bod-settler": lambda r: sampled(r.sewage("DBO-D"), 1, 5 * DAY),
    "water-solids": lambda r: sampled(r.sewage("SS-S"), 2, DAY),
    "turbine-co-few": lambda r: sampled(r.turbine("CO")[22_000:29_000], 47, 8 * HOUR),
    "debutanizer-offline": lambda r: sampled(r.debutanizer(), 1, 6 * MINUTE, labs_stop=True),
    "kamyr-sparse": lambda r: sampled(r.digester(), 3, 2 * HOUR),
}
# These took no part in choosing the default method's priors and constants.
HELD_OUT = {"sru-h2s-lab", "melbourne-cod", "air-no2", *list(FURTHER)[-6:]}
