"""What one cell of text says. Whole columns go through Polars; only the cells that it cannot read come here."""

import re
import unicodedata
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Literal, NamedTuple

from softgauge.tables.names import is_measure
from softgauge.tables.options import DateOrder, Decimal

LONGEST = 80  # no number or time is longer

_MONTHS = {
    word: number
    for number, spellings in enumerate(
        (
            "jan january januar janv janvier ene enero",
            "feb february februar fév févr février fev febrero",
            "mar march mär märz mrz mars marzo mrt",
            "apr april avr avril abr abril",
            "may mai mayo mei",
            "jun june juni juin junio",
            "jul july juli juil juillet julio",
            "aug august août ago agosto",
            "sep sept september septembre set septiembre",
            "oct october okt oktober octobre out octubre",
            "nov november novembre noviembre",
            "dec december dez dezember déc décembre dic diciembre des",
        ),
        start=1,
    )
    for word in spellings.split()
}
_ZONES = {
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "AEST": 10,
    "AEDT": 11,
}  # no CST or IST: not unique
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_OF_DAY = (
    r"(?P<half>[上下]午)?\s?(?P<hour>\d\d?)(?:[:.h时時](?:(?P<minute>\d\d?)分?"
    r"(?:[:.]?(?P<second>\d\d?)(?P<fraction>[.,:]\d{1,9})?秒?)?)?)?\s?(?P<meridiem>[ap]\.?m\.?)?"
)
TIME = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |[a-z]-)?"
    r"(?P<a>\d{4}|\d\d?|[^\W\d_]{3,10})(?:st|nd|rd|th)?(?P<mark>[-/.年]? ?)"
    r"(?P<b>(?<!\d)\d\d?|[^\W\d_]{3,10})(?:st|nd|rd|th)?(?:[-/.,月] ?| |(?<!\d))(?P<c>\d{4}|\d\d?)[日.]?"
    rf"(?:(?:[t_:-]|,? +|(?<=日)){_OF_DAY})?"
    r" ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?)?",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(_OF_DAY, re.IGNORECASE)
_TIME_FIRST = re.compile(r"^(\d\d?:[\d:.]+(?: ?[apAP][mM])?),? (.{6,})")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).strip("\"' \t").split())


def date_fields(found: re.Match[str], order: DateOrder | None) -> str | None:
    """Which of year, month and day the three fields of a date are, if that is clear or `order` says."""
    if len(found["a"]) == 4 and found["a"].isdigit():
        return "ymd"
    if not found["a"].isdigit():
        return "mdy"
    if not found["b"].isdigit():
        return "ymd" if order == "ymd" and len(found["c"]) < 4 else "dmy"
    return "ymd" if found["mark"] == "年" else order if found["mark"].strip() else None


def parse_time(text: str, order: DateOrder | None) -> datetime | None:
    """The time that a cell spells, with its offset if it has one."""
    if len(text) > LONGEST:
        return None
    text = _TIME_FIRST.sub(r"\2 \1", _plain(text))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)[T _](\d\d):?(\d\d):?(\d\d)?", r"\1-\2-\3 \4:\5:\6", text).rstrip(":")
    stem, _, last = text.rpartition(" ")
    found = TIME.fullmatch(f"{stem}{_ZONES[last]:+03}" if last in _ZONES else text)
    if not found or not (fields := date_fields(found, order)):
        return None
    year, month, day = (found["abc"[fields.index(letter)]] for letter in "ymd")
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        date = datetime(century + int(year), _MONTHS.get(month.casefold()) or int(month), int(day))
        since_midnight = _since_midnight(found)
        cut_short = found.end("hour") == len(found.string) and len(found["hour"]) == 1
        if since_midnight is None or cut_short or len(year) == 1 or not 1900 <= date.year < 2200:
            return None
        return (date + since_midnight).replace(tzinfo=_offset(found["zone"]))
    except ValueError:
        return None


def _since_midnight(found: re.Match[str]) -> timedelta | None:
    hour, minute, second = (int(found[name] or 0) for name in ("hour", "minute", "second"))
    if (half := found["meridiem"] or found["half"]) and hour <= 12:
        hour = hour % 12 + 12 * (half[0] in "pP下")
    micro = int((found["fraction"] or ".")[1:7].ljust(6, "0"))
    span = timedelta(hours=hour, minutes=minute, seconds=second, microseconds=micro)
    return span if minute < 60 and second <= 60 and span <= timedelta(days=1) else None


def _offset(text: str | None) -> timezone | None:
    if not text:
        return None
    found = re.search(r"([+-])(\d\d?):?(\d\d)?$", text)
    span = timedelta(hours=int(found[2]), minutes=int(found[3] or 0)) if found else timedelta(0)
    return timezone(-span if "-" in text else span)


def is_time(text: str) -> bool:
    """Whether the cell is a date or a time on a date, in any order of day and month."""
    return len(text) >= 6 and any(parse_time(text, order) for order in ("dmy", "mdy", "ymd"))


def heads_a_time(name: str) -> bool:
    """Whether a column's name is a time, be it as a spreadsheet's day number."""
    return bool(re.fullmatch(r"[345]\d{4}(?:[.,]\d+)?", name)) or is_time(name)


def parse_time_of_day(text: str) -> timedelta | None:
    """`8:30 PM`, `18.00.00` or `24:00` as the time since midnight."""
    found = _TIME_OF_DAY.fullmatch(_plain(text)) if len(text) <= LONGEST else None
    return _since_midnight(found) if found else None


class Number(NamedTuple):
    value: float
    bound: Literal["<", ">", ""] = ""
    measure: str = ""


_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥]=?)? ?(?P<open>\()?(?P<sign>[+-])? ?(?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d{3}))*)"
    r"(?P<exponent>[eE][+-]?\d{1,3})?(?(open)\))(?P<minus>-)?(?P<rest>.*)"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[., '’])(?:\d{2,3}(?P=mark))*\d{3}")
EITHER = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}(?:[^\d.,eE][^.,]*)?$"  # 1,234 and 1.234: a thousand, or about one


def parse_number(text: str, decimal: Decimal) -> Number | None:
    """The number in a cell. `decimal` matters only where the cell could be read both ways."""
    found = _NUMBER.fullmatch(_plain(text).replace("−", "-").replace("–", "-")) if len(text) <= LONGEST else None
    if not found:
        return None
    digits, rest = found["digits"], found["rest"]
    last = max(digits.rfind("."), digits.rfind(","))
    grouped = _GROUPED.fullmatch(digits) and not found["exponent"]
    if last < 0 or (grouped and (digits[last] != decimal or digits.count(digits[last]) > 1)):
        last = len(digits)
    whole, fraction = digits[:last], digits[last + 1 :]
    if whole and not whole.isdigit() and not (_GROUPED.fullmatch(whole) and digits[last : last + 1] not in set(whole)):
        return None
    if rest.strip() and not is_measure(rest.strip()):
        return None
    value = float(f"{re.sub('[^0-9]', '', whole) or 0}.{re.sub('[^0-9]', '', fraction)}0{found['exponent'] or ''}")
    value = -value if found["sign"] == "-" or found["open"] or found["minus"] else value
    if rest == "L":  # Chinese laboratories write the detection limit followed by L
        return Number(value, "<")
    return Number(value, "" if not found["bound"] else "<" if found["bound"][0] in "<≤" else ">", rest.strip())


def decimal_shown(text: str) -> Decimal | None:
    """The decimal mark that a cell gives away, as `0,5` and `1.234.567` do and `1,234` does not."""
    if ("," not in text and "." not in text) or re.match(EITHER, text) or not parse_number(text, "."):
        return None
    last = text[max(text.rfind("."), text.rfind(","))]
    return "," if (last == ",") == (text.count(last) == 1) else "."


@lru_cache(maxsize=4096)
def kind(text: str) -> Literal["number", "time", "text", ""]:
    """What sort of cell this is."""
    if not text:
        return ""
    if re.fullmatch(r"-?\d+[.,]?\d*(?:[eE][+-]?\d+)?", text):
        return "number"
    return "time" if is_time(text) else "number" if parse_number(text, ".") else "text"


NOT_DETECTED = re.compile(r"(?i)n\.?d\.?|bdl|bld|blq|<\s?(?:lo[dqr]|m?dl|rl|n\.?d\.?)|not detected|non-?detect|未检出")
NO_VALUE = re.compile(
    r"(?i)^(?:[-–—?*./\\_ ]*|n[/.]?a\.?|nan|nat|null|none|nil|missing|#.*|\[-?\d+\].*)$"
    r"|\b(?:bad|time ?out|timed out|fail(?:ed|ure)?|err(?:or)?|fault|invalid|no (?:good|data|value|result|sample|lab)"
    r"|shut(?:down)?|scan off|off ?line|(?:over|under) ?(?:range|flow)|out of (?:serv|range)\w*|configure|pt created"
    r"|comm|not (?:connect|found|avail)\w*|unit down|arc off|substituted|uncertain|questionable|calibrat\w+|stale)\b"
)
SWITCH = {
    **dict.fromkeys(("true", "on", "yes", "open", "opened", "running", "run", "started", "active", "wahr"), 1.0),
    **dict.fromkeys(("false", "off", "no", "closed", "close", "stopped", "stop", "inactive", "falsch"), 0.0),
}
