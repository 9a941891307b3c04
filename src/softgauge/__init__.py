"""Industrial soft sensors: live estimates of lab values, with a verdict, intervals and advice."""

from typing import TYPE_CHECKING

from softgauge.lazy import exports

if TYPE_CHECKING:
    from softgauge.errors import InputError as InputError
    from softgauge.sensor.comparison import compare as compare
    from softgauge.sensor.fitting import fit as fit
    from softgauge.sensor.sensor import Sensor as Sensor
    from softgauge.sensor.sensor import load as load

__getattr__, __dir__, __all__ = exports(
    __name__,
    {
        "InputError": "errors",
        "Sensor": "sensor.sensor",
        "compare": "sensor.comparison",
        "fit": "sensor.fitting",
        "load": "sensor.sensor",
    },
)
