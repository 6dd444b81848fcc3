"""Reading. Everything read from one snapshot belongs to the same checkpoints."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from stream_cluster.errors import Failure
from stream_cluster.store import schema
from stream_cluster.store.database import Database

Row = sa.RowMapping


class NoStore(Failure):
    """Nothing has been written at this address yet."""


@contextmanager
def loading(store: str) -> Iterator[None]:
    """Explain the ValueError by which damaged or newer state is refused."""
    try:
        yield
    except ValueError as error:
        raise Failure(
            f"The store {store} cannot be loaded: {str(error).rstrip('.')}. It was left "
            "untouched. Restore it from a backup, or replay into a new --store."
        ) from error


@dataclass(frozen=True)
class Filter:
    """Which alerts, incidents or rejects are wanted. `end` is excluded."""

    start: float | None = None
    end: float | None = None
    caller: str | None = None
    incident: str | None = None
    after: tuple[float, int] | None = None  # the `time` and `seq` of the last row already seen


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

    def parts(self, shard: str, owner: str) -> dict[str, bytes]:
        rows = self._rows(sa.select(schema.parts).filter_by(shard=shard, owner=owner))
        with loading(self.store):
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
        rows = self._rows(sa.select(sink, sa.func.count().label("waiting")).group_by(sink))
        return {row["sink"]: row["waiting"] for row in rows}

    def page(self, kind: str, wanted: Filter, limit: int) -> Sequence[Row]:
        """Rows of `alerts`, `incidents` or `rejects`, newest first."""
        table = schema.metadata.tables[kind]
        row, alert = table.c, schema.alerts.c
        of_incidents = table is schema.incidents
        query = sa.select(table).order_by(row.time.desc(), row.seq.desc()).limit(limit)
        if wanted.start is not None:
            query = query.where((row["last"] if of_incidents else row.time) >= wanted.start)
        if wanted.end is not None:
            query = query.where((row["first"] if of_incidents else row.time) < wanted.end)
        if wanted.after is not None:
            query = query.where(sa.tuple_(row.time, row.seq) < wanted.after)
        if wanted.incident is not None:
            query = query.where(
                (row.id if of_incidents else row.incident) == schema.storable(wanted.incident)
            )
        if wanted.caller is not None:
            match = alert.caller == schema.storable(wanted.caller)
            if of_incidents:  # their own, and those of ranges that they called
                theirs = sa.select(alert.incident).where(match)
                match = (row.entity == schema.storable(wanted.caller)) | row.id.in_(theirs)
            query = query.where(match)
        return self._rows(query)

    def alert_sample(
        self, start: float | None, end: float | None, most: int
    ) -> tuple[int, Sequence[Row]]:
        """How many alerts lie in [start, end), and up to `most` from all over it."""
        alert = schema.alerts.c
        within = [] if start is None or end is None else [alert.time >= start, alert.time < end]
        count = self._rows(sa.select(sa.func.count(alert.seq).label("n")).where(*within))[0]["n"]
        picked = sa.select(alert.seq).where(*within, alert.seq % max(-(-count // most), 1) == 0)
        rows = sa.select(schema.alerts).where(alert.seq.in_(picked)).order_by(alert.seq)
        return count, self._rows(rows.limit(most))

    def outbox(
        self, sink: str, shards: Sequence[str] | None, limit: int
    ) -> list[tuple[int, str, Row]]:
        """The oldest entries for a sink: each one's number, kind, and alert or incident."""
        query = sa.select(schema.outbox).filter_by(sink=sink).order_by("seq").limit(limit)
        if shards is not None:
            query = query.where(schema.outbox.c.shard.in_(shards))
        entries = self._rows(query)
        items = {}
        for kind in {entry["kind"] for entry in entries}:
            table = schema.metadata.tables[kind]
            wanted = table.c.seq.in_([entry["item"] for entry in entries if entry["kind"] == kind])
            items[kind] = {row["seq"]: row for row in self._rows(sa.select(table).where(wanted))}
        # An item is missing if a former owner delivered it, and it was pruned, just now.
        found = ((e["seq"], e["kind"], items[e["kind"]].get(e["item"])) for e in entries)
        return [(entry, kind, item) for entry, kind, item in found if item is not None]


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
