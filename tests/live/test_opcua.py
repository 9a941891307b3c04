import asyncio
import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from asyncua import Client, Server, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from cryptography.x509.oid import ExtendedKeyUsageOID
from serving import Relay, as_json, assert_same, eventually, free_port, in_background

from softgauge.errors import InputError

TAGS = ("current", "heat", "flow", "spare")
UNITS = [f"cell {number}" for number in range(3)]
MAPPING = "[opcua.tags]\n" + "".join(f'{tag} = "ns=2;s={{unit}}.{tag}"\n' for tag in TAGS)


class Plant:
    """A plant's server, with a node for each tag of each cell, a clock, and a place for estimates."""

    def __init__(self):
        self.port, self.server = free_port(), Server()

    async def build(self, identity=None):
        await self.server.init()
        self.server.set_endpoint(f"opc.tcp://127.0.0.1:{self.port}")
        if identity:
            await self.server.load_certificate(identity[0])
            await self.server.load_private_key(identity[1])
        kinds = ua.SecurityPolicyType
        self.server.set_security_policy([kinds.Basic256Sha256_SignAndEncrypt if identity else kinds.NoSecurity])
        await self.server.register_namespace("urn:plant")
        add = self.server.nodes.objects.add_variable
        await add("ns=2;s=clock", "clock", datetime(1970, 1, 1, tzinfo=UTC))
        for name in (f"{unit}.{tag}" for unit in UNITS for tag in (*TAGS, "soft")):
            await (await add(f"ns=2;s={name}", name, 0.0)).set_writable()
        await self.server.start()

    async def show(self, rows, codes=None):
        for row in rows.iter_rows(named=True):
            for name, tag in ((f"{row['unit']}.{tag}", tag) for tag in TAGS):
                value = ua.DataValue(ua.Variant(row[tag]), ua.StatusCode((codes or {}).get(name, "Good")))
                await self.server.write_attribute_value(ua.NodeId(name, 2), value)
        await self.server.get_node("ns=2;s=clock").write_value(rows["time"][0].replace(tzinfo=UTC))

    def value(self, name):
        return self.server.read_attribute_value(ua.NodeId(name, 2))


async def read(url, name, identity=None):
    client = Client(url, timeout=10)
    if identity:
        client.application_uri = f"urn:{identity[0].stem}"
        await client.set_security(SecurityPolicyBasic256Sha256, *identity)
    async with client:
        node = client.get_node(f"ns=2;s={name}")
        with pytest.raises(ua.UaStatusCodeError):
            await node.write_value(1.0)
        return await node.read_data_value(raise_on_bad_status=False)


def test_tags_in_and_estimates_out_through_faults_a_stall_and_a_restart(case, start, linked):
    plant, url = Plant(), f"opc.tcp://127.0.0.1:{free_port()}"
    relay, hours = Relay(plant.port), case.history.head(18).partition_by("time")
    service = start(stale_after=timedelta(seconds=1))
    service.post_labs(as_json(case.labs))
    settings = (
        f'[opcua]\nurl = "opc.tcp://127.0.0.1:{relay.port}"\nclock = "ns=2;s=clock"\ntimezone = "UTC"\ntimeout = "2s"\n'
        f'{MAPPING}[opcua.write]\ny = "ns=2;s={{unit}}.soft"\n[opcua_server]\nurl = "{url}"'
    )
    answers = []

    def scan(hour, codes=None):
        call(plant.show(hours[hour], codes))
        query = "SELECT * FROM estimates WHERE time = ?", service.timeline.tick(hours[hour]["time"][0])
        answers.append(eventually(lambda: service.journal.run(*query)))

    def published():
        return call(read(url, "cell 0/y/estimate"))

    with in_background(relay.run) as call:
        call(plant.build())
        with linked(service, settings):
            assert published().StatusCode.is_bad()
            scan(0)
            value = eventually(lambda: (found := published()).Value.Value and found)
            assert (value.Value.Value, value.SourceTimestamp) == (
                answers[0][0][3],
                hours[0]["time"][0].replace(tzinfo=UTC),
            )
            eventually(lambda: plant.value("cell 0.soft").Value.Value == answers[0][0][3])

            scan(1, {"cell 0.heat": "BadSensorFailure", "cell 1.flow": "UncertainLastUsableValue"})
            assert [row[6] for row in answers[1][::2]] == ["uncertain", "uncertain", "good"]
            assert "flow is UncertainLastUsableValue" in answers[1][2][7]

            relay.stalled = True
            eventually(lambda: published().StatusCode.name == "Uncertain")
            eventually(lambda: published().StatusCode.is_bad() and service.links["OPC UA"])
            relay.stalled = False
            scan(2)

            call(plant.server.stop())
            eventually(lambda: service.links["OPC UA"])
            call(plant.server.start())
            scan(3)
            eventually(lambda: published().Value.Value == answers[3][0][3])
        call(plant.server.stop())

    failed = (pl.col("time") == hours[1]["time"][0]) & (pl.col("unit") == "cell 0")
    expected = case.sensor().observe(pl.concat(hours[:4]).with_columns(heat=pl.when(~failed).then("heat")), case.labs)
    numbers = [dict(zip(("estimate", "low", "high"), row[3:6], strict=True)) for rows in answers for row in rows]
    assert_same(numbers, expected[["estimate", "low", "high"]])


def test_both_sides_keep_to_their_trust_lists(case, start, linked, tmp_path):
    identities = {name: (tmp_path / f"{name}.der", tmp_path / f"{name}.pem") for name in ("gauge", "plant", "stranger")}
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    for name, (certificate, key) in identities.items():
        asyncio.run(setup_self_signed_certificate(key, certificate, f"urn:{name}", "localhost", uses, {}))
        (tmp_path / name).mkdir()
        shutil.copy(certificate, tmp_path / name)
    plant, url, service = Plant(), f"opc.tcp://127.0.0.1:{free_port()}", start()
    source = f'{MAPPING}[opcua]\nurl = "opc.tcp://127.0.0.1:{plant.port}"\nevery = "0.2s"\n'
    secure = 'certificate = "gauge.der"\nprivate_key = "gauge.pem"\ntrusted = "{}"\n'.format

    with in_background() as call:
        call(plant.build(identities["plant"]))
        with linked(service, source + secure("stranger")):
            eventually(lambda: "certificate is not in" in service.links.get("OPC UA", ""))
        assert service.journal.head == 0

        call(plant.show(case.history.head(3)))
        with linked(service, source + secure("plant") + f'[opcua_server]\nurl = "{url}"\n' + secure("plant")):
            eventually(lambda: service.journal.head >= 2)  # by the wall clock, though no tag changes
            eventually(lambda: call(read(url, "cell 0/y/estimate", identities["plant"])).Value.Value)
            for identity in (identities["stranger"], None):
                with pytest.raises(ua.UaError):
                    call(read(url, "cell 0/y/estimate", identity))
        assert plant.value("cell 0.soft").Value.Value == 0  # nothing was configured to be written
        call(plant.server.stop())


@pytest.mark.parametrize(
    ("mapping", "complaint"),
    [
        (MAPPING.replace("heat =", "heet ="), "no node for 'heat'"),
        (MAPPING.replace("ns=2;s=", ""), "not a node id"),
        (MAPPING + '[opcua.write]\ny = "ns=2;s={unit}.heat"', "node of its own"),
        (MAPPING + '[opcua.write]\ny = "ns=2;s=soft"', "node of its own"),
    ],
)
def test_a_wrong_mapping_is_refused(start, linked, mapping, complaint):
    settings = f'[opcua]\nurl = "opc.tcp://127.0.0.1:{free_port()}"\n{mapping}'
    with pytest.raises(InputError, match=complaint), linked(start(), settings):
        pass
