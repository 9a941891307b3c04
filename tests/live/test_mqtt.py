import getpass
import json
import socket
import subprocess
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from serving import Relay, as_json, assert_same, eventually, free_port, in_background, messages

from softgauge.live.journal import StorageError


class Broker:
    """Mosquitto, keeping its sessions on disk, and a client that hears all that the service says."""

    def __init__(self, program, folder):
        self.port, self.heard = free_port(), defaultdict(list)
        settings = [f"listener {self.port} 127.0.0.1", "allow_anonymous true", f"user {getpass.getuser()}"]
        (folder / "broker.conf").write_text(
            "\n".join([*settings, "persistence true", f"persistence_location {folder}/\n"])
        )
        self.command = [program, "-c", folder / "broker.conf"]
        self.client = Client(CallbackAPIVersion.VERSION2, "plant", clean_session=False)
        self.client.on_message = lambda _, __, message: self.heard[message.topic].append(message.payload)
        self.client.reconnect_delay_set(0.1, 0.1)

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        eventually(self._listens)

    def _listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def send(self, sequence):
        eventually(self.client.is_connected)
        for path, frame in sequence:
            self.client.publish(f"softgauge{path}", as_json(frame), qos=1).wait_for_publish(10)

    def estimates(self):
        """In the order first heard. Delivery is at least once, so a repeat must be an exact one."""
        return [
            row for payload in dict.fromkeys(list(self.heard["softgauge/estimates"])) for row in json.loads(payload)
        ]

    def statuses(self):
        return [json.loads(payload)["status"] for payload in self.heard["softgauge/current/cell 0/y"]]


@pytest.fixture
def broker(program, tmp_path):
    broker = Broker(program("mosquitto"), tmp_path)
    broker.start()
    broker.client.connect("127.0.0.1", broker.port)
    broker.client.subscribe("softgauge/#", 1)
    broker.client.loop_start()
    yield broker
    broker.client.disconnect()
    broker.client.loop_stop()
    broker.stop()


def test_nothing_is_lost_through_outages(case, start, linked, broker, monkeypatch):
    sequence, relay = list(messages(case.history, case.labs, 36)), Relay(broker.port)
    parts = iter(sequence[first : first + 4] for first in range(0, 20, 4))
    settings = f'[mqtt]\nurl = "mqtt://127.0.0.1:{relay.port}"\ntimeout = "2s"'
    service = start(stale_after=timedelta(seconds=0.5))

    def link_is(up):
        eventually(lambda: (service.links.get("MQTT", "") is None) == up)

    def answered(rows):
        eventually(lambda: len(broker.estimates()) == 2 * rows)

    with in_background(relay.run):
        with linked(service, settings):
            link_is(True)
            broker.client.publish("softgauge/readings", "rubbish", qos=1)
            broker.send(next(parts))
            answered(72)
            assert "not JSON" in json.loads(broker.heard["softgauge/errors"][0])["detail"]

            relay.stalled = True
            broker.send(next(parts))
            link_is(False)
            relay.stalled = False
            answered(144)
            eventually(lambda: broker.statuses()[-3:] == ["good", "uncertain", "bad"])

            broker.stop()
            link_is(False)
            broker.start()
            broker.send(next(parts))
            answered(216)

            def full(*_):
                raise StorageError("The disk is full.")

            monkeypatch.setattr(service.journal, "put", full)
            broker.send(next(parts))
            eventually(lambda: service.state.trouble)
        eventually(lambda: broker.heard["softgauge/service"][-1] == b"offline")

        broker.send(next(parts))
        with linked(service := start(), settings):
            answered(360)
    assert_same(broker.estimates(), case.sensor().observe(case.history, case.labs))
