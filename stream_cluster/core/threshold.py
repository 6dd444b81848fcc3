"""The alert threshold, read off a histogram of recent distances."""

import math

import numpy as np

from stream_cluster.core.arrays import Floats
from stream_cluster.core.jit import inner_kernel

LOWEST = 3.0  # no record within three spreads is flagged, however alike the others are
PER_DOUBLING = 64
BINS = 32 * PER_DOUBLING
BAND = 37  # bins in a factor of 1.5
# The band's share of the alert rate. The flagged share is then 0.6 times the rate if the tail is
# Gaussian, and 1.8 times if it is as heavy as Cauchy's.
IN_BAND = 0.6
EVIDENCE = 3  # records in the band that it takes to place it
MEMORY = 250_000  # the histogram's half-life in records, at least


@inner_kernel
def bin_of(distance: float) -> int:
    """Bin i ends at LOWEST * 2 ** (i / PER_DOUBLING)."""
    if distance <= LOWEST:
        return 0
    return min(math.ceil(math.log(distance / LOWEST) * (PER_DOUBLING / math.log(2))), BINS - 1)


def records_needed(histogram: Floats, alert_rate: float) -> int:
    """How many more records it takes to calibrate."""
    return max(math.ceil(EVIDENCE / (IN_BAND * alert_rate) - histogram.sum()), 0)


def threshold(histogram: Floats, alert_rate: float) -> float:
    """The least distance, past the bulk, that has few enough records in the band just above it.

    A quantile would rise to any attack larger than the rate. What lies past the band does not count.
    """
    below = np.cumsum(histogram)
    wanted = IN_BAND * alert_rate * below[-1]
    bulk = int(np.searchsorted(below, min(0.85, 1 - alert_rate) * below[-1]))
    band = np.append(below[BAND:], np.full(BAND, below[-1])) - below
    edge = bulk + int(np.argmax(band[bulk:] <= max(wanted, EVIDENCE)))
    caution = max(EVIDENCE / wanted, 1) ** 0.2 if edge else 1
    return float(LOWEST * 2 ** (edge / PER_DOUBLING) * caution)


def updated(histogram: Floats, tally: Floats, limit: float, alert_rate: float) -> Floats:
    """The histogram with the latest distances added, and the flagged ones cut down to twice the rate.

    The tallest bins are cut first, so an attack that fills the band cannot push the threshold far.
    """
    count, tally = tally.sum(), tally.copy()
    flagged = tally[round(math.log2(limit / LOWEST) * PER_DOUBLING) + 1 :]
    allowed = 2 * alert_rate * count + EVIDENCE
    if flagged.sum() > allowed:
        rising = np.sort(flagged)
        heights = (allowed - np.cumsum(rising) + rising) / np.arange(len(rising), 0, -1)
        np.minimum(flagged, heights[np.argmax(heights < rising)], out=flagged)
    result: Floats = histogram * 0.5 ** (count / max(MEMORY, 100 / alert_rate)) + tally
    return result
