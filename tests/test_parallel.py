import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Timer

import cloudpickle
import distributed
import joblib
import pytest
from plants import fleet
from serving import eventually, free_port

import softgauge
from softgauge import parallel
from softgauge.errors import InputError
from softgauge.parallel import Failure, run_jobs

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import a test file


def inverse(number):
    if number < 0:
        raise InputError("Too low.")
    return 1 / number


def process_of(number, marker=None):
    """With a marker file, the first process to run this dies. With True, every one does."""
    time.sleep(0.05)
    if marker is True or (marker and not Path(marker).exists()):
        if marker is not True:
            Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number, os.getpid()


@contextmanager
def cluster(workers):
    """A scheduler and worker processes on loopback. Gives its address and the scheduler's process."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", str(port)]] + [["worker", address, "--nthreads", "1", "--no-nanny"]] * workers
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *c, *common], stderr=subprocess.DEVNULL) for c in commands
    ]
    try:
        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            eventually(lambda: len(client.nthreads()) == workers, 60)
        yield address, started[0]
    finally:
        for process in started:
            process.kill()
            process.wait()


def check_failures_are_kept_apart(address):
    expected = [0.5, Failure("ZeroDivisionError: division by zero"), Failure("Too low."), 0.25]
    assert run_jobs(inverse, [(2,), (0,), (-1,), (4,)], "Inverting", address) == expected
    assert run_jobs(inverse, [], "Nothing", address) == []


def fitted(**options):
    history, labs = fleet(2, 300)
    return softgauge.fit(history, labs, target=["y", "z"], unit="unit", reported="reported", method="ridge", **options)


@pytest.mark.parametrize("cores", [1, 4])
def test_a_failed_job_leaves_the_rest(cores, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
    check_failures_are_kept_apart(None)


def test_one_worker_and_four_give_the_same_sensor(monkeypatch):
    content = []
    for cores in (1, 4):
        monkeypatch.setattr(joblib, "cpu_count", lambda cores=cores: cores)
        content.append(fitted().to_bytes())
    assert content[0] == content[1]


def test_long_work_that_threads_cannot_spread_moves_to_processes_and_survives_their_death(monkeypatch, tmp_path):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    jobs = [(number,) for number in range(8)]
    assert {process for _, process in run_jobs(process_of, jobs, "Short")} == {os.getpid()}
    monkeypatch.setattr(parallel, "WORTH_PROCESSES", 0.01)
    *survivors, killer = run_jobs(process_of, [*jobs, (8, str(tmp_path / "died")), (9, True)], "Long")
    assert [number for number, _ in survivors] == list(range(9))
    assert survivors[-1][1] != os.getpid()
    assert "died" in killer.message


def test_a_cluster_gives_the_same_results_and_outlives_a_worker(monkeypatch, tmp_path):
    with cluster(2) as (address, scheduler):
        check_failures_are_kept_apart(address)
        assert fitted(cluster=address).to_bytes() == fitted().to_bytes()

        outcomes = run_jobs(process_of, [(n, n == 5 and str(tmp_path / "died")) for n in range(12)], "Killing", address)
        assert (tmp_path / "died").exists()
        assert [number for number, _ in outcomes] == list(range(12))

        monkeypatch.setattr(parallel, "PATIENCE", 2.0)
        with pytest.raises(InputError, match="has no workers"):
            run_jobs(process_of, [(0, True)], "Killing the last", address)
        Timer(0.7, scheduler.kill).start()
        with pytest.raises(InputError, match="was lost"):
            run_jobs(process_of, [(0,)], "Killing the scheduler", address)


def test_a_cluster_that_is_not_there(monkeypatch):
    monkeypatch.setattr(parallel, "PATIENCE", 0.6)
    for address in (f"tcp://127.0.0.1:{free_port()}", "nonsense://127.0.0.1:0"):
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            run_jobs(inverse, [(1,)], "Inverting", address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\.\[cluster\]"):
        run_jobs(inverse, [(1,)], "Inverting", "tcp://127.0.0.1:0")
