"""A real `stream-cluster serve`, and logs for it to serve."""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stdout

import httpx
import numpy as np
import pytest

from stream_cluster.cli import main

START = 1_773_360_000  # 2026-03-13T00:00:00Z
DAY = 86_400
TOKEN = "a-token-for-these-tests"
HACKED = "+442079460207"
MARKUP = "<img src=x onerror=alert(1)><a href='/x'>%{x}</a>"


def run(*arguments):
    """A command's JSON, from this process."""
    with redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit, match=r"^0$"):
        main([*map(str, arguments), "--json"])
    return json.loads(out.getvalue())


def write_log(path, rows):
    lines = (",".join(map(str, row)) + "\n" for row in rows)
    path.write_text("start,caller,callee,duration\n" + "".join(lines))
    return path


def ordinary(count, start=START, seconds=10 * DAY):
    rng = np.random.default_rng(start)
    return [
        (time, f"+44207946{rng.integers(200, 250):04}", f"+4416329600{rng.integers(99):02}", talk)
        for time, talk in zip(
            (start + np.sort(rng.integers(seconds, size=count))).tolist(),
            rng.lognormal(4.4, 1, count).astype(int).tolist(),
            strict=True,
        )
    ]


def calls(path):
    """20,000 ordinary calls, a bad row, and bursts abroad on day 3 by MARKUP and 9 by HACKED."""
    rows = ordinary(20_000)
    for caller, day, prefix in (MARKUP, 3, "+25261234"), (HACKED, 9.5, "+22099123"):
        rows += [
            (int(START + day * DAY) + 9 * i, caller, f"{prefix}{i:03}", 1200) for i in range(60)
        ]
    return write_log(path, [*sorted(rows), (START, HACKED, HACKED, "long")])


def eventually(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Server(httpx.Client):
    def __init__(self, process, errors):
        document = "".join(iter(process.stdout.readline, "}\n")) if process.stdout.read(1) else None
        self.process, self._errors = process, errors
        assert document, self.log()
        self.url = json.loads("{" + document + "}")["url"]
        super().__init__(base_url=self.url, timeout=120, trust_env=False)

    def ask(self, query, **options):
        response = self.get(f"/api/{query}", params=options)
        assert response.status_code == 200, response.text
        return response.json()

    def stop(self):
        self.process.terminate()
        return self.process.wait()

    def log(self):
        self._errors.seek(0)
        return self._errors.read()


@contextmanager
def serving(*arguments, token=""):
    command = [sys.executable, "-m", "stream_cluster", "serve", "--port=0", "--json", *arguments]
    environment = os.environ | {"STREAM_CLUSTER_SERVE__TOKEN": token}
    with (
        tempfile.TemporaryFile("a+") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        ) as process,
    ):
        try:
            with Server(process, errors) as server:
                yield server
        finally:
            process.kill()
