"""A leaner reading of record batches for kafka-python 3.0, which has no public way to give one.

Its own spends most of its time on timestamps and headers, which we never use, and can never read
past a header name that is not UTF-8, which brokers accept. It still checks each batch's CRC.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint

_wanted = ContextVar("lean", default=False)


@contextmanager
def reading() -> Iterator[None]:
    """Other users of kafka-python in this process are not affected."""
    token = _wanted.set(True)
    try:
        yield
    finally:
        _wanted.reset(token)


class _Record:
    """What the consumer copies from each record, before it asks for the next."""

    def __init__(self) -> None:
        self.offset = self.timestamp = self.timestamp_type = self.checksum = self.size_in_bytes = 0
        self.key: bytes | None = None
        self.value: bytes | None = None
        self.headers = ()

    def validate_crc(self) -> bool:
        return True  # only a batch has one


def _records(batch: Any) -> Iterator[_Record]:
    batch._maybe_uncompress()
    data, end, first, record = bytes(batch._buffer), batch._pos, batch.base_offset, _Record()
    for _ in range(batch._num_records):
        size, at = decode_varint(data, end)
        end = at + size
        at += 1  # past the attributes, and then the timestamp
        while data[at] & 0x80:
            at += 1
        delta, at = decode_varint(data, at + 1)
        record.offset = first + delta
        size, at = decode_varint(data, at)
        record.key = None if size < 0 else data[at : (at := at + size)]
        size, at = decode_varint(data, at)
        record.value = None if size < 0 else data[at : at + size]
        yield record


def _iterate(batch: Any, usual: Any = DefaultRecordBatch.__iter__) -> Any:
    return _records(batch) if _wanted.get() else usual(batch)


DefaultRecordBatch.__iter__ = _iterate  # type: ignore[method-assign]
