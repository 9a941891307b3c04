"""Results go to standard output; notes and progress go to standard error."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from softgauge import progress

_out = Console(markup=False, emoji=False, highlight=False)
_err = Console(markup=False, emoji=False, highlight=False, stderr=True)
_NO_CONTROLS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def _plain(text: str) -> Text:
    """Names from a user's file must not be able to steer the terminal."""
    return Text(text.translate(_NO_CONTROLS))


def say(text: str) -> None:
    """Print a result."""
    _out.print(_plain(text), soft_wrap=True)


def note(text: str) -> None:
    """Print a remark about the work."""
    _err.print(_plain(text), soft_wrap=True)


def wrote(*paths: object) -> None:
    """Say which files were written. Any may be None."""
    if names := [str(path) for path in paths if path]:
        note(f"Wrote {' and '.join(names)}.")


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table of results, with floats to four significant digits."""
    table = Table(title=_plain(title) if title else None, box=None, title_justify="left")
    for name in header:
        table.add_column(_plain(name), overflow="fold")
    for row in rows:
        table.add_row(*(_plain(f"{float(f'{c:.4g}'):g}" if isinstance(c, float) else str(c)) for c in row))
    (_out if _out.is_terminal else Console(width=200)).print(table)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def listening() -> Iterator[None]:
    """Show the library's notes, and its tasks: as bars on a terminal, else a line for each outermost one."""
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=_err, transient=True, redirect_stdout=False, disable=not _err.is_terminal)

    @contextmanager
    def display(description: str, total: int | None) -> Iterator[progress.Advance]:
        outermost = not bars.tasks
        if outermost and _err.is_terminal:
            bars.start()
        elif outermost:
            note(f"{description} ...")
        bar = bars.add_task(_plain(description).plain, total=total)
        try:
            yield lambda: bars.advance(bar)
        finally:
            bars.remove_task(bar)
            if outermost and _err.is_terminal:
                bars.stop()

    log, notes = logging.getLogger("softgauge"), _Notes()
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        with progress.shown_by(display):
            yield
    finally:
        log.removeHandler(notes)
