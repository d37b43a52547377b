"""Print the tables on learned extractors, and draw a plot. Finished rows are kept.

python benchmarks/learning.py DATA [--work DIR] [--runs RUN ...] [--plot FILE]
"""

import argparse
import re
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from measuring import TABWRIGHT, exact, exported, measured, once, print_head, print_row, write_lines

from tabwright.core.document import Document
from tabwright.datasets.examples import Dataset, Example

# Chosen on the train splits: noisy labels bound the precision that held-out records can show.
TARGETS = {"swde_books": 0.95, "deepform": 0.95, "e2e": 0.8, "rotowire": 0.6, "sroie": 0.9}
# The embedded model agrees with right rules too seldom for the default target.
AGREEMENT = ("--target-precision", 0.5)
MODEL_PATH_SAMPLE = 12
BULK = 3000


def extracted(dataset: Dataset, examples: list[Example], db: Path, *flags: Any, again: bool = False) -> dict[str, Any]:
    """With `again`, the database keeps what an earlier run learned, and forgets that its documents are done."""
    if again:
        with duckdb.connect(db) as connection:
            connection.execute("UPDATE _documents SET recipe = NULL")
    else:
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
            print(f"{table}: " + ", ".join(f"{kind} {100 * own['f1']['mean']:.1f}" for kind, own in found.items()))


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


def without_labels(data: Path, work: Path) -> dict[str, dict[str, Any]]:
    books = Dataset(data / "swde_books")
    pages, db = books.split("test").examples + books.split("train").examples, work / "unlabelled.duckdb"
    runs = {
        "Model path": partial(extracted, books, pages[:MODEL_PATH_SAMPLE], work / "model.duckdb", "--no-learn"),
        "Learning from the run": partial(extracted, books, pages, db, *AGREEMENT),
        "Once learned": partial(extracted, books, pages, db, *AGREEMENT, again=True),
    }
    return {name: once(work / f"{name}.json", run) for name, run in runs.items()}


def bulk(data: Path, work: Path) -> dict[str, Any]:
    """The test texts ten times over, each with its own ending, since the tagger has seen the train texts."""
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
    """Halfway through the test pages, both shops give the publisher another label."""
    learned(data, work, "swde_books")
    books = Dataset(data / "swde_books")
    pages = books.split("test").examples
    for at in range(len(pages) // 2, len(pages)):
        document = pages[at].document
        text = re.sub(r"\b(Vendor|Publisher): ", "Publishing house: ", document.text)
        pages[at] = Example(Document(document.id, document.source, text), pages[at].record)
    flags = ["--program", work / "swde_books", *AGREEMENT]
    return once(work / "changed.json", partial(extracted, books, pages, work / "changed.duckdb", *flags))


def plot(runs: dict[str, dict[str, Any]], file: Path) -> None:
    import matplotlib.pyplot as plt

    model, first, later = (tokens(run) / run["documents"] for run in runs.values())
    size, sizes = runs["Learning from the run"]["documents"], [100, 300, 1000, 3000]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tabwright"})
    figure, axes = plt.subplots(figsize=(6, 3.2), layout="constrained")
    axes.loglog([10, sizes[-1]], [model, model], label="Model on every page")
    axes.loglog(sizes, [first * size / count for count in sizes], "--", label="Learning from the run (derived)")
    axes.loglog([size], [first], "o", color="C1", label="Learning from the run (measured)")
    axes.loglog([size], [later], "s", color="C2", label="A later run, audits only (measured)")
    axes.set(xlabel="Pages in the collection", ylabel="Model tokens per page")
    axes.legend(frameon=False, fontsize=8)
    figure.savefig(file, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choices = [*TARGETS, "unlabelled", "bulk", "changed"]
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/learning"))
    parser.add_argument("--runs", nargs="+", choices=choices, default=choices)
    parser.add_argument("--plot", type=Path, default=Path("evals/cost.svg"))
    arguments = parser.parse_args()
    data, work, runs = arguments.data, arguments.work, {}

    from_labels(data, work, [name for name in arguments.runs if name in TARGETS])
    if "unlabelled" in arguments.runs:
        runs |= without_labels(data, work)
        plot(runs, arguments.plot)
    if "bulk" in arguments.runs:
        runs["E2E after learn"] = bulk(data, work)
    if "changed" in arguments.runs:
        runs["A label changes halfway"] = changed(data, work)
    print_runs(runs)


if __name__ == "__main__":
    main()
