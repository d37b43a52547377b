"""Run each paper's own experiment, with its metric and its ablations. An interrupted run goes on.

    python benchmarks/papers.py DATA [EXPERIMENT[:N] ...] [--model NAME] [--only VARIANT ...] [--judge MODEL]
        [--encoder NAME] [--work DIR]

The experiments are e2e and rotowire (TabAgent), certificates (the AID-Agent) and databench. N is the number of test
examples: the first N documents, or N questions spread evenly. With no N, all are taken.

TabAgent's request names no columns, and its memory has the schemas of earlier like tasks. Here that memory is the set's
schema as a template, and no labelled text; the variant `without-memory` starts from nothing.
The papers' BERTScore is by FacebookAI/roberta-large, and their judge is GPT-4o.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from measuring import once, print_head, print_row, read_lines, write_lines

import tabwright


class Variant(NamedTuple):
    """The options of `tabwright.eval` for one line of a paper's table, and the paper's figure for it."""

    options: dict[str, Any]
    published: str = ""


EXPERIMENTS = {
    "e2e": {
        "full": Variant({}, "83.75"),
        "without-memory": Variant({"without": "memory"}),
        "without-schema": Variant({"without": "schema"}),
        "plain": Variant({"baseline": True}, "55.18"),
    },
    "rotowire": {
        "full": Variant({}, "Player 84.29, Team 78.38"),
        "without-memory": Variant({"without": "memory"}),
        "without-schema": Variant({"without": "schema"}, "Player 71.22, Team 60.53"),
        "without-critique": Variant({"without": "critique"}, "Player 80.67, Team 73.24"),
        "without-validate": Variant({"without": "validate"}, "Player 78.81, Team 72.36"),
        "plain": Variant({"baseline": True}, "Player 65.85, Team 51.67"),
    },
    "certificates": {
        "full": Variant({}, "92.6"),
        "without-tables": Variant({"without": "tables"}, "86.9"),
        "without-vision": Variant({"without": "vision"}, "87.0"),
        "without-validate": Variant({"without": "validate"}, "88.2"),
        "plain": Variant({"baseline": True}, "83.9"),
    },
    "databench": {
        "full": Variant({}, "79.69"),
        "with-vote": Variant({"votes": 5}),
        **{f"without-{stage}": Variant({"without": stage}) for stage in ("plan", "examples", "grammar", "debug")},
        "plain": Variant({"baseline": True}, "26.00"),
    },
}


def spread_questions(folder: Path, count: int | None, work: Path) -> Path:
    """Write so many test questions as a dataset. They are spread evenly, as the file has them table by table."""
    questions = read_lines(folder / "test.jsonl")
    step = max(len(questions) // (count or len(questions)), 1)
    shutil.copytree(folder / "tables", work / "tables", dirs_exist_ok=True)
    return write_lines(work / "test.jsonl", questions[1 % step :: step][:count]).parent


def prepared(experiment: str, count: int | None, arguments: argparse.Namespace, work: Path) -> dict[str, Any]:
    """Return the options that all variants of an experiment share."""
    if experiment == "databench":
        return {"dataset": spread_questions(arguments.data / "databench", count, work / "questions"), "memory": False}
    if experiment == "certificates":
        return {"dataset": arguments.data / "material_certificates", "limit": count, "memory": False}
    folder, home = arguments.data / experiment, work / "home"
    tabwright.memory_add(folder / "schema.json", home=home)
    scoring = {"bertscore": True, "encoder": arguments.encoder, "judge_model": arguments.judge}
    return {"dataset": folder, "limit": count, "open": True, "home": home, **scoring}


def with_interval(estimate: dict[str, float]) -> str:
    return f"{100 * estimate['mean']:.1f} ({100 * estimate['low']:.0f} to {100 * estimate['high']:.0f})"


def score_of(experiment: str, run: dict[str, Any]) -> str:
    """Return a run's score by the metric of the experiment's paper."""
    if experiment == "databench":
        return with_interval(run["interval"])
    if experiment == "certificates":
        return with_interval(run["fields"]["f1"])
    tables = run["tables"] if len(run["tables"]) > 1 else {"": run["cells"]}
    scores = [f"{name} {with_interval(table['bertscore']['f1'])}".strip() for name, table in tables.items()]
    return ", ".join(scores + ([f"judge {run['judge']['mean']:.1f}"] if run["judge"] else []))


def run_experiment(wanted: str, arguments: argparse.Namespace) -> None:
    experiment, _, count = wanted.partition(":")
    work = arguments.work / (arguments.model or "default").replace("/", "-") / f"{experiment}-{count or 'all'}"
    shared = prepared(experiment, int(count) if count else None, arguments, work)
    shared |= {"model": arguments.model, "reuse_replies": True, "out": work}
    for name, variant in EXPERIMENTS[experiment].items():
        if not arguments.only or name in arguments.only:
            options = shared | variant.options
            run = once(work / f"{name}.json", lambda: tabwright.eval(**options))  # noqa: B023
            print_row(experiment, name, run["examples"], score_of(experiment, run), variant.published)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="*", default=list(EXPERIMENTS))
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", metavar="VARIANT")
    parser.add_argument("--judge", metavar="MODEL")
    parser.add_argument("--encoder")
    parser.add_argument("--work", type=Path, default=Path("evals/papers"))
    arguments = parser.parse_intermixed_args()
    print_head("Experiment", "Variant", "Examples", "Score (95% interval)", "The paper's")
    for wanted in arguments.experiments:
        run_experiment(wanted, arguments)


if __name__ == "__main__":
    main()
