"""Flagged records as the store keeps them.

Reasons and ids wait until an alert is shown or delivered, so that a flood stays cheap.
"""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from stream_cluster.core.summariser import Scores


def alert_rows(
    records: pa.Table,
    scores: "Scores",
    evidence: np.ndarray,
    incidents: pa.Array,
    ordinals: np.ndarray,
) -> pa.Table:
    """`ordinals` say how many records the shard had summarised before each flagged one."""
    flagged = np.flatnonzero(scores.alert)
    records, count, has = records.take(flagged), len(flagged), records.column_names
    evidence = np.ascontiguousarray(evidence, "<f8")
    blob = pa.binary(evidence[0].nbytes)
    return pa.table(
        {
            "ordinal": ordinals,
            "time": records["time"] if "time" in has else np.zeros(count),
            "caller": (records["caller"] if "caller" in has else pa.nulls(count)).cast(pa.string()),
            "incident": incidents,
            "cluster": scores.cluster[flagged],
            "score": scores.score[flagged],
            "threshold": scores.threshold[flagged],
            "record": records.to_struct_array(),
            "evidence": pa.Array.from_buffers(blob, count, [None, pa.py_buffer(evidence)]),
        }
    )
