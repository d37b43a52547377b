"""Print the embedded model's speed beside the limit, one plain call and the peers, and where the rest of the time goes.

    python benchmarks/speed.py DATA [--langextract PYTHON --docetl PYTHON] [--work DIR]

All share one loaded model, with its batching, prefix cache and grammar, and none sees a label. Each PYTHON is of an
environment with the peer; its driver in benchmarks/drivers names the versions. The limit is the time to read each
document's tokens once and to write its values' tokens, at the rates measured here.
"""

import argparse
import random
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from dspy import lm15
from measuring import exact, print_head, print_row, read_lines, write_lines
from quality import plainly
from serving import serve, served_by

import tabwright
from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import load_settings
from tabwright.core.threads import in_parallel
from tabwright.datasets.examples import Dataset, Example, Split
from tabwright.llm.embedded.engine import EmbeddedEngine, open_embedded
from tabwright.llm.embedded.tokenizer import Tokenizer
from tabwright.llm.embedded.weights import prepared
from tabwright.modules import shapes
from tabwright.readers.parsers import Parsers

HERE = Path(__file__).parent
TEXTS, PDFS, FEWEST_PAGES, AT_ONCE = 24, 2, 3, 32
WORDS = ["the", "ship", "left", "port", "with", "nine", "crew", "and", "came", "back", "late", "that", "night", "tea"]


def rates(engine: EmbeddedEngine) -> tuple[float, float]:
    """Return the tokens that the engine reads and writes in a second, with the batch full."""
    chance, shape = random.Random(0), {"type": "array", "items": {}, "minItems": 40}

    def timed(count: int, words: int, most: int) -> tuple[float, int, int]:
        config = lm15.Config(max_tokens=most, response_format={"type": "json_schema", "name": "reply", "schema": shape})
        prompts = [(lm15.Message.user(" ".join(chance.choices(WORDS, k=words))),) for _ in range(count)]
        began = time.monotonic()
        used = in_parallel(
            lambda prompt: engine.complete(lm15.Request("m", prompt, config=config))[0].usage, prompts, count
        )
        read = sum(usage.input_tokens - usage.cache_read_tokens for usage in used)
        return time.monotonic() - began, read, sum(usage.output_tokens for usage in used)

    timed(1, 40, 2)
    seconds, read, _ = timed(2, 250, 3)
    later, prompts, written = timed(AT_ONCE, 3, 16)
    return read / seconds, written / (later - prompts * seconds / read)


def flat(folder: Path, count: int, work: Path) -> tuple[Dataset, list[Example]]:
    """Return a dataset without its lists, which the peers do not take, and the examples to run.

    Among PDFs, these are the shortest that have several pages.
    """
    dataset = Dataset(folder)
    with Parsers(load_settings()) as parsers:
        examples = dataset.opened(dataset.split("test"), parsers).examples
    if examples[0].document.layout:
        examples = [example for example in examples if len(example.document.layout.pages) >= FEWEST_PAGES]
        examples.sort(key=lambda example: len(example.document.text))
    names = [column.name for column in dataset.schema.root.columns]
    dataset.schema = parse_schema({"properties": {name: dataset.schema.source["properties"][name] for name in names}})
    write_lines(
        work / "texts.jsonl",
        ({"id": example.document.id, "text": example.document.text} for example in examples[:count]),
    )
    return dataset, examples[:count]


def peer(name: str, python: Path, engine: EmbeddedEngine, dataset: Dataset, work: Path) -> dict[str, Any]:
    """Run a peer library on the engine, and time it from its first request to its last reply."""
    times, complete = list[float](), served_by(engine)

    def timed(request: dict[str, Any]) -> dict[str, Any]:
        times.append(time.monotonic())
        reply = complete(request)
        times.append(time.monotonic())
        return reply

    flags = {
        "base-url": f"http://127.0.0.1:{serve(timed).server_port}/v1",
        "model": "model",
        "input": work / "texts.jsonl",
        "fields": ",".join(column.name for column in dataset.schema.root.columns),
        "notes": shapes.describe(dataset.schema.root),
        "workers": AT_ONCE,
        "max-tokens": 400,
        "out": work / "records.jsonl",
    }
    driver = HERE / "drivers" / f"peer_{name.lower()}.py"
    subprocess.run(
        [python, driver, *(f"--{flag}={value}" for flag, value in flags.items())], check=True, capture_output=True
    )
    return {"seconds": max(times) - min(times), "records": [line["record"] for line in read_lines(flags["out"])]}


def compare(
    name: str, count: int, arguments: argparse.Namespace, engine: EmbeddedEngine, speeds: tuple[float, float]
) -> None:
    dataset, examples = flat(arguments.data / "breadth" / name, count, arguments.work)
    texts = [example.document.text for example in examples]
    sources = [example.document.file for example in examples if example.document.file] or [
        {"text": text} for text in texts
    ]
    result = tabwright.extract(sources, schema=dataset.schema.source, db=":memory:", memory=False)
    family = [psutil.Process(), *psutil.Process().children(True)]
    gigabytes = sum(member.memory_info().rss for member in family) / 1e9
    runs = {"Tabwright": {"seconds": result.seconds, "records": result.records(documents="call")}}
    runs["One plain call"] = plainly(dataset, Split(examples, [], dataset.schema), {})
    for peer_name, python in (("DocETL", arguments.docetl), ("LangExtract", arguments.langextract)):
        runs |= {peer_name: peer(peer_name, python, engine, dataset, arguments.work)} if python else {}

    settings = load_settings()
    tokens = Tokenizer(prepared(settings.model, settings.cache, print)).guidance.tokenize_str
    quoted = result.to_pandas("_cells").query("support != 'unsupported'")["raw"]
    read, values = (sum(len(tokens(text)) for text in group) for group in (texts, quoted))
    parts = {
        "the documents": read / speeds[0],
        "the values": values / speeds[1],
        "instructions, the critique and what is read twice": (result.prompt_tokens - result.cached_tokens - read)
        / speeds[0],
        "keys, nulls and punctuation": (result.reply_tokens - values) / speeds[0],
    }
    limit = parts["the documents"] + parts["the values"]
    parts["steps that are not full, and all else"] = result.seconds - sum(parts.values())
    print_head(f"{count} of `{name}`", "Exact F1", "Seconds each", "Times the limit", "Times Tabwright's")
    labelled = [
        replace(example, record={c.name: example.record.get(c.name) for c in dataset.schema.root.columns})
        for example in examples
    ]
    for system, run in runs.items():
        ratios = (f"{run['seconds'] / base:.1f}" for base in (count, limit, result.seconds))
        print_row(system, f"{exact(dataset, labelled, run['records'], schema=dataset.schema) / 100:.2f}", *ratios)
    print("\nTabwright's time:", ", ".join(f"{part} {seconds / result.seconds:.0%}" for part, seconds in parts.items()))
    print(f"{result.cached_tokens / result.prompt_tokens:.0%} of its prompts were cached. Memory: {gigabytes:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--langextract", type=Path)
    parser.add_argument("--docetl", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/speed"))
    arguments = parser.parse_args()
    engine = open_embedded(load_settings(), print)
    engine.keep_open()
    speeds = rates(engine)
    print("Tokens a second: {:.0f} read, {:.0f} written".format(*speeds), flush=True)
    for name, count in (("bookings", TEXTS), ("ndas", PDFS)):
        compare(name, count, arguments, engine, speeds)


if __name__ == "__main__":
    main()
