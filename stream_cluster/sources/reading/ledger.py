"""What has been read of which logs. A log is known by its rows' bytes, never by its name."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

import xxhash
from pydantic import BaseModel, NonNegativeInt, ValidationError

from stream_cluster.errors import Failure
from stream_cluster.sources.reading.tables import Table

PREFIX = "file:"
# Digests are kept at these lengths, to tell an earlier copy of a log from another log.
RUNGS = [int(32 * 1.25**step) for step in range(120)]
SAME_TABLE = 1024  # tables that agree for this many bytes are versions of one table


class Stretch(BaseModel):
    """Bytes of a log's rows that are not yet all stored.

    Its rows always come in the same order, so `done` says exactly where to go on.
    """

    start: NonNegativeInt
    end: NonNegativeInt
    done: NonNegativeInt = 0


class Log(BaseModel):
    version: Literal[1] = 1
    key: str
    name: str
    first: str  # digests of the first row, the last row, all of it, and each rung
    last: str
    digest: str
    rungs: list[str]
    earlier: list[str] = []  # digests from before it grew at the top
    size: NonNegativeInt
    unread: list[Stretch]

    def grow(self, new: "Log", at_top: bool) -> None:
        """Logs grow at the bottom. Reports with the newest rows first grow at the top."""
        added = new.size - self.size
        if at_top:
            self.earlier.append(self.digest)
            for stretch in self.unread:
                stretch.start += added
                stretch.end += added
        start = 0 if at_top else self.size
        self.unread.append(Stretch(start=start, end=start + added))
        for name in ("name", "first", "last", "digest", "rungs", "size"):
            setattr(self, name, getattr(new, name))

    def position(self) -> dict[str, Any]:
        return {self.key: self.model_dump()}


class Ledger:
    def __init__(self, positions: Mapping[str, Any]) -> None:
        try:
            self.logs = [
                Log.model_validate(v) for k, v in positions.items() if k.startswith(PREFIX)
            ]
        except ValidationError:
            raise Failure(
                "The store's record of the files it has read is damaged, or is from a newer "
                "version. Upgrade, or replay into a new store."
            ) from None
        self._by_row: dict[str, dict[str, Log]] = defaultdict(dict)
        for log in self.logs:
            self._index(log)

    def enter(self, table: Table, end: int) -> tuple[Log, bool]:
        """The log that the table's rows up to `end` belong to, now including them.

        Also says whether the table holds all of that log, rather than being an earlier copy.
        """
        new, digests = self._describe(table, end - table.body)
        related = self._related(new.first, new.last)
        for log in related:
            if new.digest == log.digest:
                return log, True
            starts_alike = log.first == new.first and log.rungs[: len(new.rungs)] == new.rungs
            if new.digest in log.earlier or (new.size < log.size and starts_alike):
                return log, False
        older, start = new, 0
        for log in related:
            added = new.size - log.size
            if digests.get(log.size) == log.digest:
                older, start = log, log.size
                break
            if (
                added > 0
                and table.content.digests(table.body + added, [log.size])[log.size] == log.digest
            ):
                older = log
                break
        for log in related:
            if log is not older and _overlap(log, new, table.parser.calls):
                raise Failure(
                    f"{new.name} shares rows with {log.name}, which was already read, but is not "
                    "just that log with rows added, so some would count twice. Put the new rows "
                    "in a file of their own, or replay into a new store."
                )
        if older is not new:
            older.grow(new, at_top=start == 0)
        self._index(older)
        return older, True

    def _describe(self, table: Table, size: int) -> tuple[Log, dict[int, str]]:
        """The table as a new log, and its digests at the sizes of the logs it may continue."""
        ends = [xxhash.xxh3_64_hexdigest(row) for row in table.ends(table.body + size) or ()]
        rungs = [rung for rung in RUNGS if rung <= size and ends]
        sizes = [log.size for log in self._related(*ends) if log.size < size]
        digests = table.content.digests(table.body, [size, *rungs, *sizes])
        first, last = ends or (digests[size], digests[size])
        log = Log(
            key=PREFIX + digests[size],
            name=table.content.name,
            first=first,
            last=last,
            digest=digests[size],
            rungs=[digests[rung][:8] for rung in rungs],
            size=size,
            unread=[Stretch(start=0, end=size)],
        )
        return log, digests

    def _related(self, *rows: str) -> list[Log]:
        logs = {key: log for row in rows for key, log in self._by_row[row].items()}
        return sorted(logs.values(), key=lambda log: -log.size)

    def _index(self, log: Log) -> None:
        self._by_row[log.first][log.key] = self._by_row[log.last][log.key] = log


def _overlap(log: Log, new: Log, calls: bool) -> bool:
    """Equal rows are one call, but in other tables a row or two may be equal by chance."""
    if calls:
        return log.first == new.first or log.last == new.last
    pairs = zip(RUNGS, log.rungs, new.rungs, strict=False)
    return any(rung >= SAME_TABLE and a == b for rung, a, b in pairs)
