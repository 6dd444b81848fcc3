import json
import socket
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from stream_cluster import pipeline
from stream_cluster.queries import Queries
from stream_cluster.sources import files


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.before_answer()
        if self.server.answer == 200:
            self.server.items += body["items"]
            self.server.authorisation = self.headers["Authorization"]
        self.send_response(self.server.answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(cli, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.items, server.answer, server.before_answer = [], 200, lambda: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/secret-path"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("STREAM_CLUSTER_DELIVERY__WEBHOOK", url)
        monkeypatch.setenv("STREAM_CLUSTER_DELIVERY__WEBHOOK_TOKEN", "secret-token")
        yield server
        server.shutdown()


def ids(items):
    return sorted(item["id"] for item in items)


def raised(cli, *store):
    return ids(cli.items("alerts", *store) + cli.items("incidents", *store))


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_both_sinks_get_what_the_queries_show(cli, log, hook, monkeypatch):
    monkeypatch.setenv("STREAM_CLUSTER_DELIVERY__FILE", "alerts.jsonl")
    assert cli("replay", log)["status"]["undelivered"] == {}
    assert ids(hook.items) == ids(lines("alerts.jsonl")) == raised(cli)
    assert all({"type": "alert", **alert} in hook.items for alert in cli.items("alerts"))
    assert hook.authorisation == "Bearer secret-token"
    assert Path("alerts.jsonl").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("answer", [500, 302, "refused"])
def test_a_dead_webhook_loses_nothing(cli, log, replayed, hook, monkeypatch, answer):
    hook.answer = answer
    monkeypatch.setenv("STREAM_CLUSTER_RETENTION", "1h")
    monkeypatch.setenv("STREAM_CLUSTER_DELIVERY__FILE", "alerts.jsonl")
    with monkeypatch.context() as dead, socket_that_refuses() as port:
        if answer == "refused":
            dead.setenv("STREAM_CLUSTER_DELIVERY__WEBHOOK", f"http://127.0.0.1:{port}/secret")
        result = cli.run("replay", log)
    everything = raised(cli, *replayed)
    assert result.code == 0
    assert "webhook failed" in result.err
    assert "secret" not in result.err
    assert cli("status")["undelivered"] == {"webhook": len(everything)}
    assert ids(lines("alerts.jsonl")) == everything

    hook.answer = 200
    assert cli("replay", log)["status"]["undelivered"] == {}
    assert ids(hook.items) == everything


@contextmanager
def socket_that_refuses():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def test_a_hanging_webhook_does_not_hold_up_the_stream(cli, log, hook, monkeypatch):
    monkeypatch.setattr(files, "BATCH", 1000)
    monkeypatch.setattr(pipeline, "_MOST_UNSTORED", 1)
    seen = []

    def hang_until_all_is_stored():
        with closing(Queries("stream-cluster.db")) as queries:
            for _ in range(3000):
                if (read := queries.status()["read"]) == 20_122:
                    break
                time.sleep(0.01)
            seen.append(read)

    hook.before_answer = hang_until_all_is_stored
    cli("replay", log)
    assert seen[0] == 20_122
    assert set(ids(hook.items)) == set(raised(cli))


def test_a_line_torn_by_a_crash_is_replaced(cli, log, monkeypatch):
    Path("alerts.jsonl").write_text('{"id": "earlier"}\n{"type": "alert", "id": "12')
    monkeypatch.setenv("STREAM_CLUSTER_DELIVERY__FILE", "alerts.jsonl")
    cli("replay", log)
    assert ids(lines("alerts.jsonl")) == sorted([*raised(cli), "earlier"])
