"""The options that say how files are read, shared by every command that reads them."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

_OPTIONS = {
    "time": ("COL", "Column of times; several as A,B; 'none' to go by row order."),
    "unit": ("COL", "Column that names the cell, station or other unit of a fleet."),
    "reported": ("COL", "Column of the times when lab results were reported; two as A,B."),
    "lab_delay": ("SPAN", "Time from sample to report, like 4h; a number of rows if there is no clock."),
    "encoding": ("NAME", "Text encoding, like cp1252 or gb18030."),
    "timezone": ("ZONE", "The plant's time zone, like Europe/Oslo."),
    "lab_timezone": ("ZONE", "The lab sheet's time zone, if it differs."),
    "date_order": ("dmy|mdy|ymd", "Order of day, month and year."),
    "time_format": ("FORMAT", "Like '%d.%m.%Y %H:%M'; for numbers: excel, s, ms, us or ns."),
    "sheet": ("NAME", "Sheet of a workbook."),
    "lab_sheet": ("NAME", "Sheet of the lab workbook."),
    "separator": ("CHAR", "Column separator: a character, 'tab' or 'space'."),
    "header_row": ("N", "Line of the column names, from 1; 0 if there are none."),
    "names": ("A,B", "Names for all the columns of a file with no header, in order."),
    "layout": ("KIND", "wide, long, pairs (a time column per tag) or transposed (times as columns)."),
    "tag_column": ("COL", "In a long table, the column of tag names."),
    "value_column": ("COL", "In a long table, the column of values."),
    "quality_column": ("COL", "Column of quality codes; 'none' to disregard quality."),
    "good": ("A,B", "Quality codes that mean good."),
    "decimal": (".|,", "Decimal mark."),
    "missing": ("A,B", "Numbers that stand for no value, like -9999; or 'none'."),
    "censored": ("half|limit|drop", "What <0.05 becomes: half the limit (default), the limit, or a gap."),
    "hold": ("A,B", "Tags stored on change, to hold forward; or 'all' or 'none'."),
    "repeats": ("once|each", "Whether a lab value repeated row after row is one result or many."),
}


def with_reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command every reading option. It receives those that the user gave in its parameter `reading`."""

    @wraps(command)
    def run(**arguments: Any) -> Any:
        reading = {name: value for name in _OPTIONS if (value := arguments.pop(name, None)) is not None}
        return command(**arguments, reading=reading)

    parameters = [p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "reading"]
    for name, (metavar, text) in _OPTIONS.items():
        flag = "--" + name.replace("_", "-")
        option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading files")
        annotation: Any = Annotated[str | None, option]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
