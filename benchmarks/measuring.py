"""What the benchmarks share: timing a command with its peak memory, saved results, and scoring records."""

import json
import logging
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import Any

import psutil

from tabwright.datasets import metrics
from tabwright.datasets.cells import Labels
from tabwright.datasets.examples import Dataset, Example, Split

TABWRIGHT = [sys.executable, "-m", "tabwright"]


def measured(command: Sequence[Any], beside: Sequence[int] = (), good: Sequence[int] = (0, 3)) -> dict[str, Any]:
    """Run a command, and return its seconds, the JSON that it prints, and its peak of resident memory.

    The memory is that of the command, the processes `beside` it, and their children.
    """
    began, peak = time.monotonic(), 0
    with tempfile.TemporaryFile() as printed, psutil.Popen(list(map(str, command)), stdout=printed) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                roots = [process, *map(psutil.Process, beside)]
                members = {member for root in roots for member in (root, *root.children(True))}
                peak = max(peak, sum(member.memory_info().rss for member in members))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        printed.seek(0)
        last = printed.read().splitlines()[-1:]
    if process.returncode not in good:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    result = json.loads(last[0]) if last and last[0].startswith(b"{") else {}
    return result | {"wall": time.monotonic() - began, "peak_gb": peak / 1e9}


def once(file: Path, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(measure(), default=str))
    return json.loads(file.read_text())


def write_lines(file: Path, lines: Iterable[Any]) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as out:
        out.writelines(json.dumps(line) + "\n" for line in lines)
    return file


def read_lines(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").split("\n") if line]


def exported(db: Path) -> dict[str, Any]:
    import tabwright

    [file] = tabwright.export(db, format="jsonl", out=db.with_suffix(".jsonl"))
    return {line["id"]: line["record"] for line in read_lines(file)}


def exact(
    dataset: Dataset, examples: list[Example], records: list[Any], measure: str = "f1", schema: Any = None
) -> float:
    """Return the records' mean score in percent, by the exact rule of `tabwright eval`."""
    labels = Labels(dataset.schema, Split(examples, [], schema or dataset.split("test", 1).schema))
    pairs = (labels.paired(example.record, record) for example, record in zip(examples, records, strict=True))
    return 100 * mean(metrics.cell_scores(*pair, metrics.exact)[metrics.ALL][measure] for pair in pairs)


def show_progress() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tabwright").setLevel(logging.INFO)


def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
