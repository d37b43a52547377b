"""`tabwright optimize`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from tabwright.cli import options, output
from tabwright.cli.options import Text


def command(
    dataset: options.Dataset,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the program.")],
    optimizer: Annotated[str, Option(help="labels, bootstrap, mipro or gepa.")] = "bootstrap",
    budget: Annotated[int, Option(metavar="CALLS", help="Most model calls, the teacher's included.")] = 1000,
    validation: Annotated[int, Option(metavar="N", help="Train examples to hold out; at most half.")] = 30,
    teacher: Annotated[Text, Option(metavar="MODEL", help="A stronger model for examples and instructions.")] = None,
    teacher_base_url: Annotated[Text, Option(metavar="URL", help="The teacher's server.")] = None,
    program: options.Program = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    strategy: options.Strategy = None,
    rounds: options.Rounds = None,
    concurrency: options.Concurrency = None,
    locale: options.Locale = None,
    engine: options.Engine = None,
    reuse_replies: options.ReuseReplies = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Improve the prompts on labelled documents or questions, and save them as a program."""
    settings = options.settings_from(locals())
    from tabwright.cli.progress import TerminalReporter
    from tabwright.flows.optimization import Study, run_optimization

    with TerminalReporter() as reporter:
        report = run_optimization(Study(dataset, out, optimizer, budget, validation, overwrite), settings, reporter)
    if as_json:
        output.print_json(report)
        return
    measure = report["measure"][0].upper() + report["measure"][1:]
    held_out = output.counted(report["validation_examples"], "held-out example")
    output.say(output.results, f"{measure} on {held_out}: {report['before']:.3f} before, {report['after']:.3f} after")
    better = f"Kept the prompts of {report['kept']}: {output.gain(report['gain'])}"
    output.say(
        output.results, "Nothing scored better, so the prompts are unchanged" if report["kept"] == "start" else better
    )
    output.say(output.results, f"{output.spending(report)}. Use it with --program {out}")
