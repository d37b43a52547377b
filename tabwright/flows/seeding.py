"""`memory add`: turn schemas, error patterns, datasets and earlier runs into entries."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tabwright.core.errors import DocumentError, TabwrightError, UsageError
from tabwright.core.extraction import Pattern
from tabwright.core.settings import Settings
from tabwright.datasets.examples import Dataset
from tabwright.flows.plan import SAMPLE_SIZE, sample
from tabwright.memory.bank import Bank
from tabwright.memory.entries import Entry, example_entry, pattern_entry, template_entry
from tabwright.readers.decoding import cleaned, open_text
from tabwright.readers.schema_file import read_schema
from tabwright.store import reader


def seed_memory(sources: Sequence[Path], settings: Settings, notify: Callable[[str], None]) -> dict[str, Any]:
    if missing := [source for source in sources if not source.exists()]:
        raise UsageError(f"There is no file or folder {missing[0]}.")
    entries: list[Entry] = []
    problems: list[str] = []
    for path in (path for source in sources for path in _members(source)):
        try:
            entries += _entries(path, settings, problems, notify)
        except TabwrightError as error:
            problems.append(str(error))
        except (DocumentError, OSError) as error:
            problems.append(f"{path} cannot be read: {error}.")
    if not entries:
        raise UsageError(
            problems[0] if problems else f"There is nothing to remember in {', '.join(map(str, sources))}."
        )
    added = Bank(settings).add(entries)
    return {"added": added, "merged": len(entries) - added, "problems": problems}


def _members(source: Path) -> list[Path]:
    if not source.is_dir() or (source / "schema.json").exists():
        return [source]
    visible = sorted(path for path in source.iterdir() if not path.name.startswith("."))
    wanted = (path for path in visible if path.is_dir() or path.suffix.lower() in (".json", ".jsonl"))
    return [member for path in wanted if not path.is_symlink() or path.is_file() for member in _members(path)]


def _entries(path: Path, settings: Settings, problems: list[str], notify: Callable[[str], None]) -> Iterator[Entry]:
    name = cleaned(path.resolve().name)
    if path.is_dir():
        yield from _of_dataset(Dataset(path, settings.locale), problems, notify)
    elif path.suffix.lower() == ".json":
        yield template_entry(read_schema(path), "", "", name)
    elif path.suffix.lower() == ".jsonl":
        yield from (pattern_entry(pattern, "", name) for pattern in _patterns(path, problems))
    elif schema := reader.proven_schema(path):
        yield template_entry(schema, "", " ".join(reader.sample_texts(path, SAMPLE_SIZE)), name)
    else:
        problems.append(f"{path} has no cells yet.")


def _of_dataset(dataset: Dataset, problems: list[str], notify: Callable[[str], None]) -> Iterator[Entry]:
    """Only the train split is taken, and of that nothing that the test split has too."""
    examples = []
    if dataset.file_of("train"):
        split = dataset.split("train")
        problems += split.problems
        problems += [f"{e.document.source}: {e.document.error}" for e in split.examples if e.document.error]
        if shared := set(dataset.overlap(split.examples, "test")):
            notify(f"{len(shared)} train texts are in the test split too and are left out, such as {min(shared)}")
        examples = [e for e in split.examples if e.document.id not in shared and not e.document.error]
    yield template_entry(dataset.schema, "", " ".join(sample(e.document for e in examples)), dataset.name)
    for example in examples:
        yield example_entry(dataset.schema, example.document.text, example.record, dataset.name)


def _patterns(path: Path, problems: list[str]) -> Iterator[Pattern]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                if line := line.strip().strip("\ufeff\x1a"):
                    yield Pattern.model_validate(json.loads(line))
            except ValidationError as error:
                first = error.errors()[0]
                problems.append(
                    f"{path}, line {number}: no error pattern; {'.'.join(map(str, first['loc']))}: {first['msg']}."
                )
            except ValueError:
                problems.append(f"{path}, line {number}: it is not JSON.")
