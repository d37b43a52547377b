"""Print the table of Tabwright beside LangExtract and DocETL. Finished rows are kept.

python benchmarks/peers.py DATA --langextract PYTHON --docetl PYTHON [--gguf FILE] [--work DIR] [--limit N]
    [--skip ROW]

Each PYTHON is that of an environment with the peer; its driver in benchmarks/drivers names the versions.
With a GGUF file of the default model, the peers also run on llama.cpp.
"""

import argparse
import json
import subprocess
import sys
import urllib.request
from functools import partial
from pathlib import Path
from typing import Any

from measuring import TABWRIGHT, exact, exported, measured, once, print_head, print_row, read_lines, write_lines
from serving import SLOTS

from tabwright.datasets.examples import Dataset, Example

HERE = Path(__file__).parent
EXAMPLES, IN_FLIGHT = 6, 32


def ours(dataset: Dataset, texts: Path) -> dict[str, Any]:
    db = texts.with_name("tabwright.duckdb")
    db.unlink(missing_ok=True)
    flags = ["--schema", dataset.folder / "schema.json", "--db", db, "--no-memory", "--no-learn", "--json"]
    return measured([*TABWRIGHT, "extract", texts, *flags]) | {"records": exported(db)}


def peer(dataset: Dataset, texts: Path, name: str, python: Path, gguf: Path | None) -> dict[str, Any]:
    [table] = dataset.schema.tables
    shown = [
        {"text": e.document.text, "record": e.record[table.name][0]} for e in dataset.split("train", EXAMPLES).examples
    ]
    notes = (f"{c.name}: {c.description or 'one of ' + ', '.join(c.options)}" for c in table.columns)
    out = texts.with_name("records.jsonl")
    flags = {
        "model": "model",
        "input": texts,
        "fields": ",".join(column.name for column in table.columns),
        "notes": "\n".join(notes),
        "examples": write_lines(texts.with_name("examples.jsonl"), shown),
        "workers": SLOTS if gguf else IN_FLIGHT,
        "max-tokens": 400,
        "out": out,
    }
    serving = [sys.executable, HERE / "serving.py", *([gguf] if gguf else [])]
    with subprocess.Popen(serving, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        url = next(line.strip() for line in process.stdout if line.startswith("http://"))
        command = [python, HERE / "drivers" / f"peer_{name.lower()}.py", "--base-url", url]
        result = measured([*command, *(f"--{flag}={value}" for flag, value in flags.items())], [process.pid])
        with urllib.request.urlopen(url) as counts:
            result |= json.load(counts)
    return result | {"records": {line["id"]: {table.name: [line["record"]]} for line in read_lines(out)}}


def copied_f1(dataset: Dataset, examples: list[Example], records: list[Any]) -> float:
    """Over the columns without options, since LangExtract copies words and does not map them to options."""
    [table] = dataset.schema.tables
    names = [column.name for column in table.columns if not column.options]

    def reduced(record: Any) -> Any:
        return {table.name: [{name: row.get(name) for name in names} for row in (record or {}).get(table.name, [])]}

    return exact(dataset, [Example(e.document, reduced(e.record)) for e in examples], list(map(reduced, records)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--langextract", type=Path, required=True)
    parser.add_argument("--docetl", type=Path, required=True)
    parser.add_argument("--gguf", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/peers"))
    parser.add_argument("--limit", type=int, default=50)
    parser.add_argument("--skip", action="append", default=[], help="a row to leave out, by its name")
    arguments = parser.parse_args()
    dataset = Dataset(arguments.data / "e2e")
    examples = dataset.split("test", arguments.limit).examples
    texts = write_lines(
        arguments.work / "texts.jsonl", ({"id": e.document.id, "text": e.document.text} for e in examples)
    )

    servers = {"runtime": None} | ({"llama.cpp": arguments.gguf} if arguments.gguf else {})
    runs = {
        f"{name} on {server}": partial(peer, dataset, texts, name, getattr(arguments, name.lower()), gguf)
        for server, gguf in servers.items()
        for name in ("DocETL", "LangExtract")
    } | {"Tabwright": partial(ours, dataset, texts)}
    results = {
        name: once(arguments.work / f"{name}.json", run) for name, run in runs.items() if name not in arguments.skip
    }
    print_head("Run", "Exact F1", "Copied columns", "Tokens each", "Seconds each", "Tabwright's speed", "Peak GB")
    for name, result in results.items():
        records = [result["records"][example.document.id] for example in examples]
        print_row(
            name,
            f"{exact(dataset, examples, records):.1f}",
            f"{copied_f1(dataset, examples, records):.1f}",
            f"{result['prompt_tokens'] / len(examples):.0f} + {result['reply_tokens'] / len(examples):.0f}",
            f"{result['wall'] / len(examples):.1f}",
            f"{result['wall'] / results['Tabwright']['wall']:.1f} times",
            f"{result['peak_gb']:.1f}",
        )


if __name__ == "__main__":
    main()
