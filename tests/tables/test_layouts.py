import csv
import zipfile
from datetime import datetime, time
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from softgauge.errors import InputError
from softgauge.tables import ReadOptions, delimited, limits, read_table, sources

FORMS = Path(__file__).parent / "forms"
A, B, C = "2026-03-13 08:00", "2026-03-13 09:00", "2026-03-13 10:00"


def tags(table):
    return table.frame.drop("time").to_dict(as_series=False)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("name", sorted(p.name for p in FORMS.glob("[b-z]*")))
def test_every_form_holds_the_same_table(name, large, monkeypatch):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0 if large else 10**9)
    _, *rows = csv.reader((FORMS / "clean.csv").read_text("utf-8").splitlines())
    table = read_table(FORMS / name)
    frame = table.frame.with_columns(pl.col("time").dt.replace_time_zone(None))
    assert frame.rows() == [(datetime.fromisoformat(t), *(float(x) if x else None for x in xs)) for t, *xs in rows]
    if name == "chinese-daily.csv":
        assert table.measures == {"电解温度（℃）": "℃", "平均电压（V）": "V", "系列电流（kA）": "kA"}
    else:
        assert frame.columns == ["time", "Bath temp °C", "Voltage", "Line current"]


@pytest.mark.parametrize(
    "text",
    [
        f"Plant,Oslo\nExported,2026-03-16\nInterval,60\ntime,a,b\n{A},1.5,2\n{B},3,4\n",
        f"# made by a logger, version 2, rev 3, site 4\ntime,a,b\n{A},1.5,2\n# pause, 1, 2, 3\n{B},3,4\n",
        f",Bath,Bath\ntime,a,b\n,kA,V\n{A},1.5,2\n,,\n{B},3,4\nTotal,4.5,6\n",
        f"time,Bath,\n,a,b\n{A},1.5,2\n{B},3,4\n",
        f"time,a,b\n,Bath temperature,Cell voltage\n{A},1.5,2\ntime,a,b\n{B},3,4\n",
        f"sep=;\ntime;a;b;\n{A};1,5;2;\n{B};3;4;\n;;;\n",
        f"time | a | b\n{A} | 1.5 | 2\n{B} | 3 | 4\n",
        f"time a b\n{A} 1.5 2\n{B} 3 4\n",
        f"Date Time a b\n{A} 1.5 2\n{B} 3 4\n",
        f"time,a,b\r{A},1.5,2\r{B},3,4\r",
        f",time,a,b\n0,{A},1.5,2\n1,{B},3,4\n2,{B},3,4\n",
        f"a,,b,\nTime,Value,Time,Value\n{A},1.5,{A},2\n{B},3,{B},4\n",
        f"a,,b,\n{A},1.5,{A},2\n{B},3,{B},4\n",
        f"a,Date,b,Date\n1.5,{A},2,{A}\n3,{B},4,{B}\n",
        f"Start,End,a,b\n2026-03-13 07:00,{A},1.5,2\n{A},{B},3,4\n",
        f"Tag name,a,b\nDescription,Bath,Cell\nUnits,degC,V\n{A},1.5,2\n{B},3,4\n",
        f"TOA5,site,logger,5\nTIMESTAMP,a,b\nTS,Volts,Deg C\n,Min,Avg\n{A},1.5,2\n{B},3,4\n",
        f"tagpath,intvalue,floatvalue,t_stamp\na,,1.5,{A}\nb,2,,{A}\na,,3,{B}\nb,4,,{B}\n",
        f"Date,Analyte,Qualifier,Result,MDL\n{A},a,<,3,3\n{A},b,,2,1\n{B},a,,3,3\n{B},b,,4,1\n",
        "Tag,46094.3333333,46094.375\na,1.5,3\nb,2,4\n",
        f"when,what,value\n{A},a,1.5\n{A},b,2\n{B},a,3\n{B},b,4\n",
        f"{A},a,1.5\n{A},b,2\n{B},a,3\n{B},b,4\n",
        f"ID,Tag,Description,Time,Value\n1,a,Bath,{A},1.5\n2,a,Bath,{B},3\n3,b,Cell,{A},2\n4,b,Cell,{B},4\n",
        f"Daily report\nItem,Unit,{A},{B},Average\na,V,1.5,3,2.25\nb,kA,2,4,3\nTotal,,3.5,7,\n",
    ],
)
def test_shapes(read, text):
    table = read(text)
    assert tags(table) == {"a": [1.5, 3], "b": [2, 4]}
    assert table.frame["time"].to_list() == [datetime(2026, 3, 13, 8), datetime(2026, 3, 13, 9)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1.5,2\n3,4\n", ["column_1", "column_2"]),
        ("A long title here\n\n  1.5e+000   2\n  3   4\n\n", ["column_1", "column_2"]),
        ("Scaled column data (u,y)\n 1.5 2\n 3 4\n", ["u", "y"]),
        ("Bath temp   Line current\n1.5         2\n3           4\n", ["Bath temp", "Line current"]),
        ("# a b\n1.5 2\n3 4\n", ["a", "b"]),
        ("a,b\n1.5,2\n\n3,4\nTotal,6\n", ["a", "b"]),
        ("a,b\n-,-\n1.5,2\n3,4\n", ["a", "b"]),
        ("T,t\n1.5,2\n3,4\n", ["T", "t"]),
        ("*,^a.*$\n1.5,2\n3,4\n", ["(*)", "(^a.*$)"]),
        ("a,a\n1.5,2\n3,4\n", ["a", "a_2"]),
    ],
)
def test_rows_are_the_clock_of_a_file_without_times(read, text, names):
    frame = read(text).frame
    assert frame.columns == ["time", *names]
    assert frame.rows() == [(0, 1.5, 2), (1, 3, 4)]


def test_early_gaps_do_not_hide_rows(read):
    assert read("a,b,c\n?,?,1\n1,2,3\n4,5,6\n").frame.rows() == [(0, None, None, 1), (1, 1, 2, 3), (2, 4, 5, 6)]
    assert read("?,?,1\n1,2,3\n4,5,6\n").frame.height == 3
    assert read(f"time,a\n{A},Bad\n{B},\n{C},1\n").frame["a"].to_list() == [None, None, 1]
    assert read(f"{A},?\n{B},2\n{C},1\n").frame["column_2"].to_list() == [None, 2, 1]


def test_numbers_may_name_tags(read):
    assert tags(read(f"time,101,102\n{A},1,2\n{B},3,4\n")) == {"101": [1, 3], "102": [2, 4]}


def test_units_are_kept(read):
    table = read(f"time,a (mg/L),CO(GT),b\n,,,m3/h\n{A},1,2,3\n")
    assert table.measures == {"a (mg/L)": "mg/L", "b": "m3/h"}
    assert read(f"Time,Tag,Value,Units\n{A},a,1,kA\n{A},b,2,V\n").measures == {"a": "kA", "b": "V"}
    with pytest.raises(InputError, match=r"'a' is in A .* was in kA"):
        read(f"time,a\n,kA\n{A},1\n", f"time,a\n,A\n{B},1000\n")


def test_several_files(read):
    table = read(f"time,a,b\n{B},2,5\n{C},3,6\n", f"Time,A \n{A},1\n{B},2\n", f"time,c\n{C},7\n")
    assert tags(table) == {"a": [1, 2, 3], "b": [None, 5, 6], "c": [None, None, 7]}
    assert read("a\n1\n2\n", "A \n3\n").frame.rows() == [(0, 1), (1, 2), (2, 3)]
    assert read("a\n1\n2\n", "b\n3\n4\n").frame.rows() == [(0, 1, 3), (1, 2, 4)]


def test_repeated_rows_keep_the_first_value(read):
    table = read(f"time,a,b\n{B},3,4\n{A},1,\n{A},9,2\n{B},3,4\n")
    assert tags(table) == {"a": [1, 3], "b": [2, 4]}
    assert "Dropped 1 cell: a second, different value for the same time (a: 1)." in table.notes


@pytest.mark.parametrize("cells", [("101", "102"), ("A1", "B2")])
def test_a_fleet_needs_its_unit_column(read, cells):
    text = "time,Cell,a\n" + "".join(f"2026-03-1{d},{c},{d}.{i}\n" for d in range(5) for i, c in enumerate(cells))
    with pytest.raises(InputError, match="--unit 'Cell'"):
        read(text)
    assert read(text, unit="cell").frame.row(3) == (datetime(2026, 3, 11), cells[1], 1.1)


def test_a_daily_sheet_with_merged_cells(read):
    down = read("日期,槽号,温度\n2024年3月13日,101,960\n,102,961\n2024年3月14日,101,962\n,102,963\n", unit="槽号")
    across = read("槽号,项目,2024年3月13日,2024年3月14日\n101,温度,960,962\n102,温度,961,963\n", unit="槽号")
    assert down.frame.row(3) == (datetime(2024, 3, 14), "102", 963)
    assert across.frame.equals(down.frame)
    with pytest.raises(InputError, match="no year"):
        read("项目,3月13日,3月14日\n温度,960,962\n")


def test_a_wide_table_with_a_name_column_stays_wide(read):
    text = "time,Operator name,a,Peak value\n" + "".join(f"2026-03-1{d},Shift {d % 2} lead,1,{d}\n" for d in range(9))
    assert read(text).frame.columns == ["time", "a", "Peak value"]
    assert read(f"Date,Sample point,Result\n{A},Outlet,1\n{B},Outlet,2\n").frame.columns == ["time", "Result"]
    assert read("Date,Run time,a\n2026-03-13,07:30,1\n").frame.rows() == [(datetime(2026, 3, 13), 1)]
    assert read(f"time,40001,40002\n{A},1,2\n").frame.columns == ["time", "40001", "40002"]


def test_tags_stored_on_change_are_held_until_a_bad_record(read):
    rows = [f"2026-03-13 0{h}:00,fast,{h},Good" for h in range(9)]
    rows += [f"2026-03-13 0{h}:00,set,{v},{q}" for h, v, q in ((1, 5, "Good"), (4, 0, "Bad"), (7, 8, "Good"))]
    text = "time,tag,value,quality\n" + "\n".join(rows)
    assert tags(read(text))["set"] == [None, 5, 5, 5, None, None, None, 8, 8]
    assert tags(read(text, hold="none"))["set"] == [None, 5, None, None, None, None, None, 8, None]
    assert tags(read(f"time,a\n{A},1\n{B},\n", hold="A")) == {"a": [1, 1]}


def test_quality_codes_are_never_guessed(read):
    text = f"time,tag,value,quality\n{A},a,1,0\n{B},a,2,1\n"
    with pytest.raises(InputError, match="--good"):
        read(text)
    assert tags(read(text, good="1")) == {"a": [None, 2]}
    assert tags(read(text, quality_column="none")) == {"a": [1, 2]}
    assert tags(read(text.replace("quality", "IP_TREND_QSTATUS"))) == {"a": [1, None]}


def test_quality_columns_of_a_wide_table(read):
    table = read(f"time,a,a Quality,b,b.Status,Pump status,Water quality\n{A},1,192,2,Bad,0,7\n{B},3,0,4,Good,1,8\n")
    assert tags(table) == {"a": [1, None], "b": [None, 4], "Pump status": [0, 1], "Water quality": [7, 8]}


def test_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        date, clock = book.add_format({"num_format": "dd/mm/yy"}), book.add_format({"num_format": "hh:mm"})
        book.add_worksheet("Notes").write_column(0, 0, ["Read me", "Revision", 3])
        for month in (3, 4):
            sheet = book.add_worksheet(f"Month {month}")
            sheet.write_row(2, 1, ["Date", "Time", "a", "b"])
            sheet.write_datetime(3, 1, datetime(2026, month, 1), date)
            for row, values in ((3, [1.5e-12, "0,5"]), (4, [0.1234567890123, 4.031])):
                sheet.write_datetime(row, 2, time(row, 30), clock)
                sheet.write_row(row, 3, values)
    frame = read_table(tmp_path / "book.xlsx").frame
    assert frame.rows()[2:] == [
        (datetime(2026, 4, 1, 3, 30), 1.5e-12, 0.5),
        (datetime(2026, 4, 1, 4, 30), 0.1234567890123, 4.031),
    ]
    assert read_table(tmp_path / "book.xlsx", ReadOptions(sheet="month 3")).frame.equals(frame.head(2))


def test_frames_and_parquet(tmp_path):
    times = pd.date_range("2026-03-13", periods=2, freq="h", tz="Europe/Oslo")
    source = pd.DataFrame(
        {"a": [1.5, None], 7: pd.array([None, 2], "Int64"), "on": [True, False], "c": ["<2", 3]}, times
    )
    table = read_table(source)
    assert tags(table) == {"a": [1.5, None], "7": [None, 2], "on": [1, 0], "c": [1, 3]}
    assert table.frame["time"].to_list() == list(times)
    table.frame.write_parquet(tmp_path / "x[1].dat")
    assert read_table(tmp_path / "x[1].dat").frame.equals(table.frame)
    assert read_table(table.frame.to_dicts(), ReadOptions(timezone="Europe/Oslo")).frame.equals(table.frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"time,a\n", "no rows"),
        (b"who,what\nx,y\nz,w\n", "no column of numbers"),
        (f"time,a,b\n{A},1,2\n{B},1,5,2\n{C},1,2\n".encode(), "line 3 has more cells"),
        (b"PK\x03\x04broken", "not a workbook"),
        (b"PAR1broken", "damaged"),
        (b"\x1f\x8b\x08", "Unpack it"),
        (b"<html><table>", "HTML"),
        (bytes(range(256)) * 9, "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files(tmp_path, content, message):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "x.csv")


def test_limits(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit is 10,000"):
        read("a," * 10_001 + "\n" + "1," * 10_001)
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1), sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    with pytest.raises(InputError, match="unpacks to"):
        read_table(tmp_path / "big.xlsx")
    monkeypatch.setattr(limits, "CELLS", 3)
    with pytest.raises(InputError, match="2 rows by 2 columns"):
        read(f"time,tag,value\n{A},a,1\n{B},b,2\n")
    monkeypatch.setattr(limits, "FILE_BYTES", 3)
    with pytest.raises(InputError, match="larger than the limit"):
        read("a\n1\n2\n")


def test_a_plain_start_does_not_garble_later_names(read, file, monkeypatch):
    monkeypatch.setattr(sources, "HEAD_BYTES", 60)
    text = f"Zeit;Tag;Value\n{A};a;1,5\n{B};a;2,5\n{C};Trübung;3,5\n"
    assert read(text).frame.columns == ["time", "a", "Trübung"]
    with pytest.raises(InputError, match="--encoding"):
        read_table(file(text, "cp1252"))
