"""A simulated potline behind a local OPC UA server, with `softgauge serve` estimating each cell's excess AlF3.

    python examples/potline_over_opcua.py [--days 60] [--pause 1] [--port 8000]

Open the address that it prints to watch. Readings travel by OPC UA, and lab results by HTTP once they are reported.
"""

import argparse
import asyncio
import json
import logging
import socket
import sys
import tempfile
import urllib.request
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from asyncua import Server, ua

import softgauge
from softgauge.aluminium import simulate

TARGET, HISTORY_DAYS = "excess_alf3", 150
TAGS = ["temperature", "alf3_dose", "voltage", "metal_level", "bath_level", "feed_interval"]
CONFIG = """
[opcua]
url = "{url}"
clock = "ns=2;s=Clock"  # the simulation is far faster than the wall clock
timezone = "UTC"

[opcua.tags]
{tags}

[opcua.write]
excess_alf3 = "ns=2;s={{unit}}.estimate"
"""


async def start_plant(url, cells):
    """The plant's server: a clock, each cell's tags, and a place for each cell's estimate."""
    server = Server()
    await server.init()
    server.set_endpoint(url)
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    await server.register_namespace("urn:simulated-potline")
    await server.nodes.objects.add_variable("ns=2;s=Clock", "Clock", datetime.fromtimestamp(0, UTC))
    for cell in cells:
        folder = await server.nodes.objects.add_object(f"ns=2;s={cell}", str(cell))
        for tag in TAGS:
            await folder.add_variable(f"ns=2;s={cell}.{tag}", tag, 0.0)
        await (await folder.add_variable(f"ns=2;s={cell}.estimate", "estimate", 0.0)).set_writable()
    return server


async def show_day(server, day):
    for row in day.iter_rows(named=True):
        for tag in TAGS:
            failed = ua.DataValue(StatusCode=ua.StatusCode("BadSensorFailure"))
            value = failed if row[tag] is None else ua.DataValue(ua.Variant(float(row[tag])))
            await server.write_attribute_value(ua.NodeId(f"{row['cell']}.{tag}", 2), value)
    await server.get_node("ns=2;s=Clock").write_value(day["time"][0].replace(tzinfo=UTC))


async def ask(url, rows=None):
    """Get, or post rows. Tries again while the service is starting."""
    request = urllib.request.Request(url, None if rows is None else rows.write_json().encode())
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        try:
            with await asyncio.to_thread(opener.open, request) as answer:
                return json.load(answer)
        except urllib.error.HTTPError:
            raise
        except OSError:
            await asyncio.sleep(0.2)
    raise SystemExit("The service did not start.")


async def main(options, folder):
    line = simulate(cells=6, days=HISTORY_DAYS + options.days)
    daily, lab = (
        line.daily.select("time", "cell", *TAGS),
        line.lab.select("time", "reported", "cell", TARGET).drop_nulls(),
    )
    days = daily.partition_by("time")
    now = days[HISTORY_DAYS - 1]["time"][0]
    history, known = daily.filter(pl.col("time") <= now), lab.filter(pl.col("reported") <= now)
    softgauge.fit(history, known, target=TARGET, unit="cell", method=options.method).save(folder / "line.gauge")

    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}"
    tags = "\n".join(f'{tag} = "ns=2;s={{unit}}.{tag}"' for tag in TAGS)
    (folder / "plant.toml").write_text(CONFIG.format(url=url, tags=tags))
    command = f"-m softgauge serve line.gauge --state state --config plant.toml --port {options.port}"
    address, truth = f"http://127.0.0.1:{options.port}", line.truth
    async with await start_plant(url, daily["cell"].unique()) as server:
        service = await asyncio.create_subprocess_exec(sys.executable, *command.split(), cwd=folder)
        try:
            for day in days[HISTORY_DAYS:]:
                before, now = now, day["time"][0]
                await ask(f"{address}/labs", lab.filter(pl.col("reported").is_between(before, now, closed="right")))
                await show_day(server, day)
                while not (rows := [row for row in await ask(f"{address}/estimates") if row["time"] == str(now)]):
                    await asyncio.sleep(0.05)
                shown = "{time}, cell {unit}: {estimate:.2f} ({low:.2f} to {high:.2f}), {status}".format(**rows[0])
                print(f"{shown}; simulated truth {truth.filter(time=now, cell=rows[0]['unit'])[TARGET][0]:.2f} wt%")
                await asyncio.sleep(options.pause)
        finally:
            with suppress(ProcessLookupError):
                service.terminate()
            await service.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, default=60)
    parser.add_argument("--pause", type=float, default=1, help="seconds for each simulated day")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--method", default="auto")
    logging.getLogger("asyncua").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args(), Path(scratch)))
