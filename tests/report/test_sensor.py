from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import softgauge
from softgauge.report import sensor_page, write_report
from softgauge.report.effects import effect_blocks
from softgauge.report.figures import Figure
from softgauge.report.page import Banner, Table
from softgauge.report.words import duration, labelled
from softgauge.sensor.effects import Effect

FLOW = "<i>flow</i> & co"


def plant(rows=900, every=3, seed=0, noise=0.1):
    """COD follows the flow with a gain of 2, one row later."""
    rng = np.random.default_rng(seed)
    flow, idle = rng.normal(size=(2, rows))
    cod = 2 * np.append(flow[0], flow[:-1]) + noise * rng.normal(size=rows)
    time = [datetime(2024, 1, 1) + timedelta(minutes=10 * k) for k in range(rows)]
    frame = pl.DataFrame({"time": time, FLOW: flow, "idle": idle, "stuck": 1.0, "COD": cod})
    return frame.with_columns(COD=pl.when(pl.int_range(rows) % every == 0).then("COD"))


def fit(frame, target="COD", **options):
    return softgauge.fit(frame, target=target, method="ridge", **{"lab_delay": "30min"} | options)


def of_kind(page, kind):
    return [block for block in page.blocks if isinstance(block, kind)]


@pytest.fixture(scope="module")
def sensor():
    return fit(plant())


def test_the_report_in_a_browser(page, sensor, tmp_path):
    write_report(sensor, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".banner.good strong").inner_text() == "Useful"
    assert page.locator(".legendtext").all_text_contents()[:3] == ["90% interval", "Estimate", "Lab result"]
    assert page.locator(".plot").nth(1).locator(".point").count() == sensor.assessments["COD"].held_out
    assert page.locator(".plot").nth(2).locator(".point").count() == 3

    rows = {
        cells[0]: cells[1:] for row in page.locator("tbody tr").all() if (cells := row.locator("td").all_inner_texts())
    }
    assert float(rows[FLOW][1].split()[0]) == pytest.approx(2, abs=0.1)
    assert rows[FLOW][2] == "10 minutes"
    assert rows["idle"][1:] == ["negligible", "–", "–"]
    assert "never changes" in rows["stuck"][0]


def test_timing_is_not_quoted_for_a_response_that_turns_back(sensor):
    times = np.arange(40.0)
    effect = Effect("idle", 0.5, 8, 2, 1.0, times, np.where(times < 20, 1.0, -1.0))
    table = next(
        b for b in effect_blocks(replace(sensor.assessments["COD"], effects=[effect]), {}) if isinstance(b, Table)
    )
    assert table.rows[0][-2:] == ("unclear", "unclear")


def test_a_fleet_lists_its_worst_unit_first():
    cells = [plant(300, seed=k, noise=1.0 if k == 7 else 0.1).with_columns(cell=pl.lit(f"P{k}")) for k in range(10)]
    page = sensor_page(fit(pl.concat(cells), unit="cell"))
    assert of_kind(page, Table)[0].rows[0][0] == "P7"
    assert "unit P7" in of_kind(page, Figure)[0].title
    assert "The other 2 units" in page.html()


def test_each_target_has_its_own_verdict_on_a_row_clock():
    frame = plant().drop("time")
    sparse = pl.when(pl.int_range(pl.len()) % 150 == 0).then(pl.col("idle") ** 2)
    frame = frame.with_columns(total=pl.col(FLOW) + pl.col("idle"), rare=sparse, noise=pl.col("COD").shuffle(0))
    page = sensor_page(fit(frame, ["COD", "total", "rare", "noise"], lab_delay="2"))
    assert [banner.tone for banner in of_kind(page, Banner)] == ["good", "warning", "warning", "bad"]
    html = page.html()
    for words in "A formula of its inputs", "Too few lab results to judge", "<td>1 row</td>":
        assert words in html


def test_an_engineering_unit_is_named_once():
    assert labelled("Lab result", "s") == "Lab result (s)"
    assert labelled("Voltage [V]", "V") == "Voltage [V]"


def test_no_line_is_drawn_across_a_shutdown():
    frame = plant()
    estimate = of_kind(sensor_page(fit(pl.concat([frame[:750], frame[810:]]))), Figure)[0].spec()["data"][1]
    assert estimate["y"].count(None) == 1


@pytest.mark.parametrize(
    ("span", "dated", "text"),
    [
        (5400, True, "90 minutes"),
        (3600, True, "1 hour"),
        (3 * 86400, True, "3 days"),
        (0.5, True, "0.5 seconds"),
        (8, False, "8 rows"),
    ],
)
def test_spans_are_in_the_unit_that_suits_them(span, dated, text):
    assert duration(span, dated) == text
