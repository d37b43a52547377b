"""Find the fields of the present schema for which a stored document has not been read."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tabwright.core.duck import Connection
from tabwright.core.fields import ROWS, Field, name_of
from tabwright.core.json_schema import parse_schema
from tabwright.core.mixed import KEYWORD
from tabwright.core.schema import Schema, Table
from tabwright.store.casting import UNFIT
from tabwright.store.meta import stored_schema
from tabwright.store.recipes import Recipe, digest_of, stored_recipes


class Extension(NamedTuple):
    """What a stored document must be read for, to be up to date with the schema."""

    fields: set[Field]
    recipe: str | None
    """The id of its recipe after that. It is None for a document that was never read whole."""
    kind: str | None = None
    """Of several schemas, the one whose fields they are."""


class Behind:
    """The stored documents that lag behind a schema, whether or not their sources are at hand."""

    def __init__(self, connection: Connection, schema: Schema, present: Recipe) -> None:
        self._schema, self._present, self._earlier = schema, present, stored_recipes(connection)
        self.recipes: dict[str, Recipe] = {}
        """The recipes that the extensions name."""
        self.documents: dict[str, Extension] = {}
        unfit: dict[str, set[tuple[str, str]]] = defaultdict(set)
        query = "SELECT DISTINCT document, table_name, column_name FROM _cells WHERE reason = ?"
        for document, table, column in connection.execute(query, [UNFIT]).fetchall():
            unfit[document].add((table, column))
        self.with_unfit_values = set(unfit)

        outdated = [name for name, recipe in self._earlier.items() if not recipe.has_schema_of(present)]
        query = """SELECT id, recipe, kind FROM _documents WHERE NOT stale AND kind IS DISTINCT FROM ''
                   AND (list_contains(?::VARCHAR[], recipe) OR id IN (SELECT unnest(?::VARCHAR[])))"""
        after_recipe = cache(self._after_recipe)
        for document, recipe, kind in connection.execute(query, [outdated, list(unfit)]).fetchall():
            extension = after_recipe(recipe, kind) if recipe in outdated else self._for_values(unfit[document], recipe)
            if extension.fields:
                self.documents[document] = extension

    def _after_recipe(self, name: str, kind: str | None) -> Extension:
        """Only the fields are brought up to date: the settings and rules by which the rest was read stay on record."""
        earlier, root = self._earlier[name], self._schema.root
        if not earlier.root:
            return Extension(set(), name)
        kind, wanted = self._root_for({table.stored_name for table in earlier.root.walk()}, kind)
        if not self._schema.kinds:
            root = replace(root, description=earlier.root.description, rules=earlier.root.rules)
        requests = self._present.requests if root == self._schema.root else []
        recipe = Recipe(choices=earlier.choices, root=root, requests=requests)
        self.recipes[recipe.id] = recipe
        return Extension(changed_fields(_as_read(wanted, earlier.root), wanted) or set(), recipe.id, kind)

    def _for_values(self, places: set[tuple[str, str]], recipe: str | None) -> Extension:
        """Ask for the columns of values that could not be cast, where no recipe tells what else has changed."""
        kind, wanted = self._root_for({table for table, _ in places}, None)
        rest = wanted.with_columns(
            lambda table, column: None if (table.stored_name, column.stored_name) in places else column
        )
        return Extension(changed_fields(rest, wanted) or set(), recipe, kind)

    def _root_for(self, tables: set[str], kind: str | None) -> tuple[str | None, Table]:
        """Give the kind and the schema of a document. One from before there were several is known by its tables."""
        for name, schema in self._schema.kinds.items():
            if name == kind or (kind is None and any(table.stored_name in tables for table in schema.tables)):
                return name, schema.root
        return None, replace(self._schema.root, children=()) if self._schema.kinds else self._schema.root


def documents_behind(connection: Connection) -> set[str]:
    """Name the documents that have not been read for every field of the stored schema."""
    if not (schema := stored_schema(connection)):
        return set()
    present = Recipe(choices={}, root=schema.root, requests=[digest_of(schema.source)])
    return set(
        Behind(connection, parse_schema(schema.source) if KEYWORD in schema.source else schema, present).documents
    )


def changed_fields(old: Table, new: Table) -> set[Field] | None:
    """Return the fields that are new or defined anew, or None if all are. Rows without a key are read again whole."""
    old, new = old.extracted, new.extracted
    if _frame(old) != _frame(new):
        return None
    fields = {(name_of(new), column.name) for column in new.columns if column not in old.columns}
    for table in new.children:
        earlier = next((child for child in old.children if child.name == table.name), None)
        columns = {column.name for column in table.columns if not earlier or column not in earlier.columns}
        if not earlier or _frame(earlier) != _frame(table) or earlier.children != table.children:
            fields.add((table.name, ROWS))
        elif columns:
            fields |= {
                (table.name, name) for name in (columns if table.key and columns.isdisjoint(table.key) else [ROWS])
            }
    return fields


def unchanged_kinds(old: Table, new: Table) -> set[str]:
    """Of several schemas, name those that are as they were."""

    def of(root: Table, kind: str) -> list[Table]:
        return [table.extracted for table in root.children if table.path[:1] == (kind,)]

    return {kind for table in new.children for kind in table.path[:1] if of(old, kind) == of(new, kind)}


def _as_read(wanted: Table, earlier: Table) -> Table:
    """Give `wanted` with the columns and tables that an earlier schema had for it, wherever they stood in that."""
    tables = {table.stored_name: table for table in earlier.walk()}
    columns = tables[wanted.stored_name].columns if wanted.stored_name in tables else ()
    known = (child for child in wanted.children if child.stored_name in tables)
    return replace(
        wanted, columns=columns, children=tuple(replace(tables[child.stored_name], path=child.path) for child in known)
    )


def _frame(table: Table) -> Table:
    return replace(table, columns=(), children=())
