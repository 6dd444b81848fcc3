"""What is normal, and how far from it a record lies.

One k-means is a gamble: a group of outliers may or may not get a centre of its own. So there are
four, from coarse to fine, a quarter of one block each. A record's score is the mean over these of
its distance from the nearest established cluster, in that cluster's own spreads.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_cluster.core import cf, kmeans, macro, threshold
from stream_cluster.core.arrays import Flags, Floats, Ints, Keys
from stream_cluster.core.jit import bare_kernel, inner_kernel
from stream_cluster.core.scaling import Space, write_keys
from stream_cluster.core.vector import LANE_BITS, LANES, distance_of, measure, packed

VIEWS = 4, 8, 16, 16  # the k of each
WIDTH = LANES // len(VIEWS)
SKETCH = 512  # rows that the views are fitted on
SMALLEST = 0.002  # the least share of traffic that makes a small cluster familiar
GROWTH = 3  # a cluster is new if its share is this many times what it was
_BARRED = 2**31 - 1


class Normal(NamedTuple):
    """Each table has a row for each lane."""

    centre: Floats  # the space that it was fitted in
    stretch: Floats
    means: Floats
    spreads: Floats
    established: Flags
    familiar: Flags  # established, or small but as common as it has long been


def fit(
    sketch: Floats, past: Floats, space: Space, least: Floats, weights: Floats, seed: int
) -> tuple[Normal, bool]:
    """Fit to recent traffic. Also says whether too much of it is new to be an attack.

    Else no cluster that is new since `past` counts, so an attack cannot teach that it is normal.
    """
    keys, shares = space.keys(cf.means(sketch)), sketch[:, cf.N] / sketch[:, cf.N].sum()
    past_keys, past_shares = space.keys(cf.means(past)), past[:, cf.N] / past[:, cf.N].sum()
    clusters, were = cf.table(LANES, keys.shape[1]), np.zeros(LANES)
    for view, k in enumerate(VIEWS):
        start = keys[kmeans.seeds(keys, shares, k, seed * len(VIEWS) + view)[0]]
        found = kmeans.lloyd(keys, shares, start, 10 * kmeans.TOLERANCE)
        cf.add_rows(clusters, sketch, found.labels + view * WIDTH)
        lanes = kmeans.assign(past_keys, found.centres)[0] + view * WIDTH
        were += np.bincount(lanes, past_shares, LANES)

    n = clusters[:, cf.N]
    share = n / sketch[:, cf.N].sum()
    new = share > GROWTH * were
    moved = bool(share[new].sum() / len(VIEWS) > 1 - macro.ESTABLISHED)
    counted = (n if moved else n * ~new).reshape(-1, WIDTH)
    established = np.array([macro.largest(view) for view in counted]) & (counted > 0)
    familiar = established.ravel() | ((counted.ravel() > 0) & (share >= SMALLEST))

    # Each cluster's shape is drawn halfway to the common one, and scattered strays excuse nothing.
    own = (cf.deviations(clusters) / np.where(n > 0, n, 1)[:, None]).reshape(len(VIEWS), WIDTH, -1)
    mass = (counted * established)[..., None]
    common = (own * mass).sum(1, keepdims=True) / np.maximum(mass.sum(1, keepdims=True), 1e-300)
    variances = (np.where(mass > 0, own, np.minimum(own, 7 * common)) + common) / 2
    spreads = np.sqrt(variances.reshape(LANES, -1) + (least / space.stretch) ** 2) / weights
    means = cf.means(clusters).copy()
    return Normal(*space, means, spreads, established.ravel(), familiar), moved


class Scorer:
    """A model of normal and the macro-centroids, laid out for the vector code."""

    def __init__(self, normal: Normal, centroids: Floats) -> None:
        self.normal, self._space = normal, Space(normal.centre, normal.stretch)
        stretch = np.minimum(1 / (normal.spreads * normal.stretch), 1e15).astype(np.float32)
        self._blocks = (
            packed(self._space.keys(centroids), np.inf),
            packed(self._space.keys(normal.means), np.inf)[0],
            packed(stretch, 1.0)[0],
        )
        self._bars = np.where([normal.established, normal.familiar], 0, _BARRED).astype(np.int32)

    def __call__(self, X: Floats, tally: Floats) -> tuple[Ints, Ints, Floats, Floats]:
        """Each record's macro-cluster, the lane it is measured from, and its distances from the
        established and from the familiar clusters. The last are also counted in `tally`."""
        found, distances = np.empty((2, len(X)), np.int64), np.empty((2, len(X)))
        room = np.empty((256, X.shape[1]), np.float32), np.empty(LANES, np.int32)
        _score(self._space, *self._blocks, self._bars, *room, X, found, distances, tally)
        return found[0], found[1], distances[0], distances[1]


@inner_kernel
def _mean_distance(matches: Ints, bars: Ints) -> tuple[float, int]:
    total, best = np.float32(0), np.int32(0)
    for view in range(len(VIEWS)):
        best = np.int32(_BARRED)
        for lane in range(WIDTH):
            best = min(best, np.int32(matches[view * WIDTH + lane] | bars[view * WIDTH + lane]))
        total += math.sqrt(distance_of(min(best, np.int32(0x7F000000))))  # finite
    return float(total) / len(VIEWS), int(best & LANE_BITS)


@bare_kernel
def _score(
    space: Space,
    centroids: Keys,
    means: Keys,
    stretch: Keys,
    bars: Ints,
    keys: Keys,
    matches: Ints,
    X: Floats,
    found: Ints,
    distances: Floats,
    tally: Floats,
) -> None:
    for first in range(0, len(X), len(keys)):
        write_keys(space, X[first : first + len(keys)], keys)
        for i in range(first, min(first + len(keys), len(X))):
            found[0, i] = kmeans.nearest_centre(centroids, keys[i - first])[0]
            measure(means, keys[i - first], stretch, matches)
            distances[0, i], found[1, i] = _mean_distance(matches, bars[0])
            distances[1, i] = _mean_distance(matches, bars[1])[0]
            tally[threshold.bin_of(distances[1, i])] += 1
