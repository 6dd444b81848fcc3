"""The commands that read or make call logs: replay, inspect and generate."""

from pathlib import Path
from typing import Annotated

import typer

from stream_cluster.cli import options as o
from stream_cluster.cli import terminal, views
from stream_cluster.cli.words import counted

app = typer.Typer()


@app.command(rich_help_panel=o.READING)
def replay(
    files: o.Files,
    format: o.Format = None,
    features: o.Features = None,
    time: o.Time = None,
    timezone: o.Timezone = None,
    spark: Annotated[
        str | None, typer.Option(metavar="MASTER", help="Share the work out on Spark: local[8].")
    ] = None,
    store: o.Store = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Summarise recorded logs into the store. It is safe to repeat."""
    from stream_cluster.cli import replaying

    settings = o.configure(config, store, format, features, time, timezone)
    terminal.answer(replaying.replay(files, settings, spark=spark), json, views.run)


@app.command(rich_help_panel=o.READING)
def inspect(
    files: o.Files,
    format: o.Format = None,
    features: o.Features = None,
    time: o.Time = None,
    timezone: o.Timezone = None,
    store: o.Unused = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Show how files would be read, and store nothing."""
    from stream_cluster.sources import inspection

    settings = o.configure(config, store, format, features, time, timezone)
    wanted = settings.feature_set
    found = inspection.inspect(files, settings.input, wanted.fields, wanted.calls)
    terminal.answer(found, json, views.inspection)


@app.command(rich_help_panel=o.READING)
def generate(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .jsonl or .parquet file.")],
    calls: o.Calls = 200_000,
    seed: o.Seed = 0,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write which calls are attacks.")
    ] = None,
    store: o.Unused = None,
    config: o.Unused = None,
    json: o.Json = False,
) -> None:
    """Write a made-up call log, with attacks among ordinary traffic."""
    from stream_cluster import synthetic

    synthetic.generate(out, calls, seed, labels)
    done = {"out": str(out), "calls": calls, "seed": seed, "labels": labels and str(labels)}
    terminal.answer(done, json, f"Wrote {counted(calls, 'call')} to {out}.")
