"""Random tables, written in random combinations of the forms that plants use, must come back exactly."""

import csv
import io
from datetime import datetime, timedelta

import polars as pl
from hypothesis import example, given, settings
from hypothesis import strategies as st

from softgauge.tables import ReadOptions, read_table, to_pandas, write_table

NAMES = ["Bath temp °C", "Voltage", "FIC-101.PV", "pH", "Flow, inlet", "Line current (kA)", "TI 7", "Überlauf"]
CLOCKS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%Y %H.%M.%S"),
    *("%d-%b-%y %H:%M:%S", "%B %d, %Y %H:%M", "%Y/%m/%d %H:%M", "serial", "epoch"),
]


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True))
    start = datetime(draw(st.integers(1995, 2035)), draw(st.integers(1, 12)), draw(st.integers(13, 20)))
    minutes = sorted(draw(st.sets(st.integers(1, 9000), min_size=4, max_size=draw(st.sampled_from([8, 60])))))
    random = draw(st.randoms(use_true_random=True))
    rows = [
        [None if i > 1 and random.random() < 0.15 else random.randint(-90_000, 900_000) / 100 + 0.0 for _ in names]
        for i in range(len(minutes))
    ]
    return names, [start + timedelta(minutes=m) for m in minutes], rows, random


def spell(table, layout, clock, separator, comma, grouped, gap, title, total, shuffled):
    names, times, rows, random = table

    def number(x):
        text = gap if x is None else f"{x:,.2f}" if grouped else f"{x:.2f}"
        return text.translate(str.maketrans(".,", ",.")) if comma and x is not None else text

    def moment(t):
        if clock == "serial":
            return f"{(t - datetime(1899, 12, 30)) / timedelta(days=1):.8f}".replace(".", "," if comma else ".")
        return f"{(t - datetime(1970, 1, 1)).total_seconds():.0f}" if clock == "epoch" else t.strftime(clock)

    records = [(moment(t), [number(x) for x in row]) for t, row in zip(times, rows, strict=True)]
    if shuffled:
        random.shuffle(records)
    if layout == "transposed" and "%" in clock:
        lines = [["Tag", *(t for t, _ in records)], *([n, *(r[i] for _, r in records)] for i, n in enumerate(names))]
    elif layout == "long":
        lines = [["TagName", "DateTime", "Value", "OPCQuality"]]
        for t, row in records:
            lines += [[n, t, *(("0", "0") if x == gap else (x, "192"))] for n, x in zip(names, row, strict=True)]
    elif layout == "pairs":
        lines = [
            [cell for n in names for cell in ("Date", n)],
            *([c for x in row for c in (t, x)] for t, row in records),
        ]
    else:
        lines = [["Timestamp", *names], *([t, *row] for t, row in records)]
        lines += [["Average", *[number(1.25)] * len(names)]] * total
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["Shift report"], ["Printed", "2026-03-16"], []] * title + lines)
    return text.getvalue()


@settings(max_examples=100)
@given(
    table=tables(),
    form=st.fixed_dictionaries(
        {
            "layout": st.sampled_from(["wide", "long", "pairs", "transposed"]),
            "clock": st.sampled_from(CLOCKS),
            "separator": st.sampled_from(",;\t|"),
            "gap": st.sampled_from(["", "I/O Timeout", "#N/A", "?", "1E+30", "NULL"]),
            **dict.fromkeys(["comma", "grouped", "title", "total", "shuffled"], st.booleans()),
        }
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_form_is_read_back_exactly(tmp_path_factory, table, form, encoding):
    path = tmp_path_factory.getbasetemp() / "random.csv"
    path.write_bytes(spell(table, **form).encode(encoding))
    names, times, rows, _ = table
    frame = read_table(path).frame
    assert frame.columns == ["time", *names]
    assert frame["time"].dt.replace_time_zone(None).to_list() == times
    assert frame.drop("time").rows() == list(map(tuple, rows))


@settings(max_examples=25)
@given(
    name=st.sampled_from(["=1+1", "@x", "-dP", "+a", "<b>x</b>", 'a "b", c', "电解温度"]),
    unit=st.sampled_from(["=cmd()", "-1", "007", "<i>", "a,b"]),
    values=st.lists(st.floats(-90, 1e20), min_size=2, max_size=2),
    zone=st.sampled_from([None, "Europe/Oslo"]),
    suffix=st.sampled_from([".csv", ".parquet"]),
)
@example(name="=a", unit="007", values=[1e-300, 0.1], zone=None, suffix=".csv")
@example(name="-a", unit="-1", values=[1.234, 2.345], zone=None, suffix=".csv")
def test_what_we_write_is_text_and_reads_back(tmp_path_factory, name, unit, values, zone, suffix):
    times = pl.Series([datetime(2026, 3, 12, 8), datetime(2026, 7, 12, 8, 0, 0, 250_000)]).dt.replace_time_zone(zone)
    frame = pl.DataFrame({"time": times, "unit": [unit] * 2, name: values, "b": [1.5, None]})
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_table(frame, path)
    assert read_table(path, ReadOptions(unit="unit", timezone=zone)).frame.equals(frame)
    assert read_table(to_pandas(frame), ReadOptions(unit="unit")).frame.equals(frame)
    if suffix == ".csv":
        head, row, _ = csv.reader(path.read_text("utf-8").splitlines())
        assert not any(cell.startswith(tuple("=+-@")) for cell in [*head, row[1]])
