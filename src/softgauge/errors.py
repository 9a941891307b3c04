"""The one kind of error that is the user's to mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option or argument is wrong. The message names the cause and the cure."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, offering the nearest ones."""
    by_key = {choice.casefold(): choice for choice in choices}
    near = [by_key[key] for key in get_close_matches(name.casefold(), by_key, n=3, cutoff=0.5)]
    if near:
        return InputError(f"There is no {kind} {name!r}. Did you mean {' or '.join(map(repr, near))}?")
    listed = ", ".join(map(repr, list(by_key.values())[:30]))
    return InputError(f"There is no {kind} {name!r}. Choose from {listed}{', ...' if len(by_key) > 30 else ''}.")
