"""From the stored outbox to the sinks: at least once, and never in the stream's way."""

import json
import logging
import os
import threading
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from typing import Any, Protocol, Self
from urllib.error import HTTPError
from urllib.parse import urlsplit

from pydantic import BaseModel, SecretStr, field_validator

from stream_cluster.errors import Failure

log = logging.getLogger(__name__)

Sink = Callable[[list[dict[str, Any]]], None]  # returns once all are safe, or raises Failure

_IDLE, _LONGEST_RETRY = 0.1, 30.0  # seconds
_WEBHOOK_TIMEOUT = 10.0


class DeliverySettings(BaseModel, extra="forbid"):
    file: Path | None = None
    webhook: SecretStr | None = None  # such URLs often hold a secret
    webhook_token: SecretStr | None = None

    @field_validator("webhook")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        parts = urlsplit(url.get_secret_value())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("should be an http:// or https:// URL, with no user name")
        return url

    def sinks(self) -> dict[str, Sink]:
        sinks: dict[str, Sink] = {}
        if file := self.file:
            sinks["file"] = lambda items: _append(file.expanduser(), items)
        if url := self.webhook:
            sinks["webhook"] = lambda items: _post(url, self.webhook_token, items)
        return sinks


def _append(path: Path, items: list[dict[str, Any]]) -> None:
    lines = "".join(json.dumps(item) + "\n" for item in items).encode()
    try:
        with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - len(lines)))
            tail = file.read()
            # A crash may have torn the last line. Its entry is being sent again, so drop it.
            torn = tail.rpartition(b"\n")[2]
            if torn and torn[:9] == b'{"type": '[: len(torn)]:
                file.truncate(size - len(torn))
            elif torn:
                file.write(b"\n")
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, whose success would lose the alerts."""

    def redirect_request(self, *_: object) -> None:
        return None


def _post(url: SecretStr, token: SecretStr | None, items: list[dict[str, Any]]) -> None:
    headers = {"Content-Type": "application/json", "User-Agent": "stream-cluster"}
    if token:
        headers["Authorization"] = f"Bearer {token.get_secret_value().strip()}"
    body = json.dumps({"items": items}).encode()
    try:
        request = urllib.request.Request(url.get_secret_value(), body, headers)
        urllib.request.build_opener(_NoRedirect).open(request, timeout=_WEBHOOK_TIMEOUT).close()
    except HTTPError as error:
        raise Failure(f"it answered HTTP {error.code}") from None
    except OSError as error:
        raise Failure(str(getattr(error, "reason", error))) from None
    except (HTTPException, ValueError) as error:  # their messages quote the URL or the token
        raise Failure(type(error).__name__) from None


class Outbox(Protocol):
    def waiting(self, sink: str) -> Mapping[int, list[dict[str, Any]]]: ...

    def delivered(self, entries: Sequence[int]) -> None: ...


class Courier:
    """A context manager that empties the outbox, with a thread for each sink.

    On leaving, it sends what is left until a send fails. What remains waits for the next run.
    """

    def __init__(self, outbox: Outbox, sinks: Mapping[str, Sink]) -> None:
        self._outbox = outbox
        self._closing = threading.Event()
        self._abandoned = False
        self._threads = [
            threading.Thread(target=self._serve, args=each, daemon=True) for each in sinks.items()
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self.abandon()
        self._closing.set()
        for thread in self._threads:
            thread.join(1.0 if self._abandoned else None)

    def abandon(self) -> None:
        """Send no more, and do not wait for a slow sink on leaving."""
        self._abandoned = True

    def _serve(self, name: str, sink: Sink) -> None:
        retry = 0.0
        while not self._abandoned:
            closing = self._closing.is_set()
            try:
                if entries := self._outbox.waiting(name):
                    sink([item for items in entries.values() for item in items])
                    self._outbox.delivered(list(entries))
            except Failure as error:
                if not retry:
                    log.warning("Delivery to the %s failed (%s). Nothing is lost.", name, error)
                if closing:
                    return
                retry = min(2 * retry or 0.5, _LONGEST_RETRY)
                self._closing.wait(retry)
                continue
            if retry:
                log.info("Delivery to the %s works again.", name)
            retry = 0.0
            if not entries:
                if closing:
                    return
                self._closing.wait(_IDLE)
