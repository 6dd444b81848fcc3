"""Traffic per cluster over time, estimated from the times that micro-clusters keep."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stream_cluster.times import rfc3339, seconds

if TYPE_CHECKING:
    from stream_cluster.core.summariser import Clusters

Floats = NDArray[np.float64]

MOST_STEPS = 150
_STEPS = [seconds(step) for step in "1s 5s 15s 1m 5m 15m 30m 1h 3h 6h 12h 1d 2d 1w".split()]  # noqa: SIM905
_FEW = 0.005  # the share of records at either end that a broken clock may have stamped


def timeline(found: "Clusters") -> dict[str, Any] | None:
    """`counts` has a list for each cluster, which with its `outside` adds up to its `n`."""
    micro = found.micro
    if not len(micro) or found.start is None or found.end is None:
        return None
    # Each micro-cluster is spread evenly over the stretch that has its mean and spread of time.
    mean, latest = micro.time_mean, micro.last_seen
    reach = np.minimum(latest - mean, mean - found.start.timestamp())
    reach = np.clip(reach, 0, math.sqrt(3) * micro.time_spread)
    last = np.clip(mean + reach, found.start.timestamp(), latest)
    first = np.clip(mean - reach, found.start.timestamp(), last)
    edges = _edges(*_extent(first, last, micro.n))
    width = np.maximum(last - first, 1e-9)
    shares = (np.clip((edge - first) / width, 0, 1) for edge in edges)
    before = [np.bincount(found.labels, micro.n * share, len(found)) for share in shares]
    # Rounding the running totals, not the steps, loses no record.
    counts = np.diff(np.rint(before), axis=0).T.astype(np.int64)
    return {
        "from": rfc3339(edges[0]),
        "step": edges[1] - edges[0],
        "counts": counts.tolist(),
        "outside": (np.rint(found.n).astype(np.int64) - counts.sum(axis=1)).tolist(),
    }


def _extent(first: Floats, last: Floats, n: Floats) -> tuple[float, float]:
    """The stretch to show: all of it, but for a few records that lie far from the rest."""
    opens = np.quantile(first, _FEW, weights=n, method="inverted_cdf")
    closes = np.quantile(last, 1 - _FEW, weights=n, method="inverted_cdf")
    far = max(2 * (closes - opens), seconds("1d"))
    return float(first[first >= opens - far].min()), float(last[last <= closes + far].max())


def _edges(start: float, end: float) -> list[float]:
    least = (end - start) / (MOST_STEPS - 2)
    step = next((s for s in _STEPS if s >= least), math.ceil(least / _STEPS[-1]) * _STEPS[-1])
    return [step * i for i in range(math.floor(start / step), math.floor(end / step) + 2)]
