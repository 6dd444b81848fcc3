import csv
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

from stream_cluster.queries import Queries
from stream_cluster.settings import Settings

QUERIES = ["status", "clusters", "changes", "alerts", "incidents", "rejects"]
TABLE = ["--features", "x,y", "--time", "at"]


def test_clusters_are_in_the_users_units(cli, points):
    cli("replay", "points.csv", *TABLE)
    found = cli("clusters", "--from", "2026-03-13T01:00+01:00", "--to", "1773361200", "--k", 2)
    assert found["from"] == "2026-03-13T00:00:00Z"
    assert found["to"] >= "2026-03-13T00:20:00Z"
    covered = points[: found["n"]]
    low, high = sorted(found["clusters"], key=lambda cluster: cluster["centroid"]["x"])
    assert list(low["centroid"].values()) == pytest.approx(covered[::2].mean(axis=0))
    assert list(high["centroid"].values()) == pytest.approx(covered[1::2].mean(axis=0))
    assert high["description"] == "high x, high y"


def test_a_span_with_no_records_is_empty(cli, replayed):
    span = ["--from", "2020-01-01", "--to", "2020-02-01", *replayed]
    found = cli("clusters", *span)
    assert (found["n"], found["clusters"]) == (0, [])
    assert cli("alerts", *span) == {"items": [], "next": None}
    assert cli("changes", *span)["appeared"] == []
    assert cli("export", "none.csv", *span)["micro_clusters"] == 0


def test_counts_never_fade(cli, replayed):
    found = cli("clusters", *replayed)
    assert found["n"] == sum(cluster["n"] for cluster in found["clusters"]) == 20_120


def test_changes_names_what_appeared_and_vanished(cli):
    noise = np.random.default_rng(0).standard_normal(2400)
    xs = [(0 if i % 2 else 100 if i < 1200 else 200) + noise[i] for i in range(2400)]
    Path("t.csv").write_text(
        "at,x\n" + "".join(f"{1773360000 + i},{x}\n" for i, x in enumerate(xs))
    )
    cli("replay", "t.csv", "--features", "x", "--time", "at")
    found = cli("changes", "--from", 1773361200, "--to", 1773362400, "--k", 2)
    centres = [[round(c["centroid"]["x"]) for c in found[k]] for k in ("appeared", "vanished")]
    assert centres == [[200], [100]]
    assert [(c["before"]["n"], c["n"]) for c in found["persisted"]] == [(600, 600)]


@pytest.mark.parametrize("kind", ["alerts", "incidents", "rejects"])
def test_pages_add_up_to_the_whole_list(cli, replayed, kind):
    whole = cli.items(kind, *replayed)
    limit = max(1, len(whole) // 4)
    pages = [cli(kind, "--limit", limit, *replayed)]
    while pages[-1]["next"]:
        pages.append(cli(kind, "--limit", limit, "--after", pages[-1]["next"], *replayed))
    assert len(pages) > 1
    assert [item for page in pages for item in page["items"]] == whole


def test_lists_are_filtered_by_span_caller_and_incident(cli, replayed):
    alerts = cli.items("alerts", *replayed)
    day = ["--from", "2026-03-16", "--to", "2026-03-17", *replayed]
    assert cli.items("alerts", *day) == [a for a in alerts if a["time"].startswith("2026-03-16")]
    theirs = [alert for alert in alerts if alert["record"]["caller"] == "211"]
    assert cli.items("alerts", "--caller", "211", *replayed) == theirs
    incidents = cli.items("incidents", "--caller", "211", *replayed)
    assert "211" in [incident["entity"] for incident in incidents]
    assert "207" not in [incident["entity"] for incident in incidents]
    calls = cli.items("alerts", "--incident", incidents[0]["id"], *replayed)
    assert len(calls) == incidents[0]["count"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["clusters", "--last", "soon"], "last"),
        (["clusters", "--from", "13/03/2026"], "from"),
        (["clusters", "--k", "0"], "k "),
        (["clusters", "--last", "1h", "--to", "2026-03-13"], "not both"),
        (["changes", "--versus-from", "2026-03-13"], "versus_to"),
        (["alerts", "--from", "2026-03-14", "--to", "2026-03-13"], "before"),
        (["alerts", "--after", "nan_1"], "after"),
        (["rejects", "--limit", "0"], "limit"),
        (["export", "out.xlsx"], ".parquet"),
    ],
)
def test_a_wrong_option_is_named(cli, replayed, options, named):
    result = cli.run(*options, *replayed)
    assert (result.code, result.out) == (2, "")
    assert named in result.err


def test_records_with_no_time_have_no_spans(cli, points):
    cli("replay", "points.csv", "--features", "x,y")
    assert cli("clusters")["n"] == 3000
    assert 2502 in [alert["position"] for alert in cli.items("alerts")]
    assert "points.csv:2502" in cli.text("alerts")
    for query in "clusters", "alerts":
        assert cli.run(query, "--last", "1h").code == 2


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_changes_nothing_and_makes_no_store(cli, replayed, query):
    before = Path(replayed[1]).read_bytes()
    assert max(len(line.rstrip()) for line in cli.text(query, *replayed).splitlines()) <= 100
    assert Path(replayed[1]).read_bytes() == before
    assert "no store" in cli.run(query).err
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("query", QUERIES)
def test_an_empty_store_answers(cli, query):
    Path("empty.csv").write_text("start,caller,callee,duration\n")
    cli("replay", "empty.csv")
    found = cli(query)
    assert not (found.get("read") or found.get("n") or found.get("items"))
    assert cli.text(query)


def test_help_and_status_load_no_compiler(replayed):
    script = (
        "import sys, atexit, stream_cluster.cli as cli\n"
        "atexit.register(lambda: print({'numba', 'duckdb'} & set(sys.modules)))\n"
        "cli.main()"
    )
    for arguments in ["--help"], ["status", *replayed]:
        out = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
        assert out.endswith("set()\n")


def test_export_adds_up_to_the_records(cli, points):
    cli("replay", "points.csv", *TABLE)
    cli("export", "micro.parquet")
    sums = parquet.read_table("micro.parquet").to_pandas().sum()
    assert sums["n"] == len(points)
    assert [sums["linear_sum_x"], sums["linear_sum_y"]] == pytest.approx(points.sum(axis=0))
    assert sums["squared_sum_y"] == pytest.approx((points[:, 1] ** 2).sum())


def test_label_learns_nothing(cli, points):
    cli("replay", "points.csv", *TABLE)
    before = Path("stream-cluster.db").read_bytes()
    assert cli("label", "points.csv", "--out", "out.parquet", "--time", "at")["labelled"] == 3000
    assert Path("stream-cluster.db").read_bytes() == before
    labels = parquet.read_table("out.parquet").to_pandas()
    assert labels["score"].idxmax() == 2500
    assert labels["alert"][2500]
    assert not set(labels["cluster"][:2000:2]) & set(labels["cluster"][1:2000:2])
    assert cli.run("label", "points.csv", "--out", "points.csv").code == 2


def test_written_csv_is_safe_in_a_spreadsheet(cli, replayed):
    callers = ["=1+1", "+4420", "-2+3", "@SUM(A1)", "007"]
    rows = (f"{1773360000 + i},{caller},201,60\n" for i, caller in enumerate(callers))
    Path("=x.csv").write_text("start,caller,callee,duration\n" + "".join(rows))
    cli("label", "=x.csv", "--out", "out.csv", *replayed)
    written = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["caller"] for row in written] == ["'=1+1", "'+4420", "'-2+3", "'@SUM(A1)", "007"]
    assert written[0]["source"] == "'=x.csv"
    assert Path("out.csv").stat().st_mode & 0o077 == 0


def test_text_from_records_stays_text_in_the_terminal(cli, log):
    nasty = "\x1b[2J[red]\x9b\u202e"
    text = log.read_text().replace(",211,", f",{nasty},").replace("never", nasty)
    Path("nasty.csv").write_text(text, "utf-8")
    cli("replay", "nasty.csv")
    for command in ["alerts"], ["incidents"], ["rejects"], ["inspect", "nasty.csv"]:
        shown = cli.text(*command)
        assert "\\x1b[2J[red]" in shown
        assert not set("\x1b\x9b\u202e") & set(shown + cli.text(*command, "--json"))
    assert "\x1b" not in cli.run("replay", nasty).err


def test_scoring_reads_the_stored_history_and_changes_nothing(cli, replayed):
    call = {"start": 1774224000, "caller": "201", "callee": "+442079460001", "duration": 80}
    burst = [{**call, "start": call["start"] + i, "callee": f"+2526123{i:04}"} for i in range(40)]
    messages = [json.dumps(each).encode() for each in [call, *burst]] + [b"{"]
    with closing(Queries(replayed[1])) as queries:
        scored = queries.score(messages, Settings())
        assert queries.score(messages, Settings()) == scored
    assert [scored["items"][i]["alert"] for i in (0, -1)] == [False, True]
    assert scored["items"][-1]["reasons"]
    assert [reject["position"] for reject in scored["rejects"]] == [41]


def test_k_may_be_left_to_the_data(cli, points, monkeypatch):
    monkeypatch.setenv("STREAM_CLUSTER_MODEL__K", "9")
    cli("replay", "points.csv", *TABLE)
    span = "--to", 1773362400  # before the stray
    assert [len(cli("clusters", *span, *k)["clusters"]) for k in ([], ["--k", "auto"])] == [9, 2]


def test_a_few_records_are_no_change(cli):
    xs = [0] * 58 + [100] * 2 + [0] * 38 + [200] * 2 + [300] * 20
    rows = (f"{1773360000 + 60 * i},{x}\n" for i, x in enumerate(xs))
    Path("t.csv").write_text("at,x\n" + "".join(rows))
    cli("replay", "t.csv", "--features", "x", "--time", "at")
    found = cli("changes", "--from", "2026-03-13T01:00", "--to", "2026-03-13T02:00", "--k", 3)
    assert ([each["n"] for each in found["appeared"]], found["vanished"]) == ([20], [])


def test_members_are_shown_as_they_were_read(cli):
    Path("one.csv").write_text("start,caller,callee,duration\n2026-03-13T10:00Z,201,202,21\n")
    cli("replay", "one.csv")
    member = cli("clusters")["clusters"][0]["representative"]
    assert (member["duration"], member["hour"]) == (21, 10)


def test_last_ends_at_the_newest_record_that_is_believed(cli, points):
    with Path("points.csv").open("a") as file:
        file.write("2099-01-01T00:00:00Z,-5000,5000\n1773363000,7000,7000\n")
    cli("replay", "points.csv", *TABLE)
    assert cli.items("alerts")[0]["time"] == "2099-01-01T00:00:00Z"
    assert cli.items("alerts", "--last", "5000w")[0]["time"] == "2026-03-13T00:50:00Z"


def test_later_calls_are_labelled_against_the_stored_history(cli, replayed):
    calls = [(1774224000 + 9 * i, "201", f"+2526123{i:04}", 600) for i in range(40)]
    lines = (",".join(map(str, call)) + "\n" for call in calls)
    Path("next.csv").write_text("start,caller,callee,duration\n" + "".join(lines))
    cli("label", "next.csv", "--out", "out.parquet", *replayed)
    keys = "start", "caller", "callee", "duration"
    messages = [json.dumps(dict(zip(keys, call, strict=True))).encode() for call in calls]
    with closing(Queries(replayed[1])) as queries:
        scores = [each["score"] for each in queries.score(messages, Settings())["items"]]
    assert parquet.read_table("out.parquet")["score"].to_pylist() == pytest.approx(scores)


def test_a_few_earlier_calls_abroad_are_not_taken_for_the_home_country(cli, replayed):
    lines = (f"{1773400000 + 9 * i},201,+3314268{i:04},1200\n" for i in range(40))
    Path("few.csv").write_text("start,caller,callee,duration\n" + "".join(lines))
    assert cli("label", "few.csv", "--out", "out.parquet", *replayed)["alerts"] >= 35
