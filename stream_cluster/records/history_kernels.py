"""The work done for each call: find its caller and its range, count it, and measure surprise."""

from typing import Any

import numpy as np

from stream_cluster.core.jit import kernel
from stream_cluster.records.measures import (
    ATTEMPTS,
    CALLS_ABROAD,
    CONCURRENCY,
    MEASURES,
    NEW_COUNTRIES,
    NEW_NUMBERS,
    RANGE,
    SPEND,
    TALK_TIME,
    UNANSWERED,
    WINDOWS,
)
from stream_cluster.records.numbers import COUNTRIES, INTERNATIONAL, mix

M = len(MEASURES)
SHORT, LONG = 0, 1
DAY = WINDOWS[LONG]
FIRST_TIME_CALLERS = 1  # the key of a range that holds every caller's first call
VOTING_CALLS = 1000  # these settle the home country
LEARNING_DATES = 8  # a full week of traffic touches eight dates
RISE, FALL = 0.5, 0.1  # the most that "usual" moves in a day
_LINES, _NUMBER_SETS, _COUNTRY_SETS, _RECENT = 7, 8, 2, 4096
_SLACK = np.array([[m.caller_slack, m.range_slack] for m in MEASURES], "f4").transpose(1, 2, 0)
_SLACK = np.ascontiguousarray(_SLACK)

CALL = np.dtype(
    [
        ("time", "<f8"),
        ("caller", "<u8"),
        ("callee", "<u8"),
        ("caller_range", "<i4"),
        ("callee_range", "<i4"),
        ("duration", "<f4"),
        ("cost", "<f4"),
        ("answered", "?"),
        ("inbound", "?"),
    ]
)
ENTITY = np.dtype(  # a caller or a range, in 320 bytes
    [
        ("key", "<u8"),
        ("next", "<i4"),  # 1 + the next row with the same hash, or 0
        ("elapsed", "<f4", 2),  # since each window opened
        ("talking", "<f4", _LINES),  # seconds left of calls in progress
        ("last", "<f8"),
        ("countries", "<u4", _COUNTRY_SETS),
        ("numbers", "<u4", _NUMBER_SETS),
        ("now", "<f4", (2, M)),
        ("before", "<f4", (2, M)),
        ("usual", "<f4", (2, M)),
        ("peak", "<f4", M),  # of the short windows in this long one
    ]
)
STREAM = np.dtype(  # what all entities share
    [
        *((name, "<i8") for name in ("calls", "rows", "hand", "evicted", "repeated", "home")),
        *((name, "<i8") for name in ("age", "priced")),
        ("dates", "<f8", LEARNING_DATES + 1),  # the first `age` dates seen
        ("dear", "<f8"),  # about the 95th percentile of prices
        ("votes", "<i4", COUNTRIES),
        ("recent", "<u8", _RECENT),  # fingerprints of calls, to notice a repeated record
        ("amount", "<f4", M),  # from here on, scratch space for the call in hand
        ("slack", "<f4", (2, 2, M)),
        ("seen", "<f4", (2, M)),
        ("normal", "<f4", (2, M)),
        ("ratio", "<f4", (2, M)),
    ]
)


@kernel
def find(rows: Any, heads: Any, key: Any) -> Any:
    row = heads[_bucket(heads, key)] - 1
    while row >= 0 and rows[row].key != key:
        row = rows[row].next - 1
    return row


@kernel
def find_all(rows: Any, heads: Any, keys: Any, found: Any) -> None:
    for i in range(len(keys)):
        found[i] = find(rows, heads, keys[i])


@kernel
def link(rows: Any, heads: Any, start: int, stop: int) -> None:
    for row in range(start, stop):
        bucket = _bucket(heads, rows[row].key)
        rows[row].next, heads[bucket] = heads[bucket], row + 1


@kernel
def _bucket(heads: Any, key: Any) -> Any:
    return ((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & np.uint64(len(heads) - 1)


@kernel
def _admit(stream: Any, rows: Any, heads: Any, key: Any, time: float) -> Any:
    """A blank row for `key`. At the cap it takes the place of the quietest of the next eight."""
    row = stream.rows
    if row < len(rows) - 1:  # the last row stays blank
        stream.rows += 1
    else:
        least = np.inf
        for _ in range(8):
            stream.hand = (stream.hand + 1) % stream.rows
            old = rows[stream.hand]
            calls = old.now[LONG, ATTEMPTS] + old.usual[LONG, ATTEMPTS]
            activity = calls / (DAY + abs(time - old.last))
            if activity < least:
                row, least = stream.hand, activity
        bucket = _bucket(heads, rows[row].key)
        previous = heads[bucket] - 1
        if previous == row:
            heads[bucket] = rows[row].next
        else:
            while rows[previous].next - 1 != row:
                previous = rows[previous].next - 1
            rows[previous].next = rows[row].next
        rows[row] = rows[-1]
        stream.evicted += 1
    rows[row].key, rows[row].last = key, time
    link(rows, heads, row, row + 1)
    return row


@kernel
def _remember(four: Any, key: Any) -> Any:
    """Move a key's one-byte mark to the front of a set of four. Also say if it was absent."""
    mark = max((np.int64(key) >> 8) & 255, 1)
    kept, absent = 0xFFFFFF, True
    for shift in (24, 16, 8, 0):
        if (four >> shift) & 255 == mark:
            kept, absent = (1 << shift) - 1, False
    return (four & ~(kept << 8 | 255)) | (four & kept) << 8 | mark, absent


@kernel
def _advance(stream: Any, entity: Any, side: int, gap: float) -> None:
    """Let time pass. Only the close of a long window changes what is usual."""
    for line in range(_LINES):
        entity.talking[line] = max(entity.talking[line] - np.float32(gap), np.float32(0))
    for window in (SHORT, LONG):
        width = WINDOWS[window]
        elapsed = entity.elapsed[window] + gap
        if elapsed >= width:
            adjoins = elapsed < 2 * width
            elapsed = elapsed - width if adjoins else 0.0
            for m in range(M):
                total = entity.now[window, m]
                entity.before[window, m] = total if adjoins else 0
                entity.now[window, m] = 0
                if window == SHORT:
                    entity.peak[m] = max(entity.peak[m], total)
                    continue
                for w, figure in ((SHORT, entity.peak[m]), (LONG, total)):
                    usual = entity.usual[w, m]
                    if stream.age > LEARNING_DATES:
                        figure = min(figure, usual + RISE * (usual + stream.slack[side, w, m]))
                    entity.usual[w, m] = max(figure, (1 - FALL) * usual)
                entity.peak[m] = 0
        entity.elapsed[window] = elapsed


@kernel
def _count(
    stream: Any, entity: Any, side: int, call: Any, partner: Any, country: int, fresh: bool
) -> None:
    """Add a call to a caller (side 0) or a range (1), and set seen, normal and ratio."""
    gap = call.time - entity.last
    if gap < -2 * DAY:  # too old to be late: one of the two stamps is wrong, so start afresh
        gap = 2 * DAY
    if gap > 0:
        _advance(stream, entity, side, gap)
        entity.last = call.time

    at = np.int64(partner) & (_NUMBER_SETS - 1)
    entity.numbers[at], new = _remember(np.int64(entity.numbers[at]), partner)
    stream.amount[NEW_NUMBERS], stream.amount[NEW_COUNTRIES] = new, 0
    if country and side == 0:
        at, mark = np.int64(country % _COUNTRY_SETS), mix(np.uint64(country))
        entity.countries[at], new = _remember(np.int64(entity.countries[at]), mark)
        stream.amount[NEW_COUNTRIES] = new

    # Calls in progress are known by their ends, so no counter can drift.
    busy = 0
    if side == 0 and fresh and gap >= 0 and call.duration > 0:
        busy, free = 1, 0
        for line in range(_LINES):
            busy += entity.talking[line] > 0
            if entity.talking[line] < entity.talking[free]:
                free = line
        entity.talking[free] = max(entity.talking[free], call.duration)

    for window in (SHORT, LONG):
        overlap = np.float32(1 - entity.elapsed[window] / WINDOWS[window])
        counts = np.float32(fresh and gap > -WINDOWS[window])
        for m in range(M):
            entity.now[window, m] += counts * stream.amount[m]
            stream.seen[window, m] = entity.now[window, m] + overlap * entity.before[window, m]
            stream.normal[window, m] = entity.usual[window, m]
    entity.now[SHORT, CONCURRENCY] = max(entity.now[SHORT, CONCURRENCY], np.float32(busy))
    stream.seen[SHORT, CONCURRENCY] = busy

    if stream.age <= LEARNING_DATES:
        # Nobody's habits are known yet, so volume is judged by the busiest window so far.
        for m in range(M):
            if m <= NEW_NUMBERS or m == CONCURRENCY or (side == 1 and stream.age <= 2):
                so_far = max(entity.usual[SHORT, m], entity.peak[m])
                known = entity.usual[SHORT, ATTEMPTS] + entity.peak[ATTEMPTS] > 0
                stream.normal[SHORT, m] = so_far if known else stream.seen[SHORT, m]
                stream.normal[LONG, m] = stream.seen[LONG, m]

    for window in (SHORT, LONG):
        calls = stream.seen[window, ATTEMPTS]
        for m in range(M):
            seen, normal = stream.seen[window, m], stream.normal[window, m]
            ratio = (seen - normal) / (normal + stream.slack[side, window, m])
            # A victim's own calls stay ordinary: only one that adds its share is surprising.
            adds = (np.float32(4) * stream.amount[m] * calls >= seen) | (m == CONCURRENCY)
            stream.ratio[window, m] = ratio if adds else np.float32(0)


@kernel
def _foreign(stream: Any, countries: Any, prefix: int) -> Any:
    """The country of a number's range, or 0 if it is at home."""
    if prefix < INTERNATIONAL:
        return 0
    country = np.int64(countries[(prefix - INTERNATIONAL) // 100])
    if stream.home:
        return 0 if country == stream.home else country
    if stream.calls <= VOTING_CALLS:
        stream.votes[country] += 1
    return 0 if 4 * stream.votes[country] > min(stream.calls, VOTING_CALLS) else country


@kernel
def _note(stream: Any, column: int, gauge: int, surprise: Any, facts: Any, i: int) -> None:
    window, m = gauge // M, gauge % M
    if stream.ratio[window, m] > 0:
        surprise[i, column] = np.log(np.float32(1) + stream.ratio[window, m])
        facts[i, 3 * column] = stream.seen[window, m]
        facts[i, 3 * column + 1] = stream.normal[window, m]
        facts[i, 3 * column + 2] = gauge


@kernel
def observe(
    streams: Any,
    rows: Any,
    heads: Any,
    countries: Any,
    calls: Any,
    surprise: Any,
    facts: Any,
    abroad: Any,
    blamed: Any,
) -> None:
    """Count each call in turn, and fill its row of the last four arrays, which start as zeros."""
    stream = streams[0]
    for side in range(2):
        for window in range(2):
            for m in range(M):
                stream.slack[side, window, m] = _SLACK[side, window, m]
    for i in range(len(calls)):
        call = calls[i]
        stream.calls += 1
        if stream.age <= LEARNING_DATES:
            date, new_date = np.floor(call.time / DAY), True
            for day in range(stream.age):
                new_date &= stream.dates[day] != date
            if new_date:
                stream.dates[stream.age] = date
                stream.age += 1

        stamp = np.uint64(np.int64(call.time * 1000) + (np.int64(call.duration) << 44))
        mark = mix(call.caller + mix(call.callee + stamp))
        fresh = stream.recent[mark % np.uint64(_RECENT)] != mark
        stream.recent[mark % np.uint64(_RECENT)] = mark
        stream.repeated += not fresh

        origin = _foreign(stream, countries, call.caller_range)
        destination = _foreign(stream, countries, call.callee_range)
        inbound = destination == 0 and (call.inbound or origin != 0)
        abroad[i] = destination != 0 or origin != 0
        stream.amount[ATTEMPTS], stream.amount[UNANSWERED] = 1, not call.answered
        stream.amount[TALK_TIME], stream.amount[SPEND] = call.duration / 60, call.cost
        stream.amount[CALLS_ABROAD] = abroad[i]
        if stream.priced == 0:
            stream.dear = max(call.cost, 1e-9)
        for side in range(2):
            for window in range(2):
                stream.slack[side, window, SPEND] = _SLACK[side, window, SPEND] * stream.dear

        row = find(rows, heads, call.caller)
        first_call = row < 0
        if first_call:
            row = _admit(stream, rows, heads, call.caller, call.time)
        _count(stream, rows[row], 0, call, call.callee, destination, fresh)
        worst, own_calls = np.float32(0), stream.seen[LONG, ATTEMPTS]
        for m in range(M):
            ratio = max(stream.ratio[SHORT, m], stream.ratio[LONG, m])
            if ratio > 0:
                worst = max(worst, ratio)
                _note(stream, m, m + M * (ratio > stream.ratio[SHORT, m]), surprise, facts, i)
        blamed[i] = call.caller
        if call.cost > 0 and worst < 1:  # an attack must not teach that dear calls are normal
            stream.priced += 1
            step = max(4 / (stream.priced + 3), 0.002)
            stream.dear *= 1 + step * (0.95 if call.cost > stream.dear else -0.05)

        # The range is the outside party's. Forged caller ids have only their novelty in common.
        key = np.uint64(2 * call.caller_range + 1 if inbound else 2 * call.callee_range)
        if first_call and not inbound and destination == 0:
            key = np.uint64(FIRST_TIME_CALLERS)
        elif key <= FIRST_TIME_CALLERS:
            continue
        row = find(rows, heads, key)
        if row < 0:
            row = _admit(stream, rows, heads, key, call.time)
        _count(stream, rows[row], 1, call, call.callee, 0, fresh)
        top, gauge = np.float32(0), 0
        for window in range(2):
            for m in range(M):
                if stream.ratio[window, m] > top:
                    top, gauge = stream.ratio[window, m], window * M + m
        if top > 0:
            _note(stream, RANGE, gauge, surprise, facts, i)
            if inbound or (top > worst and stream.seen[LONG, ATTEMPTS] > 2 * own_calls):
                blamed[i] = key
