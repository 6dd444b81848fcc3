"""Codecs, TLS and SASL."""

import socket

import pytest

from stream_cluster.errors import UsageError
from stream_cluster.settings import load

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
LOG_EVERYTHING = "import logging; logging.basicConfig(level=logging.DEBUG)"


@pytest.fixture
def calls(tmp_path, log):
    with log.open() as lines:
        (tmp_path / "calls.csv").write_text("".join(next(lines) for _ in range(201)))
    return tmp_path / "calls.csv"


def test_every_codec(make_rig, client, calls):
    rig = make_rig(client)
    for codec in CODECS:
        rig.topic.send(200, rig.topic.producer(**{"compression.type": codec}))
        rig.run("publish", calls, compression=codec)
    assert rig.run("consume", "--until-end")["read"] == 2000
    rig.check()


@pytest.fixture
def secure(own_broker, pem):
    def settings(way):
        protocol = "SSL" if way == "certificate" else "SASL_SSL"
        common = {"bootstrap_servers": own_broker.secure[protocol], "ca_file": pem / "ca.pem"}
        if way == "certificate":
            who = {"certificate_file": pem / "client.pem", "key_file": pem / "client.key"}
        else:
            who = {"username": own_broker.USER, "password": own_broker.PASSWORD}
            who["sasl_mechanism"] = way
        return {"security_protocol": protocol, **common, **who}

    return settings


@pytest.mark.parametrize("way", ["certificate", "PLAIN", "SCRAM-SHA-512"])
def test_tls_and_sasl(make_rig, client, calls, secure, own_broker, way):
    rig = make_rig(client, broker="own_broker")
    rig.settings |= secure(way)
    rig.run("publish", calls, prelude=LOG_EVERYTHING)
    status = rig.run("consume", "--until-end", prelude=LOG_EVERYTHING)
    assert status["read"] == rig.topic.committed(status["feeds"][0]["group"]) == 200
    assert not any(own_broker.PASSWORD in process.log for process in rig.processes)


def test_what_cannot_connect_says_so_and_keeps_its_secret(make_rig, client, secure, pem):
    rig, right = make_rig(client, broker="own_broker"), secure("PLAIN")
    by_another_name = right["bootstrap_servers"].replace("127.0.0.1", "localhost")
    deaf = socket.socket()
    deaf.bind(("127.0.0.1", 0))
    faults = [
        {**right, "password": "wrong-secret"},
        {**right, "ca_file": pem / "stranger.pem"},
        {**right, "bootstrap_servers": by_another_name},
        {"bootstrap_servers": f"127.0.0.1:{deaf.getsockname()[1]}"},
    ]
    processes = [rig.start("consume", **fault) for fault in faults]
    causes = ["username or password", "verify failed", "verify failed", "refused"]
    for process, cause in zip(processes, causes, strict=True):
        process.ends(1)
        assert cause in process.log.lower()
        assert process.log.startswith("Cannot use Kafka at") and process.log.count("\n") == 1
        assert "wrong-secret" not in process.log and right["password"] not in process.log
    deaf.close()
    assert not (rig.folder / "store.db").exists()


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"username": "me", "password": "hunter2"}, "go together"),
        ({"security_protocol": "SASL_SSL"}, "go together"),
        ({"ca_file": __file__}, "need a security_protocol"),
        ({"bootstrap_servers": "kafka://me:hunter2@host:9092"}, "HOST:PORT"),
        ({"topic": "calls", "alerts_topic": "calls"}, "should differ"),
        ({"topic": "my calls"}, "letters, digits"),
    ],
)
def test_wrong_settings_are_refused(wrong, words):
    with pytest.raises(UsageError, match=words) as error:
        load(flags={"kafka": wrong})
    assert "hunter2" not in str(error.value)
