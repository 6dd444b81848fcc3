"""How every kernel is compiled, and where the machine code is kept."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder(module: Path) -> Path | None:
    """A writable folder named after the code beside `module`, or None if there is none.

    Numba's own check misses an edit to a callee in another file, and its bounds-check flag.
    """
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for path in sorted(module.parent.glob("*.py")):
        if b"import kernel" in (source := path.read_bytes()) or b"@intrinsic" in source:
            digest.update(source)
    root = Path(numba.config.CACHE_DIR or user_cache_path("stream-cluster"))
    folder = root / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


_folders: dict[Path, Path | None] = {}


def kernel(function: Function) -> Function:
    """Compile on first use: serial, without the GIL, with exact floating point."""
    module = Path(function.__code__.co_filename)
    if module.parent not in _folders:
        _folders[module.parent] = _cache_folder(module)
    folder = _folders[module.parent]
    users_own, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        jit = numba.njit(cache=folder is not None, nogil=True, error_model="numpy")
        return cast(Function, jit(function))
    finally:
        numba.config.CACHE_DIR = users_own
