"""Print the tables on questions in docs/benchmarks.md. An interrupted run goes on where it stopped.

python benchmarks/questions.py DATA [--work DIR] [--runs RUN ...] [--limit N]

With the package databench-eval installed, every mark is also checked against its scorer.
"""

import argparse
import json
import logging
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duckdb
import psutil

import tabwright
from tabwright.core.answer import ANSWER_TYPES

RUNS: dict[str, dict[str, Any]] = {"sql": {}, "pandas": {"engine": "pandas"}, "plain": {"baseline": True}}
LARGE_ROWS = 50_000_000
LARGE_TABLE = f"""SELECT range AS order_id, 'C' || hash(range) % 5000000 AS customer,
                         ['North', 'South', 'East', 'West'][1 + (hash(range, 1) % 4)::INT] AS region,
                         hash(range, 2) % 100000 / 100 AS amount, DATE '2024-01-01' + (range % 700)::INT AS day
                  FROM range({LARGE_ROWS})"""
LARGE_QUESTIONS = [
    "What is the average amount of purchases in the North?",
    "Which customer has the highest total amount?",
    "What is the median amount?",
]


def accuracy_line(run: str, result: dict[str, Any]) -> str:
    interval = result["interval"]
    cells = [
        run,
        str(result["examples"]),
        f"{100 * result['accuracy']:.1f} ({100 * interval['low']:.1f} to {100 * interval['high']:.1f})",
        *(f"{100 * result['types'][kind]['mean']:.0f}" if kind in result["types"] else "" for kind in ANSWER_TYPES),
        str(result["unanswered"]),
        str(result["model_calls"]),
    ]
    return f"| {' | '.join(cells)} |"


def disagreements(results: str) -> int:
    from databench_eval import Evaluator

    compare, count = Evaluator(qa=[]).default_compare, 0
    for label, record, mark in duckdb.execute("SELECT label, record, f1 FROM read_parquet(?)", [results]).fetchall():
        label = json.loads(label)
        count += compare(json.loads(record)["answer"], label["answer"], label["type"]) != bool(mark)
    return count


def large_line(question: str, file: Path) -> str:
    """The peak of the summed resident memory of the command and its children, less the language model's process."""
    began, peak = time.monotonic(), 0
    command = [sys.executable, "-m", "tabwright", "ask", question, str(file), "--json"]
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                own = [p for p in (process, *process.children(True)) if "tabwright.llm.worker" not in p.cmdline()]
                peak = max(peak, sum(p.memory_info().rss for p in own))
            time.sleep(0.05)
        answer = json.load(process.stdout)
    return (
        f"| {question} | {answer['answer'] or answer['reason']} | {peak / 1e9:.2f} | {time.monotonic() - began:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/questions"))
    parser.add_argument("--runs", nargs="+", choices=[*RUNS, "large"], default=[*RUNS, "large"])
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tabwright").setLevel(logging.INFO)

    print(f"| Run | Questions | Accuracy | {' | '.join(ANSWER_TYPES)} | No answer | Model calls |\n{'|---' * 10}|")
    for run in (run for run in RUNS if run in arguments.runs):
        common = {"limit": arguments.limit, "name": run, "out": arguments.work, "memory": False, "reuse_replies": True}
        result = tabwright.eval(arguments.data / "databench", **common, **RUNS[run])
        print(accuracy_line(run, result), flush=True)
        if find_spec("databench_eval"):
            print(f"Marks on which databench-eval differs: {disagreements(result['results'])}", file=sys.stderr)
    if "large" in arguments.runs:
        file = arguments.work / "orders.parquet"
        if not file.exists():
            arguments.work.mkdir(parents=True, exist_ok=True)
            duckdb.sql(LARGE_TABLE).write_parquet(str(file.with_suffix(".partial")))
            file.with_suffix(".partial").replace(file)
        file.touch()  # So that the first question pays for the profile.
        print("\n| Question | Answer | Peak GB | Seconds |\n|---|---|---|---|")
        for question in LARGE_QUESTIONS:
            print(large_line(question, file), flush=True)


if __name__ == "__main__":
    main()
