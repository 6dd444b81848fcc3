"""The one loop: encode, score, learn, store. Files, Kafka and Spark all feed it batches."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from stream_cluster.alerts.incidents import Incidents
from stream_cluster.core.summariser import Scores, Summariser
from stream_cluster.records.encoder import Encoded, Encoder
from stream_cluster.settings import Settings
from stream_cluster.sources.batch import Batch
from stream_cluster.store.checkpoint import Checkpoint
from stream_cluster.store.reader import loading
from stream_cluster.store.writer import Claim, Writer

_SHORTEST_PAUSE = 0.25  # seconds between checkpoints
_PAUSE_PER_COST = 20  # so that checkpoints take about a twentieth of the time
_MOST_UNSTORED_ROWS = 50_000  # alerts and rejects, which wait in memory
_STEPS_AHEAD = 2


class Shard:
    """A shard's state in memory: its history, its model, and what is not yet stored.

    `encode` and `close_history` touch only the history, and `learn` and `checkpoint` only the
    rest. So the first two may run ahead on another thread, as long as the order is kept.
    """

    def __init__(self, settings: Settings, claim: Claim) -> None:
        features, parts = settings.feature_set, claim.parts
        with loading(claim.store):
            zone = settings.input.timezone
            self.encoder = Encoder(features, settings.calls, zone, parts["history"])
            self.incidents = Incidents(settings.incidents, features, parts["incidents"])
            self.model = _model(settings, parts["model"])
        self.name = claim.shard
        self._summarised = claim.summarised
        self._unstored = Checkpoint(claim.shard, claim.epoch, claim.checkpoints)

    def encode(self, batch: Batch) -> Encoded | None:
        return self.encoder.encode(batch.records) if len(batch.records) else None

    def close_history(self) -> tuple[Mapping[str, bytes | None], dict[str, Any]]:
        """The history's share of a checkpoint that follows the last batch encoded."""
        return self.encoder.changed_parts(), self.encoder.status()

    def learn(self, batch: Batch, encoded: Encoded | None) -> None:
        unstored, records = self._unstored, batch.records
        unstored.positions.update(batch.positions)
        if len(batch.rejects):
            unstored.rejects.append(batch.rejects)
        if encoded is None:
            return
        timed = "time" in records.column_names
        scores = self.model.process(encoded.X, records["time"].to_numpy() if timed else None)
        incident_ids, changed = self.incidents.update(records, encoded, scores)
        unstored.incidents |= {each["id"]: {**each, "timed": timed} for each in changed}
        if scores.alert.any():
            alerts = _alerts(records, scores, encoded.evidence(scores), self._summarised)
            unstored.alerts.append(alerts.append_column("incident", incident_ids))
        unstored.summarised += len(records)
        self._summarised += len(records)

    @property
    def unstored_rows(self) -> int:
        return sum(map(len, self._unstored.alerts + self._unstored.rejects))

    def checkpoint(self, history: tuple[Mapping[str, bytes | None], dict[str, Any]]) -> Checkpoint:
        """Hand over all that changed. If it is not committed, the shard must be claimed afresh."""
        done = self._unstored
        self._unstored = Checkpoint(done.shard, done.epoch, done.number + 1)
        done.parts = {
            "model": self.model.changed_parts(),
            "history": history[0],
            "incidents": self.incidents.changed_parts(),
        }
        done.status = {"model": self.model.status(), "encoder": history[1]}
        done.newest = done.status["model"]["newest"]
        return done


def _model(settings: Settings, parts: Mapping[str, bytes]) -> Summariser:
    features, options = settings.feature_set, settings.blueprint["model"]
    if parts:
        model = Summariser.from_parts(parts)
    else:
        model = Summariser(**options, units=features.units, feature_weights=features.weights)
    model.reconfigure(k=settings.model.k, alert_rate=settings.model.alert_rate)
    return model


def _alerts(records: pa.Table, scores: Scores, evidence: np.ndarray, before: int) -> pa.Table:
    """The flagged records as rows of the store. Words and ids wait until one is shown."""
    flagged = np.flatnonzero(scores.alert)
    records = records.take(flagged)
    has = records.column_names
    evidence = np.ascontiguousarray(evidence, "<f8")
    rows = evidence.view(f"V{evidence[0].nbytes}").ravel().tolist()
    texts = map(partial(to_json, inf_nan_mode="null"), records.to_pylist())
    return pa.table(
        {
            "ordinal": before + flagged,
            "time": records["time"] if "time" in has else np.zeros(len(flagged)),
            "caller": records["caller"].cast(pa.string())
            if "caller" in has
            else pa.nulls(len(flagged), pa.string()),
            "cluster": scores.cluster[flagged],
            "score": scores.score[flagged],
            "threshold": scores.threshold[flagged],
            "record": pa.array(texts, pa.string()),
            "evidence": pa.array(rows, pa.binary()),
        }
    )


class Pipeline:
    """A context manager that overlaps the caller's reading and encoding with learning and storing.

    When checkpoints fall depends on the wall clock; what is learned never does. After any error
    it stores nothing more: make a new one, and claim its shards again.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._learner = ThreadPoolExecutor(1, "learn")
        self._storer = ThreadPoolExecutor(1, "store")
        self._steps: deque[Future[None]] = deque()
        self._commit: Future[None] | None = None
        self._error: BaseException | None = None
        self._changed: dict[Shard, None] = {}  # in order, unlike a set
        self._last_checkpoint = time.monotonic()
        self._cost = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if not error:
                self.flush()
        finally:
            self._learner.shutdown(cancel_futures=True)
            self._storer.shutdown()

    def feed(self, shard: Shard, batch: Batch) -> None:
        self._then(shard.learn, batch, self._guarded(shard.encode, batch))
        self._changed[shard] = None
        self.tick()

    def tick(self) -> None:
        """Start a checkpoint if one is due. A source that falls silent should go on calling it."""
        self._raise_any_error()
        if self._commit is not None and not self._commit.done():
            due = False
        else:
            pause = max(_SHORTEST_PAUSE, _PAUSE_PER_COST * self._cost)
            due = time.monotonic() >= self._last_checkpoint + pause
        if due or sum(shard.unstored_rows for shard in self._changed) >= _MOST_UNSTORED_ROWS:
            self._checkpoint()

    def flush(self) -> None:
        """Store all that was fed, and wait until that is done."""
        self._checkpoint()
        while self._steps:
            self._steps.popleft().result()
        if self._commit is not None:
            self._commit.result()
        self._raise_any_error()

    def _checkpoint(self) -> None:
        if self._changed:
            start = self._last_checkpoint = time.monotonic()
            histories = {shard: self._guarded(shard.close_history) for shard in self._changed}
            self._changed = {}
            self._then(self._hand_over, histories, time.monotonic() - start)

    def _hand_over(self, histories: dict[Shard, Any], cost: float) -> None:
        start = time.monotonic()
        checkpoints = [shard.checkpoint(history) for shard, history in histories.items()]
        cost += time.monotonic() - start
        if self._commit is not None:
            self._commit.result()  # a slow store holds the stream back, rather than fill memory
        self._commit = self._storer.submit(self._guarded, self._store, checkpoints, cost)

    def _store(self, checkpoints: list[Checkpoint], cost: float) -> None:
        start = time.monotonic()
        for checkpoint in checkpoints:
            self._writer.commit(checkpoint)
        self._cost = cost + time.monotonic() - start

    def _then(self, step: Callable[..., None], *arguments: Any) -> None:
        self._steps.append(self._learner.submit(self._guarded, step, *arguments))
        while len(self._steps) > _STEPS_AHEAD:
            self._steps.popleft().result()

    def _guarded(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Run a step unless an earlier one failed, which left memory out of step with itself."""
        self._raise_any_error()
        try:
            return step(*arguments)
        except BaseException as error:
            self._error = error
            raise

    def _raise_any_error(self) -> None:
        if self._error is not None:
            raise self._error
