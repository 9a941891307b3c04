"""Advice on doses and set points. It only advises: nothing here writes to a controller."""

from typing import TYPE_CHECKING

from softgauge.lazy import exports

if TYPE_CHECKING:
    from softgauge.advice.dosing import Advice as Advice
    from softgauge.advice.dosing import Conventions as Conventions
    from softgauge.advice.dosing import advise as advise
    from softgauge.advice.setpoints import SetPoints as SetPoints
    from softgauge.advice.setpoints import optimise as optimise

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "Advice": "dosing",
        "Conventions": "dosing",
        "SetPoints": "setpoints",
        "advise": "dosing",
        "optimise": "setpoints",
    },
)
