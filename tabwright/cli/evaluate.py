"""The command `tabwright eval`, which scores extraction or answers against labels."""

from pathlib import Path
from typing import Annotated, Any

from rich import box
from rich.table import Table
from typer import Exit, Option

from tabwright.cli import options, output
from tabwright.cli.options import Text

SHOWN_CELLS = 20


def command(
    dataset: options.Dataset,
    split: Annotated[str, Option(help="The file of labels, without its ending.")] = "test",
    schema: options.LabelSchema = None,
    instructions: options.Instructions = None,
    min_f1: Annotated[float | None, Option(metavar="F1", help="Exit with 1 if the score is under this.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N examples.")] = None,
    program: options.Program = None,
    target_precision: options.TargetPrecision = None,
    escalate_to: options.EscalateTo = None,
    escalate_base_url: options.EscalateBaseUrl = None,
    without: Annotated[
        list[str] | None,
        Option(metavar="STAGE", help="Leave out schema, critique, validate, memory, tables or vision."),
    ] = None,
    top_k: options.TopK = None,
    is_open: Annotated[bool, Option("--open", help="Do not give the model the dataset's schema.")] = False,
    ask: Annotated[Text, Option(metavar="TEXT", help="The request to use in place of the schema.")] = None,
    baseline: Annotated[bool, Option("--baseline", help="One plain call per example.")] = False,
    bertscore: Annotated[bool, Option("--bertscore", help="Add BERTScore.")] = False,
    encoder: Annotated[Text, Option(help="BERTScore's model.", show_default="FacebookAI/roberta-base")] = None,
    judge: Annotated[bool, Option("--judge", help="Add a model's mark from 0 to 10.")] = False,
    judge_model: Annotated[Text, Option(help="The judge.", show_default="the model")] = None,
    judge_base_url: Annotated[Text, Option(metavar="URL", help="The judge's server.")] = None,
    name: Annotated[Text, Option(help="A name for the run.")] = None,
    compare: Annotated[Text, Option(metavar="RUN", help="An earlier run to compare with, example by example.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where runs and reports are kept.")] = Path("evals"),
    calibrate: Annotated[
        Path | None, Option(metavar="DIR", help="Fit confidence to these labels, and save it in this program.")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    strategy: options.Strategy = None,
    rounds: options.Rounds = None,
    critique: options.Critique = None,
    concurrency: options.Concurrency = None,
    locale: options.Locale = None,
    password: options.Password = None,
    steps: options.Steps = None,
    vision_model: options.VisionModel = None,
    vision_base_url: options.VisionBaseUrl = None,
    engine: options.Engine = None,
    votes: options.Votes = None,
    reuse_replies: options.ReuseReplies = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Score extraction or answers against labels."""
    settings = options.settings_from(locals())
    from tabwright.cli.progress import TerminalReporter
    from tabwright.experiments.evaluation import Trial
    from tabwright.experiments.scoring import check_passed, run_evaluation

    stages = tuple(stage.strip() for given in without or () for stage in given.split(","))
    bertscore = bertscore or bool(encoder)
    trial = Trial(
        dataset,
        split,
        limit,
        stages,
        is_open,
        ask,
        baseline,
        bertscore,
        judge,
        name,
        compare,
        out,
        calibrate,
        schema,
        min_f1,
    )
    with TerminalReporter() as reporter:
        run = run_evaluation(trial, settings, reporter)
    for failure in run["failures"][: output.SHOWN_FAILURES]:
        output.say(output.errors, f"{failure['id']}: {failure['error']}", style="yellow")
    (output.print_json if as_json else _print_answers if "accuracy" in run else _print_run)(run)
    if as_json and not run.get("passed", True):
        raise Exit(output.STOPPED)
    check_passed(run, min_f1)
    if run["failures"] or run["bad_labels"]:
        raise Exit(output.SOME_FAILED)


def _print_run(run: dict[str, Any]) -> None:
    view = Table("Table", "Match", "Precision", "Recall", "F1", "95% interval", box=box.SIMPLE_HEAD, show_edge=False)
    for table, by_similarity in run["tables"].items():
        for similarity, found in by_similarity.items():
            means = (f"{found[measure]['mean']:.3f}" for measure in ("precision", "recall", "f1"))
            view.add_row(output.inert(table), similarity, *means, output.interval(found["f1"]))
    output.results.print(view, "")
    view = Table("Field", "Labelled", "Precision", "Recall", "F1", box=box.SIMPLE_HEAD, show_edge=False)
    for field in run["columns"]:
        means = (f"{field[measure]:.3f}" for measure in ("precision", "recall", "f1"))
        view.add_row(output.inert(f"{field['table']}.{field['column']}"), str(field["labelled"]), *means)
    output.results.print(view, "")
    fields = (f"{name} {found['mean']:.3f} ± {found['deviation']:.3f}" for name, found in run["fields"].items())
    lines = [
        f"Exact cell F1 {run['f1']:.3f} ({output.interval(run['cells']['exact']['f1'])}) "
        f"on {output.counted(run['examples'], 'document')}, with {run['model']}",
        f"Fields: {', '.join(fields)}",
        f"Cells without evidence: {run['without_evidence']:.1%}",
    ]
    for column, values in run["slices"].items():
        parts = (f"{value} {score['mean']:.3f} ({score['examples']})" for value, score in values.items())
        lines.append(f"F1 by {column}: {', '.join(parts)}")
    if run["unscored"]:
        lines.append(f"Not scored, for want of labels: {', '.join(run['unscored'])}")
    if (trust := run["confidence"]) and trust["wrong"]:
        state, error = "calibrated" if trust["calibrated"] else "uncalibrated", trust["calibration_error"]
        caught = f"the least certain 20% of cells hold {trust['errors_in_least_certain']:.0%} of the errors"
        lines.append(f"Confidence, {state}: {caught}; calibration error {error:.3f}")
    if judge := run["judge"]:
        lines.append(
            f"Judge: {judge['mean']:.2f} of 10 ({output.interval(judge)}), {judge['examples']} by {judge['model']}"
        )
    _print_closing(run, lines)


def _print_answers(run: dict[str, Any]) -> None:
    view = Table("Answer type", "Questions", "Accuracy", "95% interval", box=box.SIMPLE_HEAD, show_edge=False)
    for name, found in run["types"].items():
        view.add_row(output.inert(name), str(found["examples"]), f"{found['mean']:.3f}", output.interval(found))
    output.results.print(view, "")
    questions = output.counted(run["examples"], "question")
    headline = (
        f"Accuracy {run['accuracy']:.3f} ({output.interval(run['interval'])}) on {questions}, with {run['model']}"
    )
    _print_closing(run, [headline, f"No answer: {run['unanswered']:,}"])


def _differences(rival: dict[str, Any]) -> list[str]:
    """Return the lines that say which cells and prompts differ from those of an earlier run."""
    lines = [
        f"{cell['example']}, {' '.join(filter(None, (cell['row'], cell['column'])))}: was {cell['before']!r}, "
        f"is {cell['after']!r}, label {cell['label']!r}"
        for cell in rival["cells"][:SHOWN_CELLS]
    ]
    lines += [f"{len(rival['cells']) - SHOWN_CELLS:,} more changed cells are listed by --json"] * (
        len(rival["cells"]) > SHOWN_CELLS
    )
    lines += [*rival["prompt_changes"], *rival["prompt_difference"].splitlines()]
    return [*lines, f"That run took {output.spending(rival['spent_before'])}"]


def _print_closing(run: dict[str, Any], lines: list[str]) -> None:
    if rival := run["comparison"]:
        lines.append(f"Against {rival['run']}: {output.gain(rival) if rival['examples'] else 'no example in common'}")
        output.print_changes(rival.get("fields", ()))
        lines += _differences(rival) if "cells" in rival else []
    lines.append(f"{output.outcome(run)}; {output.spending(run)}{' with reused replies' * run['reused_replies']}")
    for line in [*lines, f"Run {run['run']}; report in {run['report']}"]:
        output.say(output.results, line)
