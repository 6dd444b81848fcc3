import json
import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from stream_cluster.cli import main

START = 1_773_360_000  # 2026-03-13T00:00:00Z


@dataclass
class Result:
    code: int
    out: str
    err: str


class Cli:
    """The command line, in this process, in an empty folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Result(exit.value.code, *self._capsys.readouterr())

    def text(self, *arguments):
        result = self.run(*arguments)
        assert result.code == 0, result.err
        return result.out

    def __call__(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def items(self, *arguments):
        return self(*arguments, "--limit", 10_000)["items"]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in list(os.environ):
        if name.startswith("STREAM_CLUSTER_") and "_TEST_" not in name:
            monkeypatch.delenv(name)
    return Cli(capsys)


@pytest.fixture
def spawn(cli):
    """Start a real `stream-cluster` process, in batches small enough to be caught midway."""
    script = (
        "import time, stream_cluster.sources.files as files, stream_cluster.cli as cli\n"
        "files.BATCH, batches = 250, files.FileSource.__iter__\n"
        "files.FileSource.__iter__ = lambda s: (time.sleep(0.1) or b for b in batches(s))\n"
        "cli.main()"
    )
    started = []

    def start(*arguments):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def log(tmp_path_factory):
    """20,000 ordinary calls over ten days, two bad rows, and bursts abroad by 207 and 211."""
    rng = np.random.default_rng(0)
    times = START + np.sort(rng.integers(10 * 86_400, size=20_000))
    rows = [
        (time, 200 + rng.integers(50), f"+4420794600{rng.integers(99):02}", int(seconds))
        for time, seconds in zip(times, rng.lognormal(4.4, 1, len(times)), strict=True)
    ]
    for caller, day, prefix in (207, 3, "+25261234"), (211, 8, "+22099123"):
        begin = START + day * 86_400
        rows += [(begin + 9 * i, caller, f"{prefix}{i:03}", 1200) for i in range(60)]
    lines = [",".join(map(str, row)) for row in sorted(rows)]
    lines[10:10] = ["never,201,202,5", f"{START},201,202,long"]
    path = tmp_path_factory.mktemp("logs") / "calls.csv"
    path.write_text("start,caller,callee,duration\n" + "\n".join(lines) + "\n")
    return path


@pytest.fixture(scope="session")
def replayed(log, tmp_path_factory):
    """The options that name a store of `log`. Only read it."""
    store = str(tmp_path_factory.mktemp("stores") / "calls.db")
    with pytest.raises(SystemExit, match="0"):
        main(["replay", str(log), "--store", store])
    return "--store", store


@pytest.fixture
def points(tmp_path):
    """A table that is not calls: groups at (0, 0) and (50, 100), a row a second, and one stray."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((3000, 2)) + np.outer(np.arange(3000) % 2, [50, 100])
    X[2500] = 900, -900
    rows = (f"{START + i},{x!r},{y!r}\n" for i, (x, y) in enumerate(X.tolist()))
    (tmp_path / "points.csv").write_text("at,x,y\n" + "".join(rows))
    return X
