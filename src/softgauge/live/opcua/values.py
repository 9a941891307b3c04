"""Between OPC UA's values, times and status codes, and ours."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any, cast
from zoneinfo import ZoneInfo

from asyncua import ua

from softgauge.live.timeline import Timeline
from softgauge.sensor.health import BAD, GOOD, UNCERTAIN

CODES = {GOOD: ua.StatusCode("Good"), UNCERTAIN: ua.StatusCode("Uncertain"), BAD: ua.StatusCode("Bad")}


def reading(value: ua.DataValue) -> tuple[float | None, str | None]:
    """The number to use, if any, and what is wrong with it, if anything."""
    code, number = value.StatusCode or ua.StatusCode(), value.Value and value.Value.Value
    if code.is_bad():
        return None, code.name
    if not isinstance(number, int | float) or not math.isfinite(number):
        return None, "not a number"
    return float(number), None if code.is_good() else code.name


def published(value: Any, kind: ua.VariantType, status: str, time: datetime | None) -> ua.DataValue:
    return ua.DataValue(ua.Variant(value, kind), CODES[status], SourceTimestamp=cast(ua.DateTime, time))


def plant_ticks(moment: datetime, timeline: Timeline, zone: ZoneInfo | None) -> int:
    """OPC UA's times are UTC. A history without a zone was kept in `zone`, or in this machine's."""
    return timeline.tick(moment if timeline.clock.time_zone else moment.astimezone(zone).replace(tzinfo=None))


def moment_of(ticks: int, timeline: Timeline, zone: ZoneInfo | None) -> datetime | None:
    """The reverse of `plant_ticks`."""
    if not timeline.dated:
        return None
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=ticks)
    return moment if timeline.clock.time_zone else moment.replace(tzinfo=zone).astimezone(UTC)
