"""The scikit-learn and River layers beside those libraries' own stream clusterers."""

import numpy as np
from river.cluster import CluStream
from sklearn.cluster import Birch, KMeans

from benchmarks.common import blobs, claim, fastest, show
from stream_cluster.integrations.river import StreamClusterer
from stream_cluster.integrations.sklearn import StreamKMeans

K, FEATURES = 20, 8
ROWS, RECORDS = 500_000, 10_000
THRESHOLD = 2.2  # gives Birch about as many micro-clusters as our default budget


def squared_error(X: np.ndarray, labels: np.ndarray) -> float:
    return sum(X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in np.unique(labels))


def scikit_learn() -> None:
    X = blobs(ROWS, FEATURES)
    birch = Birch(threshold=THRESHOLD, n_clusters=K)
    [theirs] = fastest(lambda: birch.fit(X), rounds=1)
    ours = StreamKMeans(K, max_micro_clusters=len(birch.subcluster_centers_)).fit(X)
    kmeans = KMeans(K, random_state=0)
    own, exact = fastest(lambda: ours.fit(X), lambda: kmeans.fit(X))
    claim("StreamKMeans.fit over Birch", theirs / own, ">=", 50)
    error = squared_error(X, ours.labels_)
    show(
        f"fit, labels included: {ROWS:,} rows of {FEATURES} features, k = {K}",
        ["Estimator", "Micro-clusters", "Seconds", "Time / ours", "Squared error / ours"],
        [
            [name, micro, seconds, seconds / own, squared_error(X, model.labels_) / error]
            for name, model, micro, seconds in [
                ("StreamKMeans", ours, len(ours.summariser_.micro_clusters()), own),
                ("Birch", birch, len(birch.subcluster_centers_), theirs),
                ("KMeans", kmeans, "", exact),
            ]
        ],
    )


def river() -> None:
    records = [dict(enumerate(row)) for row in blobs(RECORDS, FEATURES).tolist()]

    def run(model: CluStream | StreamClusterer, predict: bool) -> None:
        for x in records:
            model.learn_one(x)
            if predict:
                model.predict_one(x)

    run(StreamClusterer(K), True)  # loads the kernels
    rows = []
    for name, predict in ("learn_one", False), ("learn_one, predict_one", True):
        ours, theirs = fastest(
            lambda predict=predict: run(StreamClusterer(K), predict),
            lambda predict=predict: run(CluStream(K, seed=0), predict),
            rounds=2,
        )
        claim(f"River adapter over CluStream, {name}", theirs / ours, ">=", 20)
        rows.append([name, f"{RECORDS / ours:,.0f}", f"{RECORDS / theirs:,.0f}", theirs / ours])
    show(
        f"A record at a time: {RECORDS:,} records of {FEATURES} features, k = {K}, default budgets",
        ["For each record", "StreamClusterer, records/s", "CluStream, records/s", "Ratio"],
        rows,
    )


if __name__ == "__main__":
    scikit_learn()
    river()
