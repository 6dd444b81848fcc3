from datetime import date
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_cluster.alerts.incident_settings import IncidentSettings
from stream_cluster.alerts.incidents import Incidents

MILD, SEVERE = 1.1, 5.0


def scored(encoded, scores):
    """Scores against a threshold of 1, as if measured from the origin."""
    scores = np.broadcast_to(np.asarray(scores, float), len(encoded.X))
    flagged = encoded.X[scores > 1]
    return SimpleNamespace(
        score=scores,
        alert=scores > 1,
        threshold=np.ones(len(scores)),
        usual=0 * flagged,
        deviation=flagged,
    )


def gather(calls, table, scores, cuts=(), **options):
    """Case ids and incidents, with a restart at each cut."""
    encoder, parts, ids, found = calls.settled(), {}, [], {}
    scores = np.broadcast_to(scores, len(table))
    for start, stop in zip([0, *cuts], [*cuts, len(table)], strict=True):
        incidents = Incidents(IncidentSettings(**options), calls.features, parts)
        encoded = encoder.encode(table[start:stop])
        own = scored(encoded, scores[start:stop])
        ordinals = start + np.flatnonzero(own.alert)
        some, changed = incidents.update(table[start:stop], encoded, own, ordinals)
        ids += some.to_pylist()
        found |= {incident["id"]: incident for incident in changed}
        parts |= incidents.changed_parts()
    return ids, sorted(found.values(), key=lambda incident: (incident["first"], incident["id"]))


def test_an_attack_is_one_incident_with_its_times_count_spend_and_reasons(calls):
    table = calls.table(calls.START + 9 * np.arange(41), duration=0, cost=0.5)
    ids, (incident,) = gather(calls, table, [0, MILD, MILD, *np.linspace(SEVERE, 9, 38)])
    assert ids == [incident["id"]] * 40
    assert (incident["kind"], incident["entity"]) == ("caller", "+12025550100")
    assert [incident[time] - calls.START for time in ("first", "opened", "last")] == [9, 27, 360]
    assert (incident["count"], incident["spend"], incident["score"]) == (40, 20, 9)
    assert "41 calls in 15 minutes, usually 0" in [r["text"] for r in incident["reasons"]]


@pytest.mark.parametrize(
    ("hours", "scores", "counts"),
    [
        ([0], [SEVERE], []),
        (np.arange(50) / 60, MILD, []),
        ([0, 2], SEVERE, []),
        ([0, 0.5], SEVERE, [2]),
        ([0, 0.5, 20, 40], SEVERE, [4]),
        ([0, 0.5, 30, 30.5], SEVERE, [2, 2]),
        ([0, 0.5, 20, 40], [SEVERE, SEVERE, MILD, MILD], [3]),
    ],
)
def test_when_incidents_open_and_end(calls, hours, scores, counts):
    _, found = gather(calls, calls.table(calls.START + 3600 * np.array(hours)), scores)
    assert [incident["count"] for incident in found] == counts
    assert all(incident["spend"] is None for incident in found)


def test_severity_and_cool_down_can_be_set(calls):
    table = calls.table(calls.START + np.array([0, 60, 7200, 7260]))
    assert len(gather(calls, table, MILD, severity=1, cool_down_hours=1)[1]) == 2


@pytest.mark.parametrize(
    ("allow", "silenced"),
    [
        ("+1 202 555 0100", True),
        ("0012025550*", True),
        ("+252001234567", True),
        ("+1202555010", False),
        ("2025550100", False),
        ("[0-9]*", False),
        ({"number": "+12025550100", "until": date(2026, 3, 2)}, True),
        ({"number": "+12025550100", "until": date(2026, 3, 1)}, False),
    ],
)
def test_the_allow_list_covers_callers_and_callees_until_it_expires(calls, allow, silenced):
    table = calls.table(calls.START + np.arange(3), callee="+252001234567")
    ids, found = gather(calls, table, SEVERE, allow=[allow])
    assert (ids == [None] * 3, not found) == (silenced, silenced)


@pytest.mark.parametrize(
    ("caller", "callee", "entity"),
    [
        ("+1202555{:04}", "+25200123{:04}", "to +252001*"),
        ("+25200123{:04}", "+1202555{:04}", "from +252001*"),
        ("+1{:03}5550100", "+1202555{:04}", "first-time callers"),
    ],
)
def test_an_attack_over_many_callers_is_one_incident(calls, caller, callee, entity):
    parties = ([pattern.format(n) for n in range(900, 990)] for pattern in (caller, callee))
    table = calls.table(calls.START + np.arange(90), *parties)
    _, (incident,) = gather(calls, table, SEVERE * (np.arange(90) >= 60))
    assert (incident["kind"], incident["entity"], incident["count"]) == ("range", entity, 30)


@settings(deadline=None, max_examples=10, derandomize=True)
@given(st.integers(0, 999), st.lists(st.integers(0, 6000), max_size=5))
def test_batches_and_restarts_change_no_incident(calls, seed, cuts):
    rng = np.random.default_rng(seed)
    times = calls.START + np.cumsum(rng.exponential(200, 6000))
    times += rng.choice([0, -9000, 10**9], 6000, p=[0.95, 0.049, 0.001])
    table = calls.table(times, rng.zipf(1.2, 6000).astype(str), cost=rng.random(6000))
    scores = rng.choice([0, MILD, SEVERE, 2 * SEVERE], 6000, p=[0.1, 0.6, 0.2, 0.1])
    whole = gather(calls, table, scores)
    assert len(whole[1]) > 10
    assert gather(calls, table, scores, sorted(cuts)) == whole


def test_a_flood_of_callers_neither_grows_the_state_nor_ends_an_incident(calls):
    callers = np.arange(100_000).astype(str)
    callers[[0, 1, -1]] = "victim"
    table = calls.table(calls.START + np.arange(100_000) / 100, callers, "s")
    encoded = calls.encoder().encode(table)
    incidents = Incidents(IncidentSettings(), calls.features, {})
    _, changed = incidents.update(table, encoded, scored(encoded, SEVERE), np.arange(100_000))
    assert [incident["count"] for incident in changed if incident["entity"] == "victim"] == [3]
    assert len(incidents.changed_parts()["incidents"]) < 2_000_000


@pytest.mark.parametrize("part", [b"", b"SCLU\2" + bytes(20), b"SCLU\1" + bytes(20)])
def test_damaged_state_is_refused(calls, part):
    with pytest.raises(ValueError):
        Incidents(IncidentSettings(), calls.features, {"incidents": part})
