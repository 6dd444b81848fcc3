"""From micro-clusters to macro-clusters: choosing k, and fitting."""

import numpy as np

from stream_cluster.core import cf, kmeans
from stream_cluster.core.arrays import Flags, Floats, Ints, Keys
from stream_cluster.core.scaling import Space
from stream_cluster.core.ward import agglomerate

MOST_AUTO = 64
SKETCH = 2 * MOST_AUTO  # rows that k is chosen on
PARSIMONY = 0.1  # added to the power, so that a near tie goes to fewer clusters
ESTABLISHED = 0.85  # the share of records that the established clusters hold


def partition(
    rows: Floats, space: Space, k: int | None, seed: int, *, effort: int, start: Keys | None = None
) -> tuple[Ints, int]:
    """Label the rows with up to k clusters, none empty, and count those. None chooses k.

    The search runs on a condensed copy, from `start` too if that has the right size. `effort` is
    how many swaps in a row may fail.
    """
    sketch = kmeans.condensed(rows, space, SKETCH if k is None else max(SKETCH, 24 * k), seed)
    keys, mass = space.keys(cf.means(sketch)), sketch[:, cf.N].copy()
    if k is None:
        starts = [_auto_centres(sketch, keys, space)]
    else:
        tries = range(seed, seed + 1 + effort // 4)
        starts = [keys[kmeans.seeds(keys, mass, k, draw)[0]] for draw in tries]
    if start is not None and len(start) == len(starts[0]):
        starts.insert(0, start)
    fits = [kmeans.lloyd(keys, mass, centres) for centres in starts]
    # The earlier start wins a near tie, so that clusters do not flicker between equal answers.
    errors = np.array([fit.costs.sum() for fit in fits])
    fit = fits[int(np.argmax(errors <= 1.01 * errors.min()))]
    fit = kmeans.swapped(keys, mass, fit, effort, seed)
    if sketch is not rows:
        keys, mass = space.keys(cf.means(rows)), rows[:, cf.N].copy()
    labels = kmeans.lloyd(keys, mass, fit.centres, 10 * kmeans.TOLERANCE).labels
    used = np.cumsum(np.bincount(labels) > 0)
    return used[labels] - 1, int(used[-1])


def _auto_centres(rows: Floats, keys: Keys, space: Space) -> Keys:
    """Cut Ward's hierarchy where the error is lowest for the number of clusters spent.

    Splitting data that has no clusters left lowers the error as a power of k. That power is read
    off the fine end of the hierarchy, and the cut is where the error lies farthest below it.
    """
    n, count = rows[:, cf.N].copy(), len(rows)
    merges, fellows, costs = agglomerate(keys, n, count - 1)
    within = (cf.deviations(rows) * space.stretch**2).sum()
    errors = np.cumsum([within, *costs[merges]])[::-1]  # for k = 1, 2, ...
    records = max(n.sum(), count)
    # Among few records, error also falls just because each cluster holds fewer of them.
    crowding = 2 * np.log(records - np.arange(count))
    errors = np.log(errors + errors[0] * 1e-12 + 1e-300) - crowding
    most = max(1, min(MOST_AUTO, count, int(records / 3)))
    fine = max(1, min(count, int(records / 2)))
    power = (errors[(fine - 1) // 2] - errors[fine - 1]) / np.log(2)
    penalty = min(1.2 * power + PARSIMONY, 2.4) * np.log(np.arange(1, most + 1))
    k = int(np.argmin(errors[:most] + penalty)) + 1
    labels = np.arange(count)
    for row in merges[: count - k][::-1]:
        labels[row] = labels[fellows[row]]
    labels = np.unique(labels, return_inverse=True)[1]
    return space.keys(cf.means(cf.grouped(rows, labels, k)))


def largest(mass: Floats) -> Flags:
    """The largest clusters, down to the one that brings them to the established share."""
    falling = np.sort(mass)[::-1]
    return mass >= falling[np.searchsorted(np.cumsum(falling), ESTABLISHED * mass.sum())]
