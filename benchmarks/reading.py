"""Reading large exports against a bare Polars read, and reading live rows: python benchmarks/reading.py [MB]"""

import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_time, print_table

from softgauge.tables import read_plant, read_table

TAGS = [f"FIC-{101 + i}.PV" for i in range(20)]


def history(rows):
    """Simulated readings, one row a minute."""
    start = datetime(2016, 1, 1)
    times = pl.datetime_range(start, start + timedelta(minutes=rows - 1), "1m", eager=True)
    random = np.random.default_rng(0)
    return pl.DataFrame({"time": times, **{tag: random.integers(50_000, 999_999, rows) / 1000 for tag in TAGS}})


def write_clean(path, size):
    history(size // 176).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return {}


def write_decimal_comma(path, size):
    history(size // 176).write_csv(path, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M:%S")
    return {"separator": ";", "decimal_comma": True}


def write_long(path, size):
    rows = history(size // 43 // len(TAGS)).with_columns(pl.col("time").dt.to_string("%Y-%m-%d %H:%M:%S"))
    rows.unpivot(index="time", variable_name="TagName").with_columns(OPCQuality=192).write_csv(path)
    return {}


def compare(write, size):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        options = write(path, size)
        bare, ours = [], []
        for _ in range(2):
            for times, work in ((bare, lambda: pl.read_csv(path, **options)), (ours, lambda: read_table(path).frame)):
                start = time.perf_counter()
                width = work().width
                times.append(time.perf_counter() - start)
        assert width == len(TAGS) + 1
        return path.stat().st_size / 1e6, min(bare), min(ours), min(ours) / min(bare)


def main(megabytes=500):
    forms = (("clean", write_clean, 2), ("decimal comma", write_decimal_comma, 4), ("long", write_long, 4))
    print_table(
        ["Simulated CSV, 20 tags", "MB", "Polars (s)", "Softgauge (s)", "Ratio", "Target"],
        [(name, *compare(write, int(megabytes) * 10**6), f"at most {most}") for name, write, most in forms],
    )
    rows = history(1300)
    feed = read_plant(rows.head(1000).with_columns(y=pl.col(TAGS[0]) * 2), None, ["y"]).feed
    frame = rows.tail(300)
    dicts = frame.with_columns(pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S")).to_dicts()
    batches = (
        ("1 JSON row", dicts[:1], "about 1"),
        ("300 JSON rows", dicts, "a few"),
        ("300-row frame", frame, "a few"),
    )
    print_table(
        ["Live batch, 20 tags", "Read (ms)", "Target"],
        [(name, best_time(lambda b=batch: feed.read(b), 30)[0] * 1e3, goal) for name, batch, goal in batches],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
