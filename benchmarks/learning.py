"""Print the tables on learned extractors. Finished rows are kept.

python benchmarks/learning.py DATA [--work DIR] [--runs RUN ...]
"""

import argparse
import re
from functools import partial
from pathlib import Path
from typing import Any

from measuring import TABWRIGHT, exact, exported, measured, once, print_head, print_row, write_lines

from tabwright.core.document import Document
from tabwright.datasets.examples import Dataset, Example

# Chosen on the train splits: noisy labels bound the precision that held-out records can show.
TARGETS = {"swde_books": 0.95, "deepform": 0.95, "e2e": 0.8, "rotowire": 0.6, "sroie": 0.9}
MODEL_PATH_SAMPLE = 12
BULK = 3000


def extracted(dataset: Dataset, examples: list[Example], db: Path, *flags: Any) -> dict[str, Any]:
    for earlier in db.parent.glob(f"{db.name}*"):  # Its kept replies too, which would cost no tokens.
        earlier.unlink()
    lines = ({"id": example.document.id, "text": example.document.text} for example in examples)
    source, schema = write_lines(db.with_suffix(".in.jsonl"), lines), dataset.folder / "schema.json"
    result = measured([*TABWRIGHT, "extract", source, "--schema", schema, "--db", db, "--no-memory", "--json", *flags])
    by_id = exported(db)
    records = [by_id[example.document.id] for example in examples]
    scores = {measure: exact(dataset, examples, records, measure) for measure in ("f1", "precision")}
    first = exact(dataset, examples[:MODEL_PATH_SAMPLE], records[:MODEL_PATH_SAMPLE])
    return result | scores | {"first_f1": first, "documents": len(examples)}


def learned(data: Path, work: Path, name: str) -> dict[str, Any]:
    flags = ["--out", work / name, "--target-precision", TARGETS[name], "--json"]
    return once(work / f"{name}-learn.json", partial(measured, [*TABWRIGHT, "learn", data / name, *flags]))


def from_labels(data: Path, work: Path, names: list[str]) -> None:
    print_head("Set", "Train", "Target", "Minutes", "Peak GB", "Extractors", "Test", "Exact F1", "Precision", "Calls")
    for name in names:
        learning = learned(data, work, name)
        flags = ["--program", work / name, "--out", work / "evals", "--without", "memory", "--reuse-replies", "--json"]
        command = [*TABWRIGHT, "eval", data / name, *flags, *["--bertscore", "--limit", 50] * (name == "rotowire")]
        result = once(work / f"{name}-eval.json", partial(measured, command))
        scores = result["cells"]["exact"]
        print_row(
            name,
            learning["examples"],
            TARGETS[name],
            f"{learning['wall'] / 60:.1f}",
            f"{learning['peak_gb']:.1f}",
            ", ".join(learning["extractors"]),
            result["examples"],
            "{:.1f} ({:.1f} to {:.1f})".format(*(100 * scores["f1"][part] for part in ("mean", "low", "high"))),
            f"{100 * scores['precision']['mean']:.1f}",
            result["model_calls"],
        )
        for table, found in result["tables"].items() if name == "rotowire" else ():
            print(
                f"{table}: " + ", ".join(f"{kind} {100 * scores['f1']['mean']:.1f}" for kind, scores in found.items())
            )


def print_runs(runs: dict[str, dict[str, Any]]) -> None:
    print_head(
        "Run",
        "Documents",
        "Exact F1",
        f"On the first {MODEL_PATH_SAMPLE}",
        "Precision",
        "Without model",
        "Audited",
        "Tokens each",
        "Documents a second",
        "Peak GB",
    )
    for name, run in runs.items():
        print_row(
            name,
            run["documents"],
            *(f"{run[score]:.1f}" for score in ("f1", "first_f1", "precision")),
            run["without_model"],
            run["audited"],
            f"{tokens(run) / run['documents']:.1f}",
            f"{run['documents'] / run['wall']:.3g}",
            f"{run['peak_gb']:.1f}",
        )
    print(*(f"{name}: {change}" for name, run in runs.items() for change in run["changes"]), sep="\n")


def tokens(run: dict[str, Any]) -> int:
    return run["prompt_tokens"] + run["reply_tokens"]


def bulk(data: Path, work: Path) -> dict[str, Any]:
    """Measure a run on the test texts ten times over, each copy with its own ending.

    The train texts are not used, since the tagger has seen them.
    """
    learned(data, work, "e2e")
    texts = Dataset(data / "e2e")
    test = texts.split("test").examples
    examples = [
        Example(Document(f"{e.document.id}-{copy}", "", e.document.text + " " * copy), e.record)
        for copy in range(BULK // len(test))
        for e in test
    ]
    flags = ["--program", work / "e2e"]
    return once(work / "bulk.json", partial(extracted, texts, examples, work / "bulk.duckdb", *flags))


def changed(data: Path, work: Path) -> dict[str, Any]:
    """Measure a run in which, halfway through the test pages, both shops give the publisher another label."""
    learned(data, work, "swde_books")
    books = Dataset(data / "swde_books")
    pages = books.split("test").examples
    for at in range(len(pages) // 2, len(pages)):
        document = pages[at].document
        text = re.sub(r"\b(Vendor|Publisher): ", "Publishing house: ", document.text)
        pages[at] = Example(Document(document.id, document.source, text), pages[at].record)
    flags = ["--program", work / "swde_books"]
    return once(work / "changed.json", partial(extracted, books, pages, work / "changed.duckdb", *flags))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choices = [*TARGETS, "bulk", "changed"]
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/learning"))
    parser.add_argument("--runs", nargs="+", choices=choices, default=choices)
    arguments = parser.parse_args()
    data, work, runs = arguments.data, arguments.work, {}

    from_labels(data, work, [name for name in arguments.runs if name in TARGETS])
    if "bulk" in arguments.runs:
        runs["E2E after learn"] = bulk(data, work)
    if "changed" in arguments.runs:
        runs["A label changes halfway"] = changed(data, work)
    print_runs(runs)


if __name__ == "__main__":
    main()
