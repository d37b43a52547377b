"""Change a database's tables to a schema that renames, retypes or drops what is stored.

Only `x-renamed-from` renames. The evidence and decisions of a column that goes are set aside, and the decisions return
with a column of its name.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow

from tabwright.core.duck import Connection, as_dicts, quoted
from tabwright.core.mixed import KEYWORD
from tabwright.core.schema import Column, Schema, Table
from tabwright.store.casting import SQL_TYPES, cast, cast_column, cast_decisions
from tabwright.store.decisions import corrections
from tabwright.store.recipes import Recipe, save_recipes, stored_recipes

Place = tuple[str, str]
"""The stored names of a table and a column."""
_ASIDE = "_renaming"


class Alteration:
    """What becomes of each stored table and column."""

    def __init__(self, old: Schema, new: Schema) -> None:
        self._old = old
        self.tables = dict(_paired_tables(old, new))
        self.columns: dict[Place, Column] = {
            (table.stored_name, before.stored_name): after
            for table in old.tables
            if (successor := self.tables.get(table.stored_name))
            for before, after in _paired_columns(table, successor)
        }
        self._moves: dict[Place, Place] = {
            place: (self.tables[place[0]].stored_name, after.stored_name) for place, after in self.columns.items()
        }
        self._retyped: dict[Place, Column] = {
            place: column
            for table, column in self._all
            if self.columns.get(place := (table.stored_name, column.stored_name), column).kind != column.kind
        }

    @property
    def is_needed(self) -> bool:
        """Whether any stored column is renamed, retyped or dropped."""
        places = ((table.stored_name, column.stored_name) for table, column in self._all)
        return bool(self._retyped) or any(self._moves.get(place) != place for place in places)

    @property
    def unrelated(self) -> tuple[Table, Column] | None:
        """A column that goes, if most do or a whole top table does. The schema is then likely another database's."""
        going = [(table, c) for table, c in self._all if (table.stored_name, c.stored_name) not in self.columns]
        tops = [
            (table, column)
            for table, column in going
            if table.stored_name not in self.tables and not self._old.parent(table)
        ]
        return next(iter(going if len(going) > len(self.columns) else tops), None)

    def changes(self) -> Iterator[str]:
        """Say in words what becomes of each column that changes."""
        for table, column in self._all:
            after = self.columns.get((table.stored_name, column.stored_name))
            if not after:
                yield f"{table.name}.{column.name} is dropped; its values and corrections are kept aside"
            elif after.kind != column.kind:
                yield f"{table.name}.{column.name} becomes {after.kind}; values that do not fit are read again"
            elif after.name != column.name:
                yield f"{table.name}.{column.name} is renamed to {after.name}"

    def apply(self, connection: Connection) -> set[str]:
        """Leave the tables with the columns that stay, under their new names and types.

        The caller adds the new columns, and then replays the decisions of the documents that are returned.
        """
        to_replay = self._take_back_retyped(connection)
        self._alter_evidence(connection)
        self._alter_corrections(connection)
        self._alter_recipes(connection)
        self._alter_tables(connection)
        for place, before in self._retyped.items():
            change = *self._moves[place], before.kind, self.columns[place].kind
            cast_decisions(connection, *change)
            _mark_unread(connection, self._moves[place], cast_column(connection, *change))
        return to_replay

    @property
    def _all(self) -> list[tuple[Table, Column]]:
        return [(table, column) for table in self._old.tables for column in table.columns]

    def _take_back_retyped(self, connection: Connection) -> set[str]:
        """Take back the decisions of each document in which one holds a value of a retyped column, so all are cast."""
        query = "SELECT DISTINCT document, table_name, column_name, action FROM _corrections WHERE undone IS NULL"
        documents = {
            document
            for document, table, column, action in connection.execute(query).fetchall()
            if self._retyped and ((table, column) in self._retyped or action == "remove_row")
        }
        in_force = corrections.standing(connection, "list_contains(?::VARCHAR[], document)", [list(documents)])
        corrections.take_back(connection, self._old, in_force)
        return documents

    def _alter_tables(self, connection: Connection) -> None:
        """Make each table anew with the columns that stay. A retyped one is empty until it is cast."""
        for at, table in enumerate(self._old.tables):  # By way of other names, as two may swap theirs.
            columns = ["_document", "_row"] + ["_parent_row"] * bool(self._old.parent(table))
            for column in reversed(table.columns):
                if after := self.columns.get((table.stored_name, column.stored_name)):
                    values = quoted(column.stored_name) if after.kind == column.kind else "NULL"
                    columns.insert(0, f"{values}::{SQL_TYPES[after.kind]} AS {quoted(after.stored_name)}")
            if table.stored_name in self.tables:
                source = quoted(table.stored_name)
                connection.execute(f"CREATE TABLE {_ASIDE}_{at} AS SELECT {', '.join(columns)} FROM {source}")
            connection.execute(f"DROP TABLE {quoted(table.stored_name)}")
        for at, table in enumerate(self._old.tables):
            if successor := self.tables.get(table.stored_name):
                connection.execute(f"ALTER TABLE {_ASIDE}_{at} RENAME TO {quoted(successor.stored_name)}")

    def _alter_evidence(self, connection: Connection) -> None:
        places = [(table.stored_name, column.stored_name) for table, column in self._all]
        moves = [(*place, *self._moves.get(place, (None, None))) for place in places]
        connection.execute(
            "CREATE TEMP TABLE _moves (old_table TEXT, old_column TEXT, new_table TEXT, new_column TEXT)"
        )
        connection.executemany("INSERT INTO _moves VALUES (?, ?, ?, ?)", moves)
        same = "(table_name, column_name) = (old_table, old_column)"
        going = f"_cells WHERE EXISTS (FROM _moves WHERE {same} AND new_table IS NULL)"
        connection.execute(
            f"""INSERT INTO _dropped_cells FROM {going}; DELETE FROM {going};
                UPDATE _cells SET table_name = new_table, column_name = new_column FROM _moves WHERE {same};
                DROP TABLE _moves"""
        )

    def _alter_corrections(self, connection: Connection) -> None:
        """Move each decision with its column or table, or set it aside if that goes."""
        for decision in as_dicts(connection, "FROM _corrections"):
            table, column, number = decision["table_name"], decision["column_name"], decision["id"]
            stays = (table, column) in self.columns if column else table in self.tables
            changed = {"row_values": json.dumps(self._values(table, json.loads(decision["row_values"])))}
            if stays:
                changed["table_name"] = self.tables[table].stored_name
                changed["column_name"] = column and self.columns[table, column].stored_name
            if decision["action"] == "remove_row" and (removed := json.loads(decision["replaced"])):
                changed["replaced"] = json.dumps(list(self._removed_rows(removed)))
            assignments = ", ".join(f"{name} = ?" for name in changed)
            connection.execute(f"UPDATE _corrections SET {assignments} WHERE id = ?", [*changed.values(), number])
            if not stays:
                connection.execute("INSERT INTO _dropped_corrections FROM _corrections WHERE id = ?", [number])
                connection.execute("DELETE FROM _corrections WHERE id = ?", [number])

    def _values(self, table: str, values: dict[str, Any] | None) -> dict[str, Any] | None:
        """Give a row's values under their new names and types, without those that go or do not fit."""
        if not values:
            return values
        kept = {name: value for name, value in values.items() if name in ("_document", "_row", "_parent_row")}
        for name, value in values.items():
            before, after = self._retyped.get((table, name)), self.columns.get((table, name))
            new = cast(str(value), before.kind, after.kind) if before and after and value is not None else value
            if after and (new is not None or value is None):
                kept[after.stored_name] = new
        return kept

    def _removed_rows(self, removed: list[tuple[str, list[dict[str, Any]]]]) -> Iterator[tuple[str, list[Any]]]:
        """Give the rows and cells that an undo would put back, under their new names."""
        for name, records in removed:
            if name == "_cells":
                places = [(cell, self._moves.get((cell["table_name"], cell["column_name"]))) for cell in records]
                yield name, [cell | {"table_name": to[0], "column_name": to[1]} for cell, to in places if to]
            elif name in self.tables:
                yield self.tables[name].stored_name, [self._values(name, record) for record in records]

    def _alter_recipes(self, connection: Connection) -> None:
        """Have each recipe name the values that its documents still have, under their new names and types."""
        recipes = {}
        for name, recipe in stored_recipes(connection).items():
            altered = Recipe(choices=recipe.choices, root=recipe.root and self._altered(recipe.root))
            connection.execute("UPDATE _documents SET recipe = ? WHERE recipe = ?", [altered.id, name])
            recipes[altered.id] = altered
        save_recipes(connection, recipes)

    def _altered(self, table: Table) -> Table:
        successor, columns, names = self.tables.get(table.stored_name, table), [], {}
        for column in table.columns:
            if after := self.columns.get(place := (table.stored_name, column.stored_name)):
                kind = after.kind if place in self._retyped else column.kind
                columns.append(
                    replace(column, name=after.name, stored_name=after.stored_name, path=after.path, kind=kind)
                )
                names[column.name] = after.name
        return replace(
            table,
            name=successor.name,
            stored_name=successor.stored_name,
            path=successor.path if successor.single == table.single else table.path,
            columns=tuple(columns),
            children=tuple(self._altered(child) for child in table.children if child.stored_name in self.tables),
            key=tuple(names.get(name, name) for name in table.key),
        )


def _mark_unread(connection: Connection, place: Place, documents: list[str]) -> None:
    """Give these documents recipes without the column, so that they are read for it."""
    connection.register("_outgoing", pyarrow.table({"id": pyarrow.array(documents, "string")}))
    recipes = stored_recipes(connection)
    for name, recipe in list(recipes.items()):
        root = recipe.root and recipe.root.with_columns(
            lambda table, column: None if (table.stored_name, column.stored_name) == place else column
        )
        lacking = Recipe(choices=recipe.choices, root=root)
        query = "UPDATE _documents SET recipe = ? WHERE recipe = ? AND id IN (FROM _outgoing)"
        [(changed,)] = connection.execute(query, [lacking.id, name]).fetchall()
        if changed:
            recipes[lacking.id] = lacking
    save_recipes(connection, recipes)


def _paired_tables(old: Schema, new: Schema) -> Iterator[tuple[str, Table]]:
    """Pair tables by name, or else by `x-renamed-from`. A table stays only under the parent that it had."""
    found: dict[str, Table] = {}
    names = {table.stored_name for table in old.tables}
    for table in old.tables:
        parent = old.parent(table)
        if parent and parent.stored_name not in found:
            continue
        above = parent and found[parent.stored_name]
        free = [other for other in new.tables if other not in found.values() and new.parent(other) == above]
        fitting = [other for other in free if other.stored_name == table.stored_name]
        unknown = [other for other in free if other.stored_name not in names]
        fitting += [other for other in unknown if table.name in (other.renamed_from, _earlier_title(new, other))]
        # The document's own fields are the same table when the schema gains or loses its title.
        if table.single and not (old.source.get("title") and new.source.get("title")):
            fitting += [other for other in unknown if other.single]
        if fitting:
            found[table.stored_name] = fitting[0]
    yield from found.items()


def _earlier_title(schema: Schema, table: Table) -> Any:
    """Return the `x-renamed-from` at the top of the schema whose title names this table."""
    tops = schema.source.get(KEYWORD, [schema.source])
    return next((top.get("x-renamed-from") for top in tops if top.get("title") == table.name), None)


def _paired_columns(before: Table, after: Table) -> Iterator[tuple[Column, Column]]:
    """Pair columns by `x-renamed-from`, or else by name."""
    going, coming = ({column.name: column for column in table.columns} for table in (before, after))
    for column in after.columns:
        if column.renamed_from in going and column.name not in going:
            yield going.pop(column.renamed_from), coming.pop(column.name)
    yield from ((column, coming[name]) for name, column in going.items() if name in coming)
