"""The commands that read or make call logs: demo, replay, inspect and generate."""

import shlex
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from stream_cluster.cli import options as o
from stream_cluster.cli import terminal, views
from stream_cluster.cli.words import counted
from stream_cluster.errors import UsageError

app = typer.Typer()
_PANEL = "Read call logs"
_DEMO_STORE = "stream-cluster-demo.db"

Calls = Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many calls.")]
Seed = Annotated[int, typer.Option(min=0, metavar="S", help="The same seed gives the same calls.")]


@app.command(rich_help_panel=_PANEL)
def demo(
    calls: Calls = 200_000,
    seed: Seed = 0,
    store: Annotated[
        str | None,
        typer.Option(metavar="PATH_OR_URL", help="A store of its own.", show_default=_DEMO_STORE),
    ] = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Generate calls with attacks among them, replay them, and show what was found."""
    from stream_cluster.cli import replaying
    from stream_cluster.queries import Queries
    from stream_cluster.queries.options import AlertOptions, ClusterOptions
    from stream_cluster.settings import Settings
    from stream_cluster.store.reader import NoStore
    from stream_cluster.synthetic import generate

    given = o.configure(config, store)
    store = given.store if "store" in given.model_fields_set else _DEMO_STORE
    # Every other setting is left out, so that made-up fraud cannot reach a real webhook.
    settings = Settings.model_construct(store=store)
    with closing(Queries(store)) as queries, tempfile.TemporaryDirectory() as folder:
        with suppress(NoStore):
            if any(shard["name"] != "demo" for shard in queries.status()["shards"]):
                raise UsageError("That store holds real records. Give the demo a new --store.")
        terminal.note(f"Making {calls:,} calls and replaying them. The first run also compiles.")
        log = Path(folder, "demo.csv")
        generate(log, calls, seed, None)
        run = replaying.replay([str(log)], settings, "demo")
        found = {
            "status": run["status"],
            "clusters": queries.clusters(ClusterOptions()),
            "incidents": queries.incidents(AlertOptions()),
        }

    def show(found: dict[str, Any]) -> None:
        terminal.say("")
        views.clusters(found["clusters"])
        terminal.say("", counted(found["status"]["incidents"], "incident"), "")
        views.incidents(found["incidents"])
        where = "URL" if "://" in store else shlex.quote(store)
        terminal.say("", f"Ask more of it:  stream-cluster changes --last 1d --store {where}")

    terminal.answer(found, json, show)


@app.command(rich_help_panel=_PANEL)
def replay(
    files: o.Files,
    format: o.Format = None,
    features: o.Features = None,
    time: o.Time = None,
    timezone: o.Timezone = None,
    store: o.Store = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Summarise recorded logs into the store. Rows already read are not read again."""
    from stream_cluster.cli import replaying

    settings = o.configure(config, store, format, features, time, timezone)
    terminal.answer(replaying.replay(files, settings, "files"), json, views.run)


@app.command(rich_help_panel=_PANEL)
def inspect(
    files: o.Files,
    format: o.Format = None,
    features: o.Features = None,
    time: o.Time = None,
    timezone: o.Timezone = None,
    store: Annotated[str | None, typer.Option(hidden=True)] = None,  # common, but of no use here
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Show how files would be read, and store nothing."""
    from stream_cluster.sources import inspection

    settings = o.configure(config, store, format, features, time, timezone)
    wanted = settings.feature_set
    found = inspection.inspect(files, settings.input, wanted.fields, wanted.calls)
    terminal.answer(found, json, views.inspection)


@app.command(rich_help_panel=_PANEL)
def generate(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .jsonl or .parquet file.")],
    calls: Calls = 200_000,
    seed: Seed = 0,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write which calls are attacks.")
    ] = None,
    json: o.Json = False,
) -> None:
    """Write a made-up call log, with attacks among ordinary traffic."""
    from stream_cluster import synthetic

    synthetic.generate(out, calls, seed, labels)
    done = {"out": str(out), "calls": calls, "seed": seed, "labels": labels and str(labels)}
    terminal.answer(done, json, f"Wrote {counted(calls, 'call')} to {out}.")
