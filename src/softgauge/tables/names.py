"""Column names: matching them loosely, and finding the engineering unit in them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from softgauge.errors import unknown

_BRACKETED = re.compile(r"(.*\S)\s*[(\[（【]\s*([^()\[\]（）【】]{1,24}?)\s*[)\]）】]")


@lru_cache(maxsize=8192)
def key(name: str) -> str:
    """What two spellings of a name share: no case, no spaces, no full-width forms."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def split_measure(name: str) -> tuple[str, str | None]:
    """`Voltage (V)` as `Voltage` and `V`."""
    found = _BRACKETED.fullmatch(name) if len(name) < 300 else None
    return (found[1], found[2]) if found else (name, None)


def find_name(name: str, choices: Iterable[str]) -> str | None:
    """The one choice that `name` means: exactly, else across case and spaces, else without its bracketed unit."""
    choices = list(choices)
    if name in choices:
        return name
    same = [choice for choice in choices if key(choice) == key(name)]
    same = same or [choice for choice in choices if key(split_measure(choice)[0]) == key(name)]
    return same[0] if len(same) == 1 else None


def match_name(name: str, choices: Iterable[str], kind: str = "column") -> str:
    """The choice that `name` means, or an error that offers the nearest ones."""
    choices = list(choices)
    found = find_name(name, choices)
    if found is None:
        raise unknown(kind, name, choices)
    return found
