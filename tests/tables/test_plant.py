from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from softgauge.errors import InputError
from softgauge.tables import Feed, ReadOptions, read_plant

START, HOUR = datetime(2026, 3, 13), timedelta(hours=1)


def hourly(count=48, start=0, **columns):
    hours = range(start, start + count)
    cells = {name: [value(h) for h in hours] for name, value in {"a": lambda h: h + 0.5, **columns}.items()}
    return pl.DataFrame({"time": [START + h * HOUR for h in hours], **cells}, strict=False)


def every(step, phase=0):
    return lambda h: float(h) if h % step == phase else None


def plant(history, labs=None, target="y", **options):
    return read_plant(history, labs, [target], ReadOptions(**options))


def delays(fitted):
    return set(fitted.results["reported"] - fitted.results["time"])


def test_results_in_the_history_are_known_one_interval_later():
    fitted = plant(hourly(Y=every(6)))
    assert (fitted.targets, fitted.readings.columns) == (["Y"], ["time", "a"])
    assert fitted.results.row(1) == (START + 6 * HOUR, START + 12 * HOUR, "Y", 6.0)
    assert any("known 6h after" in note for note in fitted.notes)
    assert delays(plant(hourly(Y=every(6)), lab_delay="90min")) == {1.5 * HOUR}


def test_the_interval_is_that_of_one_unit():
    cells = [hourly(y=every(8, phase)).with_columns(cell=phase) for phase in (0, 1, 2)]
    fitted = plant(pl.concat(cells), unit="cell")
    assert fitted.results.columns == ["time", "reported", "unit", "target", "value"]
    assert delays(fitted) == {8 * HOUR}


def test_a_lab_sheet_with_retests_and_late_reports(file):
    sheet = file(
        "Sample ID;Reported;Sampled;y (mg/L)\nS1;13.03.2026 20:00;13.03.2026 01:10;<0,2\n"
        "S2;13.03.2026 09:00;13.03.2026 05:10;3,5\nS2;13.03.2026 11:00;13.03.2026 05:10;3,7\n"
        "S2;13.03.2026 11:00;13.03.2026 05:10;3,7\nS3;;13.03.2026 23:10;4\n"
    )
    fitted = plant(hourly(), sheet)
    assert [(r.hour, t.hour, v) for t, r, _, v in fitted.results.rows()] == [
        (9, 5, 3.5),
        (11, 5, 3.7),
        (20, 1, 0.1),
        (5, 23, 4),
    ]
    assert fitted.measures == {"y (mg/L)": "mg/L"}


def test_a_report_date_means_the_end_of_that_day(file):
    fitted = plant(hourly(), file("time,out,y\n2026-03-13 08:00,2026-03-13,1\n"), reported="out")
    assert fitted.results["reported"].to_list() == [START + 24 * HOUR]


def test_a_long_lab_sheet_whose_dates_are_settled_by_the_history(file):
    sheet = file("Date,Parameter,Result\n04/03/2026,y,1\n04/03/2026,z,7\n04/04/2026,y,2\n")
    assert plant(hourly(start=480), sheet).results["time"].to_list() == [datetime(2026, 4, 3), datetime(2026, 4, 4)]


def test_a_carried_value_is_one_result():
    fitted = plant(hourly(y=lambda h: h // 8))
    assert fitted.results["time"].to_list() == [START + h * HOUR for h in range(0, 48, 8)]
    assert plant(hourly(y=lambda h: h // 8), repeats="each").results.height == 48
    assert plant(hourly(y=lambda h: [1, 1, 2, 3, 2][h % 5])).results.height == 48
    assert plant(hourly(y=lambda h: 7)).results.height == 48


def test_columns_from_the_lab_are_told_from_slow_tags():
    live = {"half": every(2), "slow": every(4), "other": every(8, 3), "setting": lambda h: h // 16}
    history = hourly(y=every(8), sparse=every(16), carried=lambda h: h // 8, **live)
    assert set(plant(history).lab_columns) == {"sparse", "carried"}
    assert not plant(hourly(y=float, half=every(2), weekly=every(7))).lab_columns
    sheet = hourly(y=float, pH=float, BOD=float).drop("a").gather_every(8)
    fitted = plant(hourly(ph=float, bod=lambda h: (h + 3) // 8, Y=float), sheet)
    assert fitted.lab_columns == {"bod": "it is also in the lab sheet"}
    assert "Y" not in fitted.readings.columns


def test_clocks_are_related_or_refused():
    utc = hourly().with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    sheet = hourly(3, 8, y=float).drop("a")
    with pytest.raises(InputError, match=r"clocks differ.*--timezone"):
        plant(utc, sheet)
    for zones in ({"timezone": "Asia/Shanghai"}, {"lab_timezone": "Asia/Shanghai"}):
        fitted = plant(utc, sheet, **zones)
        assert fitted.results["time"].dtype == fitted.readings["time"].dtype
        assert fitted.results["time"][0] == START.replace(tzinfo=UTC)
    with pytest.raises(InputError, match="clocks differ"):
        plant(hourly().drop("time"), sheet)
    with pytest.raises(InputError, match="no column of times"):
        plant(hourly(), sheet.drop("time"))
    with pytest.raises(InputError, match="not one row for each"):
        plant(hourly().drop("time"), sheet.drop("time"))


def test_a_plant_without_dates():
    fitted = plant(hourly(y=every(6)).drop("time"))
    assert fitted.results.row(1) == (6, 12, "y", 6.0)
    assert fitted.feed.read([{"a": 1}, {"a": 2, "y": 3}]).results.rows() == [(49, 55, "y", 3.0)]
    assert fitted.feed.read({"a": 1}).readings.rows() == [(50, 1.0)]
    assert fitted.feed.read(labs={"time": 50, "y": 2}).results.rows() == [(50, 56, "y", 2.0)]
    assert plant(hourly(3).drop("time"), pl.DataFrame({"y": [5, None, 6]}), lab_delay="1").results[
        "time"
    ].to_list() == [0, 2]
    with pytest.raises(InputError, match="number of rows"):
        plant(hourly(y=float).drop("time"), lab_delay="4h")


def test_mistakes_are_named():
    sheet = hourly(3, COD=float, out=lambda h: START + HOUR).drop("a")
    for message, arguments, options in [
        ("Did you mean 'COD'", (hourly(), sheet, "CDO"), {}),
        ("Did you mean 'out'", (hourly(), sheet, "COD"), {"reported": "outt"}),
        ("Did you mean 'time'", (hourly(), sheet, "COD"), {"time": "tme"}),
        ("reported before it was sampled", (hourly(), sheet, "COD"), {"reported": "out"}),
        ("no results to learn from", (hourly(y=lambda h: "Bad"),), {}),
        ("no column of numbers besides", (hourly(y=float).drop("a"),), {}),
        ("for the units '7'", (hourly(c=lambda h: "A7"), hourly(y=float, c=lambda h: 7)), {"unit": "c"}),
    ]:
        with pytest.raises(InputError, match=message):
            plant(*arguments, **options)


def stored(feed):
    return Feed.model_validate_json(feed.model_dump_json())


def assert_same_in_any_batches(feed, rows):
    whole, single = stored(feed), stored(feed)
    events, singles = whole.read(rows), []
    for row in rows:
        singles.append(single.read(row))
        single = stored(single)
    assert pl.concat(e.readings for e in singles).equals(events.readings)
    assert pl.concat(e.results for e in singles).sort("reported", maintain_order=True).equals(events.results)
    assert single == whole
    return events


def test_held_tags_and_carried_labs_go_on_from_the_fit():
    long = hourly(set=every(10), y=lambda h: h // 8).unpivot(index="time", variable_name="tag").drop_nulls()
    feed = plant(long).feed
    cells = [{"y": 5}, {"set": "Bad", "y": 6}, {"y": 6}, {"set": 7, "a": -9999}, {"a": "1,5"}]
    events = assert_same_in_any_batches(
        feed, [{"time": str(START + (48 + h) * HOUR), "a": 1, **c} for h, c in enumerate(cells)]
    )
    assert events.readings.drop("time").rows() == [(1, 40), (1, None), (1, None), (None, 7), (1.5, 7)]
    assert events.results["value"].to_list() == [6]
    assert feed.read({"time": str(START), "a": 1}).readings["set"].to_list() == [None]


def test_the_repeated_hour_row_by_row():
    feed = plant(hourly(y=float), timezone="Europe/Oslo").feed
    rows = [{"time": f"2026-10-25 {t}", "a": 1} for t in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")]
    assert set(assert_same_in_any_batches(feed, rows).readings["time"].diff()[1:]) == {HOUR / 2}


def test_plain_rows_and_odd_rows_are_read_alike():
    feed = plant(pl.concat([hourly(b=float, y=float, cell=lambda h, c=c: c) for c in (1, 2)]), unit="cell").feed
    plain = [
        {"Time": f"2026-04-01T0{h}:00:00", "cell": c, " A": h, "y": c / 2, "note": "x"} for h in (2, 1) for c in (2, 1)
    ]
    odd = [{name: f" {value}" for name, value in row.items()} for row in plain]
    first, *others = (stored(feed).read(rows) for rows in (plain, odd, pl.DataFrame(plain)))
    assert first.readings.row(1) == (datetime(2026, 4, 1, 1), "2", 1, None)
    assert all(first.readings.equals(e.readings) and first.results.equals(e.results) for e in others)


def test_later_files_keep_to_the_decisions_of_the_fit(file):
    old = "Report\nDatum\ta\tb\ty\n" + "".join(
        f"03/{d}/2026\t{d},5\t{-200 if d == 12 else d}\t{d}\n" for d in range(10, 20)
    )
    feed = plant(file(old, "utf-16"), header_row=2, separator="tab", encoding="utf-16", time="Datum", decimal=",").feed
    later = feed.read(file("Report\nDatum\tA\tb\n04/05/2026\t1,234\t-200\n", "utf-16"))
    assert later.readings.rows() == [(datetime(2026, 4, 5), 1.234, None)]
    for clean in (file("time,b,a\n2026-04-06 00:00:00,2,4.031\n"), {"time": "2026-04-06", "a": "4.031", "b": 2}):
        assert feed.read(clean).readings.rows() == [(datetime(2026, 4, 6), 4.031, 2)]
    with pytest.raises(InputError, match="not month first"):
        feed.read({"Datum": "13/04/2026", "a": 1})
    feed.tags = ["b"]
    assert feed.read({"time": "2026-04-07", "a": 1}).readings.rows() == [(datetime(2026, 4, 7), None)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": [1]}, "nested"),
        ({"a": "banana"}, "not a number"),
        ({"time": "soon"}, "Cannot read the time"),
        ({"time": None}, "no time in the rows, row 2"),
        ({"time": "2026-04-01T00:00:00Z"}, "offset"),
        ({"cell": None}, "no 'cell'"),
    ],
)
def test_a_failed_read_changes_nothing(change, message):
    feed = plant(hourly(y=lambda h: h // 8, cell=lambda h: "A"), unit="cell", hold="a").feed
    before, row = stored(feed), {"time": "2026-04-01 00:00", "cell": "A", "a": 1, "y": 9}
    with pytest.raises(InputError, match=message):
        feed.read([row, row | change])
    with pytest.raises(InputError, match="none of the columns"):
        feed.read(row, labs={"time": "2026-04-01", "cell": "A", "z": 1})
    assert feed == before


def test_nothing_new_and_nothing_known(file):
    feed = plant(hourly(y=float)).feed
    events = feed.read([], file("time,y\n"))
    assert (events.readings.shape, events.results.shape) == ((0, 2), (0, 4))
    with pytest.raises(InputError, match=r"none of the columns.*'a'"):
        feed.read(file("time,z\n2026-04-01,1\n"))
    with pytest.raises(InputError, match="no column of times"):
        feed.read({"a": 1})
    with pytest.raises(InputError, match="holds List"):
        feed.read(pl.DataFrame({"time": [[1]], "a": [1]}))
    feed.tags = ["a", "added"]
    assert feed.read({"time": "2026-04-01", "a": 10**400, "added": 2}).readings.row(0)[1:] == (None, 2)
