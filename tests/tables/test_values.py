import pytest

from softgauge.errors import InputError
from softgauge.tables import delimited


@pytest.fixture
def table(read):
    def of(*cells, separator="\t", **options):
        rows = [("time", "a"), *((f"2026-03-13 00:{i // 60:02}:{i % 60:02}", f'"{c}"') for i, c in enumerate(cells))]
        return read("\n".join(map(separator.join, rows)), **options)

    return of


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1 234,5", "1\u202f234", "1'234"], [1234.5, 1234, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,5", "0.7", "1,5E-3"], [0.5, 0.7, 0.0015]),
        (["−1.5", "2.5-", "(3.5)", "４.５", " +5 "], [-1.5, -2.5, -3.5, 4.5, 5]),
        (["5 mg/L", "6.5 mg/L", "700 µg/L"], [5, 6.5, None]),
        (["1", "I/O Timeout", "[-11059] No Good Data", "#N/A", "Bad Input", "?"], [1, None, None, None, None, None]),
        (["1", "2", "3 samples lost", "1.2.3", "inf", "NaN", "1E+30"], [1, 2, None, None, None, None, None]),
        (["<0.05", "< 0,1", "0.05L", "ND", ">1500", "0.3"], [0.025, 0.05, 0.025, 0.025, 1500, 0.3]),
        (["960", "n.d."], [960, None]),
        (["On", "OFF", "Bad"], [1, 0, None]),
        (["960", "961", "Off"], [960, 961, None]),
        (["1", "-9999", "2", "3", "-200", "65535"], [1, None, 2, 3, None, None]),
        (["-150", "-200", "-180", "20"], [-150, -200, -180, 20]),
        (["9000", "9999", "9500", "9700"], [9000, 9999, 9500, 9700]),
    ],
)
def test_cells(table, cells, expected):
    assert table(*cells).frame["a"].to_list() == expected


@pytest.mark.parametrize(("separator", "cell"), [("\t", "1,234"), (",", "1,234"), (";", "1.234")])
def test_a_lone_thousand_is_refused(table, separator, cell):
    with pytest.raises(InputError, match="--decimal"):
        table(cell, "987", separator=separator)
    assert {table(cell, separator=separator, decimal=mark).frame["a"][0] for mark in ".,"} == {1.234, 1234}


def test_overrides(table):
    assert table("<4", ">9", "1", censored="limit").frame["a"].to_list() == [4, 9, 1]
    assert table("<4", ">9", "1", censored="drop").frame["a"].to_list() == [None, None, 1]
    assert table("-9999", "0", missing="0").frame["a"].to_list() == [-9999, None]
    assert table("-9999", "0", missing="none").frame["a"].to_list() == [-9999, 0]


def test_every_dropped_cell_is_counted(table):
    notes = table("1", "2", "3", "Bad", "Bad", "oops", "-9999", "1e30").notes
    assert [note for note in notes if note.startswith("Dropped")] == [
        "Dropped 2 cells: error text or a mark for no value (a: 2).",
        "Dropped 1 cell: text that is not a number (a: 1).",
        "Dropped 1 cell: the placeholder -9999; --missing overrides (a: 1).",
        "Dropped 1 cell: overflow (a: 1).",
    ]


def test_columns_without_numbers_are_left_out(read):
    table = read("time,a,who,dead,blank\n2026-03-13,1,x,-9999,\n2026-03-14,2,y,Bad,\n")
    assert table.frame.columns == ["time", "a"]
    assert table.dropped == {"who": "text, not numbers", "dead": "no values", "blank": "no values"}


@pytest.mark.parametrize(("late", "value"), [("1.234", 1234), ("Bad", None), ("<1", 0.5), ("7,25", 7.25)])
def test_a_large_file_is_not_judged_by_its_start(table, monkeypatch, late, value):
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    assert table(*["0,5"] * 300, late, separator=";").frame["a"].to_list() == [0.5] * 300 + [value]
