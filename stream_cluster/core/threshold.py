"""The alert threshold, read off a histogram of recent distances."""

import math

import numpy as np

from stream_cluster.core.arrays import Floats
from stream_cluster.core.jit import inner_kernel

LOWEST = 2.0  # no record within two spreads is flagged, however alike the others are
BINS = 2048  # 64 to each doubling
BAND = 37  # bins in a factor of about 1.5
AIM = 0.85  # of the alert rate, which is a ceiling more than a target
EVIDENCE = 3  # records in the tail that it takes to place a threshold
MEMORY = 100  # the histogram's half-life, in expected alerts


_SHIFT = 17  # a bin is a run of float32 values, so finding it takes no logarithm
_FIRST = int(np.float32(LOWEST).view(np.int32) >> _SHIFT) - 1
EDGES = ((_FIRST + 1 + np.arange(BINS, dtype=np.int32)) << _SHIFT).view(np.float32).astype(float)


@inner_kernel
def bin_of(distance: float) -> int:
    """Bin i ends at EDGES[i]."""
    return min(max(int(np.float32(distance).view(np.int32) >> _SHIFT) - _FIRST, 0), BINS - 1)


def flagged(tally: Floats, limit: float) -> Floats:
    return tally[np.searchsorted(EDGES, limit) + 1 :]


def records_needed(histogram: Floats, alert_rate: float) -> int:
    """How many more records it takes to calibrate."""
    return max(math.ceil(EVIDENCE / (AIM * alert_rate) - histogram.sum()), 0)


def threshold(histogram: Floats, alert_rate: float) -> float:
    """The least distance, past the bulk, that leaves few enough records in the tail.

    A quantile would rise to any attack larger than the rate. So the tail is estimated from the band
    just above the threshold, and from how fast the bands thin out. What lies beyond does not count.
    """
    below = np.cumsum(histogram)
    bands = np.append(below, np.full(BAND, below[-1])) - np.append(np.zeros(BAND), below)
    above, beneath = bands[BAND:], bands[:-BAND]
    thinning = np.minimum(above / np.maximum(beneath, 1), 2 / 3)  # Cauchy's, at the heaviest
    wanted = AIM * alert_rate * below[-1]
    bulk = int(np.searchsorted(below, min(0.85, 1 - alert_rate) * below[-1]))
    edge = bulk + int(np.argmax((above / (1 - thinning))[bulk:] <= max(wanted, EVIDENCE)))
    caution = max(EVIDENCE / wanted, 1) ** 0.2
    return float(EDGES[edge] * caution)


def updated(histogram: Floats, tally: Floats, limit: float, alert_rate: float) -> Floats:
    """The histogram with the latest distances added, the flagged ones cut to twice the rate.

    The tallest bins are cut first, so an attack that fills the band cannot push the threshold far.
    """
    count, tally = tally.sum(), tally.copy()
    tail, allowed = flagged(tally, limit), 2 * alert_rate * count + EVIDENCE
    if tail.sum() > allowed:
        rising = np.sort(tail)
        heights = (allowed - np.cumsum(rising) + rising) / np.arange(len(rising), 0, -1)
        np.minimum(tail, heights[np.argmax(heights < rising)], out=tail)
    known, memory = histogram.sum(), MEMORY / alert_rate
    # A young stream's model still changes much, so its old distances soon mean little.
    blend = histogram * 0.5 ** (count / min(known, memory)) + tally
    result: Floats = blend * (min(known + count, 1.5 * memory) / blend.sum())
    return result
