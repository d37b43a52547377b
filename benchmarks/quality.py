"""Print each set's exact F1 beside that of one plain call to the same model. An interrupted run goes on.

    python benchmarks/quality.py DATA [SET[:N] ...] [--model NAME] [--split NAME] [--work DIR] [--alone]
        [--set NAME=VALUE ...] [--remember N]

A set is a dataset in DATA or in DATA/breadth, and N takes its first N documents. With none named, it runs all
of DATA/breadth. Neither side sees a label, unless --remember puts N train texts into the memory. The plain call's
texts that are not in the document are dropped. Give each choice of --set and --remember a work folder of its own.
Replies are kept in the cache, so times compare only on a first run.
"""

import argparse
import shutil
import time
from pathlib import Path
from statistics import mean
from typing import Any

from measuring import exported, once, print_head, print_row, write_lines

import tabwright
from tabwright.core.document import Document
from tabwright.core.records import record_of
from tabwright.core.settings import load_settings
from tabwright.core.threads import in_parallel
from tabwright.datasets import metrics
from tabwright.datasets.cells import Labels
from tabwright.datasets.examples import Dataset, Split
from tabwright.modules.plain import PlainCall
from tabwright.runs.runtime import Reporter, Runtime


def extracted(dataset: Dataset, split: Split, labels: Path, work: Path, settings: dict[str, Any]) -> dict[str, Any]:
    documents = [example.document for example in split.examples]
    paths = {
        document.id: dataset.folder / document.source
        for document in documents
        if (dataset.folder / document.source) != labels
    }
    texts = [{"id": document.id, "text": document.text} for document in documents if document.id not in paths]
    sources = [*paths.values(), *[write_lines(work / "texts.jsonl", texts)] * bool(texts)]
    db, began = work / "tabwright.duckdb", time.monotonic()
    work.mkdir(parents=True, exist_ok=True)
    result = tabwright.extract(sources, schema=dataset.folder / "schema.json", db=db, learn=False, **settings)
    seconds, found = time.monotonic() - began, {Path(name).name: record for name, record in exported(db).items()}
    records = [found.get(Path(paths.get(document.id, document.id)).name) for document in documents]
    return {
        "records": records,
        "seconds": seconds,
        "calls": result.model_calls,
        "unfinished": len(records) - result.done,
    }


def plainly(dataset: Dataset, split: Split, settings: dict[str, Any]) -> dict[str, Any]:
    def record(document: Document) -> Any:
        root = PlainCall()(runtime.parsers.opened(document).text, dataset.schema).extraction.root
        for row in root.walk() if root else ():
            copied = {column.name for column in row.table.columns if column.kind == "text" and column.is_copied}
            row.cells = {name: cell for name, cell in row.cells.items() if cell.span or name not in copied}
        return root and record_of(root)

    began = time.monotonic()
    with Runtime(load_settings(**settings), Reporter()) as runtime, runtime.model().in_use():
        records = in_parallel(record, [example.document for example in split.examples], 64)
    return {"records": records, "seconds": time.monotonic() - began}


def f1(dataset: Dataset, split: Split, records: list[Any]) -> float:
    labels = Labels(dataset.schema, split)
    pairs = (labels.paired(example.record, record) for example, record in zip(split.examples, records, strict=True))
    return mean(metrics.cell_scores(*pair, metrics.exact)[metrics.ALL]["f1"] for pair in pairs)


def remembered(dataset: Dataset, count: int, work: Path) -> dict[str, Any]:
    """Put the first train texts into a memory of their own, and return the settings that use it."""
    examples = dataset.split("train", count).examples
    lines = [{"text": example.document.text, "record": example.record} for example in examples]
    folder = write_lines(work / "remembered" / "train.jsonl", lines).parent
    shutil.copy(dataset.folder / "schema.json", folder)
    tabwright.memory_add(folder, home=work / "home")
    return {"memory": True, "home": work / "home"}


def measured(wanted: str, arguments: argparse.Namespace) -> tuple[float, float | None]:
    name, _, limit = wanted.partition(":")
    dataset = Dataset(next(p for p in (arguments.data / "breadth" / name, arguments.data / name) if p.is_dir()))
    split = dataset.split(arguments.split, int(limit) if limit else None)
    size, settings = len(split.examples), {"model": arguments.model, "reuse_replies": True, "memory": False}
    work = arguments.work / f"{name}-{arguments.split}-{size}"
    settings |= dict(pair.split("=", 1) for pair in arguments.set)
    settings |= remembered(dataset, arguments.remember, work) if arguments.remember else {}
    labels = dataset.file_of(arguments.split)
    ours = once(work / "tabwright.json", lambda: extracted(dataset, split, labels, work, settings))
    plain = None if arguments.alone else once(work / "plain.json", lambda: plainly(dataset, split, settings))
    our_f1, theirs = f1(dataset, split, ours["records"]), plain and f1(dataset, split, plain["records"])
    compared = (f"{theirs:.2f}", f"{ours['seconds'] / plain['seconds']:.1f}") if plain else ("", "")
    print_row(f"`{name}`", size, f"{our_f1:.2f}", *compared, f"{ours['calls'] / size:.2f}", ours["unfinished"])
    return our_f1, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--split", default="test")
    parser.add_argument("--work", type=Path, default=Path("evals/quality"))
    parser.add_argument("--alone", action="store_true", help="leave out the plain call")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a setting, such as steps=0")
    parser.add_argument("--remember", type=int, default=0, metavar="N")
    arguments = parser.parse_intermixed_args()
    sets = arguments.sets or sorted(path.name for path in (arguments.data / "breadth").iterdir() if path.is_dir())
    print_head("Set", "Documents", "Tabwright", "Plain call", "Times its time", "Calls each", "Partial or failed")
    ours, theirs = zip(*(measured(wanted, arguments) for wanted in sets), strict=True)
    print_row("Mean", "", f"{mean(ours):.2f}", "" if arguments.alone else f"{mean(theirs):.2f}", "", "", "")


if __name__ == "__main__":
    main()
