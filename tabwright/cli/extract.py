"""`tabwright extract`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from tabwright import api
from tabwright.cli import output
from tabwright.cli.options import Db, Json, Verbose

SOME_FAILED = 3
SHOWN_FAILURES = 10

Text = str | None


def command(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Files, folders or globs.")],
    ask: Annotated[Text, Option(metavar="TEXT", help="What to extract, in plain words.")] = None,
    schema: Annotated[Path | None, Option(metavar="FILE", help="What to extract, as JSON Schema.")] = None,
    db: Db = None,
    save_schema: Annotated[
        Path | None, Option(metavar="FILE", help="Write the schema here, to edit and reuse.")
    ] = None,
    model: Annotated[Text, Option(help="A Hugging Face name, a folder, a GGUF file, or PROVIDER/NAME.")] = None,
    base_url: Annotated[Text, Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    strategy: Annotated[Text, Option(help="auto; narrow, for a small model; or whole, for a strong one.")] = None,
    rounds: Annotated[int | None, Option(help="Most rounds of critique and revision.", show_default="2")] = None,
    concurrency: Annotated[int | None, Option(help="Requests at once to a hosted model.", show_default="8")] = None,
    locale: Annotated[Text, Option(help="How to read 03/04/2025 and 1.234, such as en_US or de_DE.")] = None,
    text_column: Annotated[Text, Option(help="In JSONL, CSV and Parquet.", show_default="text")] = None,
    id_column: Annotated[Text, Option(help="In JSONL, CSV and Parquet.", show_default="id")] = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Extract tables from documents into a DuckDB file."""
    from tabwright.cli.preview import print_preview
    from tabwright.cli.progress import TerminalReporter
    from tabwright.core.settings import load_settings
    from tabwright.flows.extraction import Job, run_extraction

    settings = load_settings(
        db=db,
        model=model,
        base_url=base_url,
        strategy=strategy,
        rounds=rounds,
        concurrency=concurrency,
        locale=locale,
        text_column=text_column,
        id_column=id_column,
    )
    reporter = TerminalReporter()
    try:
        result = api._result(settings.db, *run_extraction(Job(sources, ask, schema, save_schema), settings, reporter))
    finally:
        reporter.stop()

    summary, status = asdict(result), api.status(settings.db)
    if result.failed or result.partial:
        output.print_failures(output.errors, status["failures"], SHOWN_FAILURES)
    if as_json:
        output.print_json(summary)
    else:
        print_preview(settings.db)
        output.say(output.results, f"{output.outcome(summary)}; {output.spending(summary)}")
        withheld = f" Refused, with reasons in _cells: {output.counted(status['withheld'], 'value')}."
        output.say(output.results, f"Stored in {settings.db}.{withheld if status['withheld'] else ''}")
    if result.failed or result.partial:
        raise Exit(SOME_FAILED)
