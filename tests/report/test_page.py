from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from softgauge.report.figures import Figure, axes, band, box, line, points
from softgauge.report.page import (
    Banner,
    Bullets,
    Folded,
    Heading,
    KeyFigures,
    Page,
    Paragraph,
    SideBySide,
    Table,
    shown,
)

MARKUP = '<b>pH</b> &lt; "7" </script><a href="#top">%{y}</a>'


def every_block(text):
    trend = Figure([line([0, 1], [1, 2], text), points([0], [1], "lab")], axes(text, text), text, text)
    blocks = [
        Heading(text),
        Paragraph(text),
        Bullets([text]),
        Banner(text, text, "good"),
        KeyFigures([(text, text, text)]),
        SideBySide([trend, Table([text, "n"], [[text, 1.5]], text, text)]),
        Folded(text, [Figure([box([1, 2, 3], text)])]),
    ]
    return Page(text, blocks, text)


def test_a_page_works_offline_on_a_phone_and_shows_text_as_written(page, tmp_path):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.set_viewport_size({"width": 375, "height": 700})
    every_block(MARKUP).save(tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.click("summary")
    page.wait_for_selector("details .xtick")

    assert page.title() == MARKUP
    for selector in "h1", "h2", "li", ".banner strong", "dt", "th", "td", ".legendtext", ".xtitle", "details .xtick":
        assert page.locator(selector).first.text_content() == MARKUP
    assert page.locator("main b, main a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    buttons = page.locator(".plot").first.locator(".modebar-btn")
    titles = [button.get_attribute("data-title") for button in buttons.all()]
    assert titles == ["Zoom", "Pan", "Reset axes", "Download plot as a PNG"]
    with page.expect_download():
        buttons.last.click()
    assert [url for url in requests if not url.startswith(("blob:", "data:"))] == [page.url]
    assert not complaints


def test_a_page_shows_in_a_notebook(page):
    page.set_content(every_block("COD")._repr_html_())
    assert page.frame_locator("iframe").locator(".legendtext").first.text_content() == "COD"


def test_arrays_times_and_gaps_become_plain_json():
    times = pl.Series([datetime(2024, 1, 1, 12, tzinfo=UTC)]).dt.convert_time_zone("Asia/Shanghai")
    traces = [line(times, np.float32([np.nan])), line(np.array(["2024-01-01"], "datetime64[ns]"), [np.float32(0.5)])]
    first, second = Figure(traces).spec()["data"]
    assert (first["x"], first["y"]) == (["2024-01-01 20:00:00"], [None])
    assert (second["x"], second["y"]) == (["2024-01-01 00:00:00"], [0.5])


def test_a_band_is_broken_where_it_is_missing():
    trace = band(range(4), [1, 2, np.nan, 4], [5, 6, 7, 8])
    assert trace["x"] == [0, 1, 1, 0, None, 3, 3, None]
    assert trace["y"] == [1, 2, 6, 5, None, 4, 8, None]


@pytest.mark.parametrize(
    ("value", "text"),
    [(13245.6, "13,246"), (9999.7, "10,000"), (0.0123456, "0.01235"), (-0.0, "0"), (np.nan, "–"), (np.int64(7), "7")],
)
def test_numbers_are_shown_as_people_write_them(value, text):
    assert shown(value) == text
