"""One pass over labelled data in file order, against the true centroids; and memory on the way."""

import resource

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min as nearest

from benchmarks.common import blobs, claim, labelled, show
from stream_cluster import Summariser


def quality(name, scale):
    X, labels = labelled(name)
    true = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])
    summariser = Summariser(k=len(true), scale=scale)
    summariser.learn(X)
    found = summariser.clusters().centroids
    missed = max(len(true) - len(set(nearest(a, b)[0])) for a, b in [(true, found), (found, true)])
    error = (nearest(X, found)[1] ** 2).sum() / (nearest(X, true)[1] ** 2).sum()
    return name, scale, len(true), missed, f"{error:.3f}", len(summariser.clusters("auto"))


def peak_memory():
    summariser, batch, peaks = Summariser(), blobs(1_000_000, 8), []
    for million in range(100):
        summariser.learn(batch, million * 600 + np.arange(len(batch)) * 600 / len(batch))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return [(peaks[9] // 1024, peaks[99] // 1024, peaks[99] / peaks[9])]


def main():
    memory = peak_memory()
    show("Peak memory, with times", ["MB at 10M records", "at 100M", "ratio"], memory)
    claim("memory at 100M records over 10M", memory[0][2], "<=", 1.1)
    names = "birch1", "birch2", "s1", "unbalance"
    rows = [quality(name, scale) for scale in (False, True) for name in names]
    for scale, some in ("unscaled", rows[:4]), ("scaled", rows[4:]):
        claim(f"true clusters missed, {scale}", sum(row[3] for row in some), "<=", 0)
        worst = max(float(row[4]) for row in some)
        claim(f"error over the true centroids', worst set, {scale}", worst, "<=", 1.02)
    header = "data", "scale", "true k", "centroid index", "error over the true centroids'", "auto k"
    show("Macro-clusters", header, rows)


if __name__ == "__main__":
    main()
