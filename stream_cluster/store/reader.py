"""Reading. Everything read from one snapshot belongs to the same checkpoints."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from stream_cluster.errors import Failure
from stream_cluster.store import blocks, schema
from stream_cluster.store.blocks import Block, Filter, Item
from stream_cluster.store.database import Database

Row = sa.RowMapping


class NoStore(Failure):
    """Nothing has been written at this address yet."""


class Snapshot:
    def __init__(self, store: str, connection: sa.Connection, blueprint: dict[str, Any]) -> None:
        self.store = store
        self.blueprint = blueprint
        self._connection = connection

    def _rows(self, query: sa.Select[*tuple[Any, ...]]) -> Sequence[Row]:
        return self._connection.execute(query).mappings().all()

    @cached_property
    def shards(self) -> list[Row]:
        # Sorted here, as databases collate differently and merging depends on the order.
        return sorted(self._rows(sa.select(schema.shards)), key=lambda shard: shard["name"])

    @property
    def version(self) -> tuple[Any, ...]:
        """Differs after every checkpoint."""
        return tuple((s["name"], s["checkpoints"], s["checkpointed"]) for s in self.shards)

    @property
    def newest(self) -> float | None:
        """The time that `last` counts back from."""
        times = (shard["status"].get("model", {}).get("newest") for shard in self.shards)
        return max((time for time in times if time is not None), default=None)

    def parts(self, shard: str, owner: str) -> dict[str, bytes]:
        rows = self._rows(sa.select(schema.parts).filter_by(shard=shard, owner=owner))
        for row in rows:
            if not isinstance(row["data"], bytes) or zlib.crc32(row["data"]) != row["checksum"]:
                raise ValueError(f"its {owner} part {row['name']} is damaged")
        return {row["name"]: row["data"] for row in rows}

    def positions(self, shard: str) -> dict[str, Any]:
        rows = self._rows(sa.select(schema.positions).filter_by(shard=shard))
        return {row["key"]: row["value"] for row in rows}

    def positions_like(self, prefix: str) -> list[Any]:
        """Every shard's positions whose keys start so."""
        query = sa.select(schema.positions).where(schema.positions.c["key"].startswith(prefix))
        return [row["value"] for row in self._rows(query)]

    def undelivered(self) -> dict[str, int]:
        """How many alerts and incidents wait for each sink."""
        sink = schema.outbox.c.sink
        waiting = sa.func.sum(schema.outbox.c["items"]).label("waiting")
        rows = self._rows(sa.select(sink, waiting).group_by(sink))
        return {row["sink"]: int(row["waiting"]) for row in rows}

    def page(self, kind: str, wanted: Filter, limit: int) -> Sequence[Item]:
        """Items of `alerts`, `incidents` or `rejects`, newest first."""
        table = schema.metadata.tables[kind]
        if table is not schema.incidents:
            return blocks.page(self._connection, table, wanted, limit)
        row = table.c
        query = sa.select(table).where(wanted.overlaps(table))
        if wanted.after is not None:
            query = query.where(sa.tuple_(row.time, row.seq) < wanted.after)
        if wanted.incident is not None:
            query = query.where(row.id == schema.storable(wanted.incident))
        if wanted.caller is not None:  # their own, and those of ranges that they called
            theirs = row.id.in_(wanted.mentions().with_only_columns(schema.mentions.c.incident))
            query = query.where((row.entity == schema.storable(wanted.caller)) | theirs)
        newest = query.order_by(row.time.desc(), row.seq.desc()).limit(limit)
        return [dict(each) for each in self._rows(newest)]

    def alert_sample(self, span: Filter, most: int) -> tuple[int, Sequence[Item]]:
        """How many alerts lie in a span, and up to `most` from all over it."""
        return blocks.sample(self._connection, span, most)

    def outbox(self, sink: str, shards: Sequence[str] | None) -> list[tuple[int, str, list[Item]]]:
        """A sink's oldest entries, a block's worth in all: each one's number, kind and items."""
        query = sa.select(schema.outbox).filter_by(sink=sink).order_by("seq").limit(blocks.SIZE)
        if shards is not None:
            query = query.where(schema.outbox.c.shard.in_(shards))
        entries, room = [], blocks.SIZE
        for entry in self._rows(query):
            if (room := room - entry["items"]) < 0:
                break
            table = schema.metadata.tables[entry["kind"]]
            # The row is gone if a former owner delivered it, and it was pruned, just now.
            for row in self._rows(sa.select(table).filter_by(seq=entry["item"])):
                items = Block(row).rows.to_pylist() if table is schema.alerts else [dict(row)]
                entries.append((entry["seq"], entry["kind"], items))
        return entries


class Reader:
    """Opens a store read-only. Safe to share between threads, and beside a writer."""

    def __init__(self, address: str) -> None:
        self._database = Database(address, writing=False)

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        database = self._database
        if database.path is None or database.path.exists():
            with database.transaction() as connection:
                if (blueprint := database.blueprint(connection)) is not None:
                    yield Snapshot(database.name, connection, blueprint)
                    return
        raise NoStore(
            f"There is no store at {database.name} yet. Fill one with `stream-cluster replay "
            "FILE`, or name another with --store."
        )

    def close(self) -> None:
        self._database.engine.dispose()
