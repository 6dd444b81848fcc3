"""Reduce an endless stream of records to a small summary, in one pass."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_cluster.core.summariser import Summariser

__all__ = ["Summariser"]


def __getattr__(name: str) -> Any:
    # Numba takes a second to import, which `--help` and `status` should not pay.
    if name == "Summariser":
        from stream_cluster.core.summariser import Summariser

        return Summariser
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
