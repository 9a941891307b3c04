import polars as pl
from dosed import dosed

from softgauge.aluminium import simulate

ASK = ("--unit", "line", "--dose", "dose", "--outcome", "quality", "--target", 5, "--effect", "raises")


def test_the_simulators_files_need_only_their_unit(command, tmp_path):
    daily, lab, _ = simulate(10, 200, 5).write(tmp_path)
    done = command("advise", daily, "--lab", lab, "--unit", "cell", "-o", tmp_path / "advice.csv")
    assert done.status == 0
    assert "raises excess_alf3" in done.out
    table = pl.read_csv(tmp_path / "advice.csv")
    assert table.columns == ["time", "unit", "dose", "shots", "last_dose", "status", "reason"]
    assert table["dose"].count() >= 9
    assert ((table["dose"] - 1.6 * table["shots"]).abs() < 1e-9).all()
    assert command("advise", daily, "--lab", lab, "--unit", "cell", "-o", lab).status == 2


def test_declining_says_why_and_leaves_no_old_advice_behind(command, tmp_path):
    dosed(whim=0).write_csv(tmp_path / "daily.csv")
    (tmp_path / "advice.csv").write_text("yesterday's advice")
    done = command("advise", tmp_path / "daily.csv", *ASK, "-o", tmp_path / "advice.csv")
    assert done.status == 0
    assert "No advice" in done.out
    assert "fixed rule" in done.out
    assert pl.read_csv(tmp_path / "advice.csv")["status"].to_list() == ["none"]


def test_an_engineers_own_map_serves_another_plant(command, tmp_path):
    dosed(whim=0.5, feedback=20).write_csv(tmp_path / "daily.csv")
    (tmp_path / "map.toml").write_text(
        '[concepts]\nquality = {terms = 5}\npH = {}\nD = {columns = ["dose"], decision = true}\n'
        '[edges]\nquality = {D = "-"}'
    )
    done = command(
        "advise", tmp_path / "daily.csv", "--method", "map", "--map", tmp_path / "map.toml", "--lab-delay", 0
    )
    assert "Operators would give about" in done.out
    assert "for want of a column: pH" in done.err
