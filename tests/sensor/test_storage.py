import io
import json
import zipfile

import numpy as np
import plants
import pytest

import softgauge
from softgauge import InputError
from softgauge.sensor import storage


@pytest.fixture(scope="module")
def content():
    return softgauge.fit(*plants.plant(300)[:2], target="y", reported="reported", method="ridge").to_bytes()


def rewritten(content, name, change):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as new:
        for entry in old.namelist():
            new.writestr(entry, change(old.read(entry)) if entry == name else old.read(entry))
    return out.getvalue()


def refusal(content, tmp_path):
    (tmp_path / "plant.gauge").write_bytes(content)
    with pytest.raises(InputError, match=r"plant\.gauge") as error:
        softgauge.load(tmp_path / "plant.gauge")
    return str(error.value)


def test_the_file_is_json_and_plain_arrays(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert json.loads(archive.read("sensor.json"))["version"] == 1
        assert not any(np.load(archive.open(name)).dtype.hasobject for name in archive.namelist()[1:])
    assert softgauge.Sensor.from_bytes(content).to_bytes() == content


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(content, share, tmp_path):
    assert "truncated" in refusal(content[: int(len(content) * share)], tmp_path)


def test_a_flipped_bit_is_noticed(content, tmp_path):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        where = max(archive.infolist(), key=lambda entry: entry.compress_size * entry.filename.endswith("npy"))
    damaged = bytearray(content)
    damaged[where.header_offset + 500] ^= 1
    assert "damaged" in refusal(damaged, tmp_path)


def test_foreign_files_are_refused(content, tmp_path):
    workbook = io.BytesIO()
    np.savez(workbook, values=[1])
    for foreign in b"", b"time,y\n", workbook.getvalue(), rewritten(content, "sensor.json", lambda _: "[]"):
        assert "not a Softgauge sensor" in refusal(foreign, tmp_path)


def test_a_newer_file_asks_for_an_upgrade(content, tmp_path):
    newer = rewritten(content, "sensor.json", lambda text: text.replace(b'"version": 1', b'"version": 2'))
    assert "Upgrade" in refusal(newer, tmp_path)


def test_an_oversized_file_is_refused_before_it_is_unpacked(content, tmp_path):
    swollen = rewritten(content, "sensor.json", lambda text: text + b" " * storage.MAX_JSON_BYTES)
    assert "too large" in refusal(swollen, tmp_path)


@pytest.mark.parametrize("name", ["os.system", "__main__.main", "sensor.sensor.Path", "sensor.sensor.load"])
def test_a_file_can_name_only_our_own_records(content, name, tmp_path):
    named = rewritten(content, "sensor.json", lambda text: text.replace(b"sensor.tape.Tape", name.encode()))
    assert "no place in a sensor file" in refusal(named, tmp_path)


def test_pickles_and_deep_nesting_are_refused(content, tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]))
    assert "pickle" in refusal(rewritten(content, "0.npy", lambda _: pickled.getvalue()), tmp_path)
    assert "damaged" in refusal(rewritten(content, "sensor.json", lambda _: "[" * 100_000), tmp_path)
