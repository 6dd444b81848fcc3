"""The `serve` command."""

import sys
from typing import Annotated

import typer

from stream_cluster.cli import options as o
from stream_cluster.cli import terminal

app = typer.Typer()


@app.command(rich_help_panel=o.ASKING)
def serve(
    host: Annotated[
        str | None,
        typer.Option(metavar="H", help="Any but loopback needs a token.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="P", help="0 takes a free one.", show_default="8000")
    ] = None,
    store: o.Store = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Serve the dashboard, the HTTP API and metrics."""
    from stream_cluster.web import server

    def announce(url: str) -> None:
        terminal.answer({"url": url}, json, f"The dashboard is at {url}  Ctrl-C stops it.")
        sys.stdout.flush()

    settings = o.configure(config, store, serve={"host": host, "port": port})
    # Uvicorn stops on a signal and then raises it again, which this turns into a clean exit.
    with terminal.stop_requests():
        server.serve(settings, announce)
