import numpy as np
import pytest

from stream_cluster import Summariser

pytest.importorskip("pyspark")
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

from stream_cluster.integrations.spark import frames, summarise

START, ROWS, NAMES = 1_773_360_000, 40_000, ["a", "b", "c"]


@pytest.fixture(scope="module")
def frame(spark):
    """Twelve blobs, a row a second, in six partitions of which the first and the last are empty."""
    ids = spark.range(-ROWS // 4, ROWS + ROWS // 4, 1, 6).where(
        f"id + 0 * rand(0) between 0 and {ROWS - 1}"
    )
    assert ids.select(F.spark_partition_id()).distinct().count() == 4
    blobs = (f"hash(id % 12, {i}) / 2e8 + randn({i}) as {name}" for i, name in enumerate(NAMES))
    return ids.selectExpr(*blobs, f"timestamp_seconds({START} + id) as at")


def squared_error(summariser, X):
    return ((X[:, None] - summariser.clusters().centroids) ** 2).sum(axis=2).min(axis=1).sum()


def assert_as_in_one_process(summariser, frame):
    X = np.asarray(frame.select(NAMES).toArrow())
    alone = Summariser(k=12, scale=False)
    alone.learn(X, START + np.arange(ROWS))
    ours, theirs = summariser.micro_clusters(), alone.micro_clusters()
    assert ours.n.sum() == theirs.n.sum() == ROWS
    for sums in "linear_sum", "squared_sum":
        expected = getattr(theirs, sums).sum(axis=0)
        assert getattr(ours, sums).sum(axis=0) == pytest.approx(expected, rel=1e-10)
    assert squared_error(summariser, X) == pytest.approx(squared_error(alone, X), rel=0.02)
    assert summariser.clusters(start=START + 39_600).n.sum() == 400


def test_a_task_that_fails_midway_counts_nothing_twice(frame, tmp_path):
    def fail_once(batches):
        task = TaskContext.get()
        for number, batch in enumerate(batches):
            if (task.partitionId(), task.attemptNumber(), number) == (2, 0, 3):
                (tmp_path / "failed").touch()
                raise OSError("a disk went away")
            yield batch

    shaky = frame.mapInArrow(fail_once, frame.schema)
    summariser = summarise(shaky, time="at", k=12, scale=False)
    assert (tmp_path / "failed").exists()
    assert_as_in_one_process(summariser, frame)
    assert summariser.feature_names == NAMES
    assert summariser.to_bytes() == summarise(frame, time="at", k=12, scale=False).to_bytes()


def test_many_partitions_merge_in_stages(frame, monkeypatch):
    monkeypatch.setattr(frames, "FAN_IN", 4)
    assert_as_in_one_process(summarise(frame, NAMES, time="at", k=12, scale=False), frame)


@pytest.mark.parametrize("pack", [lambda array: array, array_to_vector], ids=["array", "vector"])
def test_features_may_be_one_column_and_rows_may_have_weights(spark, pack):
    rows = spark.range(0, 4, 1, 1).select(pack(F.array("id", 2 * F.col("id"))).alias("x.y"), "id")
    micro = summarise(rows, "x.y", weight="id").micro_clusters()
    assert (micro.n.sum(), micro.linear_sum.sum(axis=0).tolist()) == (6, [14, 28])


def test_a_frame_without_rows_gives_an_empty_summariser(spark):
    summariser = summarise(spark.range(0, 0, 1, 1), k=3)
    assert (summariser.status()["records"], summariser.options.k) == (0, 3)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("nullif(id, 1)", r"row 1, column 0 \(x\) is nan"),
        ("sequence(0, id)", "every row of x must hold equally many"),
    ],
)
def test_a_bad_value_is_named(spark, column, cause):
    with pytest.raises(PythonException, match=cause):
        summarise(spark.range(0, 3, 1, 1).select(F.expr(column).alias("x")))
