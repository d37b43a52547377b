"""Compare the schema that an open request infers with a set's own.

    python benchmarks/inference.py DATA [SET[:N] ...] [--model NAME] [--split NAME] [--work DIR]

The schema is inferred from a set's train texts, with no labels and no memory. The first N texts of the split are then
extracted with it, and with the set's schema. For scoring alone, each labelled field is paired with the column whose
values share a word with its labels most often. It is covered if they do so for a third of the texts that have it.
Exact F1 is over a text's pairs of field and value, without their rows, and leaves out the columns that pair with no
field, as nothing labels them. A value is doubled if another column of its text has it too.
Replies are kept in the cache, so times hold only on a first run.
"""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from measuring import exported, once, print_head, print_row, read_lines, write_lines
from scipy.optimize import linear_sum_assignment

import tabwright
from tabwright.core.document import Document
from tabwright.core.records import comparable, written
from tabwright.core.settings import load_settings
from tabwright.datasets.metrics import f_score
from tabwright.experiments.evaluation import OPEN_REQUEST
from tabwright.grounding.words import stems
from tabwright.runs.inference import candidate_texts, inferred_source
from tabwright.runs.runtime import Reporter, Runtime

SETS = ["e2e:20", "bookings:20", "drug_events:16", "product_offers:12", "recipes:6", "hotel_reviews_es:10"]
COMMON, AGREEING = 0.1, 1 / 3
Values = dict[str, set[str]]


def values_of(record: Any, path: str = "", into: Values | None = None) -> Values:
    """Return a record's values by the path of their field."""
    into = defaultdict(set) if into is None else into
    if isinstance(record, dict):
        for name, value in record.items():
            values_of(value, f"{path}.{name}".lstrip("."), into)
    elif isinstance(record, list):
        for item in record:
            values_of(item, path, into)
    elif record is not None:
        into[path].add(comparable({True: "yes", False: "no"}[record] if isinstance(record, bool) else written(record)))
    return into


def paired(labels: list[Values], found: list[Values]) -> dict[str, str]:
    """Return the column of each labelled field that has one."""
    fields, columns = (sorted({name for values in side for name in values}) for side in (labels, found))

    def agreement(field: str, column: str) -> float:
        pairs = [
            (label[field], values.get(column, ()))
            for label, values in zip(labels, found, strict=True)
            if field in label
        ]
        return mean(bool(set(stems(" ".join(a))) & set(stems(" ".join(b)))) for a, b in pairs)

    grid = [[agreement(field, column) for column in columns] for field in fields]
    best = zip(*linear_sum_assignment(grid, maximize=True), strict=True)
    return {fields[row]: columns[column] for row, column in best if grid[row][column] >= AGREEING}


def f1(labels: list[Values], found: list[Values], columns: dict[str, str]) -> float:
    scores = []
    for label, values in zip(labels, found, strict=True):
        wanted = {(field, value) for field, own in label.items() for value in own}
        given = {(field, value) for field, column in columns.items() for value in values.get(column, ())}
        right = len(wanted & given)
        scores.append(f_score(right / len(given), right / len(wanted)) if right else float(wanted == given))
    return mean(scores)


def doubled_share(found: list[Values]) -> float:
    counts = [Counter(value for own in values.values() for value in own) for values in found]
    return 1 - sum(map(len, counts)) / sum(count.total() for count in counts)


def measured(folder: Path, examples: list[Any], work: Path, options: dict[str, Any]) -> dict[str, Any]:
    def texts(name: str, lines: list[Any]) -> Path:
        return write_lines(work / name, ({"id": line["id"], "text": line["text"]} for line in lines))

    def records(schema: Any, db: Path) -> list[Any]:
        tabwright.extract(texts("scored.jsonl", examples), schema=schema, db=db, **options)
        found = exported(db)
        return [found.get(example["id"]) for example in examples]

    train, began = read_lines(folder / "train.jsonl"), time.monotonic()
    with Runtime(load_settings(**options), Reporter()) as runtime:
        candidates = candidate_texts((Document(line["id"], "", line["text"]) for line in train), runtime)
        inferred = inferred_source(OPEN_REQUEST, candidates, [], runtime)
    return {
        "seconds": time.monotonic() - began,
        "schema": inferred,
        "inferred": records(inferred, work / "inferred.duckdb"),
        "given": records(folder / "schema.json", work / "given.duckdb"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--model")
    parser.add_argument("--split", default="test")
    parser.add_argument("--work", type=Path, default=Path("evals/inference"))
    arguments = parser.parse_intermixed_args()
    options = {"model": arguments.model, "reuse_replies": True, "memory": False, "learn": False}
    print_head(
        "Set",
        "Texts",
        "Common fields covered",
        "Columns",
        "Doubled",
        "F1, inferred",
        "F1, given",
        "Seconds",
        "Not covered",
    )
    for name, _, count in (wanted.partition(":") for wanted in arguments.sets):
        folder = next(path for path in (arguments.data / "breadth" / name, arguments.data / name) if path.is_dir())
        examples = read_lines(folder / f"{arguments.split}.jsonl")[: int(count or 20)]
        work = arguments.work / f"{name}-{arguments.split}-{len(examples)}"
        result = once(work / "result.json", lambda: measured(folder, examples, work, options))  # noqa: B023
        labels = [values_of(example["record"]) for example in examples]
        inferred, given = (list(map(values_of, result[side])) for side in ("inferred", "given"))
        fields = {field for label in labels for field in label}
        common = {field for field in fields if mean(field in label for label in labels) >= COMMON}
        columns, filled = paired(labels, inferred), {column for values in inferred for column in values}
        scores = f1(labels, inferred, columns), f1(labels, given, {field: field for field in fields})
        covered, missed = f"{len(common & columns.keys())} of {len(common)}", ", ".join(sorted(common - columns.keys()))
        figures = [f"{doubled_share(inferred):.0%}", *(f"{score:.2f}" for score in scores)]
        print_row(f"`{name}`", len(labels), covered, len(filled), *figures, round(result["seconds"]), missed)


if __name__ == "__main__":
    main()
