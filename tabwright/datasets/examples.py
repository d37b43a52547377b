"""A labelled dataset: a folder with `schema.json` and one file for each split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tabwright.core.conventions import Conventions, conventions_of
from tabwright.core.decoding import cleaned
from tabwright.core.document import Document
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.schema import Schema
from tabwright.datasets.labels import Labelled, cells_in, check_record, labelled_part, named_in, settled_by
from tabwright.datasets.sheets import sheet_labels
from tabwright.grounding.words import keys
from tabwright.readers.parsers import Parsers
from tabwright.readers.schema_file import read_schema, schema_from
from tabwright.readers.sources import read_file
from tabwright.readers.tabular import json_objects, lowered

SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx")


@dataclass(frozen=True)
class Example:
    """A document with the record that should be extracted from it."""

    document: Document
    record: Any
    further: dict[str, str] = field(default_factory=dict)
    """The label's other columns, by which scores are sliced."""

    @property
    def content(self) -> tuple[str, ...]:
        """A key that is equal for two examples with the same words, or the same file."""
        return (self.document.digest,) if self.document.file else keys(self.document.text)


@dataclass(frozen=True)
class Split:
    """The examples of one file of labels, such as those for training or for testing."""

    examples: list[Example]
    problems: list[str]
    """A message for each label that was left out, naming its file and line."""
    schema: Schema
    """The part of the dataset's schema that these labels cover."""


def split_file(folder: Path, split: str) -> Path | None:
    """Find the file that holds a split's labels, whatever the case of its name."""
    names = [f"{split}{suffix}".lower() for suffix in SUFFIXES]
    present = {path.name.lower(): path for path in folder.iterdir()}
    return next((present[name] for name in names if name in present), None)


class Dataset:
    """Labelled examples and their schema, read from disk one split at a time."""

    def __init__(self, path: Path, locale: str | None = None, schema: Any = None) -> None:
        """Open a folder, or one file of labels. `schema` stands in for the folder's."""
        self._conventions, given = conventions_of(locale), path.expanduser()
        self._file: Path | None = given if given.is_file() else None
        self.folder = given.parent if self._file else given
        if not given.exists() or (schema is None and not (self.folder / "schema.json").is_file()):
            raise UsageError(
                f"{path} is no dataset: that is a folder with a test.jsonl of questions or with schema.json, "
                "or a file of labels with --schema."
            )
        self.name = cleaned(given.stem if self._file else given.resolve().name)
        self.schema: Schema = read_schema(self.folder / "schema.json") if schema is None else schema_from(schema)
        if self.schema.kinds:
            raise UsageError("Labels are for one schema; score each of several on its own documents.")

    def file_of(self, split: str) -> Path | None:
        return self._file or split_file(self.folder, split)

    def split(self, name: str, limit: int | None = None) -> Split:
        """Read up to `limit` examples of a split. Labels that cannot be used are listed among its problems."""
        path = self.file_of(name)
        if path is None:
            raise UsageError(f"{self.folder} has no {name}.jsonl, {name}.csv or {name}.xlsx.")
        examples: dict[str, Example] = {}
        problems = []
        try:
            is_jsonl = path.suffix.lower() == ".jsonl"
            labels = list(
                _jsonl_labels(path, self.schema) if is_jsonl else sheet_labels(path, self.schema, self._conventions)
            )
            cells = (cell for label in labels for cell in cells_in(self.schema.root, label.record))
            conventions = settled_by(cells, self._conventions)
            for label in labels:
                if len(examples) == limit:
                    break
                try:
                    example = self._example(path, label, conventions)
                    if examples.setdefault(example.document.id, example) is not example:
                        raise ValueError(f"the id {example.document.id!r} is used twice")
                except ValueError as error:
                    problems.append(f"{path}, line {label.line}: {error}")
        except (DocumentError, OSError) as error:
            raise UsageError(f"{path} cannot be read: {error}.") from None
        if not examples:
            raise UsageError(f"There is no usable label: {problems[0]}." if problems else f"{path} has no labels.")
        root = labelled_part(self.schema.root.extracted, {path for label in labels for path in label.named})
        return Split(list(examples.values()), problems, replace(self.schema, root=root))

    def overlap(self, examples: Sequence[Example], other_split: str) -> list[str]:
        """Return the ids of those examples whose words another split has too."""
        if self._file:
            return []
        try:
            known = {example.content for example in self.split(other_split).examples} - {()}
        except UsageError:
            return []
        return [example.document.id for example in examples if example.content in known]

    def training(self, notify: Callable[[str], None], parsers: Parsers) -> Split:
        """Return what may be learned from: the readable train examples that the test split does not have too."""
        split = self.split("train")
        if shared := set(self.overlap(split.examples, "test")):
            notify(f"{len(shared)} train texts are in the test split too and are left out, such as {min(shared)}")
        return self.opened(replace(split, examples=[e for e in split.examples if e.document.id not in shared]), parsers)

    def opened(self, split: Split, parsers: Parsers) -> Split:
        """Return the split with the text of each file read in. A file that cannot be read is left out."""
        opened = [replace(example, document=parsers.opened(example.document)) for example in split.examples]
        unread = [f"{e.document.source}: {e.document.error}" for e in opened if e.document.error]
        return Split([e for e in opened if not e.document.error], split.problems + unread, split.schema)

    def _example(self, path: Path, label: Labelled, conventions: Conventions) -> Example:
        if label.error:
            raise ValueError(label.error)
        check_record(self.schema.root, label.record, conventions)
        name = cleaned(str(label.id)) if label.id not in (None, "") else f"{path.name}#{label.line}"
        if isinstance(label.text, str) and label.text.strip():
            return Example(Document(name, path.name, cleaned(label.text)), label.record, label.further)
        if not isinstance(label.file, str) or not label.file:
            raise ValueError('it has neither a "text" nor a "file"')
        file = self.folder / label.file.replace("\\", "/")
        if not file.resolve().is_relative_to(self.folder.resolve()):
            raise ValueError(f"the file {label.file!r} lies outside the dataset's folder")
        return Example(replace(read_file(file, cleaned(label.file)), id=name), label.record, label.further)


def _jsonl_labels(path: Path, schema: Schema) -> Iterator[Labelled]:
    for number, found in json_objects(path):
        row = {} if isinstance(found, str) else lowered(found)
        if row.get("record") is None:
            yield Labelled(number, error='it is not a JSON object with a "record"')
        else:
            others = {name: value for name, value in row.items() if name not in ("id", "text", "file", "record")}
            further = {
                cleaned(name): cleaned(str(value))
                for name, value in others.items()
                if isinstance(value, str | int | float)
            }
            named = set(named_in(schema.root, row["record"]))
            yield Labelled(number, row.get("id"), row.get("text"), row.get("file"), row["record"], None, named, further)
