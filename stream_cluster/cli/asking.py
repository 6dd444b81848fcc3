"""The queries. Each command hands its options to the query, and the view, of the same name."""

from contextlib import closing
from functools import partial
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, get_type_hints

import typer

from stream_cluster.cli import options as o
from stream_cluster.cli import views
from stream_cluster.cli.terminal import answer

app = typer.Typer()
_ROWS_ON_A_SCREEN = 20


def _add(name: str, summary: str, **options: Any) -> None:
    def command(store: str | None, config: Path | None, json: bool, **given: Any) -> None:
        from stream_cluster.queries import Queries
        from stream_cluster.queries.options import parse

        if "limit" in given and given["limit"] is None and not json:
            given["limit"] = _ROWS_ON_A_SCREEN
        view = getattr(views, name)
        if name == "clusters":
            view = partial(view, every=given["k"] is not None)
        with closing(Queries(o.configure(config, store).store)) as queries:
            query = getattr(queries, name)
            kind = get_type_hints(query).get("options")
            answer(query(parse(kind, **given)) if kind else query(), json, view)

    # Typer reads a command's options from its signature.
    command.__annotations__ = options | {"store": o.Store, "config": o.Config, "json": o.Json}
    command.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for key, kind in command.__annotations__.items()
        ]
    )
    app.command(name, help=summary, rich_help_panel=o.ASKING)(command)


_SPAN = {"last": o.Last, "start": o.From, "end": o.To}
_PAGE = {**_SPAN, "limit": o.Limit, "after": o.After}
_WHOSE = {**_PAGE, "caller": o.Caller, "incident": o.Incident}
_VERSUS = {**_SPAN, "versus_from": o.VersusFrom, "versus_to": o.VersusTo}

_add("status", "Show how much was read, how far it was reduced, and whether alerts are on.")
_add("clusters", "Show the kinds of traffic in a span of time.", **_SPAN, k=o.K)
_add("changes", "Compare a span, by default the last day, with the one before.", **_VERSUS, k=o.K)
_add("incidents", "List the callers and number ranges to look at, newest first.", **_WHOSE)
_add("alerts", "List the unusual records and why they stand out, newest first.", **_WHOSE)
_add("rejects", "List the rows that could not be read, newest first.", **_PAGE)
