"""The queries: status, clusters, changes, alerts, incidents and rejects."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_cluster.cli import options as o
from stream_cluster.cli import views
from stream_cluster.cli.terminal import answer

if TYPE_CHECKING:
    from stream_cluster.queries import Queries

app = typer.Typer()
_ROWS_ON_A_SCREEN = 20


@contextmanager
def opened(config: Path | None, store: str | None) -> Iterator["Queries"]:
    from stream_cluster.queries import Queries

    with closing(Queries(o.configure(config, store).store)) as queries:
        yield queries


def _limit(limit: int | None, as_json: bool) -> int | None:
    return _ROWS_ON_A_SCREEN if limit is None and not as_json else limit


@app.command(rich_help_panel=o.ASKING)
def status(store: o.Store = None, config: o.Config = None, json: o.Json = False) -> None:
    """Show how much was read, how far it was reduced, and whether alerts are on."""
    with opened(config, store) as queries:
        answer(queries.status(), json, views.status)


@app.command(rich_help_panel=o.ASKING)
def clusters(
    last: o.Last = None,
    start: o.From = None,
    end: o.To = None,
    k: o.K = None,
    store: o.Store = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Show the kinds of traffic in a span of time."""
    from stream_cluster.queries.options import ClusterOptions, parse

    options = parse(ClusterOptions, last=last, start=start, end=end, k=k)
    with opened(config, store) as queries:
        answer(queries.clusters(options), json, partial(views.clusters, every=k is not None))


@app.command(rich_help_panel=o.ASKING)
def changes(
    last: o.Last = None,
    start: o.From = None,
    end: o.To = None,
    versus_from: Annotated[
        str | None, typer.Option(metavar="TIME", help="The start of the span to compare with.")
    ] = None,
    versus_to: Annotated[str | None, typer.Option(metavar="TIME", help="Its end.")] = None,
    k: o.K = None,
    store: o.Store = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Compare a span, by default the last day, with the one before it."""
    from stream_cluster.queries.options import ChangeOptions, parse

    versus = {"versus_from": versus_from, "versus_to": versus_to}
    options = parse(ChangeOptions, last=last, start=start, end=end, k=k, **versus)
    with opened(config, store) as queries:
        answer(queries.changes(options), json, views.changes)


def _add_list(name: str, summary: str) -> None:
    """`alerts` and `incidents` take the same options."""

    @app.command(name, help=summary, rich_help_panel=o.ASKING)
    def command(
        last: o.Last = None,
        start: o.From = None,
        end: o.To = None,
        caller: o.Caller = None,
        incident: o.Incident = None,
        limit: o.Limit = None,
        after: o.After = None,
        store: o.Store = None,
        config: o.Config = None,
        json: o.Json = False,
    ) -> None:
        from stream_cluster.queries.options import AlertOptions, parse

        wanted = {"last": last, "start": start, "end": end, "caller": caller, "incident": incident}
        options = parse(AlertOptions, **wanted, limit=_limit(limit, json), after=after)
        with opened(config, store) as queries:
            answer(getattr(queries, name)(options), json, getattr(views, name))


_add_list("incidents", "List the callers and number ranges to look at, newest first.")
_add_list("alerts", "List the unusual records and why they stand out, newest first.")


@app.command(rich_help_panel=o.ASKING)
def rejects(
    last: o.Last = None,
    start: o.From = None,
    end: o.To = None,
    limit: o.Limit = None,
    after: o.After = None,
    store: o.Store = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """List the rows that could not be read, newest first."""
    from stream_cluster.queries.options import PageOptions, parse

    limit = _limit(limit, json)
    options = parse(PageOptions, last=last, start=start, end=end, limit=limit, after=after)
    with opened(config, store) as queries:
        answer(queries.rejects(options), json, views.rejects)
