"""`tabwright extract`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tabwright import api
from tabwright.cli import options, output
from tabwright.cli.options import Db, Json, Text, Verbose


def command(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Files, folders, globs or URLs.")],
    ask: Annotated[Text, Option(metavar="TEXT", help="What to extract, in plain words.")] = None,
    schema: Annotated[
        Path | None, Option(metavar="FILE", help="A JSON Schema, a template, or a ready one such as invoice.")
    ] = None,
    db: Db = None,
    save_schema: Annotated[
        Path | None, Option(metavar="FILE", help="Write the schema here, to edit and reuse.")
    ] = None,
    prune: Annotated[bool | None, Option("--prune", help="Remove the documents that are gone.")] = None,
    retry_failed: Annotated[bool | None, Option("--retry-failed", help="Try earlier failures again.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate tokens, cost and time.")] = False,
    max_cost: Annotated[float | None, Option(metavar="USD", help="Stop after spending this much.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="Stop after this many tokens.")] = None,
    cluster: Annotated[Text, Option(metavar="ADDRESS", help="Run on Dask: local, or a scheduler's address.")] = None,
    program: options.Program = None,
    learn: Annotated[
        bool | None, Option("--learn/--no-learn", help="Learn from the run itself.", show_default="from 50 documents")
    ] = None,
    target_precision: options.TargetPrecision = None,
    audit: Annotated[
        float | None,
        Option(metavar="SHARE", help="Of learned documents, for the model to check.", show_default="0.002"),
    ] = None,
    escalate_to: options.EscalateTo = None,
    escalate_base_url: options.EscalateBaseUrl = None,
    memory: Annotated[
        bool | None, Option("--memory/--no-memory", help="Recall from, and write to, the memory.")
    ] = None,
    top_k: options.TopK = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    strategy: options.Strategy = None,
    rounds: options.Rounds = None,
    concurrency: options.Concurrency = None,
    locale: options.Locale = None,
    password: options.Password = None,
    steps: options.Steps = None,
    vision_model: options.VisionModel = None,
    vision_base_url: options.VisionBaseUrl = None,
    read_timeout: Annotated[float | None, Option(help="Most seconds to read one page.", show_default="120")] = None,
    tool: Annotated[list[str] | None, Option(metavar="FILE:NAME", help="A Python function for the agent.")] = None,
    text_column: Annotated[Text, Option(help="In JSONL, CSV and Parquet.", show_default="text")] = None,
    id_column: Annotated[Text, Option(help="In JSONL, CSV and Parquet.", show_default="id")] = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Extract tables from documents into a DuckDB file."""
    settings = options.settings_from(locals())
    from tabwright.cli.preview import print_preview
    from tabwright.cli.progress import TerminalReporter
    from tabwright.flows.extraction import Job, run_extraction

    with TerminalReporter() as reporter:
        job = Job(sources, ask, schema, save_schema, tool or (), dry_run)
        result = api._result(settings.db, run_extraction(job, settings, reporter))

    summary = asdict(result)
    if dry_run:
        output.print_json(summary) if as_json else output.say(output.results, output.estimate(summary))
        return
    status = api.status(settings.db)
    if result.failed or result.partial:
        output.print_failures(output.errors, status["failures"], output.SHOWN_FAILURES)
    output.print_ambiguous(output.errors, status["ambiguous"])
    if as_json:
        output.print_json(summary)
    else:
        print_preview(settings.db)
        output.say(output.results, f"{output.outcome(summary)}; {output.spending(summary)}")
        for line in output.savings(summary):
            output.say(output.results, line)
        withheld = f" Refused, with reasons in _cells: {output.counted(status['withheld'], 'value')}."
        output.say(output.results, f"Stored in {settings.db}.{withheld if status['withheld'] else ''}")
    if result.failed or result.partial:
        raise Exit(output.SOME_FAILED)
