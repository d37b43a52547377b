"""`memory add`: turn schemas, error patterns, datasets and earlier runs into entries."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tabwright.core.answer import Answer, Solved
from tabwright.core.decoding import cleaned
from tabwright.core.errors import DocumentError, TabwrightError, UsageError
from tabwright.core.extraction import Pattern
from tabwright.core.settings import Settings
from tabwright.datasets.examples import Dataset, Split
from tabwright.datasets.questions import holds_questions
from tabwright.experiments.labelled_questions import LabelledQuestions, solved
from tabwright.memory.bank import Bank
from tabwright.memory.entries import Entry, example_entry, pattern_entry, question_entry, question_scope, template_entry
from tabwright.questions.asking import Asker
from tabwright.readers.parsers import Parsers
from tabwright.readers.schema_file import read_schema
from tabwright.readers.tabular import json_objects
from tabwright.runs.plan import SAMPLE_SIZE, sample
from tabwright.runs.runtime import Reporter, Runtime
from tabwright.store import reader


def seed_memory(
    sources: Sequence[Path], settings: Settings, notify: Callable[[str], None], unshared_of: str | None = None
) -> dict[str, Any]:
    """Add the sources to the memory, and count the entries that were added and merged.

    A source is a path, or the id of an entry that is not shared yet. `unshared_of` shares all such entries of the
    source that it names.
    """
    memory = Bank(settings)
    ids = [str(source) for source in sources if not source.exists()]
    known = {entry["id"] for entry in memory.listed()} if ids else set()
    if missing := [name for name in ids if name not in known]:
        raise UsageError(f"There is no file, folder or entry {missing[0]}.")
    if not sources and not unshared_of:
        raise UsageError("Say what to add: files, folders, ids or --source.")
    if unshared_of and not memory.listed(source=unshared_of):
        raise UsageError(f"No entry has the source {unshared_of!r}; see tabwright memory list.")
    paths = [source for source in sources if source.exists()]
    entries, problems = _read(paths, settings, notify) if paths else ([], [])
    shared = (memory.share(ids, None) if ids else 0) + (memory.share(None, unshared_of) if unshared_of else 0)
    added = memory.add(entries)
    return {"added": added + shared, "merged": len(entries) - added, "problems": problems}


def accept(answer: Answer, settings: Settings) -> dict[str, Any]:
    """Remember an answer's code as an example for questions about the same tables."""
    if answer.answer is None or not answer.code or not answer._scope:
        raise UsageError("There is no answer to accept.")
    engine, scope, question = answer._scope
    added = Bank(settings).add([question_entry(scope, Solved(question, {engine: answer.code}), "accepted")])
    return {"added": added, "merged": 1 - added, "problems": []}


def _read(sources: list[Path], settings: Settings, notify: Callable[[str], None]) -> tuple[list[Entry], list[str]]:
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
    return entries, problems


def _members(source: Path) -> list[Path]:
    """Return the source itself, or for a folder that is no dataset, the files and datasets in it."""
    if not source.is_dir() or (source / "schema.json").exists() or holds_questions(source):
        return [source]
    visible = sorted(path for path in source.iterdir() if not path.name.startswith("."))
    wanted = (path for path in visible if path.is_dir() or path.suffix.lower() in (".json", ".jsonl"))
    return [member for path in wanted if not path.is_symlink() or path.is_file() for member in _members(path)]


def _entries(path: Path, settings: Settings, problems: list[str], notify: Callable[[str], None]) -> Iterator[Entry]:
    name = cleaned(path.resolve().name)
    if holds_questions(path):
        labelled = LabelledQuestions(path, settings, notify)
        examples = labelled.training()
        problems += labelled.problems
        with Runtime(settings, Reporter()) as runtime:
            found = solved(examples, Asker(runtime))
        notify(f"The model solved {len(found):,} of {len(examples):,} questions")
        yield from (question_entry(question_scope(case.catalog), solution, name) for case, solution in found)
    elif path.is_dir():
        with Parsers(settings) as parsers:
            yield from _of_dataset(Dataset(path, settings.locale), parsers, problems, notify)
    elif path.suffix.lower() == ".json":
        yield template_entry(read_schema(path), "", "", name)
    elif path.suffix.lower() == ".jsonl":
        yield from (pattern_entry(pattern, name) for pattern in _patterns(path, problems))
    elif schema := reader.proven_schema(path):
        yield template_entry(schema, "", " ".join(reader.sample_texts(path, SAMPLE_SIZE)), name)
    else:
        problems.append(f"{path} has no cells yet.")


def _of_dataset(
    dataset: Dataset, parsers: Parsers, problems: list[str], notify: Callable[[str], None]
) -> Iterator[Entry]:
    split = dataset.training(notify, parsers) if dataset.file_of("train") else Split([], [], dataset.schema)
    problems += split.problems
    yield template_entry(
        dataset.schema, "", " ".join(sample((e.document for e in split.examples), parsers)), dataset.name
    )
    for example in split.examples:
        yield example_entry(dataset.schema, example.document.text, example.record, dataset.name)


def _patterns(path: Path, problems: list[str]) -> Iterator[Pattern]:
    for number, row in json_objects(path):
        try:
            pattern = Pattern.model_validate(row)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{first['loc'][0]}: {first['msg']}" if first["loc"] else "it is not a JSON object"
            problems.append(f"{path}, line {number} is no error pattern; {cause}.")
            continue
        if pattern.words and pattern.words not in pattern.text:
            problems.append(f"{path}, line {number}: its words are not in its text.")
        else:
            yield pattern
