"""Read stored documents for the fields that are new or defined anew, and keep all their other values."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import islice

from tabwright.core import mixed
from tabwright.core.document import Document
from tabwright.core.extraction import Extraction, Row
from tabwright.core.fields import ROWS, Field, name_of
from tabwright.core.schema import Schema
from tabwright.grounding.record import Record
from tabwright.runs.committing import Committer
from tabwright.runs.document_reader import DocumentReader
from tabwright.runs.runtime import Runtime
from tabwright.store.behind import Extension
from tabwright.store.rows import LOADED_AT_ONCE, stored_places, stored_rows, without_decisions
from tabwright.store.writer import Amendment

NEVER_WHOLE = "an earlier run read it only in part; extract its source again"


class Extender:
    """Asks the model for each document's `extensions`, and commits the answer together with its stored values."""

    def __init__(
        self,
        schema: Schema,
        extensions: Mapping[str, Extension],
        reader_for: Callable[[Schema], DocumentReader],
        runtime: Runtime,
        committer: Committer,
    ) -> None:
        self._schema, self._extensions, self._runtime, self._committer = schema, extensions, runtime, committer
        kinds = {extension.kind for extension in extensions.values()}
        self._readers = {kind: reader_for(schema.kinds[kind] if kind else schema) for kind in kinds}
        self._rows: dict[str, Row] = {}

    def run(self, documents: Iterator[Document]) -> None:
        count = len(self._extensions)
        self._runtime.over(
            "extend", "Updating columns", self._loaded(documents), count, self._read, self._committer.add
        )

    def _loaded(self, documents: Iterator[Document]) -> Iterator[Document]:
        """Load each document's stored rows before it is worked on. Its decisions are made again when it is stored."""
        while batch := list(islice(documents, LOADED_AT_ONCE)):
            ids = [document.id for document in batch]
            with without_decisions(self._runtime.settings.db, self._schema, ids) as connection:
                self._rows |= stored_rows(connection, self._schema, ids)
                places = stored_places(connection, ids)
            for name in ids:
                self._committer.amendments[name] = Amendment(self._extensions[name].recipe, places.get(name, {}))
            yield from batch

    def _read(self, document: Document) -> Extraction:
        fields, recipe, kind = self._extensions[document.id]
        root = deepcopy(self._rows[document.id])  # Under --batch, this runs again once the replies have come.
        root = _record_of_kind(root, self._schema.kinds[kind]) if kind else root
        replaces_values, reader = _has_values(root, fields), self._readers[kind]
        found = reader.complete(Record.reopened(reader.indexed(document), reader.schema, root, fields))
        del self._rows[document.id]
        if not found.root or found.interrupted or (found.problems and replaces_values):
            return Extraction(None, found.problems, interrupted=found.interrupted)  # All that is stored stays.
        if recipe is None:
            found = replace(found, problems=[*found.problems, NEVER_WHOLE], interrupted=True)
        return replace(found, root=mixed.within(self._schema, found.root), kind=kind) if kind and found.root else found


def _has_values(root: Row, fields: set[Field]) -> bool:
    """Tell whether a record has a value, stored or withheld, that a new reading of these fields would replace."""
    return any(
        (name_of(row.table), ROWS) in fields
        or any((name_of(row.table), cell.column) in fields for cell in [*row.cells.values(), *row.withheld])
        for row in [root, *root.children]
    )


def _record_of_kind(combined: Row, kind: Schema) -> Row:
    """Turn the stored record of several schemas into a record of the one that its document has."""
    record, tables = Row(kind.root), {table.stored_name: table for table in kind.root.walk()}
    for row in combined.children:
        if row.table.stored_name == kind.root.stored_name:
            record.cells |= row.cells
            record.withheld += row.withheld
            record.children += row.children
        elif row.table.stored_name in tables:
            record.children.append(replace(row, table=tables[row.table.stored_name]))
    return record
