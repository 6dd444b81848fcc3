"""Made-up streams of numbers for the tests of the core."""

from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

SHAPES = {
    "gaussian": lambda rng, size: rng.normal(size=size),
    "heavy tails": lambda rng, size: rng.standard_cauchy(size) ** 3,
    "few values": lambda rng, size: rng.integers(3, size=size) * 1.0,
    "sorted": lambda rng, size: np.sort(rng.random(size), axis=0),
    "far from zero": lambda rng, size: 1.7e9 + rng.normal(size=size),
    "all sizes": lambda rng, size: rng.normal(size=size) * 10.0 ** rng.integers(-40, 40, size),
    "constant": lambda rng, size: np.zeros(size),
}


@st.composite
def streams(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    size = draw(st.sampled_from([1, 5, 70, 700, 3000, 9000])), draw(st.sampled_from([1, 2, 5, 19]))
    return SHAPES[draw(st.sampled_from(list(SHAPES)))](rng, size)


def event_times(count, seed):
    """Bursts, pauses of up to months, and some records that come late."""
    rng = np.random.default_rng(seed)
    steps = rng.choice([0.01, 2, 90, 4e3, 1e7], count, p=[0.5, 0.4, 0.089, 0.01, 0.001])
    late = (rng.random(count) < 0.05) * rng.choice([30, 3e3, 3e5], count) * rng.random(count)
    return 1.7e9 + np.cumsum(steps * rng.random(count)) - late


def batches(count, seed=0):
    cuts = np.sort(np.random.default_rng(seed).integers(count + 1, size=6))
    cuts = [0, min(1, count), *cuts[cuts > 0], count]
    return [slice(a, b) for a, b in pairwise(cuts) if a < b]


def blobs(centres, count, spread=1.0, seed=0):
    """Records that visit the centres in turn."""
    centres = np.array(centres, float).reshape(len(centres), -1)
    noise = np.random.default_rng(seed).normal(size=(count, centres.shape[1]))
    return centres[np.arange(count) % len(centres)] + spread * noise


def column(*values):
    return np.array(values, float)[:, None]
