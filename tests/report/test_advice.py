import polars as pl
import pytest
from dosed import dosed

from softgauge.advice import advise
from softgauge.report.advice import advice_page

ASK = {"unit": "line", "dose": "dose", "outcome": "quality", "target": 5, "effect": "raises"}
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_page_shows_doses_map_rules_and_memberships_with_names_as_text(page, tmp_path):
    frame = dosed(units=2).with_columns(pl.col("line") + MARKUP).rename({"quality": MARKUP})
    advice_page(advise(frame, **ASK | {"outcome": MARKUP}, lab_delay="0"), "Works").save(tmp_path / "advice.html")
    page.goto((tmp_path / "advice.html").as_uri())
    drawing = page.locator("figure", has_text="The cognitive map")
    drawing.scroll_into_view_if_needed()
    drawing.locator(".legendtext").first.wait_for()
    assert drawing.locator(".legendtext").all_text_contents() == ["the expert's", "discovered"]
    text = page.inner_text("body")
    for part in (
        "L1" + MARKUP,
        "Advised against actual doses",
        f"{MARKUP} is very low",
        "Memberships",
        "yesterday's dose",
    ):
        assert part in text
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("days", [2, 12])
def test_a_short_history_still_has_a_page_that_says_what_is_missing(days):
    html = advice_page(advise(dosed(days=days), **ASK)).html()
    assert "at least 20 results" in html
    assert "No map could be tested" in html
