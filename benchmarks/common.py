"""Timing, tables and data sets that the benchmarks share."""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

DATA = Path(os.environ.get("BENCHMARK_DATA", Path(__file__).parents[2] / "shared" / "data"))


def fastest(*jobs: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each job's best time in seconds. Jobs take turns, so that noise falls on all alike."""
    best = [np.inf] * len(jobs)
    for _ in range(rounds):
        for i, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, title=title, title_justify="left", box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(width=160).print(table)


def claim(what: str, value: float, bound: str, target: float) -> None:
    """Hand a figure and its target, with a `bound` of ">=" or "<=", to `python -m benchmarks`."""
    if path := os.environ.get("BENCHMARK_CLAIMS"):
        with Path(path).open("a") as claims:
            print(json.dumps([what, float(value), bound, target]), file=claims)


def blobs(points: int, features: int, seed: int = 0) -> np.ndarray:
    """Twenty unit Gaussians with centres uniform in [-10, 10], in random order."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-10, 10, (20, features))
    return centres[rng.integers(20, size=points)] + rng.standard_normal((points, features))


def standardised(X: np.ndarray) -> np.ndarray:
    X = X[:, X.std(axis=0) > 0]
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0))


def labelled(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A clustering data set and its true labels, in file order."""
    folder = DATA / "clusters"
    return np.loadtxt(folder / f"{name}.data.gz"), np.loadtxt(folder / f"{name}.labels0.gz", int)


def kdd() -> np.ndarray:
    """The 34 continuous attributes of KDD Cup 99, standardised, in file order."""
    continuous = sorted(set(range(41)) - {1, 2, 3, 6, 11, 20, 21})
    path = DATA / "clusters" / "kddcup.data_10_percent.gz"
    return standardised(np.loadtxt(path, delimiter=",", usecols=continuous))
