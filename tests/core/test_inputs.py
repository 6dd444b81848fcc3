"""What callers may pass, and what they are told when they pass something else."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from streams import blobs

from stream_cluster import Summariser

NOON = datetime(2026, 3, 13, 12, tzinfo=UTC)


@pytest.mark.parametrize("method", ["learn", "process"])
@pytest.mark.parametrize(
    ("X", "times", "message"),
    [
        ([[1, 1], [2, 2], [3, 1e308], [-1e308, 4]], None, r"row 2, column 1 is 1e\+308"),
        ([[1, 1], [np.nan, 1]], None, "row 1, column 0 is nan"),
        ([[1, -np.inf]], None, "row 0, column 1 is -inf"),
        ([[1, 1], [1, "abc"]], None, "row 1, column 1 is 'abc', not a number"),
        (pd.DataFrame({"a": [1, 1], "b": [1, None]}), None, r"row 1, column 1 \(b\)"),
        (np.ma.masked_equal([[1, 2]], 2), None, "row 0, column 1 is nan"),
        (pd.DataFrame({"a": [1], "b": [NOON]}), None, "Pass times as"),
        ([[1, 2, 3]], None, "3 columns, not 2"),
        ([[1, 2], [3]], None, "table of numbers"),
        ([1, 2], None, r"one record as \[x\]"),
        ([[1, 2]], [1, 2], "one value for each of 1 rows"),
        ([[1, 2]], [1.7e12], "not milliseconds"),
        ([[1, 2]], np.array(["NaT"], "datetime64[s]"), "row 0 of times"),
        ([[1, 2]], ["soon"], "epoch seconds"),
        ([[1, 2]], [None], "epoch seconds"),
    ],
)
def test_a_bad_batch_is_named_and_changes_nothing(method, X, times, message):
    s = Summariser()
    s.learn([[1, 2]])
    before = s.to_bytes()
    with pytest.raises(ValueError, match=message):
        getattr(s, method)(X, times)
    assert s.to_bytes() == before


@pytest.mark.parametrize("weight", [-1, np.nan, 1e99])
def test_a_bad_weight_is_named(weight):
    with pytest.raises(ValueError, match="row 1 of weights"):
        Summariser().learn([[1], [2]], weights=[1, weight])


@pytest.mark.parametrize(
    "option",
    [
        {"k": 0},
        {"k": "many"},
        {"max_micro_clusters": 1},
        {"alert_rate": 0.7},
        {"half_life": -1},
        {"interval": 0.5},
        {"seed": None},
        {"units": [0]},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Summariser(**option)


def test_every_kind_of_array_gives_the_same_clusters():
    X = blobs([(0, 0), (90, 90)], 600).round()
    kinds = X.tolist(), X.astype(int), X.astype("f4"), np.asfortranarray(X), X.repeat(2, 0)[::2]
    found = []
    for given in [X, *kinds, pd.DataFrame(X), pa.table({"a": X[:, 0], "b": X[:, 1]})]:
        s = Summariser()
        s.learn(given)
        found.append(s.clusters().centroids)
    assert all(np.array_equal(centroids, found[0]) for centroids in found)


def test_columns_are_matched_by_name():
    s = Summariser(k=1)
    s.learn(pd.DataFrame({"seconds": [60], "euros": [2]}))
    s = Summariser.from_bytes(s.to_bytes())
    s.learn(pd.DataFrame({"euros": [4], "seconds": [80]}))
    assert s.clusters().centroids.tolist() == [[70, 3]]
    with pytest.raises(ValueError, match="minutes"):
        s.learn(pd.DataFrame({"minutes": [1], "euros": [2]}))


@pytest.mark.parametrize(
    "times",
    [
        [NOON.timestamp()],
        NOON,
        ["2026-03-13T13:00+01:00"],
        np.array([int(NOON.timestamp()) // 60], "timedelta64[m]"),
        [NOON.replace(tzinfo=None)],
        [NOON.astimezone(timezone(timedelta(hours=2)))],
        np.array(["2026-03-13T12:00"], "datetime64[ns]"),
        np.array(["2026-03-13T12"], "datetime64[h]"),
        pd.Series([NOON]).dt.tz_convert("Asia/Tokyo"),
        pd.DatetimeIndex([NOON]),
    ],
)
def test_every_kind_of_time_is_the_same_instant(times):
    s = Summariser()
    s.learn([[1]], times)
    assert s.clusters().start == NOON


def test_an_empty_batch_does_nothing():
    s = Summariser()
    s.learn([])
    assert len(s.process(np.empty((0, 3))).score) == 0
    assert s.to_bytes() == Summariser().to_bytes()
