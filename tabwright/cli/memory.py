"""The commands `tabwright memory add`, `list` and `forget`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table
from typer import Argument, Option

from tabwright import api
from tabwright.cli import options, output

ID_WIDTH, SHOWN_CHARACTERS = 12, 60

app = typer.Typer(help="Schema templates, error patterns and labelled examples that runs recall.")

Kind = Annotated[str | None, Option(help="template, pattern, example or question.")]
Source = Annotated[str | None, Option(metavar="NAME", help="The file or dataset that entries came from.")]


@app.command("add")
def add(
    sources: Annotated[
        list[Path] | None, Argument(metavar="SOURCE...", help="Schemas, error patterns, datasets, databases, ids.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Share the stored entries of this source.")] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Share schemas, error patterns, a dataset's train split, or the schema of a database with every run."""
    settings = options.settings_from(locals())
    from tabwright.experiments.seeding import seed_memory

    counts = seed_memory(sources or (), settings, lambda message: output.say(output.errors, message), source)
    for problem in counts["problems"]:
        output.say(output.errors, f"Left out: {problem}", style="yellow")
    if as_json:
        output.print_json(counts)
    else:
        output.say(output.results, f"{counts['added']:,} added, {counts['merged']:,} merged with a like entry")
    if counts["problems"]:
        raise typer.Exit(output.SOME_FAILED)


@app.command("list")
def show(
    kind: Kind = None,
    source: Source = None,
    limit: Annotated[int, Option(metavar="N", min=0, help="Most entries to show; --json gives all.")] = 20,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Show what is remembered."""
    entries = api.memory_list(kind=kind, source=source)
    if as_json:
        output.print_json({"entries": entries})
        return
    view = Table("Id", "Kind", "Seen", "Shared", "Source", "Text", box=box.SIMPLE_HEAD, show_edge=False)
    view.columns[0].min_width = ID_WIDTH
    for entry in sorted(entries, key=lambda entry: entry["kind"], reverse=True)[:limit]:
        shown = entry["id"], entry["kind"], entry["seen"], "yes" if entry["shared"] else "no", entry["source"]
        view.add_row(*(output.inert(str(part)[:SHOWN_CHARACTERS]) for part in (*shown, entry["text"])))
    if view.row_count:
        output.results.print(view, "")
    counts = Counter(entry["kind"] for entry in entries)
    output.say(output.results, ", ".join(output.counted(n, name) for name, n in counts.items()) or "No entries.")
    if unshared := sum(not entry["shared"] for entry in entries):
        advice = "an earlier version wrote them by itself; memory add takes their ids or --source"
        output.say(output.results, f"{unshared:,} not shared: {advice}")


@app.command("forget")
def forget(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", help="As tabwright memory list shows them.")] = None,
    kind: Kind = None,
    source: Source = None,
    everything: Annotated[bool, Option("--all", help="Empty the memory.")] = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Remove entries."""
    count = api.memory_forget(ids or (), kind=kind, source=source, everything=everything)
    if as_json:
        output.print_json({"forgotten": count})
    else:
        output.say(output.results, f"{count:,} forgotten")
