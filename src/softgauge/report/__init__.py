"""Self-contained HTML pages: the blocks that they are made of, and the report on a sensor."""

from typing import TYPE_CHECKING

from softgauge.lazy import exports

if TYPE_CHECKING:
    from softgauge.report.comparison import comparison_page as comparison_page
    from softgauge.report.page import Page as Page
    from softgauge.report.sensor import sensor_page as sensor_page
    from softgauge.report.sensor import write_report as write_report

__getattr__, __dir__, __all__ = exports(
    __name__, {"Page": "page", "comparison_page": "comparison", "sensor_page": "sensor", "write_report": "sensor"}
)
