import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from river import anomaly, metrics, preprocessing

from stream_cluster import Summariser
from stream_cluster.integrations.river import StreamClusterer

GROUPS = np.arange(2000) % 2
X = np.random.default_rng(0).standard_normal((2000, 2)) + np.outer(GROUPS, [50, 100])
RECORDS = [{"a": a, "b": b} for a, b in X.tolist()]


def taught(model, records=RECORDS):
    for x in records:
        model.learn_one(x)
    return model


def test_a_record_at_a_time_gives_what_one_batch_gives():
    model, labels, scores = StreamClusterer(k=2), [], []
    for i, x in enumerate(RECORDS):
        labels.append(model.predict_one(x))
        scores.append(model.score_one(x))
        model.learn_one(dict(reversed(x.items())) if i % 3 == 0 else x)
        if i == 1000:
            model = pickle.loads(pickle.dumps(model))
    batch = Summariser(k=2).process(X)
    assert (labels, scores) == (batch.cluster.tolist(), batch.score.tolist())
    assert (labels[0], scores[0]) == (-1, 0)
    assert model.centers[labels[-1]] == pytest.approx({"a": 50, "b": 100}, abs=0.2)


def test_it_works_in_a_pipeline_with_rivers_metrics():
    pipeline, silhouette = (
        preprocessing.StandardScaler() | StreamClusterer(k=2),
        metrics.Silhouette(),
    )
    taught(pipeline)
    agreement = metrics.AdjustedRand()
    for x, group in zip(RECORDS[:100], GROUPS, strict=False):
        agreement.update(group, pipeline.predict_one(x))
        silhouette.update(
            pipeline[0].transform_one(x), pipeline.predict_one(x), pipeline[1].centers
        )
    assert agreement.get() == 1
    assert silhouette.get() < 0.1
    assert pipeline.score_one({"a": 900, "b": -900}) > 10 * pipeline.score_one(RECORDS[0])
    assert pipeline.clone().predict_one(RECORDS[0]) == -1


def test_it_works_in_an_anomaly_filter():
    guard = taught(anomaly.ThresholdFilter(StreamClusterer(), threshold=20))
    assert guard.classify(guard.score_one({"a": 900, "b": -900}))
    assert not guard.classify(guard.score_one(RECORDS[0]))


def test_times_reach_the_summary_through_a_pipeline():
    start = datetime(2026, 3, 13, tzinfo=UTC)
    pipeline = preprocessing.StandardScaler() | StreamClusterer(half_life=timedelta(hours=1))
    for minute, x in enumerate(RECORDS[:10]):
        pipeline.learn_one(x, t=start + timedelta(minutes=minute))
    assert pipeline[1].summariser.clusters(start=start + timedelta(minutes=7)).n.sum() == 3


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        ({"a": 1}, r"features \['a'\]"),
        ({"a": 1, "b": 2, "c": 3}, "'c'"),
        ({"a": 1, "b": np.nan}, "column 1 is nan"),
        ({"a": 1, "b": "long"}, "'long', not a number"),
    ],
)
def test_a_bad_record_is_refused_and_changes_nothing(x, cause):
    model = taught(StreamClusterer(), RECORDS[:10])
    before = model.summariser.to_bytes()
    for method in model.learn_one, model.predict_one, model.score_one:
        with pytest.raises(ValueError, match=cause):
            method(x)
    assert model.summariser.to_bytes() == before


def test_a_refused_first_record_does_not_fix_the_features():
    model = StreamClusterer()
    with pytest.raises(ValueError, match="not a number"):
        model.learn_one({"name": "Ada"})
    assert list(taught(model, RECORDS[:1]).centers.values()) == RECORDS[:1]
