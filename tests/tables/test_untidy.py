"""Files as plants and notebooks really hand them over."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from softgauge.errors import InputError
from softgauge.tables import PlantFiles, ReadOptions, read_plant, read_table

START, HOUR = datetime(2026, 3, 13), timedelta(hours=1)


def plant(history, labs=None, target="y", **options):
    return read_plant(history, labs, target, ReadOptions(**options))


def hourly(count=6, start=0, **columns):
    times = [START + h * HOUR for h in range(start, start + count)]
    return pl.DataFrame({"time": times, "a": np.arange(count) + 0.5}).with_columns(**columns)


def test_columns_with_no_header_can_be_named(file, read):
    assert read("1.5,2\n3,4\n", names=["flow", "y"]).frame.columns == ["time", "flow", "y"]
    with pytest.raises(InputError, match=r"gives 1 names, but export1\.csv has 2 columns"):
        read("1.5,2\n3,4\n", names="flow")
    with pytest.raises(InputError, match=r"column_1 to column_2.*--names"):
        plant(file("1.5,2\n3,4\n"))
    fitted = plant(file("2026-03-13,1.5,2\n2026-03-14,3,4\n"), file("2026-03-13,7\n"), "column_2", names="day,a,b")
    assert (fitted.readings.columns, fitted.results["value"].to_list()) == (["time", "a", "b"], [7])


@pytest.mark.parametrize("names", [None, "a,b,y"])
def test_later_columns_with_no_header_cannot_shift(file, names):
    feed = plant(file("1.5,2,7\n3,4,8\n"), target="y" if names else "column_3", names=names).feed
    assert feed.read(file("5.5,6,9\n")).results["value"].to_list() == [9]
    assert feed.read(file("5.5,6\n")).readings.row(0)[1:] == (5.5, 6)  # only the target is gone
    with pytest.raises(InputError, match="4 columns, where the files of the fit had 3"):
        feed.read(file("0.5,5.5,6,9\n"))
    feed = plant(file("1.5,2,7\n3,4,8\n"), target="a" if names else "column_1", names=names).feed
    with pytest.raises(InputError, match="2 columns, where"):
        feed.read(file("6.5,9\n"))


def test_notes_name_files_briefly_and_share_a_line(tmp_path):
    paths = [tmp_path / year / "export.csv" for year in ("2025", "2026")]
    for path in paths:
        path.parent.mkdir()
        path.write_text("a,b\n1,2\n")
    assert read_table(paths[0]).notes[0].startswith("export.csv: ascii")
    assert read_table(paths).notes[0].startswith("2025/export.csv, 2026/export.csv: ascii")


@pytest.mark.parametrize(("own", "other"), [("101", "0101"), ("0101", "101.00"), ("C07", "c 7"), ("007", 7)])
def test_a_unit_keeps_its_first_spelling(own, other):
    history = pl.concat([hourly(cell=pl.lit(name)) for name in (own, "10")])
    labs = pl.concat([hourly(1, y=1.0, cell=pl.lit(str(name))) for name in (other, "10")]).drop("a")
    fitted = plant(history, labs, unit="cell")
    assert set(fitted.results["unit"]) == {own, "10"}
    row = {"time": "2026-03-14 00:00", "cell": other, "a": 1.5, "y": 2.5}
    assert fitted.feed.read([row]).readings["unit"].to_list() == [own]
    assert fitted.feed.read(None, [row]).results["unit"].to_list() == [own]


def test_different_units_stay_apart():
    history = pl.concat([hourly(y=1.0, cell=pl.lit(name)) for name in ("1.1", "01", "1", "1 11")])
    feed = plant(history, unit="cell").feed
    names = ["01", "1", "1.01", "1.10", "11 1"]
    rows = [{"time": "2026-03-14 00:00", "cell": name, "a": 1.5} for name in names]
    assert feed.read(rows).readings["unit"].to_list() == names


def test_results_for_an_unknown_unit_are_pointed_out():
    labs = pl.concat([hourly(2, y=1.0, cell=pl.lit(name)) for name in "AB"]).drop("a")
    notes = plant(hourly(cell=pl.lit("A")), labs, unit="cell").notes
    assert "The history has no unit 'B', for which the lab has 2 results." in notes


def test_true_midnights_stay_in_whatever_order_rows_come():
    by_hour = [(day * 24 + hour, cell) for hour in (0, 12) for cell in range(3) for day in range(60)]
    by_day_and_cell = [(day * 24 + hour, cell) for day in range(3) for cell in range(20) for hour in range(24)]
    for rows in by_hour, by_day_and_cell:
        frame = pl.DataFrame([(START + h * HOUR, cell, h) for h, cell in rows], ["time", "cell", "hours"], orient="row")
        table = read_table(frame, ReadOptions(unit="cell")).frame
        assert ((table["time"] - START).dt.total_hours() == table["hours"]).all()


def test_late_midnights_are_mended_in_a_fleet():
    rows = [(day * 24 + hour, cell) for day in range(3) for cell in range(3) for hour in range(1, 25)]
    cells = [(START + (h if h % 24 else h - 24) * HOUR, cell, h) for h, cell in rows]
    table = read_table(pl.DataFrame(cells, ["time", "cell", "hours"], orient="row"), ReadOptions(unit="cell")).frame
    assert ((table["time"] - START).dt.total_hours() == table["hours"]).all()


@pytest.mark.parametrize("reported", [None, "Report date", "Report time", "Report date,Report time"])
def test_report_times_in_two_columns(file, reported):
    labs = file("Sample date,Sample time,Report date,Report time,y\n2026-03-13,02:00,2026-03-14,08:30,7\n")
    assert plant(hourly(), labs, reported=reported).results.row(0)[:2] == (START + 2 * HOUR, START + 32.5 * HOUR)


@pytest.mark.parametrize("name", ["time", "unit", "reported"])
def test_columns_with_our_own_names(name):
    history = hourly().rename({"time": "Stamp"}).with_columns(pl.col("a").alias(name), y=pl.col("a") * 2)
    assert plant(history, target=name).targets == [f"{name}_2"]
    row = {"Stamp": "2026-03-14 00:00", "a": 1.5, name: 2.5}
    assert plant(history).feed.read([row]).readings.row(0)[1:] == (1.5, 2.5)


@pytest.mark.parametrize("rare", ["pH", "y"])
def test_a_frequent_tag_is_held_over_the_times_of_a_rare_one(rare):
    records = [(START + h * HOUR, "flow", h + 0.5) for h in range(70)]
    records += [(START + h * HOUR, "y", h) for h in (0, 30) if rare != "y"]
    records += [(START + (h + 0.25) * HOUR, rare, h) for h in range(0, 70, 7)]
    fitted = plant(pl.DataFrame(records, ["time", "tag", "value"], orient="row"))
    assert fitted.readings["flow"].to_list()[:3] == [0.5, 0.5, 1.5]
    piece = pl.DataFrame({"time": [START + 71 * HOUR], "tag": "y", "value": 3.5})
    assert fitted.feed.read(piece).results["value"].to_list() == [3.5]


def test_a_renamed_tag_is_pointed_out(file):
    events = plant(hourly(b=1.0, y=2.0)).feed.read(file("time,a (m3/h),b\n2026-03-14 00:00,1,2\n"))
    assert "The data has no 'a'. Rename 'a (m3/h)' if that is the same, in the same unit." in events.notes


def test_what_a_notebook_hands_over():
    frame = pd.DataFrame({"time": pd.date_range(START, periods=4, freq="h"), "a": 1.5, "y": [1.0, 2, 3, 4]})
    feed = plant(frame[:2], missing=[-200, 0]).feed
    assert feed.read(frame.iloc[2]).readings.rows() == [(START + 2 * HOUR, 1.5)]
    assert feed.read(frame.set_index("time").iloc[3]).readings.rows() == [(START + 3 * HOUR, 1.5)]
    with pytest.raises(InputError, match="no column 'z'"):
        plant(frame, target=np.str_("z"))
    with pytest.raises(InputError, match="Did you mean 'lab_delay'"):
        ReadOptions(lab_dely="4h")
    assert repr(read_table(frame)).startswith("Read 4 rows of 2 tags")


def test_files_give_any_column_as_results_before_targets_are_chosen():
    files = PlantFiles(hourly(Y=1.0), hourly(2, y=pl.col("a") + 1).drop("a"), ReadOptions(lab_delay="1h"))
    assert (files.columns, files.readings().height) == (["a", "y"], 6)
    assert files.results(["y"]).frame["value"].to_list() == [1.5, 2.5]
    assert files.results(["a"]).frame.height == 6


def reports(file, head, *rows, **options):
    results = plant(hourly(), file("\n".join([f"{head},y", *(f"{row},7" for row in rows)])), **options).results
    return [tuple((time - START) / HOUR for time in row[:2]) for row in results.rows()]


def test_a_sample_does_not_take_the_reports_time_of_day(file):
    assert reports(file, "Sample date,Report date,Report time", "2026-03-13,2026-03-14,03:00") == [(0, 27)]


def test_each_report_with_no_time_of_day_comes_at_the_end_of_its_day(file):
    one = "2026-03-13 01:00,2026-03-13 09:00", "2026-03-13 02:00,2026-03-14", "2026-03-13 03:00,2026-03-15 00:00"
    two = "2026-03-13 01:00,2026-03-13,09:00", "2026-03-13 02:00,2026-03-14,", "2026-03-13 03:00,2026-03-15,00:00"
    assert reports(file, "Sampled,Reported", *one) == [(1, 9), (2, 48), (3, 48)]
    assert reports(file, "Sampled,Report date,Report time", *two) == [(1, 9), (2, 48), (3, 48)]


@pytest.mark.parametrize("reported", [None, "Time reported"])
def test_a_report_with_no_date_follows_its_sample(file, reported):
    rows = "2026-03-13,03:00,09:00", "2026-03-13,22:00,01:00"
    assert reports(file, "Date,Time sampled,Time reported", *rows, reported=reported) == [(3, 9), (22, 25)]


def test_the_decimal_mark_of_one_program_is_not_forced_on_another(file):
    history = file("time,a\n2026-03-13 00:00,1.5\n2026-03-13 01:00,2.5\n")
    fitted = plant(history, file("time;y\n2026-03-13 00:00;1,250\n"))
    assert fitted.results["value"].to_list() == [1.25]
    assert fitted.feed.read(file("time;a\n2026-03-14 00:00;5,125\n")).readings["a"].to_list() == [5.125]
    assert fitted.feed.read(file('time,a\n2026-03-14 00:00,"5,125"\n')).readings["a"].to_list() == [5125]
    with pytest.raises(InputError, match="Write them like 2026-03-12, or say which when fitting"):
        fitted.feed.read(file("time,a\n01/04/2026 00:00,1.5\n"))


def test_readings_called_time_do_not_reorder_the_rows(read):
    with pytest.raises(InputError, match="neither in order nor evenly spaced"):
        read("time,y\n30,0\n45,1\n20,2\n31,3\n22,4\n60,5\n")
    assert read("time,y\n10,1\n0,0\n20,2\n15,3\n5,4\n").frame["y"].to_list() == [0, 4, 1, 3, 2]


def test_samples_from_different_places_are_not_mixed():
    def labs(influent):
        places = [("Effluent", 50), ("Influent", influent)] * 10
        rows = [(START + h * HOUR, place, level + h % 7) for h, (place, level) in enumerate(places)]
        return pl.DataFrame(rows, ["time", "Location", "y"], orient="row")

    with pytest.raises(InputError, match="mixes results of 'y' from 'Effluent' and 'Influent'"):
        plant(hourly(), labs(500))
    assert plant(hourly(), labs(51)).results.height == 20
