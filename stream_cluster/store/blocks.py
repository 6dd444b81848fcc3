"""Alerts and rejects, kept as Arrow blocks: a database row for each would be slow in a flood.

A block's row says which times it covers, and `mentions` which callers and incidents, so a query
opens few blocks.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from stream_cluster.store import schema

SIZE = 500  # rows, at most
_PACKING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)

Item = dict[str, Any]


@dataclass(frozen=True)
class Filter:
    """Which alerts, incidents or rejects are wanted. `end` is excluded."""

    start: float | None = None
    end: float | None = None
    caller: str | None = None
    incident: str | None = None
    after: tuple[float, int] | None = None  # the `time` and `seq` of the last item already seen

    def overlaps(self, table: sa.Table) -> sa.ColumnElement[bool]:
        starts = sa.true() if self.start is None else table.c["last"] >= self.start
        return starts & (sa.true() if self.end is None else table.c["first"] < self.end)

    def mentions(self) -> sa.Select[*tuple[Any, ...]]:
        query, mention = sa.select(schema.mentions), schema.mentions.c
        if self.incident is not None:
            query = query.where(mention.incident == schema.storable(self.incident))
        if self.caller is not None:
            # Not LIKE, which ignores case in SQLite.
            others = sa.func.replace(mention.callers, _listed([self.caller]), "")
            query = query.where(others != mention.callers)
        return query

    @property
    def named(self) -> dict[str, str]:
        given = {"caller": self.caller, "incident": self.incident}
        return {key: text for key, text in given.items() if text is not None}


class Block:
    def __init__(self, row: sa.RowMapping) -> None:
        self.seq = row["seq"]
        self.rows = pa.ipc.open_stream(row["data"]).read_all()
        self.rows.validate(full=True)
        timed = "time" in self.rows.column_names  # rejects share their block's
        self.times = self.rows["time"].to_pylist() if timed else [row["last"]] * len(self.rows)

    def find(self, wanted: Filter) -> list[tuple[float, int]]:
        """The `time` and `seq` of each wanted item."""
        keys = list(zip(self.times, range(self.seq * SIZE, (self.seq + 1) * SIZE), strict=False))
        for name, text in wanted.named.items():
            values = self.rows[name].to_pylist()
            keys = [key for key in keys if values[key[1] % SIZE] == text]
        return [
            key
            for key in keys
            if (wanted.start is None or key[0] >= wanted.start)
            and (wanted.end is None or key[0] < wanted.end)
            and (wanted.after is None or key < wanted.after)
        ]

    def item(self, time: float, seq: int) -> Item:
        return {**self.rows.slice(seq % SIZE, 1).to_pylist()[0], "time": time, "seq": seq}


def add(
    connection: sa.Connection, table: sa.Table, shard: str, rows: pa.Table, time: float = 0
) -> None:
    """`time` stands for rows that have none."""
    insert = sa.insert(table).returning(table.c.seq)
    for start in range(0, len(rows), SIZE):
        some = rows.slice(start, SIZE)
        seq = connection.execute(insert, {"shard": shard, **_packed(some, time)}).scalar_one()
        if table is schema.alerts:
            _mention(connection, seq, some)


def trim(connection: sa.Connection, row: sa.RowMapping, start: float) -> None:
    """Take the alerts before `start` out of a block that also has later ones."""
    block = Block(row)
    rows = block.rows.filter([time >= start for time in block.times])
    connection.execute(sa.update(schema.alerts).filter_by(seq=block.seq), _packed(rows, start))
    connection.execute(sa.delete(schema.mentions).filter_by(block=block.seq))
    _mention(connection, block.seq, rows)


def _packed(rows: pa.Table, time: float) -> dict[str, Any]:
    buffer = pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, rows.schema, options=_PACKING) as stream:
        stream.write_table(rows.combine_chunks())
    times = rows["time"].to_pylist() if "time" in rows.column_names else [time]
    data = buffer.getvalue().to_pybytes()
    return {"first": min(times), "last": max(times), "items": len(rows), "data": data}


def _mention(connection: sa.Connection, block: int, alerts: pa.Table) -> None:
    callers: dict[str | None, set[str]] = defaultdict(set)
    pairs = zip(alerts["incident"].to_pylist(), alerts["caller"].to_pylist(), strict=True)
    for incident, caller in set(pairs):
        callers[incident].add(caller or "")
    rows = [(block, incident, _listed(sorted(theirs))) for incident, theirs in callers.items()]
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    # To the driver itself, as SQLAlchemy would take longer over each row than the database does.
    connection.exec_driver_sql(f"INSERT INTO mentions VALUES ({mark}, {mark}, {mark})", rows)


def _listed(callers: list[str]) -> str:
    return schema.storable("\n".join(["", *callers, ""]))


def page(connection: sa.Connection, table: sa.Table, wanted: Filter, limit: int) -> list[Item]:
    """The newest items that are wanted."""
    best: list[tuple[float, int, Block]] = []  # a heap, with the oldest on top
    for row in _newest_first(connection, table, wanted):
        if len(best) == limit and (row["last"], (row["seq"] + 1) * SIZE) <= best[0][:2]:
            break
        block = Block(row)
        for key in block.find(wanted):
            (heapq.heappush if len(best) < limit else heapq.heappushpop)(best, (*key, block))
    return [block.item(time, seq) for time, seq, block in sorted(best, reverse=True)]


def _newest_first(
    connection: sa.Connection, table: sa.Table, wanted: Filter
) -> Iterator[sa.RowMapping]:
    first, last, seq = table.c["first"], table.c["last"], table.c.seq
    order = last.desc(), seq.desc()
    every = sa.select(seq).where(wanted.overlaps(table)).order_by(*order)
    if wanted.after is not None:
        every = every.where(sa.tuple_(first, seq) <= (wanted.after[0], wanted.after[1] // SIZE))
    if wanted.named:
        every = every.where(seq.in_(wanted.mentions().with_only_columns(schema.mentions.c.block)))
    rest, count = every, 4
    while rows := _fetch(connection, table, seq.in_(rest.limit(count))):
        rows.sort(key=lambda row: (row["last"], row["seq"]), reverse=True)
        yield from rows
        rest = every.where(sa.tuple_(last, seq) < (rows[-1]["last"], rows[-1]["seq"]))
        count = min(4 * count, 128)


def sample(connection: sa.Connection, span: Filter, most: int) -> tuple[int, list[Item]]:
    """How many alerts lie in a span, and up to `most` from all over it."""
    table, row = schema.alerts, schema.alerts.c
    whole: sa.ColumnElement[bool] = sa.true()
    if span.start is not None and span.end is not None:
        whole = (row["first"] >= span.start) & (row["last"] < span.end)
    totals = sa.select(sa.func.count(), sa.func.sum(row["items"])).where(whole)
    blocks, count = connection.execute(totals).one()

    def found(condition: sa.ColumnElement[bool]) -> list[tuple[float, int, Block]]:
        picked = sa.select(row.seq).where(span.overlaps(table), condition)
        opened = map(Block, _fetch(connection, table, row.seq.in_(picked)))
        return [(*key, block) for block in opened for key in block.find(span)]

    edges = found(~whole)
    pool = sorted(edges + found(whole & (row.seq % (blocks // most + 1) == 0)))
    picks = pool[:: -(-len(pool) // most) or 1]
    return int(count or 0) + len(edges), [block.item(time, seq) for time, seq, block in picks]


def _fetch(
    connection: sa.Connection, table: sa.Table, condition: sa.ColumnElement[bool]
) -> list[sa.RowMapping]:
    return list(connection.execute(sa.select(table).where(condition)).mappings())
