"""The tables. Any change to them, or to what a column holds, needs a new FORMAT."""

from typing import Any

import sqlalchemy as sa

FORMAT = 1

metadata = sa.MetaData()


def storable(text: str) -> str:
    """PostgreSQL cannot hold a NUL in text, and no database half a surrogate pair."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def _column(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, **{"nullable": False, **options})


def _sequence() -> sa.Column[Any]:
    """Numbers rows as they are written. SQLite does that only for the type INTEGER."""
    return _column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


header = sa.Table(
    "stream_cluster",
    metadata,
    _column("format", sa.Integer),
    _column("id", sa.Text),  # random: it names the store's consumer group
    _column("blueprint", sa.JSON),  # the settings that give the stored state its meaning
)

shards = sa.Table(
    "shards",
    metadata,
    _column("name", sa.Text, primary_key=True),
    _column("epoch", sa.BigInteger),  # raised by each claim: the fence
    _column("checkpoints", sa.BigInteger),
    _column("checkpointed", sa.Double, nullable=True),  # wall clock, for monitoring alone
    _column("summarised", sa.BigInteger),
    _column("rejected", sa.BigInteger),
    _column("alerts", sa.BigInteger),
    _column("incidents", sa.BigInteger),
    _column("status", sa.JSON),  # so that `status` need not load the model
)

parts = sa.Table(
    "parts",
    metadata,
    _column("shard", sa.Text, primary_key=True),
    _column("owner", sa.Text, primary_key=True),  # model, history or incidents
    _column("name", sa.Text, primary_key=True),
    _column("checksum", sa.BigInteger),
    _column("data", sa.LargeBinary),
)

positions = sa.Table(
    "positions",
    metadata,
    _column("shard", sa.Text, primary_key=True),
    _column("key", sa.Text, primary_key=True),
    _column("value", sa.JSON),
)


def _blocks(name: str) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        _sequence(),
        _column("shard", sa.Text),
        _column("first", sa.Double),  # the earliest time in the block, or 0 if there is none
        _column("last", sa.Double),
        _column("items", sa.Integer),
        _column("data", sa.LargeBinary),  # an Arrow IPC stream
        sa.Index(f"{name}_by_time", "last", "seq", "first", "items"),
    )


alerts = _blocks("alerts")  # as alert_rows.py makes them
rejects = _blocks("rejects")  # at the time of the newest record when they were stored
sa.Index("alerts_by_first", alerts.c["first"])

mentions = sa.Table(
    "mentions",
    metadata,
    _column("block", sa.BigInteger, index=True),  # a `seq` of alerts
    _column("incident", sa.Text, nullable=True, index=True),
    _column("callers", sa.Text),  # one a line, and scanned: an attack can have one for each alert
)

incidents = sa.Table(
    "incidents",
    metadata,
    _sequence(),
    _column("shard", sa.Text),
    _column("id", sa.Text),
    _column("entity", sa.Text),
    _column("first", sa.Double),
    _column("last", sa.Double),
    _column("time", sa.Double),  # when it opened
    _column("body", sa.Text),  # JSON
    sa.UniqueConstraint("id", "shard"),
    sa.Index("incidents_by_time", "time", "seq"),
    sa.Index("incidents_by_last", "last"),
)

outbox = sa.Table(
    "outbox",
    metadata,
    _sequence(),
    _column("shard", sa.Text),
    _column("sink", sa.Text),
    _column("kind", sa.Text),  # the table that `item` is a `seq` of: alerts or incidents
    _column("item", sa.BigInteger),
    _column("items", sa.Integer),  # in a block of alerts; 1 for an incident
    sa.Index("outbox_by_sink", "sink", "seq"),
)
