"""What changed in a shard since it was last stored, and the statements that store it."""

import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from pydantic_core import to_json

from stream_cluster.errors import Failure
from stream_cluster.store import blocks, schema

_UPSERT_INCIDENT = sa.text(
    'INSERT INTO incidents (shard, id, entity, "first", "last", "time", body)'
    " VALUES (:shard, :id, :entity, :first, :last, :opened, :body) ON CONFLICT (id, shard)"
    ' DO UPDATE SET "first" = excluded."first", "last" = excluded."last", body = excluded.body'
)


class Fenced(Failure):
    """Another worker has claimed the shard. Drop what is in memory; nothing was written."""


@dataclass
class Checkpoint:
    shard: str
    epoch: int
    number: int  # how many came before: one that follows a lost checkpoint is refused
    summarised: int = 0
    positions: dict[str, Any] = field(default_factory=dict)  # None deletes one
    parts: dict[str, Mapping[str, bytes | None]] = field(default_factory=dict)  # by owner
    alerts: list[pa.Table] = field(default_factory=list)  # from alert_rows
    incidents: dict[str, dict[str, Any]] = field(default_factory=dict)  # by id
    rejects: list[pa.Table] = field(default_factory=list)
    status: dict[str, Any] = field(default_factory=dict)
    newest: float | None = None  # event time


def write(connection: sa.Connection, checkpoint: Checkpoint, sinks: Sequence[str]) -> None:
    shard = schema.shards.c
    this_shard = sa.update(schema.shards).where(shard.name == checkpoint.shard)
    fenced = this_shard.where(
        shard.epoch == checkpoint.epoch, shard.checkpoints == checkpoint.number
    ).values(
        checkpoints=checkpoint.number + 1,
        checkpointed=time.time(),
        summarised=shard.summarised + checkpoint.summarised,
        rejected=shard.rejected + sum(map(len, checkpoint.rejects)),
        alerts=shard.alerts + sum(map(len, checkpoint.alerts)),
        status=checkpoint.status,
    )
    if connection.execute(fenced).rowcount != 1:
        raise Fenced(
            f"Another writer has taken over shard {checkpoint.shard}, so this one stopped. "
            "Run one writer for each shard."
        )
    _write_state(connection, checkpoint)
    for rejects in checkpoint.rejects:
        blocks.add(connection, schema.rejects, checkpoint.shard, rejects, checkpoint.newest or 0)
    if checkpoint.incidents:
        before = _last_row(connection, schema.incidents)
        rows = [_incident_row(checkpoint.shard, each) for each in checkpoint.incidents.values()]
        connection.execute(_UPSERT_INCIDENT, rows)
        opened = _queue(connection, schema.incidents, checkpoint.shard, before, sinks)
        connection.execute(this_shard.values(incidents=shard.incidents + opened))
    if checkpoint.alerts:
        before = _last_row(connection, schema.alerts)
        blocks.add(connection, schema.alerts, checkpoint.shard, pa.concat_tables(checkpoint.alerts))
        _queue(connection, schema.alerts, checkpoint.shard, before, sinks)


def prune(connection: sa.Connection, shard: str, newest: float, retention: float) -> None:
    """Delete what is older than `retention`, unless it has yet to be delivered."""
    alerts, rejects, start = schema.alerts, schema.rejects, newest - retention

    def before(table: sa.Table, column: str) -> sa.CompoundSelect[Any]:
        old = sa.select(table.c.seq).filter_by(shard=shard).where(table.c[column] < start)
        # EXCEPT is hashed or sorted, where PostgreSQL may answer NOT IN by a quadratic scan.
        return old.except_(sa.select(schema.outbox.c.item).filter_by(kind=table.name))

    if connection.dialect.name == "sqlite":  # or what is deleted stays readable in the file
        connection.exec_driver_sql("PRAGMA secure_delete = ON").close()
    # Rejects that came before any record start to age now.
    untimed = sa.update(rejects).filter_by(shard=shard, last=0)
    connection.execute(untimed.values(first=newest, last=newest))
    forgotten = schema.mentions.c.block.in_(before(alerts, "last"))
    connection.execute(sa.delete(schema.mentions).where(forgotten))
    for table in alerts, schema.incidents, rejects:
        connection.execute(sa.delete(table).where(table.c.seq.in_(before(table, "last"))))
    partly_old = sa.select(alerts).where(alerts.c.seq.in_(before(alerts, "first")))
    for row in connection.execute(partly_old).mappings().all():
        blocks.trim(connection, row, start)


def _write_state(connection: sa.Connection, checkpoint: Checkpoint) -> None:
    shard = checkpoint.shard
    for owner, parts in checkpoint.parts.items():
        rows = {
            name: None if data is None else {"data": data, "checksum": zlib.crc32(data)}
            for name, data in parts.items()
        }
        _replace(connection, schema.parts.c.name, rows, shard=shard, owner=owner)
    values = {k: None if v is None else {"value": v} for k, v in checkpoint.positions.items()}
    _replace(connection, schema.positions.c["key"], values, shard=shard)


def _replace(
    connection: sa.Connection,
    key: sa.Column[Any],
    rows: Mapping[str, Mapping[str, Any] | None],
    **scope: str,
) -> None:
    if rows:
        delete = sa.delete(key.table).filter_by(**scope).where(key == sa.bindparam("old"))
        connection.execute(delete, [{"old": name} for name in rows])
    if new := [{**scope, key.name: name, **row} for name, row in rows.items() if row]:
        connection.execute(sa.insert(key.table), new)


def _incident_row(shard: str, incident: dict[str, Any]) -> dict[str, Any]:
    entity = schema.storable(incident["entity"])
    return {**incident, "shard": shard, "entity": entity, "body": to_json(incident).decode()}


def _last_row(connection: sa.Connection, table: sa.Table) -> int:
    return connection.scalar(sa.select(sa.func.max(table.c.seq))) or 0


def _queue(
    connection: sa.Connection, table: sa.Table, shard: str, after: int, sinks: Sequence[str]
) -> int:
    """Put a shard's new rows of alerts or incidents in each sink's outbox, and count them."""
    new = (table.c.seq > after) & (table.c.shard == shard)
    for sink in sinks:
        names = sa.literal(sink), sa.literal(table.name)
        entries = sa.select(table.c.shard, *names, table.c.seq, table.c.get("items", sa.literal(1)))
        connection.execute(
            sa.insert(schema.outbox).from_select(
                ["shard", "sink", "kind", "item", "items"], entries.where(new).order_by(table.c.seq)
            )
        )
    return connection.execute(sa.select(sa.func.count()).where(new)).scalar_one()
