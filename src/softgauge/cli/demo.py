"""`softgauge demo`: the ordinary commands, really run, on the files of a simulated potline."""

import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from softgauge import progress
from softgauge.cli.terminal import say
from softgauge.errors import InputError
from softgauge.files import replacing


class Step(NamedTuple):
    purpose: str
    command: str
    page: str

    @property
    def line(self) -> str:
        return f'softgauge {self.command} --report {self.page} --title "Simulated potline: {self.purpose}"'


_FLEET = "--unit cell --reported reported"
STEPS = (  # two run at a time
    Step(
        "alumina in the bath",
        f"fit simulated/signals.csv --lab simulated/alumina.csv {_FLEET} --target alumina -o alumina.gauge",
        "report.html",
    ),
    Step(
        "today's AlF3 doses", f"advise simulated/daily.csv --lab simulated/lab.csv {_FLEET} -o doses.csv", "advice.html"
    ),
    Step(
        "tomorrow's energy and current efficiency",
        f"fit simulated/daily.csv --lab simulated/tomorrow.csv {_FLEET} --target energy --target current_efficiency "
        "-o tomorrow.gauge",
        "tomorrow.html",
    ),
)
_ABOUT = """\
All data here are simulated: none comes from a real smelter.

  simulated/signals.csv   {d.FED_CELLS} cells for {d.FED_DAYS} days: voltage, current and feeding, every minute
  simulated/alumina.csv   their hourly alumina analyses, reported one to three hours late
  simulated/daily.csv     {d.CELLS} cells for {d.DAYS} days: the daily pot report
  simulated/lab.csv       their lab sheet
  simulated/tomorrow.csv  their energy and efficiency, dated by the start of the day, so that an estimate is a forecast
"""


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to fill.")] = Path("demo"),
) -> None:
    """Simulate a small potline, fit sensors to it and advise on its doses."""
    from softgauge.aluminium import demo as plant

    readme, about = output / "simulated" / "README.txt", _ABOUT.format(d=plant)
    if not readme.exists():
        for name in "simulated", "alumina.gauge", "tomorrow.gauge", "doses.csv", *(step.page for step in STEPS):
            if (output / name).exists():
                raise InputError(f"The demo would overwrite {output / name}. Give another folder to -o.")
    with replacing(readme) as file:
        file.write("\n".join([about, "Commands, from the folder above:", *(step.line for step in STEPS), ""]).encode())
    with progress.task("Simulating a potline"):
        plant.write_plant_files(readme.parent)
    say(f"{about}\n$ cd {shlex.quote(str(output))}")

    with ThreadPoolExecutor(2) as pool:
        for step, running in [(step, pool.submit(_run, step, output)) for step in STEPS]:
            say(f"\n$ {step.line}")
            with progress.task(f"Working on {step.purpose}"):
                done = running.result()
            say((done.stderr if done.returncode else done.stdout).rstrip())
            if done.returncode:
                pool.shutdown(cancel_futures=True)
                raise typer.Exit(done.returncode)
    say("\nOpen these in a browser. Their data are simulated.")
    for step in reversed(STEPS):
        say(f"  {step.purpose}: {(output / step.page).resolve().as_uri()}")


def _run(step: Step, folder: Path) -> "subprocess.CompletedProcess[str]":
    arguments = [sys.executable, "-P", "-m", *shlex.split(step.line)]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True, errors="replace")
