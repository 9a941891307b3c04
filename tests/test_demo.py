import shlex

import polars as pl

import softgauge
from softgauge.cli import demo


def test_the_demo_ends_in_labelled_pages_and_its_commands_can_be_retyped(command, tmp_path, monkeypatch):
    quick = [step._replace(command=step.command.replace("fit ", "fit --method ridge ")) for step in demo.STEPS]
    monkeypatch.setattr(demo, "STEPS", quick)
    done = command("demo", "-o", tmp_path / "my demo")
    assert done.status == 0
    assert "All data here are simulated" in done.out
    assert done.out.rstrip().endswith("report.html")

    change, *commands = (shlex.split(line[2:]) for line in done.out.splitlines() if line.startswith("$ "))
    monkeypatch.chdir(change[1])
    pages = list((tmp_path / "my demo").glob("*.html"))
    assert len(pages) == len(commands)
    assert all("<h1>Simulated potline" in page.read_text(encoding="utf-8") for page in pages)
    assert softgauge.load("alumina.gauge").verdict == {"alumina (wt%)": "useful"}
    assert softgauge.load("tomorrow.gauge").targets == ["energy (kWh/t)", "current_efficiency (%)"]
    assert pl.read_csv("doses.csv")["dose"].count() == 12

    again = command(*commands[-1][1:])
    assert again.status == 0
    assert again.out.split()[-20:] == done.out.split("Open these")[0].split()[-20:]


def test_the_demo_overwrites_no_file_of_the_user(command, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    done = command("demo", "-o", tmp_path)
    assert done.status == 2
    assert "would overwrite" in done.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
