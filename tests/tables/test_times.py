from datetime import UTC, datetime, timedelta

import pytest

from softgauge.errors import InputError
from softgauge.tables import ReadOptions, parse_duration

EVENING = datetime(2026, 3, 13, 20, 30)


@pytest.fixture
def times(read):
    def of(*cells, head="time", **options):
        text = f"{head};v\n" + "".join(f"{cell};{i}\n" for i, cell in enumerate(cells))
        return read(text, **options).frame.sort("v")["time"].to_list()

    return of


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-13T20:30:00", "2026/3/13 20:30", "13.03.2026 20.30.00", "3/13/26 8:30 PM", "13-MAR-26 20:30:00.0"),
        *("Fri, 13 March 2026 20:30", "March 13th, 2026 8:30 pm", "13. März 2026 20:30", "13MAR2026:20:30:00"),
        *("2026年3月13日 20时30分", "2026/3/13 下午 8:30:00", "20:30 13/03/2026", "20260313T203000", "202603132030"),
        *("46094.854166667", "46094,85417", "46094854166.6667", "D-13/3/26 20:30", "２０２６-03-13 20:30"),
    ],
)
def test_spellings(times, cell):
    assert times(cell) == [EVENING]


@pytest.mark.parametrize(
    "cell",
    ["2026-03-13T20:30:00Z", "2026-03-14 02:00+0530", "2026-03-13 15:30 UTC-5", "1773433800", "1773433800000"],
)
def test_offsets_and_epochs(times, cell):
    assert times(cell) == [EVENING.replace(tzinfo=UTC)]


def test_a_named_zone(times):
    assert (
        times("2026-03-13 21:30 CET") == times("2026-03-13 20:30", head="Time (UTC)") == [EVENING.replace(tzinfo=UTC)]
    )


@pytest.mark.parametrize(
    ("head", "cell"),
    [
        ("Date;Time", "13/03/2026;8:30 PM"),
        ("Uhrzeit;Datum", "20:30;13.03.26"),
        ("Date;Time", "46094;0.8541666667"),
        ("Date;Time", "20260313;2030"),
        ("Date;Hour;Minute", "2026-03-13;20;30"),
        ("Day;Month;Year;Hour;Minute", "13;3;2026;20;30"),
    ],
)
def test_times_in_several_columns(times, head, cell):
    assert times(cell, head=head) == [EVENING]


def test_midnight(times):
    expected = [datetime(2026, 3, 13, 22) + timedelta(hours=h) for h in range(4)]
    assert times("13/03/2026 22:00", "13/03/2026 23:00", "13/03/2026 24:00", "14/03/2026 01:00") == expected
    assert times("13/03/2026 22:00", "13/03/2026 23:00", "13/03/2026 00:00", "14/03/2026 01:00") == expected
    assert times(*(f"{t:%d/%m/%Y %H:%M}" for t in expected[::-1])) == expected[::-1]


def test_day_or_month_first_is_decided_by_the_whole_column(times, read):
    assert times("01/02/2026", "13/02/2026")[0] == datetime(2026, 2, 1)
    assert times("01/02/2026", "01/13/2026")[0] == datetime(2026, 1, 2)
    assert times("01/02/2026 22:00", "01/02/2026 23:00", "01/03/2026 00:00")[0] == datetime(2026, 1, 2, 22)
    assert times("01.02.2026", "02.03.2026")[0] == datetime(2026, 2, 1)
    assert times("26/03/12", "26/03/13")[0] == datetime(2026, 3, 12)
    assert times("2/10/2023 17:45;44967739583", head="time;Time_ms") == [datetime(2023, 2, 10, 17, 45)]
    assert read("Date,a\n01/02/2026,1\n", "Date,a\n13/02/2026,2\n").frame["time"][0] == datetime(2026, 2, 1)


@pytest.mark.parametrize("cells", [("01/02/2026", "02/03/2026"), ("01/02/2026", "01/03/2026"), ("1/2/26 8:00",)])
def test_ambiguous_dates_are_refused(times, cells):
    with pytest.raises(InputError, match=r"day or the month first.*--date-order"):
        times(*cells)
    assert times(*cells, date_order="mdy")[0].date() == datetime(2026, 1, 2).date()


def test_unreadable_times(times, read):
    with pytest.raises(InputError, match=r"day first \('13/02/2026'\) and with the month first"):
        times("13/02/2026", "02/14/2026")
    with pytest.raises(InputError, match=r"'2026-072' in .*line 2.*--time-format"):
        times("2026-072", "2026-073")
    assert times("2026-072", time_format="%Y-%j") == [datetime(2026, 3, 13)]
    assert times("2026-072", "2026-073", time="none") == [0, 1]
    with pytest.raises(InputError, match="--timezone"):
        times("2026-03-13 08:00Z", "2026-03-13 09:00")
    with pytest.raises(InputError, match="Did you mean 'time'"):
        times("2026-03-13", time="tmie")
    table = read("time,a\n2026-02-27,1\n2026-02-30,2\n2026-03-01,3\n")
    assert table.frame["a"].to_list() == [1, 3]
    assert any("line 3" in note for note in table.notes)


@pytest.mark.parametrize("step", [1, -1])
def test_both_daylight_saving_changes(times, step):
    def utc(*cells):
        return [time.astimezone(UTC) for time in times(*cells[::step], timezone="Europe/Oslo")[::step]]

    autumn = utc(*(f"2026-10-25 {t}" for t in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")))
    assert autumn == [datetime(2026, 10, 24, 23, 30, tzinfo=UTC) + timedelta(minutes=30 * i) for i in range(6)]
    spring = utc("2026-03-29 01:30", "2026-03-29 03:00")
    assert spring[1] - spring[0] == timedelta(minutes=30)
    with pytest.raises(InputError, match="did not exist in Europe/Oslo"):
        utc("2026-03-29 02:30")


def test_durations_and_bad_options():
    assert [parse_duration(x).total_seconds() for x in ("4h", "1D", "1.5 hours", "1h 30min")] == [
        14400,
        86400,
        5400,
        5400,
    ]
    for option in (
        {"lab_delay": "5ms"},
        {"lab_delay": "-1h"},
        {"timezone": "Oslo"},
        {"encoding": "hex"},
        {"decimal": ";"},
    ):
        with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
            ReadOptions(**option)
