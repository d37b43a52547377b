"""Print the tables on questions in docs/benchmarks.md. An interrupted run goes on where it stopped.

python benchmarks/questions.py DATA [PART ...] [--work DIR]

The parts are accuracy, time and size.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import psutil
from measuring import once, print_head, print_row, read_lines, write_lines

import tabwright
from tabwright.core.settings import load_settings
from tabwright.datasets.questions import read_questions
from tabwright.modules.answering import PlainAnswer
from tabwright.questions.asking import Asker, strict_catalog
from tabwright.runs.runtime import Reporter, Runtime

ALMANAC = Path(__file__).parent / "datasets" / "almanac"
OWN = Path(__file__).parents[1] / "datasets"
LONG = """SELECT range AS order_id, 'C' || hash(range) % 1000000 AS customer,
                 ['North', 'South', 'East', 'West'][1 + (hash(range, 1) % 4)::INT] AS region,
                 hash(range, 2) % 100000 / 100 AS amount FROM range(10000000)"""
WIDE = f"""SELECT 'S' || range AS station, {", ".join(f"hash(range, {n}) % 100 AS gauge_{n}" for n in range(498))},
                  hash(range) % 900 AS rainfall FROM range(20000)"""
SIZES = {
    "orders": (LONG, "What is the average amount in the North?", "SELECT avg(amount) FROM t WHERE region = 'North'"),
    "stations": (WIDE, "What is the average rainfall?", "SELECT avg(rainfall) FROM t"),
}


def sample(folder: Path, split: str, work: Path) -> Path:
    """Write a split as the test split of a dataset, and return its folder."""
    target = work / f"{folder.name}-{split}"
    shutil.copytree(folder / "tables", target / "tables", dirs_exist_ok=True)
    return write_lines(target / "test.jsonl", read_lines(folder / f"{split}.jsonl")).parent


def scored(folder: Path, work: Path) -> dict[str, Any]:
    options = {"out": work, "memory": False, "reuse_replies": True}
    return once(work / f"{folder.name}.json", lambda: tabwright.eval(folder, **options))


def accuracy(data: Path, work: Path) -> None:
    print_head("Set", "Questions", "Accuracy", "No answer", "Calls each", "By type")
    for folder in (sample(data / "databench", "train", work), ALMANAC, OWN / "ferries"):
        run = scored(folder, work)
        share = (
            f"{100 * run['accuracy']:.1f} ({100 * run['interval']['low']:.0f} to {100 * run['interval']['high']:.0f})"
        )
        kinds = ", ".join(f"{kind} {100 * scores['mean']:.0f}" for kind, scores in run["types"].items())
        calls = f"{run['model_calls'] / run['examples']:.1f}"
        print_row(folder.name, run["examples"], share, run["unanswered"], calls, kinds)


def seconds(data: Path, work: Path) -> None:
    """Time one question at a time, with the model loaded and its fixed prompts read. Each table is new to it."""
    folder, settings = data / "databench", load_settings(memory=False)
    questions, times = read_questions(folder / "train.jsonl")[3::35], []
    with Runtime(settings, Reporter()) as runtime:
        askers = Asker(runtime), Asker(runtime, PlainAnswer())
        for question in questions:
            catalog = strict_catalog([folder / question.tables[0]], settings)
            for asker in askers:
                began = time.monotonic()
                asker.outcome(question, catalog)
                times.append(time.monotonic() - began)
    ours, plain = median(times[2::2]), median(times[3::2])
    print_head("Questions", "Median seconds", "Plain call", "Ratio")
    print_row(len(questions) - 1, f"{ours:.1f}", f"{plain:.1f}", f"{ours / plain:.1f}")


def size(data: Path, work: Path) -> None:
    """Print the answer, the peak memory and the seconds of a question on each large table.

    The peak is of the summed resident memory of the command and its children, less the model's process.
    """
    print_head("Table", "Answer", "Right one", "Peak GB", "Seconds")
    for name, (table, question, right) in SIZES.items():
        duckdb.sql(table).write_parquet(str(file := work / f"{name}.parquet"))
        began, peak = time.monotonic(), 0
        command = [sys.executable, "-m", "tabwright", "ask", question, str(file), "--json"]
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    counted = [
                        p
                        for p in (process, *process.children(True))
                        if "tabwright.llm.embedded.worker" not in p.cmdline()
                    ]
                    peak = max(peak, sum(p.memory_info().rss for p in counted))
                time.sleep(0.1)
            answer = json.load(process.stdout).get("answer")
        expected = duckdb.read_parquet(str(file)).query("t", right).fetchall()[0][0]
        print_row(name, answer, expected, f"{peak / 1e9:.2f}", f"{time.monotonic() - began:.0f}")


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "time": seconds, "size": size}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--work", type=Path, default=Path("evals/questions"))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        parts[part](arguments.data, arguments.work)
