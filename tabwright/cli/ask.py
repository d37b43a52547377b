"""`tabwright ask`"""

import json
import os
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from tabwright.cli import options, output
from tabwright.core.answer import Answer
from tabwright.core.errors import UsageError
from tabwright.core.files import has_content, overwrite_error, replacing, write_files

if TYPE_CHECKING:
    from tabwright.core.settings import Settings

SHOWN_SOURCES = 10
LONGEST_LINE = 50_000_000


def command(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="QUESTION SOURCE...", help="Sources are databases, and Parquet, CSV and XLSX files."),
    ] = None,
    questions: Annotated[Path | None, Option(metavar="FILE", help="Many questions, in place of QUESTION.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where their answers go, as JSON lines.")] = None,
    overwrite: options.Overwrite = False,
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
    encoding: options.Encoding = None,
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
        _many(questions, arguments or [], out, overwrite, settings, as_json)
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


def _many(
    path: Path, sources: list[str], out: Path | None, overwrite: bool, settings: "Settings", as_json: bool
) -> None:
    from tabwright.cli.progress import TerminalReporter
    from tabwright.datasets.questions import read_questions
    from tabwright.flows.asking import Outcome, answer_many
    from tabwright.flows.catalogs import table_files

    questions, lines = read_questions(path), list[dict[str, Any]]()
    if out:
        named = (
            folder / name for question in questions for name in question.tables for folder in (path.parent, Path())
        )
        _check_out(out, [path, settings.db, *named, *table_files(sources)], overwrite)

    def keep(outcome: Outcome) -> None:
        lines.append({"id": outcome.question.id, **outcome.answer.to_dict()})
        if not out and not as_json:
            print(json.dumps(lines[-1], default=str), flush=True)

    try:
        with replacing(out) if out else nullcontext() as file, TerminalReporter() as reporter:
            outcomes = answer_many(questions, sources, settings, reporter, path.parent, keep)
            if file:
                file.write_bytes(_as_jsonl(lines))
    finally:
        if out and lines and not has_content(out):  # A stopped run's answers are kept, but replace no earlier run's.
            write_files({out: _as_jsonl(lines)})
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


def _as_jsonl(lines: list[dict[str, Any]]) -> bytes:
    return "".join(f"{json.dumps(line, default=str)}\n" for line in lines).encode()


def _check_out(out: Path, inputs: list[Path], overwrite: bool) -> None:
    if has_content(out):
        if any(os.path.exists(given) and out.samefile(given) for given in inputs):
            raise UsageError(f"--out would overwrite {out}, which is an input.")
        if not overwrite and not _holds_answers(out):
            raise overwrite_error(out, "is not a file of answers")


def _holds_answers(path: Path) -> bool:
    with suppress(OSError, TypeError, ValueError, RecursionError), path.open("rb") as file:
        return {"id", "answer", "code"} <= set(json.loads(file.readline(LONGEST_LINE)))
    return False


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
