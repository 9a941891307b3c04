import polars as pl
from playwright.sync_api import expect
from serving import as_json

TOKEN = "a-long-enough-secret"
ODD = '<img src=x onerror="throw 1"> & co'


def test_an_operator_signs_in_watches_enters_corrects_and_withdraws(case, start, web, page):
    service, rows = start(), case.history.head(150)
    service.post_readings(
        as_json(pl.concat([rows, rows.tail(1).with_columns(unit=pl.lit(ODD), heat=None)], how="vertical_relaxed"))
    )
    url, requests = str(web(service, TOKEN).base_url), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()

    lines = page.locator("#estimates tr")
    expect(lines).to_have_count(8, timeout=20_000)
    expect(lines.first).to_contain_text(ODD)
    expect(lines.first).to_contain_text("missing: heat")
    lines.filter(has_text="cell 1").first.click()
    expect(page.locator("#chosen")).to_have_text("for y in cell 1")
    page.wait_for_function("() => document.getElementById('trend').data?.[1].y.length === 50")

    estimate = service.current().filter(unit="cell 1", target="y")["estimate"][0]
    page.get_by_label("Sampled at").fill(rows["time"][-1].strftime("%Y-%m-%dT%H:%M"))
    for value, outcome in ((round(estimate, 1), "accepted"), (round(estimate + 0.2, 1), "corrected")):
        page.get_by_label("Value").fill(str(value))
        page.get_by_role("button", name="Enter result").click()
        expect(page.get_by_role("status")).to_have_text(f"The result was {outcome}.")
        assert service.journal.run("SELECT unit, value FROM results WHERE NOT void") == [("cell 1", value)]
        expect(page.locator("#results td.number")).to_have_text(f"{value:g}")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("#results tr")).to_have_count(0)
    assert all(request.startswith(url) for request in requests)

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
