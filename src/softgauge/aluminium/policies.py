"""The dosing policies that `--dosing` names."""

from importlib import import_module

from softgauge.aluminium.dosing import DosingPolicy, OperatorDosing, constant_dosing
from softgauge.errors import InputError, unknown

_RULES: dict[str, DosingPolicy] = {
    "constant": constant_dosing,
    "operator": OperatorDosing(),
    "trailing": OperatorDosing(trailing_days=30),
    "eager": OperatorDosing(1.5, 0.4),
}
_ADVISERS = {"fcm": "MapDosing", "advised": "OutcomeDosing"}  # heavy to import, and they learn: one for each run
DOSINGS = (*_RULES, *_ADVISERS)


def find_policy(dosing: str | DosingPolicy) -> DosingPolicy:
    """The policy of this name."""
    if isinstance(dosing, type):
        raise InputError(f"dosing must be a policy, not its class. Pass {dosing.__name__}().")
    if callable(dosing):
        return dosing
    if dosing in _ADVISERS:
        return getattr(import_module("softgauge.aluminium.advisers"), _ADVISERS[dosing])()
    if dosing not in _RULES:
        raise unknown("dosing", str(dosing), DOSINGS)
    return _RULES[dosing]
