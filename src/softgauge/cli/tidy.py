from typing import Any

from softgauge.cli import options
from softgauge.cli.reading import with_reading_options
from softgauge.cli.terminal import note, wrote


@with_reading_options
def tidy(files: options.Files, output: options.Table = None, *, reading: dict[str, Any]) -> None:
    """Show the table as understood: time, unit, and one column per tag."""
    from softgauge.tables import ReadOptions, read_table, write_table

    options.refuse_overwriting([output], files)
    table = read_table(files, ReadOptions(**reading))
    for line in table.notes:
        note(line)
    write_table(table.frame, output)
    wrote(output)
