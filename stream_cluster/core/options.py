"""A summariser's options, checked once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

MOST_FEATURES = 4096
MOST_MICRO_CLUSTERS = 1_000_000


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def positive(name: str, value: Any, below: float = 1e50) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < below:
        raise ValueError(f"{name} must be a number above 0 and below {below:g}, not {value!r}")
    return float(value)


def cluster_count(k: Any) -> int | Literal["auto"]:
    return "auto" if isinstance(k, str) and k == "auto" else whole('k, unless "auto",', k, 1)


@dataclass
class Options:
    k: int | Literal["auto"]
    max_micro_clusters: int
    scale: bool
    alert_rate: float
    half_life: float | None
    seed: int
    interval: int
    refresh_every: int | None
    units: Sequence[float | None] | None
    feature_weights: Sequence[float] | None

    def __post_init__(self) -> None:
        self.k = cluster_count(self.k)
        self.max_micro_clusters = whole(
            "max_micro_clusters", self.max_micro_clusters, 2, MOST_MICRO_CLUSTERS
        )
        self.scale = bool(self.scale)
        self.alert_rate = positive("alert_rate", self.alert_rate, 0.5)
        self.seed = whole("seed", self.seed, 0, 2**32 - 1)
        interval: Any = self.interval
        if isinstance(interval, float) and interval.is_integer():  # from a timedelta
            interval = int(interval)
        self.interval = whole("interval, in seconds,", interval, 1, 10**9)
        if self.half_life is not None:
            self.half_life = positive("half_life", self.half_life)
        if self.refresh_every is not None:
            self.refresh_every = whole("refresh_every", self.refresh_every, 1)
        if self.units is not None:
            self.units = [u if u is None else positive("each of units", u) for u in self.units]
        if self.feature_weights is not None:
            weights = self.feature_weights
            self.feature_weights = [positive("each of feature_weights", w, 1e6) for w in weights]
