"""Write made-up calls as CSV, JSON Lines or Parquet, a table at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from stream_cluster.errors import Failure, UsageError
from stream_cluster.synthetic.calls import Calls

SUFFIXES = (".csv", ".jsonl", ".parquet")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(
            f"Cannot tell how to write {path}. End its name with .csv, .jsonl or .parquet."
        )


def as_table(calls: Calls, epoch: int) -> pa.Table:
    return pa.table(
        {
            "start": pa.array(calls["start"] + epoch, pa.timestamp("s", "UTC")),
            "caller": _dialled(calls["caller"]),
            "callee": _dialled(calls["callee"]),
            "duration": calls["duration"],
            "answered": calls["duration"] > 0,
            "direction": pc.if_else(calls["inbound"], "inbound", "outbound"),
            "cost": pa.array(np.round(calls["cost"], 4), from_pandas=True),
        }
    )


def write(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    suffix = path.suffix.lower()
    try:
        with path.open("wb") as file:
            if suffix == ".parquet":
                with pyarrow.parquet.ParquetWriter(file, schema) as writer:
                    for table in tables:
                        writer.write_table(table)
                return
            if suffix == ".csv":
                file.write(",".join(schema.names).encode() + b"\n")
            for table in tables:
                lines = _lines(table, as_json=suffix == ".jsonl")
                whole = pa.ListArray.from_arrays([0, len(lines)], lines.combine_chunks())
                file.write(pc.binary_join(whole, "")[0].as_buffer())
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def _dialled(numbers: Any) -> pa.Array:
    text = pc.binary_join_element_wise("+", pa.array(numbers).cast(pa.string()), "")
    return pc.if_else(numbers == 0, "", text)


def _lines(table: pa.Table, as_json: bool) -> pa.ChunkedArray:
    """No value that we make needs escaping."""
    pieces = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        quote = '"' * (as_json and column.type not in (pa.int64(), pa.float64(), pa.bool_()))
        if pa.types.is_timestamp(column.type):
            plain = column.cast(pa.timestamp("s")).cast(pa.string())
            column = pc.binary_join_element_wise(
                pc.binary_replace_slice(plain, 10, 11, "T"), "Z", ""
            )
        text = column.cast(pa.string()).fill_null("null" if as_json else "")
        pieces += [f'"{name}":{quote}' if as_json else "", text, quote + ","]
    pieces[0], pieces[-1] = "{" * as_json + pieces[0], pieces[-1][:-1] + "}" * as_json + "\n"
    return pc.binary_join_element_wise(*pieces, "")
