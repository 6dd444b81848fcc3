"""What format version 1 stored must open, whole, in every later release. Never remake these files.

The store is `stream-cluster replay -` of `log(0, 3000)` under `SETTINGS`, with a dead webhook. The
summariser is `Summariser(k=2, max_micro_clusters=32, half_life=3600)` after `process(*rows(0))`.
"""

import gzip
from pathlib import Path

import numpy as np
import pytest

from stream_cluster import Summariser

FIXTURES = Path(__file__).parents[1] / "fixtures"
START = 1_773_360_000
SETTINGS = "[model]\nmax_micro_clusters = 32\n"


def log(first, stop):
    """A call each five minutes and a bad row. From call 2900, 207 also rings abroad."""
    lines = ["start,caller,callee,duration", f"{START + first},201,202,long"]
    for i in range(first, stop):
        lines.append(f"{START + 300 * i},{200 + i % 20},+4420794600{i % 7:02},{30 + i * 37 % 200}")
        lines += [f"{START + 300 * i + 1},207,+25261234{i},1200"] * (i >= 2900)
    return "\n".join(lines) + "\n"


def rows(first):
    i = np.arange(first, first + 2000)
    return np.c_[i % 2 * 100 + i * 37 % 11, i * 53 % 13], START + i


def test_a_store_of_format_1_opens_and_goes_on(cli):
    Path("stream-cluster.db").write_bytes(gzip.decompress((FIXTURES / "store-1.gz").read_bytes()))
    Path("settings.toml").write_text(SETTINGS)
    status, alerts = cli("status"), cli.items("alerts")
    assert (status["summarised"], status["rejected"], status["incidents"]) == (3100, 1, 1)
    assert (cli("clusters")["n"], cli("clusters", "--to", START + 86_400 * 20)["n"]) == (3100, 3100)
    assert (len(alerts), alerts[0]["id"]) == (103, "ff3a3da4f59cd7f3be9b")
    assert alerts[0]["reasons"][1]["text"] == "lasted 20 min, usually 3 min"
    assert status["undelivered"] == {"webhook": len(alerts) + 1}
    assert cli.items("rejects")[0]["position"] == 2
    [incident] = cli.items("incidents")

    Path("old.csv").write_text(log(0, 3000))
    Path("new.csv").write_text(log(3000, 3020))
    assert cli("replay", "old.csv", "new.csv", "--config", "settings.toml")["summarised"] == 40
    assert cli("clusters")["n"] == 3140
    # Only the stored history knows of the calls before, and only the stored case has this id.
    seen = {each["feature"]: each["seen"] for each in cli.items("alerts")[0]["reasons"]}
    assert seen["calls_abroad"] > 20
    assert [(each["id"], each["count"]) for each in cli.items("incidents")] == [
        (incident["id"], incident["count"] + 20)
    ]


def test_a_summariser_of_format_1_opens_and_goes_on():
    s = Summariser.from_bytes(gzip.decompress((FIXTURES / "summariser-1.gz").read_bytes()))
    (old, _), (new, times) = rows(0), rows(2000)
    assert s.micro_clusters().squared_sum.sum(axis=0) == pytest.approx((old**2).sum(axis=0))
    assert s.score([[5, 6], [50, 90]]).alert.tolist() == [False, True]
    ids = s.clusters().ids.tolist()
    assert s.process(new, times).cluster[:2].tolist() == ids
    assert (s.clusters().n.tolist(), s.clusters().ids.tolist()) == ([2000, 2000], ids)
    assert s.clusters(start=START, end=START + 960).n.sum() == 960
