"""Column names: matching them loosely, and what they say about a column's role and engineering unit."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from softgauge.errors import unknown
from softgauge.tables.writing import FORMULA

KEYS = ("time", "unit", "reported")  # our own columns; every other one is a tag

_SYMBOL = (
    r"(?:[kMGmµμunchd]?(?:V|A|W|Wh|VA|VArh?|Pa|bar[ag]?|g|t|m|L|l|S|Hz|J|N|Nm|Ω|ohm|mol|eq|s)|°\s?[CFK]?|(?i:deg\s?[CF]?)"
    r"|[CFK]|(?:wt|vol|mol)?\.?\s?%(?:RH)?|‰|h|hr|min|d|day|rpm|pp[mbt]v?|psi[ag]?|[NF]TU|FNU|pH|gpm|MGD|MLD?|cfs|ft|lb"
    r"|Volts|Amps|KA|KW|KWH|kwh|kw|mmHg|CFU|MPN|吨|天|度|伏|千安|毫伏|厘米|公斤|千克)[23]?"
)
_MEASURE = re.compile(rf"(?:{_SYMBOL}|1(?=/))(?:\s?[/·*.]\s?(?:100\s?)?{_SYMBOL}){{0,3}}(?:[ -]Al)?")
_BRACKETED = re.compile(r"(.*?)([(\[（【])([^()\[\]（）【】]{1,24})[)\]）】]")
_TOTAL = (
    r"(?:(?:grand|sub|daily|monthly) ?)?(?:totals?|sum(?:me|mary)?|averages?|avg|mean|median|min(?:imum)?|max(?:imum)?"
    r"|std ?(?:dev)?|count|gesamt|mittel(?:wert)?|moyenne|[合总小]计|平均值?|最[大小]值?)"
)
TOTAL_LABEL = rf"(?i)^\s*{_TOTAL}\s*[.:：]?\s*$"


def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIME = _vocabulary(
    "time timestamp datetime date stamp ts epoch sampled zeit zeitstempel uhrzeit datum fecha hora heure horodatage"
    " tid dato tijd время дата 时间 日期 时刻 时间戳 日期时间 采样时间 取样时间 采样日期 記録日時 日時"
)
_AROUND_TIME = _vocabulary("t s ms us ns utc gmt local unix string ip trend sample sampling at of and excel serial")
_ROLES = {
    "sampled": _vocabulary(
        "sample sampled sampling collected collection taken grab probenahme 采样时间 取样时间 采样日期"
    ),
    "reported": _vocabulary(
        "reported report released approved authorised authorized completed result results 报告时间 报告日期 报出时间"
    ),
    "tag": _vocabulary(
        "tag tagname tagid name varname path tagpath point variable parameter signal item analyte determinand"
        " test metric sensor channel measurement messstelle 位号 测点 点名 变量 参数 项目 指标"
    ),
    "value": _vocabulary(
        "value values varvalue intvalue floatvalue val result reading wert messwert valeur valor 值 数值 结果 测量值"
    ),
    "measure": _vocabulary("unit units uom engunits eu einheit 单位"),
    "quality": _vocabulary(
        "quality opcquality qualitydetail qstatus dataintegrity questionable validity qual qualität 质量码 质量戳"
    ),
    "status": _vocabulary("status flag q 状态 质量"),
    "place": _vocabulary("point location site station stream source place outfall messstelle 采样点 取样点 点位 地点"),
    "start": _vocabulary("start begin from beginn von"),
    "end": _vocabulary("end ending until to ende bis"),
    "counter": _vocabulary("index id no nr row record unnamed column 序号"),
}


@lru_cache(maxsize=16384)
def key(name: str) -> str:
    """What two spellings of a name share: no case, no spaces, no full-width forms."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


@lru_cache(maxsize=16384)
def words(name: str) -> frozenset[str]:
    """The words of a name such as `IP_TREND_TIME` or `TagName`."""
    return frozenset(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def suggests(name: str, *roles: str) -> bool:
    """Whether a word of the name is one that exports use for a column in one of these roles."""
    return any(words(name) & _ROLES[role] for role in roles)


def says_only(name: str, role: str) -> bool:
    """Whether the name holds nothing but words for the role: `Value`, but not `Valve value`."""
    return bool(words(name)) and words(name) <= _ROLES[role]


def names_time(name: str) -> bool:
    """Whether the name is that of a clock: `Time_ms`, but not `Retention time`."""
    return bool(words(name) & _TIME) and words(name) <= _TIME | _AROUND_TIME


def clean_name(name: str) -> str:
    """A name without stray spaces, or the apostrophe that kept it from being a formula."""
    name = re.sub(f"^'(?={FORMULA})", "", " ".join(unicodedata.normalize("NFC", name).lstrip("\ufeff").split()))
    return f"({name})" if re.fullmatch(r"\*|\^.*\$", name) else name  # Polars would take these for patterns


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The names, with `_2`, `_3` and so on after those that were used before."""
    used, result = dict.fromkeys(taken, 1), []
    for name in names:
        free = name
        while free in used:
            used[name] += 1
            free = f"{name}_{used[name]}"
        used[free] = 1
        result.append(free)
    return result


def is_measure(text: str) -> bool:
    """Whether the text is an engineering unit, such as `kA` or `mg/L`."""
    return len(text) < 25 and bool(_MEASURE.fullmatch(unicodedata.normalize("NFKC", text)))


def split_measure(name: str) -> tuple[str, str | None]:
    """`Voltage (V)` as `Voltage` and `V`."""
    found = _BRACKETED.fullmatch(name)
    if found and (is_measure(inner := found[3].strip()) or (found[2] == "[" and not inner.isdigit())):
        return found[1].strip(), inner
    stem, _, last = name.rpartition(" ")
    return (stem, last) if stem and is_measure(last) and re.search("[°℃%/]", last) else (name, None)


class Names:
    """Finds the one name that a spelling means: exactly, else across case and spaces, else without its unit."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._loose: dict[str, list[str]] = {}
        for name in self._exact:
            self._loose.setdefault(key(name), []).append(name)
        self._bare: dict[str, list[str]] = {}
        for name in self._exact:
            self._bare.setdefault(key(split_measure(name)[0]), []).append(name)

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        same = self._loose.get(key(name)) or self._bare.get(key(name), [])
        return same[0] if len(same) == 1 else None


@lru_cache(maxsize=64)
def pair_names(names: tuple[str, ...], known: tuple[str, ...]) -> dict[str, str]:
    """The known name that each of `names` means, if any. No known name is given twice."""
    free = Names(set(known) - set(names))
    pairs = {name: name for name in set(names) & set(known)}
    claims = {free.find(name): name for name in reversed(names) if name not in pairs}
    return pairs | {name: meant for meant, name in claims.items() if meant}


@lru_cache(maxsize=16384)
def _unit_key(name: str) -> str:
    """What `101`, `0101` and `101.00` share, and `C07` and `c 7`; but not `1.1` and `1.10`, or `1 11` and `11 1`."""
    return key(re.sub(r"(?<![\d.])0+(?=\d)|\.0+$", "", re.sub(r"(?<=\d) +(?=\d)", "/", name)))


def respell_units(names: Iterable[str], known: list[str]) -> dict[str, str]:
    """The known unit that each other spelling among `names` means, if there is just one."""
    if not (others := set(names).difference(known)):
        return {}
    alike: dict[str, list[str]] = {}
    for name in known:
        alike.setdefault(_unit_key(name), []).append(name)
    return {name: same[0] for name in others if len(same := alike.get(_unit_key(name), [])) == 1}


def find_name(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` means, if any."""
    return Names(choices).find(str(name))


def match_name(name: str, choices: Iterable[str], kind: str = "column") -> str:
    """The choice that `name` means, or an error that offers the nearest ones."""
    choices = list(choices)
    found = find_name(name, choices)
    if found is None:
        raise unknown(kind, str(name), choices)
    return found
