"""An OPC UA server of our own, from which a control system reads the estimates. Nothing in it can be written."""

import asyncio
from typing import Any
from zoneinfo import ZoneInfo

from asyncua import Node, Server, ua

from softgauge.errors import InputError
from softgauge.live.changes import POLL_SECONDS, Changes, Current
from softgauge.live.config import OpcEndpoint
from softgauge.live.opcua import values
from softgauge.live.opcua.trust import Trust
from softgauge.live.service import Service
from softgauge.sensor.health import BAD, GOOD

NAMESPACE = "urn:softgauge:estimates"
_NUMBER, _TEXT = ua.VariantType.Double, ua.VariantType.String
_VARIABLES = {"estimate": _NUMBER, "low": _NUMBER, "high": _NUMBER, "status": _TEXT, "reason": _TEXT}


class Publisher:
    """Objects/[unit]/target holds the variables, with ids like `ns=2;s=unit/target/estimate`."""

    def __init__(self, service: Service, zone: ZoneInfo | None) -> None:
        self._service, self._zone = service, zone
        self._nodes: dict[tuple[str, ...], Node] = {}

    async def start(self, settings: OpcEndpoint, trust: Trust | None) -> None:
        manager: Any = trust
        server = self._server = Server(user_manager=manager)
        await server.init()
        server.set_endpoint(settings.url)
        server.set_server_name("Softgauge")
        server.allow_remote_admin(False)
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        kinds = ua.SecurityPolicyType
        if trust:
            await server.load_certificate(trust.certificate)
            await server.load_private_key(trust.private_key)
            await server.set_application_uri(trust.uri)
        secure = [kinds.Basic256Sha256_SignAndEncrypt, kinds.Aes256Sha256RsaPss_SignAndEncrypt]
        server.set_security_policy(secure if trust else [kinds.NoSecurity])
        self._index = await server.register_namespace(NAMESPACE)
        self._nodes[()] = server.nodes.objects
        described = self._service.state.describe()
        for unit in described["units"] or [""]:  # so that a client can subscribe before the first reading
            for target in described["targets"]:
                await self._show(Current(0, unit, target, 0.0, 0.0, 0.0, BAD, "no readings have arrived yet"))
        try:
            await server.start()
        except OSError as error:
            raise InputError(f"Cannot listen at {settings.url}: {error.strerror or error}.") from error

    async def run(self) -> None:
        """Until cancelled."""
        changes = Changes(self._service)
        try:
            while True:
                for row in await asyncio.to_thread(changes):
                    await self._show(row)
                    await asyncio.sleep(0)
                await asyncio.sleep(POLL_SECONDS)
        finally:
            await self._server.stop()

    async def _show(self, row: Current) -> None:
        time = values.moment_of(row.time, self._service.timeline, self._zone) if row.time else None
        for name, kind in _VARIABLES.items():
            node = await self._node((*filter(None, [row.unit]), row.target, name), kind)
            value = values.published(getattr(row, name), kind, row.status if kind == _NUMBER else GOOD, time)
            await self._server.write_attribute_value(node.nodeid, value)

    async def _node(self, path: tuple[str, ...], kind: ua.VariantType | None = None) -> Node:
        """The variable of this `kind` at `path`, or the object there. It is made on first use."""
        if path not in self._nodes:
            parent = await self._node(path[:-1])
            names = (name.replace("%", "%25").replace("/", "%2F") for name in path)
            identity = (
                ua.NodeId(ua.String("/".join(names)), ua.Int16(self._index)),
                ua.QualifiedName(path[-1], self._index),
            )
            if kind:
                self._nodes[path] = await parent.add_variable(*identity, ua.get_default_value(kind), kind)
            else:
                self._nodes[path] = await parent.add_object(*identity)
        return self._nodes[path]
