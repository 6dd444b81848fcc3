"""How well one `process` pass ranks labelled outliers, beside two dedicated detectors."""

import numpy as np
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks.common import DATA, claim, show
from stream_cluster import Summariser


def data_sets():
    for path in sorted((DATA / "outliers").glob("*.npz")):
        data = np.load(path)
        order = np.random.default_rng(0).permutation(len(data["y"]))[:60_000]
        yield path.stem, data["X"][order].astype(float), data["y"][order]


def half_space_trees(X):
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    scores = []
    for row in X.tolist():
        record = dict(enumerate(row))
        scores.append(model.score_one(record))
        model.learn_one(record)
    return np.array(scores)


def isolation_forest(X):
    return -IsolationForest(random_state=0).fit(X[: len(X) // 2]).score_samples(X)


def main():
    rows = []
    for name, X, y in data_sets():
        half = len(X) // 2
        ours = [Summariser(seed=seed).process(X).score for seed in range(10)]
        scores = [*ours, half_space_trees(X), isolation_forest(X)]
        aucs = [roc_auc_score(y[half:], score[half:]) for score in scores]
        rows.append([name, aucs[0], np.mean(aucs[:10]), *aucs[10:]])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    claim("mean ROC AUC on eight outlier sets", rows[-1][1], ">=", 0.91)
    header = "data", "stream-cluster", "mean of 10 seeds", "Half-Space Trees", "Isolation Forest"
    show("ROC AUC over the second half", header, rows)


if __name__ == "__main__":
    main()
