import io
import json

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import as_json, assert_same

import softgauge
from softgauge.live import guard, messages

TOKEN = "a-long-enough-secret"


def test_a_day_in_service(case, start, web):
    http, rows = web(start()), case.history.head(90)
    assert http.get("/health").json()["status"] == "ready"
    assert (
        http.post("/labs", content=as_json(case.labs.head(6))).json()["accepted"]
        == case.labs.head(6)[["y", "z"]].count().sum_horizontal()[0]
    )
    answer = http.post("/readings", content=as_json(rows)).json()
    assert_same(answer, case.sensor().observe(rows, case.labs.head(6)))
    assert http.get("/estimates").json() == answer[-6:]
    assert http.post("/readings", json=[]).json() == []

    families = {family.name: family.samples for family in text_string_to_metric_families(http.get("/metrics").text)}
    assert families["softgauge_readings"][0].value == 90
    assert [sample.value for sample in families["softgauge_estimate"]] == [row["estimate"] for row in answer[-6:]]
    exported = pl.read_parquet(io.BytesIO(http.get("/export/readings.parquet").content))
    assert exported.equals(rows.select(exported.columns))
    since = {"since": str(case.labs["time"][3])}
    assert pl.read_parquet(io.BytesIO(http.get("/export/results.parquet", params=since).content))["y"].count() == 3

    other = softgauge.fit(*case.past, **case.options | {"target": "y"}).to_bytes()
    assert list(http.put("/sensor", content=other).json()["targets"]) == ["y"]
    assert len(http.get("/estimates").json()) == 3
    assert http.post("/sensor/rollback").json()["number"] == 1
    assert {"/readings", "/labs", "/health"} <= set(http.get("/openapi.json").json()["paths"])
    assert "POST /readings" in http.get("/docs").text


def test_bad_messages_get_a_clear_answer_and_harm_nothing(case, start, web, monkeypatch):
    http, good = web(service := start()), json.loads(as_json(case.history.head(1)))[0]
    monkeypatch.setattr(messages, "MAX_ROWS", 50)
    monkeypatch.setattr(guard, "MAX_BYTES", 100_000)
    bodies = {
        b"": 422,
        b"\xff{": 422,
        b"[" * 50_000: 422,
        b" " * 100_001: 413,
        **{
            json.dumps(rows).encode(): status
            for rows, status in [
                (good, 422),
                ([good, 3], 422),
                ([good | {"heat": [1]}], 422),
                ([good | {"time": "teatime"}], 422),
                ([good, good | {"time": "teatime"}], 422),
                ([good, good | {"time": None}], 422),
                ([good, good | {"unit": None}], 422),
                ([good | {"heat": "banana"}], 422),
                ([good | {"time": "2190-01-01 00:00:00"}], 422),
                ([good | {"time": "9999-12-31 00:00:00"}], 422),
                ([good | {"unit": None}], 422),
                ([good | {"unit": "x" * 1000}], 422),
                ([{"nothing": 1}], 422),
                ([{}], 422),
                ([good] * 51, 413),
                ([{str(column): 1 for column in range(6000)}], 413),
            ]
        },
    }
    for body, status in bodies.items():
        answer = http.post("/readings", content=body)
        assert (answer.status_code, type(answer.json()["detail"])) == (status, str), body[:100]
    assert http.post("/readings", content=(b" " * 60_000 for _ in range(2))).status_code == 413
    entry = {"time": good["time"], "unit": "cell 0", "target": "y", "value": 50}
    for wrong in (
        {"unit": "cell 9"},
        {"target": "w"},
        {"value": "nan"},
        {"time": 5},
        {"time": "2999-01-01 00:00"},
        {"time": f"{good['time']}Z"},
    ):
        answer = http.put("/results", json=entry | wrong)
        assert (answer.status_code, type(answer.json()["detail"])) == (422, str), wrong
    assert http.put("/sensor", content=b"PK rubbish").status_code == 422
    assert http.delete("/readings", params={"after": "2001-01-01 00:00"}).status_code == 422
    assert service.journal.head == 0
    assert_same(http.post("/readings", json=[good]).json(), case.sensor().observe(case.history.head(1)))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
    ],
)
def test_another_sites_page_is_refused(case, start, web, headers):
    assert web(service := start()).post("/labs", content=as_json(case.labs), headers=headers).status_code == 403
    assert service.journal.head == 0


def test_with_a_token_only_the_page_and_health_are_open(start, web):
    http = web(start(), TOKEN)
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            answer = http.request(method, path, headers={"Authorization": f"Bearer {TOKEN}x"})
            assert answer.status_code == (200 if path == "/health" else 401)
    assert http.get("/estimates", headers={"Authorization": f"Bearer {TOKEN}", "Host": "gauge.example"}).is_success


def test_the_rate_is_limited(start, web, monkeypatch):
    monkeypatch.setattr(guard, "MAX_RATE", 2)
    http = web(start())
    statuses = [http.get("/sensor").status_code for _ in range(20)]
    assert statuses[:2] == [200, 200]
    assert 429 in statuses
