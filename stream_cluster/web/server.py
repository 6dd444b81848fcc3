"""Listening, on loopback unless there is a token."""

import socket
from collections.abc import Callable
from contextlib import closing, suppress

import uvicorn

from stream_cluster.errors import Failure, UsageError
from stream_cluster.queries import Queries
from stream_cluster.settings import ServeSettings, Settings
from stream_cluster.store.reader import NoStore
from stream_cluster.web.app import application
from stream_cluster.web.guard import is_loopback


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    """Answer until Ctrl-C or SIGTERM. `announce` is given the URL once it accepts connections."""
    with closing(Queries(settings.store)) as queries, _listen(settings.serve) as listener:
        with suppress(NoStore):  # a writer may be about to make it; any other failure is final
            queries.version()
        config = uvicorn.Config(
            application(queries, settings),
            access_log=False,  # a URL may hold a phone number
            log_level="warning",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        announce(f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/")
        uvicorn.Server(config).run([listener])


def _listen(serve: ServeSettings) -> socket.socket:
    if serve.token is None and not is_loopback(serve.host):
        raise UsageError(
            f"Others could read call records at {serve.host}, so it needs a token. Set "
            "STREAM_CLUSTER_SERVE__TOKEN to 16 or more random characters, or leave out --host."
        )
    family = socket.AF_INET6 if ":" in serve.host else socket.AF_INET
    try:
        listener = socket.create_server((serve.host, serve.port), family=family)
    except (OSError, TypeError) as error:  # a name that cannot be encoded is a TypeError
        raise Failure(
            f"Cannot listen on {serve.host}, port {serve.port}: {error}. "
            "Choose another --host or --port."
        ) from None
    # Connections inherit this. Without it each answer waits 40 ms for the client's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
