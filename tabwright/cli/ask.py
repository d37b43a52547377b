"""`tabwright ask`"""

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tabwright.cli import options, output
from tabwright.core.answer import Answer
from tabwright.core.errors import UsageError

if TYPE_CHECKING:
    from tabwright.core.settings import Settings

SHOWN_SOURCES = 10


def command(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="QUESTION SOURCE...", help="Sources are databases, and Parquet, CSV and XLSX files."),
    ] = None,
    questions: Annotated[Path | None, Option(metavar="FILE", help="Many questions, in place of QUESTION.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where their answers go, as JSON lines.")] = None,
    db: options.Db = None,
    engine: options.Engine = None,
    votes: options.Votes = None,
    code_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The longest that code may run.", show_default="120")
    ] = None,
    program: options.Program = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    strategy: options.Strategy = None,
    concurrency: options.Concurrency = None,
    locale: options.Locale = None,
    top_k: options.TopK = None,
    reuse_replies: options.ReuseReplies = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Answer a question from tables, with the code and the sources behind it."""
    settings = options.settings_from(locals())
    if not questions and (not arguments or out):
        raise UsageError("--out is for --questions." if arguments else "Give a question, or --questions FILE.")
    if questions:
        _many(questions, arguments or [], out, settings, as_json)
        return
    from tabwright.cli.progress import TerminalReporter
    from tabwright.flows.asking import answer_one

    question, *sources = arguments or []
    with TerminalReporter() as reporter:
        answer = answer_one(question, sources, settings, reporter)
    for note in answer.notes:
        output.say(output.errors, note, style="yellow")
    if as_json:
        output.print_json(answer.to_dict())
    else:
        _print_answer(answer)


def _many(path: Path, sources: list[str], out: Path | None, settings: "Settings", as_json: bool) -> None:
    from tabwright.cli.progress import TerminalReporter
    from tabwright.datasets.questions import read_questions
    from tabwright.flows.asking import Outcome, answer_many

    questions, lines = read_questions(path), list[dict[str, Any]]()
    if out and out.exists() and any(Path(given).exists() and out.samefile(given) for given in (str(path), *sources)):
        raise UsageError(f"--out would overwrite {out}, which is an input.")
    try:
        if out:
            out.parent.mkdir(parents=True, exist_ok=True)
        # Opened to append, so that a wrong call leaves an earlier run's answers as they are.
        target = out.open("a", encoding="utf-8") if out else nullcontext(None if as_json else sys.stdout)
    except OSError as error:
        raise UsageError(f"{out} cannot be written: {error.strerror}.") from None
    with target as file, TerminalReporter() as reporter:

        def write(outcome: Outcome) -> None:
            if file and out and out.is_file() and not lines:
                file.truncate(0)
            lines.append({"id": outcome.question.id, **outcome.answer.to_dict()})
            if file:
                print(json.dumps(lines[-1], default=str), file=file, flush=True)

        outcomes = answer_many(questions, sources, settings, reporter, path.parent, write)
    failed = [outcome for outcome in outcomes if outcome.failed]
    for outcome in failed[: output.SHOWN_FAILURES]:
        output.say(output.errors, f"{outcome.question.id}: {outcome.answer.reason}", style="yellow")
    answered = sum(outcome.answer.answer is not None for outcome in outcomes)
    counts = {"answered": answered, "unanswered": len(outcomes) - answered - len(failed), "failed": len(failed)}
    output.say(output.errors, ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if as_json:
        output.print_json(counts | ({"out": str(out)} if out else {"answers": lines}))
    if failed:
        raise Exit(output.SOME_FAILED)


def _print_answer(answer: Answer) -> None:
    values = answer.answer if isinstance(answer.answer, list) else [answer.answer]
    if answer.answer is None:
        values = [f"NULL: {answer.reason}"]
    elif answer.labels:
        values = [f"{label}: {value}" for label, value in zip(answer.labels, values, strict=True)]
    for value in values or ["An empty list"]:
        output.say(output.results, str(value), style="bold")
    for line in ["", *answer.code.splitlines(), ""] if answer.code else ():
        output.say(output.results, line)
    for source in answer.sources[:SHOWN_SOURCES]:
        output.say(output.results, _described(source), style="dim")
    if len(answer.sources) > SHOWN_SOURCES:
        output.say(output.results, f"and {len(answer.sources) - SHOWN_SOURCES:,} more; --json lists them", style="dim")


def _described(source: dict[str, Any]) -> str:
    if "document" not in source:
        return f"From {source['source']}: {', '.join(source['columns']) or 'its rows'}"
    page = f", page {source['page']}" if source["page"] else ""
    return f'From {source["document"]}{page}: {source["table"]}.{source["column"]} "{source["raw"]}"'
