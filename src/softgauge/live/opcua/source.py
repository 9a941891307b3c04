"""Subscribing to a plant's OPC UA server, and making rows of its tags."""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import polars as pl
from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256

from softgauge.errors import InputError
from softgauge.live.changes import POLL_SECONDS, Changes
from softgauge.live.config import OpcSource
from softgauge.live.journal import StorageError
from softgauge.live.opcua import values
from softgauge.live.opcua.trust import Trust
from softgauge.live.service import Service
from softgauge.live.timeline import SECOND, last_rows
from softgauge.tables import match_name

log = logging.getLogger(__name__)
NAME = "OPC UA"
MAX_BACKLOG = 1000  # scans that wait while they cannot be stored
_AT_ONCE = 500  # nodes in one request
_HEARTBEAT = ua.NodeId(ua.Int32(ua.ObjectIds.Server_ServerStatus_CurrentTime))
_SILENT = ua.DataValue(StatusCode=ua.StatusCode("BadWaitingForInitialData"))


class _Subscriber:
    """What one connection has told us. A tag keeps its value until the server reports a change."""

    def __init__(self) -> None:
        self.values: dict[ua.NodeId, ua.DataValue] = {}
        self.heard = time.monotonic()

    def datachange_notification(self, node: Any, value: Any, data: Any) -> None:
        self.values[node.nodeid], self.heard = data.monitored_item.Value, time.monotonic()

    def status_change_notification(self, status: Any) -> None:
        self.heard = -float("inf")  # the server has given up the subscription


class Source:
    def __init__(self, service: Service, settings: OpcSource, trust: Trust | None) -> None:
        self._service, self._settings, self._trust = service, settings, trust
        timeline, sensor = service.timeline, service.state.sensor
        if not timeline.dated:
            raise InputError("OPC UA needs a sensor that was fitted on a history with a time column.")
        units = (settings.units if timeline.has_units else None) or sorted(last_rows(sensor))
        self._units = units if isinstance(units, dict) else dict(zip(units, units, strict=True))
        tags = {_spelt(name, sensor.inputs): pattern for name, pattern in settings.tags.items()}
        if unmapped := [name for name in sensor.inputs if name not in tags]:
            raise InputError(f"[opcua.tags] gives no node for {', '.join(map(repr, unmapped))}.")
        self._tags = list(tags)
        self._inputs = {unit: [self._node(pattern, unit) for pattern in tags.values()] for unit in self._units}
        self._outputs = {
            (unit, match_name(target, sensor.targets, "target")): self._node(pattern, unit)
            for target, pattern in settings.write.items()
            for unit in self._units
        }
        if len(set(self._outputs.values()).difference(*self._inputs.values())) < len(self._outputs):
            raise InputError("Each estimate in [opcua.write] needs a node of its own that is no input. Use {unit}.")
        self._clock = self._node(settings.clock, None) if settings.clock else None
        self._every = settings.every.total_seconds() if settings.every else timeline.step / SECOND
        self._backlog: deque[tuple[pl.DataFrame, dict[str, str]]] = deque()
        self._scanned = asyncio.Event()

    def _node(self, pattern: str, unit: str | None) -> ua.NodeId:
        try:
            return ua.NodeId.from_string(pattern if unit is None else pattern.replace("{unit}", self._units[unit]))
        except ua.UaError:
            raise InputError(f"{pattern!r} is not a node id. Write it like ns=2;s=Cell{{unit}}.Voltage.") from None

    async def run(self) -> None:
        """Until cancelled, connect anew whenever the link breaks or falls silent."""
        self._service.report_link(NAME, "connecting")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._store())
            while True:
                timeout = self._settings.timeout.total_seconds()
                client = Client(self._settings.url, timeout, watchdog_intervall=timeout)
                try:
                    await self._follow(client, await self._connect(client))
                except Exception as error:
                    self._service.report_link(NAME, f"{str(error) or 'the server does not answer'}; trying again")
                finally:
                    with suppress(Exception):
                        await asyncio.wait_for(client.disconnect(), 1)
                    client.disconnect_socket()
                await asyncio.sleep(1)

    async def _connect(self, client: Client) -> _Subscriber:
        settings, trust = self._settings, self._trust
        client.name = client.description = "Softgauge"
        client.session_timeout = 60_000  # a server has few sessions, so an abandoned one should not linger
        if trust:
            policy, mode = SecurityPolicyBasic256Sha256, ua.MessageSecurityMode.SignAndEncrypt
            offered = Client.find_endpoint(await client.connect_and_get_server_endpoints(), mode, policy.URI)
            if not (theirs := trust.find(offered.ServerCertificate)):
                raise ConnectionError(f"the server's certificate is not in {settings.trusted}, or is out of date")
            client.application_uri = trust.uri
            await client.set_security(policy, trust.certificate, trust.private_key, None, theirs, mode)
        if settings.user:
            client.set_user(settings.user)
            client.set_password(settings.password or "")
        await client.connect()

        subscriber = _Subscriber()
        period = ua.Double(1000 * min(POLL_SECONDS / 2 if self._clock else 1, self._every / 4))
        subscription = await client.create_subscription(period, subscriber)
        wanted = [node for nodes in self._inputs.values() for node in nodes]
        nodes = list(dict.fromkeys([*wanted, *filter(None, [self._clock]), _HEARTBEAT]))
        for start in range(0, len(nodes), _AT_ONCE):
            part = nodes[start : start + _AT_ONCE]
            handles = await subscription.subscribe_data_change(
                list(map(client.get_node, part)), sampling_interval=period
            )
            for node, handle in zip(part, handles, strict=True):
                if isinstance(handle, ua.StatusCode):
                    if node in (self._clock, _HEARTBEAT):
                        raise ConnectionError(f"cannot subscribe to {node.to_string()}: {handle.name}")
                    subscriber.values[node] = ua.DataValue(StatusCode=handle)
        async with asyncio.timeout(settings.timeout.total_seconds()):
            while _HEARTBEAT not in subscriber.values:  # it was asked for last
                await asyncio.sleep(0.02)
        return subscriber

    async def _follow(self, client: Client, subscriber: _Subscriber) -> None:
        """Scan the tags when a row is due. The server's ticking clock shows that the subscription is alive."""
        self._service.report_link(NAME, None)
        changes, scanned, asked = (
            Changes(self._service),
            self._due(subscriber) if not self._clock else None,
            time.monotonic(),
        )
        while True:
            await asyncio.sleep(min(POLL_SECONDS / 2, self._every / 4))
            if time.monotonic() - subscriber.heard > self._settings.timeout.total_seconds():
                raise ConnectionError("the subscription has fallen silent")
            await client.check_connection()
            if (due := self._due(subscriber)) and due != scanned:
                await client.get_node(_HEARTBEAT).read_value()  # held values are current only if the server answers
                if self._clock:
                    await asyncio.sleep(POLL_SECONDS / 2)  # for tags that were sampled just before the clock
                if self._due(subscriber) == due or not self._clock:
                    self._scan(due, subscriber)
                    scanned = due
            if self._outputs and time.monotonic() - asked > POLL_SECONDS:
                await self._write(client, changes)
                asked = time.monotonic()

    def _due(self, subscriber: _Subscriber) -> datetime | None:
        """The time of the latest row that should exist."""
        if not self._clock:
            return datetime.fromtimestamp(time.time() // self._every * self._every, UTC)
        held = subscriber.values.get(self._clock, _SILENT)
        moment = held.Value and held.Value.Value
        return moment if isinstance(moment, datetime) and moment.year > 1970 else None

    def _scan(self, moment: datetime, subscriber: _Subscriber) -> None:
        timeline, rows, doubts = self._service.timeline, [], {}
        at, used = values.plant_ticks(moment, timeline, self._settings.timezone), self._service.state.sensor.inputs
        for unit, nodes in self._inputs.items():
            numbers, faults = zip(
                *(values.reading(subscriber.values.get(node, _SILENT)) for node in nodes), strict=True
            )
            rows.append((at, unit, *numbers))
            if named := [f"{tag} is {why}" for tag, why in zip(self._tags, faults, strict=True) if why and tag in used]:
                doubts[unit] = f"OPC UA: {', '.join(named[:3])}"
        if len(self._backlog) < MAX_BACKLOG:
            self._backlog.append((timeline.frame(rows, dict.fromkeys(self._tags, pl.Float64)), doubts))
            self._scanned.set()
        else:
            self._service.metrics.refusals.labels("opcua").inc()

    async def _store(self) -> None:
        """The engine works in a thread, so that the connection's timers are never held up."""
        while await self._scanned.wait():
            try:
                await asyncio.to_thread(self._service.observe, *self._backlog[0])
            except StorageError:
                await asyncio.sleep(1)
                continue
            except Exception as error:
                self._service.metrics.refusals.labels("opcua").inc()
                log.warning(f"{NAME}: refused a scan. {error}")
            self._backlog.popleft()
            if not self._backlog:
                self._scanned.clear()

    async def _write(self, client: Client, changes: Changes) -> None:
        """Write estimates with their status. No source time goes along, as many servers refuse one."""
        rows = [row for row in await asyncio.to_thread(changes) if (row.unit, row.target) in self._outputs]
        refused = set()
        for start in range(0, len(rows), _AT_ONCE):
            part = rows[start : start + _AT_ONCE]
            nodes = [client.get_node(self._outputs[row.unit, row.target]) for row in part]
            content = [values.published(row.estimate, ua.VariantType.Double, row.status, None) for row in part]
            refused |= {code.name for code in await client.write_values(nodes, content, False) if not code.is_good()}
        if rows:
            fault = f"the server refuses estimates: {', '.join(sorted(refused))}" if refused else None
            self._service.report_link(f"{NAME} write", fault)


def _spelt(name: str, inputs: list[str]) -> str:
    """The sensor's spelling of a tag. One that it does not use is recorded all the same, for a later sensor."""
    try:
        return match_name(name, inputs)
    except InputError:
        if name in ("time", "unit", "reported"):
            raise
        return name
