"""What users stored with a released format opens whole, and carries on to the estimates that it gave then.

Each archive holds simulated sensors, a service's state, later events and their estimates. For a new format, run
`PYTHONPATH=tests python tests/released/test_released.py`, which adds an archive. Never rewrite an old one.
"""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import plants
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from serving import as_json

import softgauge
from softgauge.live import journal
from softgauge.live.service import Service
from softgauge.report import sensor_page
from softgauge.sensor import storage

HERE = Path(__file__).parent
SETTINGS = {
    "auto": {},
    "ridge": {},
    "pls": {},
    "esn": {"units": 20},
    "ega-wnn": {"evaluations": 60},
    "cawoa-elm": {"evaluations": 60},
    "lssvm": {},
    "kelm": {},
    "bp": {"hidden": 5, "epochs": 20},
    "msf-nn": {"hidden": 2, "particles": 3},
}


def from_sensor(folder, method):
    return softgauge.load(folder / f"{method}.gauge").observe(folder / "rows.csv", folder / "labs.csv")


def from_service(folder):
    with closing(Service(softgauge.load(folder / "ridge.gauge"), folder / "state")) as service:
        service.state.roll_back()
        return service.post_readings(as_json(pl.read_csv(folder / "rows.csv")))


@pytest.fixture(scope="module", params=sorted(HERE.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path_factory):
    shutil.unpack_archive(request.param, folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


@pytest.mark.parametrize("method", SETTINGS)
def test_a_sensor_carries_on(stored, method):
    assert_frame_equal(from_sensor(stored, method), pl.read_parquet(stored / f"{method}.parquet"), rel_tol=1e-5)
    assert "Soft sensor" in sensor_page(softgauge.load(stored / f"{method}.gauge")).html()


def test_a_service_carries_on(stored):
    assert_frame_equal(from_service(stored), pl.read_parquet(stored / "service.parquet"), rel_tol=1e-5)


def archive_name():
    return HERE / f"sensor-{storage.VERSION}-state-{journal.VERSION}"


def test_the_present_format_has_its_archive():
    assert archive_name().with_suffix(".tar.xz").exists()


def store(folder):
    past, (rows, labs) = plants.cut(*plants.fleet(units=2, rows=70, every=3), 55)
    rows.write_csv(folder / "rows.csv")
    labs.write_csv(folder / "labs.csv")
    for method, settings in SETTINGS.items():
        options = {"target": ["y", "z"] if method in ("ridge", "msf-nn") else "y", "inputs": "current,heat"}
        sensor = softgauge.fit(*past, unit="unit", reported="reported", method=method, settings=settings, **options)
        sensor.save(folder / f"{method}.gauge")
        from_sensor(folder, method).write_parquet(folder / f"{method}.parquet")
    with closing(Service(softgauge.load(folder / "ridge.gauge"), folder / "state")) as service:
        service.post_labs(as_json(labs))
        service.post_readings(as_json(rows[:14]))
        service.state.swap(softgauge.load(folder / "pls.gauge"))
    with tempfile.TemporaryDirectory() as scratch:
        from_service(shutil.copytree(folder, Path(scratch, "copy"))).write_parquet(folder / "service.parquet")


if __name__ == "__main__":
    assert not archive_name().with_suffix(".tar.xz").exists(), "Raise the format's version first."
    with tempfile.TemporaryDirectory() as scratch:
        store(Path(scratch))
        shutil.make_archive(archive_name(), "xztar", scratch)
