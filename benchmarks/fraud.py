"""Attacks caught and false incidents under default settings, beside fixed limits.

Generated fraud shows that the machinery works. It is not evidence about real fraud.
"""

import argparse
import contextlib
import io
import json
import tempfile
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.common import DATA, claim, show
from stream_cluster import cli
from stream_cluster.synthetic import generate

NODOBO = DATA / "calls" / "nodobo_calls.csv"
NODOBO_CONFIG = Path(__file__).parents[1] / "configs" / "nodobo.toml"

# What a switch's own fraud module does: the same limits for every caller, and a day's cool-down.
FIXED_LIMITS = """
WITH counted AS (
    SELECT caller, epoch("start") AS time,
        count(*) OVER quarter > 30
        OR count(*) FILTER (NOT starts_with(callee, '+1')) OVER hour > 10
        OR sum(cost) OVER day > 100 AS too_many
    FROM read_parquet($log) WHERE caller <> ''
    WINDOW quarter AS (PARTITION BY caller ORDER BY time RANGE 900 PRECEDING),
        hour AS (PARTITION BY caller ORDER BY time RANGE 3600 PRECEDING),
        day AS (PARTITION BY caller ORDER BY time RANGE 86400 PRECEDING)
), flagged AS (
    SELECT caller, time, time - lag(time) OVER (PARTITION BY caller ORDER BY time) AS quiet
    FROM counted WHERE too_many
), numbered AS (
    SELECT *, count(*) FILTER (quiet > 86400) OVER (PARTITION BY caller ORDER BY time) AS number
    FROM flagged
)
SELECT caller AS entity, min(time) AS opened, max(time) AS last
FROM numbered GROUP BY caller, number
"""


def run(*arguments: object) -> dict:
    out = io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            cli.main([*map(str, arguments), "--json"])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(errors.getvalue()) from None
    return json.loads(out.getvalue())


def replayed(log: Path, *options: object) -> list[dict]:
    """The incidents of one replay, with times in epoch seconds."""
    with tempfile.TemporaryDirectory() as folder:
        store = ("--store", Path(folder) / "store.db")
        run("replay", log, *store, *options)
        incidents = run("incidents", *store, "--limit", 10_000)["items"]
    times = ("first", "last", "opened")
    return [i | {t: datetime.fromisoformat(i[t]).timestamp() for t in times} for i in incidents]


def fixed_limits(log: Path) -> list[dict]:
    found = duckdb.execute(FIXED_LIMITS, {"log": str(log)}).fetchall()
    return [dict(zip(("entity", "opened", "last"), row, strict=True)) for row in found]


def generated(logs: list[tuple[int, int]], folder: Path) -> None:
    detectors = {"stream-cluster": replayed, "fixed limits": fixed_limits}
    outcomes = defaultdict(lambda: defaultdict(list))  # by kind and detector, one for each attack
    false = dict.fromkeys(detectors, 0)
    for calls, seed in logs:
        attacks = generate(log := folder / "calls.parquet", calls, seed)
        for name, detector in detectors.items():
            incidents = detector(log)
            false[name] += sum(not any(a.matches(i) for a in attacks) for i in incidents)
            for attack in attacks:
                opened = [i["opened"] for i in incidents if attack.matches(i)]
                delay = attack.calls_until(min(opened)) if opened else None
                outcome = delay, np.nansum(attack.costs[:delay]), len(opened)
                outcomes[attack.kind][name].append(outcome)

    rows = []
    for kind, by_detector in outcomes.items():
        for name, results in by_detector.items():
            delays, losses, incidents = zip(*results, strict=True)
            caught = [delay for delay in delays if delay]
            calls = f"{np.median(caught):.0f} / {max(caught)}" if caught else "-"
            each = f"{sum(incidents) / max(len(caught), 1):.1f}"
            rows.append([kind, name, f"{len(caught)} of {len(delays)}", calls, each])
            rows[-1].append(f"{np.mean(losses):,.0f}")
    total = sum(calls for calls, _ in logs)
    header = ["attack", "detector", "caught", "calls until open, median / worst", "incidents each"]
    show(f"{len(logs)} generated logs, {total:,} calls", [*header, "mean spend until open"], rows)
    rows = []
    for name in detectors:
        caught = [bool(result[0]) for kind in outcomes.values() for result in kind[name]]
        rows.append([name, f"{np.mean(caught):.1%}", f"{1e5 * false[name] / total:.2f}"])
    ours = {kind: [r[0] for r in found["stream-cluster"]] for kind, found in outcomes.items()}
    claim("attacks caught", np.mean([bool(d) for ds in ours.values() for d in ds]), ">=", 0.9)
    claim("false incidents in 100,000 calls", 1e5 * false["stream-cluster"] / total, "<=", 2)
    slowest = max(delay or np.inf for delay in ours["fast revenue share"])
    claim("calls until fast revenue share is caught, worst", slowest, "<=", 7)
    show("All attacks", ["detector", "caught", "false incidents per 100,000 calls"], rows)


def nodobo(trials: int, seed: int, folder: Path) -> None:
    """Add 100 long international calls in 15 minutes to one phone, at one of its own calls."""
    text, rng = NODOBO.read_text(), np.random.default_rng(seed)
    real = [line.split(",") for line in text.splitlines()]
    moments = sorted((datetime.strptime(row[4], "%a %b %d %X %z %Y"), row[0]) for row in real)
    rows = [["untouched", len(replayed(NODOBO, "--config", NODOBO_CONFIG)), "-"]]
    for _ in range(trials):
        moment, phone = moments[rng.integers(1000, len(moments))]
        times, country = moment.timestamp() + 9 * np.arange(100), rng.choice([53, 252, 371, 960])
        burst = "".join(
            f"{phone},00{country}00{rng.integers(10**7):07},Outgoing,{rng.integers(600, 1800)},"
            f"{datetime.fromtimestamp(time, UTC):%a %b %d %X %z %Y}\n"
            for time in times
        )
        (log := folder / "nodobo.csv").write_text(text + burst)
        found = replayed(log, "--config", NODOBO_CONFIG)
        opened = [i["opened"] for i in found if i["first"] <= times[-1] and i["last"] >= times[0]]
        delay = np.count_nonzero(times <= min(opened)) if opened else "missed"
        rows.append([f"burst on {moment:%Y-%m-%d}", len(opened), delay])
    claim("incidents in the untouched Nodobo log", rows[0][1], "<=", 20)
    slowest = max(row[2] if row[1] == 1 else np.inf for row in rows[1:])
    claim("calls until a Nodobo burst is one incident, worst", slowest, "<=", 10)
    show("Nodobo, 13,035 real calls", ["log", "incidents", "calls until open"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000, help="defaults were set on 0 to 99")
    parser.add_argument("--logs", type=int, default=16, help="of 200,000 calls; 2 of 2M follow")
    options = parser.parse_args()
    sizes = [200_000] * options.logs + [2_000_000] * 2
    with tempfile.TemporaryDirectory() as folder:
        generated([(size, options.seed + i) for i, size in enumerate(sizes)], Path(folder))
        nodobo(5, options.seed, Path(folder))


if __name__ == "__main__":
    main()
