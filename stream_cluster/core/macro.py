"""From micro-clusters to macro-clusters: choosing k, and fitting."""

import numpy as np

from stream_cluster.core import cf, kmeans
from stream_cluster.core.arrays import Flags, Floats, Ints, Keys
from stream_cluster.core.scaling import Space
from stream_cluster.core.ward import agglomerate

MOST_AUTO, MOST_UNCLEAR, USUAL = 64, 20, 8
SKETCH = 2 * MOST_AUTO  # rows that k is chosen on
ESTABLISHED = 0.85  # the share of records that the established clusters hold


def partition(
    rows: Floats, space: Space, k: int | None, seed: int, *, effort: int, start: Keys | None = None
) -> tuple[Ints, int]:
    """Label the rows with up to k clusters, none empty, and count those. None chooses k.

    The search runs on a condensed copy, from `start` too if that has the right size. `effort` is
    how many swaps in a row may fail.
    """
    sketch = kmeans.condensed(rows, space, SKETCH if k is None else max(SKETCH, 24 * k), seed)
    keys, mass = space.centres(sketch), sketch[:, cf.N].copy()
    starts = [_ward_centres(sketch, keys, space, k)] if k is None or k <= MOST_UNCLEAR else []
    if k is not None:  # a restart of a large k seldom beats the swaps, and costs more
        tries = range(seed, seed + max(effort * 8 // max(k, 8) - 1, 1))
        starts += [keys[kmeans.seeds(keys, mass, k, draw)[0]] for draw in tries]
    if start is not None and len(start) == len(starts[-1]):
        starts.insert(0, start)
    fits = [kmeans.lloyd(keys, mass, centres) for centres in starts]
    # The earlier start wins a near tie, so that clusters do not flicker between equal answers.
    errors = np.array([fit.costs.sum() for fit in fits])
    fit = fits[int(np.argmax(errors <= 1.01 * errors.min()))]
    fit = kmeans.swapped(keys, mass, fit, effort, seed)
    if sketch is not rows:
        keys, mass = space.centres(rows), rows[:, cf.N].copy()
    labels = kmeans.lloyd(keys, mass, fit.centres, 10 * kmeans.TOLERANCE).labels
    used = np.cumsum(np.bincount(labels) > 0)
    return used[labels] - 1, int(used[-1])


def _choose_k(errors: Floats, records: float, features: int) -> int:
    """Choose from the squared errors with 1, 2, ... clusters.

    Splitting data that has no clusters left lowers the error as a steady power of k. The choice is
    the last clear elbow, where the last cluster gained lowered it by a far higher power than the
    next ones do. Clusters that overlap leave none; it is then the small k that lies farthest below
    the steady power. Failing that too, all but a featureless cloud is cut into the usual number.
    """
    logs = np.log(errors + errors[0] * 1e-12 + 1e-300)
    ks = np.arange(1, max(min(MOST_AUTO, len(errors), int(records / 4)), 1) + 1)
    gained = (logs[ks - 2] - logs[ks - 1]) / np.log(ks / np.maximum(ks - 1, 0.5))
    to_come = (logs[ks - 1] - logs[np.minimum(2 * ks, len(errors)) - 1]) / np.log(2)
    doubt = 8 * np.sqrt(ks) / records + ks / MOST_AUTO  # elbows also come by chance
    if (clear := gained > (2 + doubt) * to_come + 0.4).any():
        return int(ks[clear][-1])
    ks = ks[:MOST_UNCLEAR]
    k = int(ks[np.argmin(logs[ks - 1] + (1.2 * to_come[ks[-1] - 1] + 0.15) * np.log(ks))])
    usual = min(USUAL, len(ks))
    round_cloud = logs[0] - logs[usual - 1] <= (2 / features + 0.15) * np.log(usual)
    return k if k > 1 or round_cloud or usual < USUAL else USUAL


def _ward_centres(rows: Floats, keys: Keys, space: Space, k: int | None) -> Keys:
    """The centres at a cut of Ward's hierarchy: at k clusters, or else at the best number."""
    n, count = rows[:, cf.N].copy(), len(rows)
    merges, fellows, costs = agglomerate(keys, n, count - 1)
    within = (cf.deviations(rows) * space.stretch**2).sum()
    errors = np.cumsum(np.append(within, costs[merges]))[::-1]
    k = min(k, count) if k else _choose_k(errors, max(n.sum(), count), keys.shape[1])
    labels = np.arange(count)
    for row in merges[: count - k][::-1]:
        labels[row] = labels[fellows[row]]
    labels = np.unique(labels, return_inverse=True)[1]
    return space.centres(cf.grouped(rows, labels, k))


def largest(mass: Floats) -> Flags:
    """The largest clusters, down to the one that brings them to the established share."""
    falling = np.sort(mass)[::-1]
    return mass >= float(falling[np.searchsorted(np.cumsum(falling), ESTABLISHED * mass.sum())])
