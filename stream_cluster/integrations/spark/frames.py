"""A Spark DataFrame as one summary."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, TaskContext
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame

from stream_cluster.core.summariser import Summariser

FAN_IN = 16  # the most summaries that one process merges


def summarise(
    frame: DataFrame,
    features: str | Sequence[str] | None = None,
    *,
    time: str | None = None,
    weight: str | None = None,
    **options: Any,
) -> Summariser:
    """Summarise each partition in one pass, and merge the summaries in partition order.

    A task's only effect is its result, so one that Spark retries counts nothing twice.

    Args:
        features: Numeric columns, or one column of arrays or MLlib vectors. By default, all
            but `time` and `weight`.
        time: A column of timestamps or epoch seconds.
        weight: A column of weights.
        options: Those of `Summariser`.
    """
    empty = Summariser(**options).to_bytes()
    if features is None:
        features = [name for name in frame.columns if name not in (time, weight)]
    names = [features] if isinstance(features, str) else list(features)
    # By position, since mapInArrow cannot pass a name that has a dot.
    columns = [
        _feature(frame, n, alone=len(names) == 1).alias(f"x{i}") for i, n in enumerate(names)
    ]
    if time is not None:
        columns.append(_column(frame, time).cast("timestamp").cast("double").alias("times"))
    if weight is not None:
        columns.append(_column(frame, weight).cast("double").alias("weights"))
    learn = partial(_learn, empty, names)
    shards: RDD[Any] = frame.select(columns).mapInArrow(learn, "place long, state binary").rdd
    while (count := shards.getNumPartitions()) > FAN_IN:
        groups = shards.groupBy(lambda shard: shard[0] // FAN_IN, -(-count // FAN_IN), int)
        shards = groups.mapValues(lambda group: _merged(empty, group).to_bytes())
    return _merged(empty, shards.collect())


def _column(frame: DataFrame, name: str) -> Column:
    """Spark would read a dot in the name as a path into a struct."""
    return frame["`{}`".format(name.replace("`", "``"))]


def _feature(frame: DataFrame, name: str, *, alone: bool) -> Column:
    column = _column(frame, name)
    kind = frame.select(column).schema[0].dataType
    if alone and isinstance(kind, VectorUDT):
        return vector_to_array(column)
    return column.cast("array<double>" if alone and kind.typeName() == "array" else "double")


def _learn(
    empty: bytes, names: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    summariser = Summariser.from_bytes(empty)
    for batch in filter(len, batches):
        X = pa.record_batch(batch.columns[: len(names)], names)
        summariser.learn(
            _matrix(X), **{name: batch[name] for name in batch.column_names[len(names) :]}
        )
    task = TaskContext.get()
    assert task is not None
    yield pa.record_batch({"place": [task.partitionId()], "state": [summariser.to_bytes()]})


def _matrix(batch: pa.RecordBatch) -> Any:
    rows = batch.column(0)
    if not pa.types.is_list(rows.type):
        return batch
    if rows.null_count or len(pc.unique(rows.value_lengths())) > 1:
        raise ValueError(f"every row of {batch.column_names[0]} must hold equally many numbers")
    return rows.flatten().to_numpy(zero_copy_only=False).reshape(len(rows), -1)


def _merged(empty: bytes, shards: Iterable[tuple[Any, ...]]) -> Summariser:
    """The result depends on the order, which Spark does not keep."""
    summarisers = (Summariser.from_bytes(bytes(state)) for _, state in sorted(shards))
    whole = next(summarisers, None) or Summariser.from_bytes(empty)
    for summariser in summarisers:
        whole.merge(summariser)
    return whole
