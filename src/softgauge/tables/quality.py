"""Quality columns. One system's good is another's bad, so a code counts only where its meaning is certain."""

import re

import polars as pl

from softgauge.errors import InputError
from softgauge.tables.names import key, suggests
from softgauge.tables.reading import Reading, Sheet, listed, split_list

_GOOD = re.compile(r"good.*|ok|valid|normal|gut|正常|良好|好")
_NOT_GOOD = re.compile(
    r"(bad|uncertain|suspect|questionable|doubtful|invalid|error|fail|stale|schlecht|异常|故障|坏).*"
)
_OPC_GOOD = [str(code) for code in range(192, 220)]
# The good codes of a column, and the other columns that show which system wrote it.
_SYSTEMS = (
    ("opcquality", (), _OPC_GOOD),
    ("qualitydetail", (), _OPC_GOOD),
    ("dataintegrity", (), _OPC_GOOD),
    ("questionable", (), ["false", "0"]),
    ("ip_trend_qstatus", (), ["0"]),
    ("validity", ("varname",), ["1"]),
    ("quality", ("tagname", "vvalue"), ["0"]),
)


def _code(cell: object) -> str:
    try:
        return f"{float(str(cell)):.10g}"
    except ValueError:
        return key(str(cell))


def _codes(column: pl.Series) -> dict[object, str]:
    return {cell: code for cell in column.drop_nulls().unique() if (code := _code(cell))}


def speaks_of_quality(column: pl.Series, reading: Reading) -> bool:
    """Whether a column with a name like `Status` holds codes that can only be about quality."""
    if key(column.name) in reading.habits.good:
        return True
    if column.name in (reading.wanted or ()) or column.dtype.is_nested() or column.n_unique() > 30:
        return False
    codes = set(_codes(column).values())
    return "192" in codes or any(code.startswith(("good", "bad")) for code in codes)


def choose_quality(sheet: Sheet, free: list[str], reading: Reading) -> str | None:
    """The column that judges the values of a long table."""
    if reading.options.quality_column:
        return None if key(reading.options.quality_column) == "none" else reading.column("quality_column", sheet)
    names = [
        n
        for n in free
        if suggests(n, "quality") or (suggests(n, "status") and speaks_of_quality(sheet.frame[n], reading))
    ]
    return max(names, key=lambda name: key(name) in ("opcquality", "qualitydetail"), default=None)


def not_good(column: pl.Series, keys: pl.DataFrame, sheet: Sheet, reading: Reading) -> pl.Series:
    """For each row, whether its quality code condemns it. An empty code does not."""
    if keys["time"].has_nulls():
        column = column.set(keys["time"].is_null(), None)
    codes = _codes(column)
    good = _good_codes(column.name, set(codes.values()), sheet, reading)
    worded = not reading.options.good
    bad = [cell for cell, code in codes.items() if code not in good and not (worded and _GOOD.fullmatch(code))]
    if not reading.settled:
        reading.habits.good[key(column.name)] = good
        kept = listed(sorted({code for cell, code in codes.items() if cell not in bad})) or "none of its codes"
        reading.note(f"In the quality column {column.name!r}, kept the values marked {kept}; --good overrides.")
    return column.is_in(bad).fill_null(False) if bad else pl.repeat(False, len(column), eager=True)


def _good_codes(name: str, codes: set[str], sheet: Sheet, reading: Reading) -> list[str]:
    if reading.options.good:
        return [_code(code) for code in split_list(reading.options.good)]
    known = reading.habits.good.get(key(name))
    if known and (reading.settled or codes <= set(known) or known == _OPC_GOOD):
        return known
    present = {key(other) for other in sheet.frame.columns}
    for column, company, good in _SYSTEMS:
        if (
            key(name) == column
            and present.issuperset(company)
            and any(c.isdigit() or c in ("true", "false") for c in codes)
        ):
            return good
    if "192" in codes:
        return _OPC_GOOD
    if any(_GOOD.fullmatch(code) for code in codes) or all(_NOT_GOOD.fullmatch(code) for code in codes):
        return []
    if len(codes) == 1:  # it sets no value apart from another
        return list(codes)
    raise InputError(
        f"The quality column {name!r} of {sheet.origin} has the codes {listed(sorted(codes))}, whose meaning differs "
        f"between systems. Say which are good with --good, or disregard them with --quality-column none."
    )


def judged_columns(sheet: Sheet, free: list[str], reading: Reading) -> dict[str, list[str]]:
    """The quality columns of a wide table, each with the columns that it judges."""
    if reading.options.quality_column:
        name = choose_quality(sheet, free, reading)
        return {name: [other for other in free if other != name]} if name else {}
    named = [name for name in free if suggests(name, "quality", "status") and name not in (reading.wanted or ())]
    values = [name for name in free if name not in named]
    by_key, judged = {key(name): name for name in values}, {}
    for name in named:
        stem = re.sub(r"(?i)[\W_]*(?:(?:opc ?)?quality|qual|validity|status|flag|q)\W?(?:_\d+)?$", "", name)
        owner = by_key.get(key(stem))
        if not ((owner and suggests(name, "quality")) or speaks_of_quality(sheet.frame[name], reading)):
            continue
        before = [other for other in free[: free.index(name)] if other in values]
        judged[name] = [owner] if owner else values if len(named) == 1 and not stem else before[-1:]
    return judged


def condemn(values: pl.Series, bad: pl.Series) -> pl.Series:
    """The values with NaN, our mark for a reading that is known to be bad, in the rows `bad`."""
    if values.dtype == pl.String:
        return values.set(bad, "NaN")
    return values.cast(pl.Float64).set(bad, float("nan")) if values.dtype.is_numeric() else values
