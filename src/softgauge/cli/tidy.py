from pathlib import Path
from typing import Annotated, Any

import typer

from softgauge.cli.reading import with_reading_options
from softgauge.cli.terminal import note
from softgauge.errors import InputError


@with_reading_options
def tidy(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="CSV, text, Excel or Parquet exports.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="CSV or Parquet file to write.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Show the table as understood: time, unit, and one column per tag."""
    from softgauge.tables import ReadOptions, read_table, write_table

    if output and output.is_file() and any(file.exists() and output.samefile(file) for file in files):
        raise InputError(f"{output} is one of the files to read, and would be lost. Give -o another name.")
    table = read_table(files, ReadOptions(**reading))
    for line in table.notes:
        note(line)
    write_table(table.frame, output)
