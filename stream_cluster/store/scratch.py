"""Temporary folders for records, which must not outlive the process."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SWEEP = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A child removes it once its standard input closes, which even `kill -9` brings about."""
    folder = tempfile.mkdtemp(prefix=".stream-cluster-", dir=parent)
    sweeper = [sys.executable, "-I", "-S", "-c", _SWEEP, folder]
    with subprocess.Popen(sweeper, stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)
