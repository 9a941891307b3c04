"""What a user may say about how files are to be read. Whatever is left unsaid is decided from the files."""

import re
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from softgauge.errors import InputError, unknown

DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal[".", ","]

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
    **dict.fromkeys(("w", "week"), 604800),
}
_SPAN = r"(\d{1,6}(?:\.\d+)?) ?([a-z]+) ?"


def parse_duration(text: str | timedelta) -> timedelta:
    """A span such as `4h`, `90 min` or `1d 12h`."""
    if isinstance(text, timedelta):
        return text
    plain = str(text).strip().lower()
    if plain == "0":
        return timedelta(0)
    if len(plain) < 60 and re.fullmatch(f"(?:{_SPAN})+", plain):
        parts = [
            (float(n), _SECONDS.get(w) or (len(w) > 2 and _SECONDS.get(w.removesuffix("s"))))
            for n, w in re.findall(_SPAN, plain)
        ]
        if all(size for _, size in parts):
            return timedelta(seconds=sum(count * (size or 0) for count, size in parts))
    raise InputError(f"Cannot read the duration {str(text)!r}. Write a number and a unit, like 30min, 4h or 2d.")


def spell_duration(span: timedelta) -> str:
    """The span in a form that `parse_duration` reads."""
    seconds, parts = span.total_seconds(), []
    for word, size in (("d", 86400), ("h", 3600), ("min", 60)):
        count, seconds = divmod(seconds, size)
        parts += [f"{count:.0f}{word}"] if count else []
    return " ".join([*parts, f"{round(seconds, 6):g}s"] if seconds or not parts else parts)


class ReadOptions(BaseModel):
    """Overrides for the reader's decisions. Each is the command-line option of the same name."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True)

    time: str | None = None
    unit: str | None = None
    reported: str | None = None
    lab_delay: str | None = None
    encoding: str | None = None
    timezone: str | None = None
    lab_timezone: str | None = None
    date_order: DateOrder | None = None
    time_format: str | None = None
    sheet: str | None = None
    lab_sheet: str | None = None
    separator: str | None = None
    header_row: int | None = None
    names: str | None = None
    layout: Literal["wide", "long", "pairs", "transposed"] | None = None
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    good: str | None = None
    decimal: Decimal | None = None
    missing: str | None = None
    censored: Literal["half", "limit", "drop"] | None = None
    hold: str | None = None
    repeats: Literal["once", "each"] | None = None

    def __init__(self, **given: Any) -> None:
        for name in given.keys() - type(self).model_fields.keys():
            raise unknown("option", name, type(self).model_fields)
        try:
            super().__init__(**given)
        except ValidationError as error:
            first = error.errors()[0]
            option = "--" + str(first["loc"][0]).replace("_", "-")
            raise InputError(f"{option}: {first['msg'].removeprefix('Value error, ').rstrip('.')}.") from None
        if self.reported and self.lab_delay:
            raise InputError("--reported and --lab-delay both say when a result is known. Give only one of them.")

    def but(self, **changes: Any) -> Self:
        """A copy with some options changed."""
        return self.model_copy(update=changes)

    @field_validator("time", "reported", "names", "good", "missing", "hold", mode="before")
    @classmethod
    def _from_list(cls, items: object) -> object:
        return ",".join(map(str, items)) if isinstance(items, Iterable) and not isinstance(items, str) else items

    @field_validator("lab_delay", mode="before")
    @classmethod
    def _is_span(cls, span: object) -> object:
        text = spell_duration(span) if isinstance(span, timedelta) else span
        if isinstance(text, str) and not text.strip().isdecimal():  # a bare count suits a file clocked by its rows
            parse_duration(text)
        return text

    @field_validator("timezone", "lab_timezone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"there is no time zone {name!r}. Use a name like Europe/Oslo or UTC") from None

    @field_validator("encoding")
    @classmethod
    def _is_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")  # refuses codecs that are not for text
            return name
        except (LookupError, UnicodeError):
            raise ValueError(f"there is no encoding {name!r}. Use a name like utf-8, cp1252 or gb18030") from None

    @field_validator("separator")
    @classmethod
    def _is_separator(cls, text: str | None) -> str | None:
        mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise ValueError("give one character, or the word tab or space")
        return mark

    @field_validator("header_row")
    @classmethod
    def _is_row(cls, row: int | None) -> int | None:
        if row is not None and row < 0:
            raise ValueError("give the line of the column names, counted from 1, or 0 if there is none")
        return row
