"""The kinds of entry, and the text by which each is found."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tabwright.core.answer import Solved
from tabwright.core.catalog import Catalog
from tabwright.core.extraction import Pattern
from tabwright.core.schema import Schema
from tabwright.grounding.words import keys

KINDS = ("template", "pattern", "example", "question")
SAMPLE_CHARACTERS = 600
DIGEST_CHARACTERS = 12


@dataclass(frozen=True)
class Entry:
    """One thing that is remembered: its `content`, and the `text` by which it is found."""

    kind: str
    scope: str
    """Only entries of one scope are searched together."""
    text: str
    content: dict[str, Any]
    meaning: str
    """Entries with nearly the same text merge only if this is equal too."""
    source: str

    @cached_property
    def id(self) -> str:
        return _digest([self.kind, self.scope, self.meaning, keys(self.text)])


def template_entry(schema: Schema, request: str, sample: str, source: str) -> Entry:
    text = template_query(request or described(schema), sample)
    return Entry("template", "", text, {"schema": schema.source, "request": request}, example_scope(schema), source)


def template_query(request: str, sample: str) -> str:
    """Return the text by which a template is found: the start of a request, and that of a sample document."""
    return f"{request[:SAMPLE_CHARACTERS]}\n{sample[:SAMPLE_CHARACTERS]}".strip()


def described(schema: Schema) -> str:
    """Put a schema's tables, columns and descriptions into one line of words."""
    tables = (
        f"{table.name}: {', '.join(column.name for column in table.columns)}. {table.description}"
        for table in schema.tables
    )
    return " ".join(tables).strip()


def pattern_entry(pattern: Pattern, source: str) -> Entry:
    meaning = _digest([pattern.revision, pattern.text, pattern.words])
    return Entry("pattern", str(pattern.fault), pattern.field, pattern.model_dump(), meaning, source)


def example_entry(schema: Schema, text: str, record: Any, source: str) -> Entry:
    return Entry("example", example_scope(schema), text, {"record": record}, _digest(record), source)


def example_scope(schema: Schema) -> str:
    """Return the scope of a schema's examples, which is a hash of its columns.

    Under any other columns, an example would teach that the new ones are empty.
    """
    return _digest(sorted([table.path, column.path] for table in schema.tables for column in table.columns))


def question_entry(scope: str, solved: Solved, source: str) -> Entry:
    return Entry("question", scope, solved.question, solved._asdict(), _digest(solved.code), source)


def question_scope(catalog: Catalog) -> str:
    """Return the scope of the questions on these tables. Code runs only on tables of the same names and columns."""
    columns = ((name, column) for name, table in catalog.items() for column in table.columns)
    return _digest(sorted([name, column.name] for name, column in columns if column.derived is None))


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_CHARACTERS]
