import polars as pl
import pytest
from polars.testing import assert_frame_equal

from softgauge.aluminium import simulate
from softgauge.tables import ReadOptions, read_plant


def test_files_hold_the_simulation_and_read_as_a_plant(command, tmp_path):
    done = command("simulate", "--cells", 3, "--days", 20, "--seed", 4, "--scenario", "new-alumina", "-o", tmp_path)
    assert done.status == 0
    assert "simulated" in done.out
    for name, frame in vars(simulate(3, 20, 4, "new-alumina")).items():
        written = pl.read_csv(tmp_path / f"{name}.csv", try_parse_dates=True)
        assert_frame_equal(written, frame, check_dtypes=False)
    design = ["time", "cell", "temperature", "excess_alf3", "excess_alf3_target", "current_efficiency", "energy"]
    assert written.columns[:7] == design
    assert len(written) == 60
    options = ReadOptions(unit="cell", reported="reported")
    assert read_plant(tmp_path / "daily.csv", tmp_path / "lab.csv", ["excess_alf3"], options)


def test_a_plants_own_files_are_not_overwritten(command, tmp_path):
    (tmp_path / "lab.csv").write_text("precious")
    assert command("simulate", "--days", 2, "-o", tmp_path).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
    assert [command("simulate", "--days", 2, "-o", tmp_path / "new").status for _ in range(2)] == [0, 0]


def test_fast_mode(command, tmp_path):
    assert command("simulate", "--mode", "fast", "--days", 1, "-o", tmp_path).status == 0
    assert len(pl.read_csv(tmp_path / "signals.csv")) == len(pl.read_csv(tmp_path / "truth.csv")) == 4 * 1440
    assert pl.read_csv(tmp_path / "lab.csv").columns == ["time", "reported", "cell", "alumina"]


@pytest.mark.parametrize("mistake", [("--cells", 0), ("--scenario", "calm"), ("--mode", "fast", "--dosing", "eager")])
def test_a_mistake_writes_nothing(command, tmp_path, mistake):
    done = command("simulate", *mistake, "-o", tmp_path / "out")
    assert done.status == 2
    assert "Error" in done.err
    assert not (tmp_path / "out").exists()
