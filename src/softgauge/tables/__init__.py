"""From plant files, as they really come, to readings and lab results."""

from softgauge.tables.feed import Events, Feed
from softgauge.tables.files import PlantFiles
from softgauge.tables.names import find_name, match_name, split_measure
from softgauge.tables.options import ReadOptions, parse_duration
from softgauge.tables.plant import Plant, read_plant
from softgauge.tables.reading import counted
from softgauge.tables.sources import Source
from softgauge.tables.table import Table, read_table
from softgauge.tables.writing import time_text, to_pandas, write_table

__all__ = [
    "Events",
    "Feed",
    "Plant",
    "PlantFiles",
    "ReadOptions",
    "Source",
    "Table",
    "counted",
    "find_name",
    "match_name",
    "parse_duration",
    "read_plant",
    "read_table",
    "split_measure",
    "time_text",
    "to_pandas",
    "write_table",
]
