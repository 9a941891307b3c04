"""`softgauge serve` as a plant runs it."""

import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from serving import Served, as_json, assert_same, eventually, free_port, messages, send_under_fire


def test_nothing_acknowledged_is_lost_to_sigkill(case, tmp_path, command):
    case.history.write_csv(tmp_path / "history.csv")
    case.labs.write_csv(tmp_path / "labs.csv")
    command("run", case.gauge, tmp_path / "history.csv", "--lab", tmp_path / "labs.csv", "-o", tmp_path / "run.parquet")
    served = Served(case.gauge, tmp_path / "state")
    try:
        answers, _ = send_under_fire(served, list(messages(case.history, case.labs, 12)), kills=6)
    finally:
        status, said = served.stop(signal.SIGTERM)
    assert_same(answers, pl.read_parquet(tmp_path / "run.parquet"))
    assert (status, said) == (0, "")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="another process's limits cannot be set here")
def test_a_full_disk_is_reported_and_recovered_from(case, tmp_path, command):
    with Served(case.gauge, tmp_path / "state") as served:
        second = command("serve", case.gauge, "--state", tmp_path / "state", "--port", 0)
        assert (second.status, "Another service" in second.err) == (2, True)
        answers, most = [], resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        for number, (path, frame) in enumerate(messages(case.history, case.labs, 90)):
            if number in (3, 4):  # once for readings, and once for results
                resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (4096, most))
                for _ in range(2):
                    refusal = served.http.post(path, content=as_json(frame))
                    assert (refusal.status_code, "disk has room" in refusal.text) == (507, True)
                assert served.http.get("/health").status_code == 503
                assert served.http.get("/estimates").json() == answers[-6:]
                resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (most, most))
                eventually(lambda: served.http.get("/health").is_success)
            answer = served.http.post(path, content=as_json(frame)).raise_for_status()
            answers += answer.json() if path == "/readings" else []
    assert_same(answers, case.sensor().observe(case.history, case.labs))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('[opcua_server]\nurl = "opc.tcp://0.0.0.0:4841"', "signed, encrypted"),
        ('[opcua]\nurl = "opc.tcp://plant.invalid:4840"\ntags = {}', "signed, encrypted"),
        ('[mqtt]\nurl = "mqtt://plant.invalid"', "needs mqtts://"),
        ('[mqtt]\nurl = "mqtt://me:secret@127.0.0.1"', "no user or password"),
        ('[mqtt]\nurl = "mqtt://127.0.0.1"\nprefx = "a"', "mqtt.prefx"),
        ('[mqtt]\nurl = "mqtt://127.0.0.1"\npassword_variable = "NO_SUCH_VARIABLE"', "is not set"),
        ('[http]\ncertificate = "none.pem"\nprivate_key = "none.pem"', "there is no"),
        ("[mqtt", "Cannot read"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused_before_anything_starts(settings, complaint, tmp_path, command):
    (tmp_path / "plant.toml").write_text(settings)
    outcome = command("serve", "absent.gauge", "--state", tmp_path / "state", "--config", tmp_path / "plant.toml")
    assert (outcome.status, complaint in outcome.err) == (2, True), outcome.err


def test_mistakes_on_the_command_line(case, tmp_path, command, monkeypatch):
    def complaint(gauge, *options):
        outcome = command("serve", gauge, "--state", tmp_path / "state", *options)
        assert outcome.status == 2
        return outcome.err

    monkeypatch.delenv("SOFTGAUGE_TOKEN", raising=False)
    assert "needs a token" in complaint("absent.gauge", "--host", "0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in complaint(case.gauge, "--port", taken.getsockname()[1])
    monkeypatch.setenv("SOFTGAUGE_TOKEN", "short")
    assert "at least 16" in complaint("absent.gauge")
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert ".[live]" in complaint("absent.gauge")


def test_the_example_runs():
    example = Path(__file__).parents[2] / "examples" / "potline_over_opcua.py"
    options = f"--days 3 --pause 0 --method ridge --port {free_port()}".split()
    done = subprocess.run([sys.executable, example, *options], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.count("simulated truth")) == (0, 3), done.stderr
