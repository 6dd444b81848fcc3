"""What a source hands to the loop."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

REJECTS = pa.schema(
    [
        ("source", pa.string()),
        ("position", pa.int64()),
        ("reason", pa.string()),
        ("text", pa.string()),
    ]
)


@dataclass(frozen=True)
class Batch:
    """Records in the order to learn them, the rows that were refused, and how far that gets us.

    `records` has `source` and `position` (a file and its line, or a partition and its offset),
    `time` in epoch seconds unless the table has none, and a column for each field asked for.
    Calls also have `caller`, `callee`, `duration` (talk seconds), `answered`, `inbound` and
    `cost` (null where unknown).
    """

    records: pa.Table
    rejects: pa.Table
    positions: dict[str, Any]  # JSON values to store with the batch, by key; None deletes one
