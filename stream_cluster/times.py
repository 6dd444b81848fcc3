"""Durations and instants, as users type them and as answers show them."""

import re
from datetime import UTC, datetime, timedelta

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?(min|[smhdw]) ?")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = -62_135_596_800.0, 253_402_300_799.0  # the years 1 to 9999


def seconds(duration: object) -> float:
    """`90`, `15m` or `1d12h` in seconds."""
    text = str(duration).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        text += "s"
    total = sum(float(count) * _SECONDS[unit] for count, unit in _PART.findall(text))
    if _PART.sub("", text) or not 0 < total <= LATEST:
        raise ValueError("should be a duration above zero, such as 90s, 15m, 1h, 7d or 2w")
    return total


def instant(time: object) -> float:
    """An ISO 8601 time or epoch seconds, in epoch seconds. A time with no offset is UTC."""
    text = str(time).strip().upper()
    try:
        moment = datetime.fromisoformat(text) if not _is_epoch(text) else None
        value = float(text) if moment is None else _with_zone(moment).timestamp()
    except ValueError:
        value = float("nan")
    if not EARLIEST <= value <= LATEST:
        raise ValueError("should be a time such as 2026-03-13, 2026-03-13T22:00Z or epoch seconds")
    return value


def _is_epoch(text: str) -> bool:
    # Eight digits are a date, and four would be meant as a year.
    return re.fullmatch(r"-?\d+(\.\d+)?", text) is not None and len(text) not in (4, 8)


def _with_zone(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def as_datetime(time: float) -> datetime:
    return EPOCH + timedelta(seconds=min(max(time, EARLIEST), LATEST))


def rfc3339(time: float | datetime | None) -> str | None:
    if time is None:
        return None
    time = time if isinstance(time, datetime) else as_datetime(time)
    return time.isoformat().replace("+00:00", "Z")
