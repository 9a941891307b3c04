from pathlib import Path
from typing import Annotated

import typer

from softgauge.cli import options
from softgauge.cli.terminal import note, wrote


def run(
    gauge: options.Gauge,
    files: options.Files,
    lab: options.Labs = None,
    output: options.Table = None,
    save: Annotated[
        Path | None, typer.Option(metavar="SENSOR", help="Save the sensor as it stands afterwards.")
    ] = None,
) -> None:
    """Estimate the targets for new readings, learning from results as they are reported."""
    from softgauge import load, progress
    from softgauge.sensor.health import ALREADY_SEEN
    from softgauge.tables import counted, write_table

    options.refuse_overwriting([output], [gauge])
    options.refuse_overwriting([output, save], files + (lab or []))
    sensor = load(gauge)
    with progress.task("Estimating"):
        estimates = sensor.observe(files, lab)
    write_table(estimates, output)
    if save:
        sensor.save(save)
    counts = ", ".join(f"{count:,} {status}" for status, count in estimates["status"].value_counts(sort=True).rows())
    note(f"{counted(estimates.height, 'estimate')}: {counts}.")
    if seen := (estimates["reason"] == ALREADY_SEEN).sum():
        note(
            f"Left {seen:,} empty, as the sensor has already learnt from that time. The report shows it on unseen data."
        )
    wrote(output, save)
