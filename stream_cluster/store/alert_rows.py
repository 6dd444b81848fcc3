"""Flagged records as the store keeps them, made a column at a time.

Reasons and ids wait until an alert is shown or delivered, so that a flood stays cheap.
"""

import json
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
            "record": _as_json(records),
            "evidence": pa.Array.from_buffers(blob, count, [None, pa.py_buffer(evidence)]),
        }
    )


def _as_json(records: pa.Table) -> pa.ChunkedArray:
    """Control characters are left unescaped, which `json.loads(strict=False)` accepts."""
    pieces: list[object] = []
    for name, column in zip(records.column_names, records.columns, strict=True):
        text = column.cast(pa.string())
        if pa.types.is_floating(column.type):
            text = pc.if_else(pc.is_finite(column), text, None)
        elif not pa.types.is_primitive(column.type):
            for character, escaped in ("\\", "\\\\"), ('"', '\\"'):
                text = pc.replace_substring(text, character, escaped)
            text = pc.binary_join_element_wise('"', text, '"', "")
        pieces += [f"{',' if pieces else '{'}{json.dumps(name)}:", text.fill_null("null")]
    return pc.binary_join_element_wise(*pieces, "}", "")
