"""Real servers on loopback, for the tests of the live service and of parallel work."""

import asyncio
import json
import random
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import httpx
import polars as pl
from polars.testing import assert_frame_equal

from softgauge.tables import time_text


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    """What `condition` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def as_json(frame):
    return frame.with_columns(time_text(c) for c in frame if c.dtype == pl.Datetime).write_json().encode()


def assert_same(estimates, expected):
    """Each may be a frame, or rows from JSON."""
    frames = [pl.DataFrame(json.loads(as_json(e)) if isinstance(e, pl.DataFrame) else e) for e in (estimates, expected)]
    assert_frame_equal(*frames, rel_tol=1e-9, abs_tol=1e-9)


def messages(history, labs, rows):
    """(path, frame) in the order of a live plant: the readings in batches, each after the results known by its end."""
    for batch in history.iter_slices(rows):
        known = pl.col("reported") <= batch["time"][-1]
        due, labs = labs.filter(known), labs.filter(~known)
        if due.height:
            yield "/labs", due
        yield "/readings", batch


@contextmanager
def in_background(*tasks):
    """Run coroutine functions on a loop in another thread. Gives a function that runs one more there, and waits."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def call(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(60)

    async def stop():
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await loop.shutdown_default_executor()

    running = [asyncio.run_coroutine_threadsafe(task(), loop) for task in tasks]
    try:
        yield call
        for task in running:
            assert not task.done(), task.result()
    finally:
        call(stop())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Served:
    """`softgauge serve` in a process of its own."""

    def __init__(self, gauge, state, *options):
        self.command = [sys.executable, "-m", "softgauge", "serve", gauge, "--state", state, "--port", "0", *options]
        self.process = None

    def launch(self):
        self.process = subprocess.Popen(list(map(str, self.command)), stderr=subprocess.PIPE, text=True)

    def start(self):
        self.launch()
        said = ""
        while not (found := re.search(r"Serving at (\S+)", said)):
            line = self.process.stderr.readline()
            assert line, said
            said += line
        self.http = httpx.Client(base_url=found[1], timeout=60, trust_env=False, verify=False)
        eventually(self._answers)
        return self

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success

    def stop(self, how=signal.SIGKILL):
        """Gives the exit status and the rest of what it said."""
        self.process.send_signal(how)
        said = self.process.communicate(timeout=30)[1]
        return self.process.returncode, said

    __enter__ = start

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.stop()


class Relay:
    """A TCP link to a local port that can stall: its connections stay open, and nothing passes."""

    def __init__(self, target):
        self.target, self.port, self.stalled = target, free_port(), False

    async def run(self):
        async with await asyncio.start_server(self._serve, "127.0.0.1", self.port) as server:
            await server.serve_forever()

    async def _serve(self, reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
            await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))
        writer.close()

    async def _pass(self, reader, writer):
        try:
            broken = False  # bytes were lost, so this connection can never be used again
            while data := await reader.read(1 << 16):
                if not (broken := broken or self.stalled):
                    writer.write(data)
        finally:
            writer.close()


def send_under_fire(served, sequence, kills, seed=0):
    """Post each (path, frame) until it is acknowledged, while the service is killed at random moments.

    Gives the estimates that were answered, and how many kills fell while a request was under way or during a start.
    """
    rng, answers, interrupted = random.Random(seed), [], 0
    doomed = Counter(rng.choices(range(1, len(sequence)), k=kills))
    started = time.monotonic()
    served.start()
    starting, usual = time.monotonic() - started, 0.01
    for number, (path, frame) in enumerate(sequence):
        body, answer = as_json(frame), None
        for again in range(doomed[number]):
            if again:  # during recovery
                served.launch()
                time.sleep(rng.uniform(0.5, 1) * starting)
                interrupted += 1
            else:
                (killer := threading.Timer(rng.uniform(0, 1.3 * usual), served.process.kill)).start()
                try:
                    answer = served.http.post(path, content=body)
                except httpx.TransportError:
                    interrupted += 1
                killer.join()
            served.stop()
        if doomed[number]:
            served.start()
        if answer is None:  # what was acknowledged is never sent again
            answer = served.http.post(path, content=body)
            usual = 0.7 * usual + 0.3 * answer.elapsed.total_seconds()
        answer.raise_for_status()
        answers += answer.json() if path == "/readings" else []
    return answers, interrupted
