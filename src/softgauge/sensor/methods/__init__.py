"""The methods that `--method` names. Each is a function from a brief to a design, imported when it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from softgauge.errors import unknown
from softgauge.sensor.member import Brief, Design

FILTERS = ("msf", "upf", "epf", "pf", "ukf", "ekf")


@dataclass(frozen=True)
class Method:
    """Where a method's design function lives, and the arguments that come before the brief."""

    module: str
    function: str
    arguments: tuple[str | None, ...] = ()
    joint: bool = False  # one model for all targets

    def load(self) -> Callable[[Brief], Design]:
        design = getattr(import_module(f"softgauge.sensor.{self.module}"), self.function)
        return partial(design, *self.arguments)


_NAMED = {
    "auto": Method("default", "design_auto"),
    "gp": Method("default", "design_gp"),
    "pls": Method("methods.linear", "design_pls"),
    "ridge": Method("methods.linear", "design_ridge"),
    "esn": Method("methods.echo", "design", (None,)),
    **{model: Method("methods.static", "design", (model, None)) for model in ("wnn", "elm", "lssvm", "kelm", "bp")},
    **{f"{name}-nn": Method("methods.filter_network", "design", (name,), joint=True) for name in FILTERS},
}


def all_methods() -> dict[str, Method]:
    """Every method by name: any optimiser can drive any searched model."""
    from softgauge.search import METHODS

    methods = dict(_NAMED)
    for search in METHODS:
        methods[f"{search}-esn"] = Method("methods.echo", "design", (search,))
        methods |= {
            f"{search}-{model}": Method("methods.static", "design", (model, search)) for model in ("wnn", "elm")
        }
    return methods


def find(name: str) -> Method:
    """The method called `name`."""
    methods = _NAMED if name in _NAMED else all_methods()
    if name not in methods:
        raise unknown("method", name, methods)
    return methods[name]
