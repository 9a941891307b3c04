import subprocess
import sys
from pathlib import Path

from softgauge.cli.reading import _OPTIONS
from softgauge.tables import ReadOptions

FORMS = Path(__file__).parent / "forms"


def test_tidy_prints_the_table_and_says_how_it_read_it(command):
    done = command("tidy", FORMS / "wincc.csv")
    assert done.out.splitlines()[:2] == [
        "time,Bath temp °C,Voltage,Line current",
        "2026-03-12 08:00:00,959.6,4.031,395.8",
    ]
    assert "decimal comma" in done.err
    assert "Dropped 1 cell: quality not good (Voltage: 1)." in done.err


def test_a_refusal_names_the_option_that_cures_it(command, tmp_path):
    arguments = "tidy", FORMS / "ambiguous-dates.csv", "-o", tmp_path / "tidy.csv"
    refused = command(*arguments)
    assert (refused.status, "--date-order" in refused.err, list(tmp_path.iterdir())) == (2, True, [])
    assert command(*arguments, "--date-order", "dmy").status == 0
    assert (tmp_path / "tidy.csv").read_text().splitlines()[1] == "2026-02-01 00:00:00,4.05"


def test_tidy_never_replaces_an_export(command, file):
    export = file("a;b\n1,5;x\n")
    assert command("tidy", export, "-o", export).status == 2
    assert export.read_text() == "a;b\n1,5;x\n"


def test_every_reading_option_is_on_the_command_line():
    assert set(_OPTIONS) == set(ReadOptions.model_fields)


def test_a_clean_file_needs_no_heavy_library():
    code = "import sys, softgauge.tables as t; t.read_table(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code, FORMS / "clean.csv"], capture_output=True, text=True, check=True
    )
    assert not {"pandas", "fastexcel", "pyarrow", "numba"} & set(loaded.stdout.split())
