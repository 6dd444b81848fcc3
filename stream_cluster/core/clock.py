"""The stream's own clock, which one wrong timestamp cannot move.

Fading and the merging of old intervals cannot be undone, so they follow `now`, the latest time
that is believed. A small step is believed at once, and a jump once enough records in a row agree.
"""

import numpy as np

from stream_cluster.core.arrays import Record, record
from stream_cluster.core.jit import inner_kernel

DAY = 86_400.0
STEP = 3_600.0
PAUSE_WITNESSES = 3
ERA = 3_650 * DAY  # a jump of ten years is a broken clock, unless very many records say so
ERA_WITNESSES = 1_000
TRUSTED_LEAD = 31 * DAY  # how far ahead a record with no witness yet may be, and count as newest


def new_clock(half_life: float | None) -> Record:
    clock = record(
        now=np.float64,
        newest=np.float64,  # what "the last hour" counts back from
        believed=np.int64,  # records that bear `now` out
        witnesses=np.int64,  # records in a row that speak for a jump
        jump_to=np.float64,  # the earliest of those
        half_life=np.float64,
        origin=np.float64,  # when a recency weight of 1 was one fresh record
    )
    clock["half_life"] = half_life or np.inf
    return clock


@inner_kernel
def observe(clock: Record, time: float) -> None:
    if clock.believed == 0:
        clock.now = clock.newest = clock.origin = time
    lead = time - clock.now
    # Records far behind are late, unless the clock rests on next to nothing.
    behind = ERA if clock.believed > PAUSE_WITNESSES else TRUSTED_LEAD
    if -behind <= lead <= min(STEP, clock.half_life):
        clock.believed += 1
        if lead >= 0:
            clock.now = clock.newest = time
        if lead >= 0 or clock.jump_to < clock.now:  # a late record says nothing against a pause
            clock.witnesses = 0
        return
    if clock.witnesses == 0 or (lead > 0) != (clock.jump_to > clock.now):
        clock.witnesses, clock.jump_to = 0, time
    clock.witnesses += 1
    clock.jump_to = min(clock.jump_to, time)
    if 0 < lead <= TRUSTED_LEAD:
        clock.newest = max(clock.newest, time)
    pause = 0 < clock.jump_to - clock.now <= ERA
    needed = min(clock.believed, PAUSE_WITNESSES if pause else ERA_WITNESSES)
    if clock.witnesses >= (needed if lead > 0 else clock.believed + 1):
        clock.believed = clock.witnesses + (clock.believed if pause else 0)
        clock.now, clock.witnesses = clock.jump_to, 0
        clock.newest = max(clock.newest, clock.now) if pause else clock.now
        if time - clock.now <= TRUSTED_LEAD:
            clock.newest = max(clock.newest, time)


def fading(clock: Record, until: float) -> float:
    """What turns a stored recency weight into one as of `until`."""
    return float(0.5 ** min(max((until - clock["origin"][0]) / clock["half_life"][0], -64), 1000))


def joined(ours: Record, theirs: Record) -> Record:
    """The clock of two streams together: the later, unless the other has an era's better claim."""
    behind, ahead = sorted([ours, theirs], key=lambda c: (c["believed"][0] > 0, c["now"][0]))
    if ahead["now"] - behind["now"] > ERA and behind["believed"] > ahead["believed"]:
        clock = behind.copy()
    else:
        clock = ahead.copy()
        if behind["believed"] and ahead["now"] - behind["now"] <= ERA:
            clock["believed"] += behind["believed"]
            clock["newest"] = max(ahead["newest"], behind["newest"])
    clock["origin"] = clock["now"]
    return clock
