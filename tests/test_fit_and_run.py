"""The main job, from the command line."""

import json
import subprocess
import sys

import plants
import polars as pl
import pytest
from plants import HOUR

HISTORY, LABS, _ = plants.plant(600)
FIT = "fit", "history.csv", "--lab", "lab.csv", "--reported", "reported", "-o", "plant.gauge"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HISTORY[:500].write_csv("history.csv")
    HISTORY[500:550].write_csv("next.csv")
    HISTORY[550:].write_csv("last.csv")
    LABS[:124].write_csv("lab.csv")
    LABS.write_csv("all labs.csv")


def test_fit_then_run_in_two_parts_or_one(command):
    fitted = command(*FIT, "--target", "y", "--json")
    found = json.loads(fitted.out)["targets"]["y"]
    assert (fitted.status, found["verdict"]) == (0, "useful")
    assert 0.15 < found["rmse"] < 0.4

    lab = "--lab", "all labs.csv"
    whole = command("run", "plant.gauge", "next.csv", "last.csv", *lab).out.splitlines()
    assert whole[0] == "time,target,estimate,low,high,status,reason"
    assert command("run", "plant.gauge", "next.csv", *lab, "-o", "a.csv", "--save", "plant.gauge").status == 0
    assert command("run", "plant.gauge", "last.csv", *lab, "-o", "b.csv").status == 0
    parts = pl.concat([pl.read_csv("a.csv"), pl.read_csv("b.csv")])
    assert parts["estimate"].to_list() == pytest.approx([float(line.split(",")[2]) for line in whole[1:]], rel=1e-9)


@pytest.mark.parametrize(
    ("labs", "arguments", "words"),
    [
        (LABS, ["--target", "yy"], "Did you mean 'y'"),
        (LABS, ["--target", "y", "--inputs", "curent"], "Did you mean 'current'"),
        (LABS, ["--target", "y", "--inputs", "y"], "it is a target"),
        (LABS, ["--target", "y", "--ignore", "current,heat,flow,spare"], "no input"),
        (LABS, ["--target", "y", "--method", "iga-ens"], "Did you mean 'iga-esn'"),
        (LABS, ["--target", "y", "--method", "elm", "--set", "hiden=3"], "Did you mean 'hidden'"),
        (LABS, ["--target", "y", "--level", "90"], "from 0.5 to 0.999"),
        (LABS, ["--target", "y", "--report", "lab.csv"], "would overwrite"),
        (LABS.with_columns(y=7.5), ["--target", "y"], "constant"),
        (LABS[:2], ["--target", "y"], "Too few lab results"),
        (LABS.with_columns(pl.col("time", "reported") + 9000 * HOUR), ["--target", "y"], "within the history's dates"),
    ],
)
def test_a_mistake_gets_a_message_that_names_the_cause(command, labs, arguments, words):
    labs.write_csv("lab.csv")
    done = command(*FIT, *arguments)
    assert (done.status, done.out) == (2, "")
    assert words in done.err


@pytest.mark.parametrize(
    ("option", "names", "inputs"),
    [
        ("--ignore", "FIC-*", ["T [C]", "a*b", "axb"]),
        ("--inputs", "*[c], fic*2", ["FIC-2", "T [C]"]),
        ("--inputs", "a*b", ["a*b"]),
    ],
)
def test_a_star_stands_for_any_part_of_a_name(command, option, names, inputs):
    renamed = {"current": "FIC-1", "flow": "FIC-2", "heat": "T [C]", "spare": "a*b"}
    HISTORY.with_columns(axb=pl.col("spare") ** 2).rename(renamed).write_csv("history.csv")
    done = command(*FIT, "--target", "y", "--method", "ridge", "--json", option, names)
    assert sorted(json.loads(done.out)["inputs"]) == inputs


def test_an_empty_file_is_named(command, tmp_path):
    (tmp_path / "history.csv").write_text("")
    done = command(*FIT, "--target", "y")
    assert done.status == 2
    assert "history.csv" in done.err and "empty" in done.err


@pytest.mark.parametrize("count", [3, 5, 12, 25])
def test_a_few_labs_give_a_sensor_that_says_so(command, count):
    LABS[:124].gather_every(124 // count)[:count].write_csv("lab.csv")
    assert "too-few-labs\nToo few lab results" in command(*FIT, "--target", "y").out
    command("run", "plant.gauge", "next.csv", "-o", "a.csv")
    estimates = pl.read_csv("a.csv")
    assert estimates["reason"].str.contains("not calibrated").all()
    assert estimates["estimate"].is_between(40, 60).all()


def test_help_imports_no_numerical_library():
    code = "import sys, softgauge.cli; print(*{'numpy', 'polars', 'numba', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
