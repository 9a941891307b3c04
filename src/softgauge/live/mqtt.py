"""Readings and results in, and estimates out, through an MQTT broker.

The broker keeps our session, and a message is acknowledged only once it is in the journal. So what comes while the
service is down, or cannot be stored, is delivered again, and the journal makes it count once.
"""

import asyncio
import json
import logging
import queue
import secrets
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from softgauge.errors import InputError
from softgauge.live.changes import POLL_SECONDS, Changes
from softgauge.live.config import Mqtt
from softgauge.live.journal import StorageError
from softgauge.live.messages import MAX_BYTES
from softgauge.live.service import Service
from softgauge.live.timeline import ESTIMATE

log = logging.getLogger(__name__)
NAME = "MQTT"
MAX_INCOMING, MAX_OUTGOING = 32, 20_000  # messages in the queues


class MqttLink:
    def __init__(self, service: Service, settings: Mqtt) -> None:
        self._service, self._settings, prefix = service, settings, settings.prefix
        self._readings, self._labs = settings.readings or f"{prefix}/readings", settings.labs or f"{prefix}/labs"
        own = [
            f"{prefix}/{name}" for name in ("estimates", "errors", "service", "current/unit/target", "current/target")
        ]
        if any(topic_matches_sub(wanted, topic) for wanted in (self._readings, self._labs) for topic in own):
            raise InputError(f"The MQTT topics to read would match what the service publishes under {prefix}/.")
        self._incoming: queue.Queue[tuple[int, MQTTMessage]] = queue.Queue(MAX_INCOMING)
        self._stopping, self._connection, self._changes = threading.Event(), 0, Changes(service)
        if not (name := service.journal.fact("mqtt_client")):
            service.journal.note(mqtt_client=(name := f"softgauge{secrets.token_hex(6)}"))

        client = self._client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False, manual_ack=True)
        if settings.address.scheme == "mqtts":
            try:
                client.tls_set(str(settings.authority) if settings.authority else None)
            except OSError as error:
                raise InputError(f"Cannot read the certificate {settings.authority}: {error}.") from error
        client.username_pw_set(settings.user, settings.password)
        client.will_set(f"{prefix}/service", "offline", qos=1, retain=True)
        client.max_queued_messages_set(MAX_OUTGOING).max_inflight_messages_set(MAX_OUTGOING)
        client.reconnect_delay_set(1, 8)
        client.on_connect, client.on_subscribe, client.on_message = self._connected, self._subscribed, self._received
        client.on_connect_fail = lambda *_: self._report("cannot connect to the broker; trying again")
        client.on_disconnect = lambda *_: self._report("the connection was lost; trying again")

    async def run(self) -> None:
        """Until cancelled. Paho's own thread makes the connection, and makes it anew when it breaks or falls silent."""
        address, client = self._settings.address, self._client
        port = address.port or (8883 if address.scheme == "mqtts" else 1883)
        self._report("connecting")
        client.connect_async(str(address.hostname), port, max(1, round(self._settings.timeout.total_seconds() / 2)))
        client.loop_start()
        worker = asyncio.ensure_future(asyncio.to_thread(self._work))
        try:
            while not worker.done():
                await asyncio.to_thread(self._publish_current)
                await asyncio.sleep(POLL_SECONDS)
        finally:
            self._stopping.set()
            await worker
            self._publish("service", "offline", retain=True)
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)

    def _report(self, fault: str | None) -> None:
        if not self._stopping.is_set():
            self._service.report_link(NAME, fault)

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._report(f"the broker refused the connection: {reason}")
            return
        self._connection += 1
        self._changes = Changes(self._service)  # a restarted broker may have lost what it retained
        client.subscribe([(self._readings, 1), (self._labs, 1)])
        self._publish("service", "online", retain=True)

    def _subscribed(self, client: Client, _: Any, mid: int, reasons: list[Any], properties: Any) -> None:
        self._report("the broker refused a subscription" if any(reason.is_failure for reason in reasons) else None)

    def _received(self, client: Client, _: Any, message: MQTTMessage) -> None:
        """While the queue is full the socket is not read, which leaves the backlog with the broker."""
        message.payload = message.payload[: MAX_BYTES + 1]
        while not self._stopping.is_set():
            with suppress(queue.Full):
                self._incoming.put((self._connection, message), timeout=POLL_SECONDS)
                return

    def _work(self) -> None:
        while not self._stopping.is_set():
            try:
                connection, message = self._incoming.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            while not self._settle(message):
                if self._stopping.wait(1):
                    return
            if connection == self._connection:  # on a later connection, its number may mean another message
                self._client.ack(message.mid, message.qos)

    def _settle(self, message: MQTTMessage) -> bool:
        """Take the message in or refuse it. False means that it cannot be stored just now."""
        service, payload = self._service, bytes(message.payload)
        try:
            if topic_matches_sub(self._labs, message.topic):
                service.post_labs(payload)
            else:
                self._publish("estimates", service.timeline.json(service.post_readings(payload)))
        except StorageError:
            return False
        except Exception as error:  # else the broker would deliver it again for ever
            service.metrics.refusals.labels("mqtt").inc()
            log.warning(f"{NAME}: refused a message on {message.topic}. {error}")
            self._publish("errors", json.dumps({"topic": message.topic, "detail": str(error)[:2000]}))
        return True

    def _publish_current(self) -> None:
        if not self._client.is_connected():
            return
        timeline, rows = self._service.timeline, self._changes()
        for row, content in zip(rows, json.loads(timeline.json(timeline.frame(rows, ESTIMATE))), strict=True):
            levels = [quote(name, safe=" ") for name in (row.unit, row.target) if name]
            self._publish("/".join(["current", *levels]), json.dumps(content), retain=True)

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        sent = self._client.publish(f"{self._settings.prefix}/{topic}", payload, qos=1, retain=retain)
        if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            self._service.metrics.refusals.labels("mqtt-out").inc()
