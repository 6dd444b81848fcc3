"""Connections to SQLite and PostgreSQL, and their errors as sentences."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from stream_cluster.errors import Failure, UsageError
from stream_cluster.store import schema

_SQLITE_WRITER = (
    "PRAGMA synchronous = FULL",  # a power cut must not undo a commit whose alerts were sent
    "PRAGMA journal_size_limit = 67108864",
    "PRAGMA cache_size = -32768",
    "PRAGMA secure_delete = FAST",  # some builds would write zeros over every replaced part
)
_POSTGRESQL_WRITER = (
    # A frozen worker must not hold a row that its successor needs.
    "SET idle_in_transaction_session_timeout = '15s'",
    "SET lock_timeout = '30s'",
)
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


class StoreError(Failure):
    """The database failed. What it holds is its last whole checkpoint."""


@contextmanager
def loading(store: str) -> Iterator[None]:
    """Explain the errors by which damaged or newer state is refused."""
    try:
        yield
    except (ValueError, KeyError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise Failure(
            f"The store {store} cannot be loaded: {_first_line(cause)}. It was left "
            "untouched. Restore it from a backup, or replay into a new --store."
        ) from error


class Database:
    """A store's address: a SQLite file's path, or a postgresql:// URL."""

    def __init__(self, address: str, *, writing: bool) -> None:
        url = _url(address)
        self.path: Path | None = None
        if url.get_backend_name() == "sqlite":
            self.name = url.database or ""
            self.path = Path(self.name).expanduser().resolve()
            if self.path.is_dir():
                raise UsageError(f"The store {self.name} is a folder. Give --store a file's name.")
            self.engine = _sqlite(self.path, writing)
        else:
            self.name = url.set(query={}).render_as_string(hide_password=True)
            self.engine = _postgresql(url, writing)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error, OSError) as error:
            remedy = "the database can be reached and has room"
            if self.path:
                remedy = "its disk has room. If it is damaged, restore it from a backup"
            cause = _first_line(getattr(error, "orig", error))
            raise StoreError(
                f"Cannot use the store {self.name}: {cause}. Check --store, and that {remedy}."
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with loading(self.name), self.explained(), self.engine.begin() as connection:
            yield connection

    def pragma(self, statement: str) -> Any:
        """Run one of SQLite's pragmas outside a transaction, and return its first row."""
        with self.explained(), closing(self.engine.raw_connection()) as connection:
            return next(iter(connection.cursor().execute(f"PRAGMA {statement}").fetchall()), None)

    def blueprint(self, connection: sa.Connection) -> dict[str, Any] | None:
        """What the store was built with, or None if the database is still empty."""
        tables = set(sa.inspect(connection).get_table_names())
        if schema.header.name not in tables:
            # A PostgreSQL schema may be shared with other programs; a file may not.
            if tables if self.path else tables & set(schema.metadata.tables):
                raise Failure(f"{self.name} is another program's database. Name a new --store.")
            return None
        version = connection.scalar(sa.select(schema.header.c.format))
        if version != schema.FORMAT:
            raise Failure(
                f"The store {self.name} has format {version}, and this version reads format "
                f"{schema.FORMAT}. Upgrade stream-cluster, or name a new --store."
            )
        return dict(connection.execute(sa.select(schema.header.c.blueprint)).scalar_one())


def _first_line(error: object) -> str:
    """Later lines of a message can quote a row, and so a phone number."""
    return str(error).partition("\n")[0].rstrip(".")


def _url(address: str) -> sa.URL:
    if "://" not in address:
        return sa.URL.create("sqlite", database=address)
    try:
        url = sa.make_url(address)
        if url.get_backend_name() in ("postgres", "postgresql") or (
            url.get_backend_name() == "sqlite" and url.database
        ):
            return url
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise UsageError("store should be a file's path, or postgresql://USER@HOST/DATABASE.")


def _sqlite(path: Path, writing: bool) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        uri = f"{path.as_uri()}?mode={'rw' if writing else 'ro'}"
        connection = sqlite3.connect(
            uri, uri=True, timeout=30, isolation_level=None, check_same_thread=False
        )
        for pragma in _SQLITE_WRITER if writing else ():
            connection.execute(pragma)
        return connection

    # One writing connection keeps clear of the WAL-reset bug of older SQLites. Readers connect
    # afresh, so that they follow a file that was replaced.
    pool = sa.StaticPool if writing else sa.NullPool
    engine = sa.create_engine("sqlite://", creator=connect, poolclass=pool, hide_parameters=True)
    # The driver would begin only at the first write, and give readers no snapshot.
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def _postgresql(url: sa.URL, writing: bool) -> sa.Engine:
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})
    try:
        engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
    except ImportError as error:
        raise UsageError(
            "A PostgreSQL store needs its driver: pip install 'stream-cluster[postgres]'."
        ) from error
    if not writing:
        return engine.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)

    @sa.event.listens_for(engine, "connect")
    def limit_waits(connection: Any, _: Any) -> None:
        for statement in _POSTGRESQL_WRITER:
            connection.execute(statement)
        connection.commit()

    return engine
