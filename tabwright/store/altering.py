"""Change a database's tables to a schema that renames, retypes or drops what is stored.

The evidence and decisions of a column that goes are set aside, and the decisions return with a column of its name.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tabwright.core.duck import Connection, as_dicts, quoted
from tabwright.core.schema import Column, Schema, Table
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

    @property
    def is_needed(self) -> bool:
        return any(self._place(table, column) != (table.stored_name, column.stored_name) for table, column in self._all)

    @property
    def unrelated(self) -> tuple[Table, Column] | None:
        """A stored column that goes, if most do or a whole top table: the schema is then likely another database's."""
        going = [(table, c) for table, c in self._all if (table.stored_name, c.stored_name) not in self.columns]
        tops = [own for own in going if own[0].stored_name not in self.tables and not self._old.parent(own[0])]
        return next(iter(going if len(going) > len(self.columns) else tops), None)

    def changes(self) -> Iterator[str]:
        """In words."""
        for table, column in self._all:
            after = self.columns.get((table.stored_name, column.stored_name))
            if not after:
                yield f"{table.name}.{column.name} is dropped; its values and corrections are kept aside"
            elif after.kind != column.kind:
                yield f"{table.name}.{column.name} becomes {after.kind}, and is read again"
            elif after.name != column.name:
                yield f"{table.name}.{column.name} is renamed to {after.name}"

    def apply(self, connection: Connection) -> None:
        """Leaves the tables with the columns that stay, under their new names. New ones are the caller's to add."""
        self._alter_evidence(connection)
        self._alter_corrections(connection)
        self._alter_recipes(connection)
        for at, table in enumerate(self._old.tables):  # By way of other names, as two may swap theirs.
            kept = [(column.stored_name, self._place(table, column)) for column in table.columns]
            names = [f"{quoted(name)} AS {quoted(place[1])}" for name, place in kept if place]
            links = ["_document", "_row"] + ["_parent_row"] * bool(self._old.parent(table))
            if table.stored_name in self.tables:
                source = quoted(table.stored_name)
                connection.execute(f"CREATE TABLE {_ASIDE}_{at} AS SELECT {', '.join(names + links)} FROM {source}")
            connection.execute(f"DROP TABLE {quoted(table.stored_name)}")
        for at, table in enumerate(self._old.tables):
            if successor := self.tables.get(table.stored_name):
                connection.execute(f"ALTER TABLE {_ASIDE}_{at} RENAME TO {quoted(successor.stored_name)}")

    @property
    def _all(self) -> list[tuple[Table, Column]]:
        return [(table, column) for table in self._old.tables for column in table.columns]

    def _place(self, table: Table, column: Column) -> Place | None:
        """Where its values go. Those of a retyped column go nowhere."""
        after = self.columns.get((table.stored_name, column.stored_name))
        is_kept = after and after.kind == column.kind
        return (self.tables[table.stored_name].stored_name, after.stored_name) if after and is_kept else None

    def _alter_evidence(self, connection: Connection) -> None:
        moves = [(t.stored_name, c.stored_name, *(self._place(t, c) or (None, None))) for t, c in self._all]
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
        """Those of a retyped column are set aside too, and return if their values fit the new type."""
        for own in as_dicts(connection, "FROM _corrections"):
            table, column = own["table_name"], own["column_name"]
            stays = (table, column) in self.columns if column else table in self.tables
            changed = {"row_values": json.dumps(self._values(table, json.loads(own["row_values"])))}
            if stays:
                changed["table_name"] = self.tables[table].stored_name
                changed["column_name"] = column and self.columns[table, column].stored_name
            if own["action"] == "remove_row" and (removed := json.loads(own["replaced"])):
                changed["replaced"] = json.dumps(list(self._removed_rows(removed)))
            assignments = ", ".join(f"{name} = ?" for name in changed)
            connection.execute(f"UPDATE _corrections SET {assignments} WHERE id = ?", [*changed.values(), own["id"]])
            if not stays or (column and (table, column) not in self._kept):
                connection.execute("INSERT INTO _dropped_corrections FROM _corrections WHERE id = ?", [own["id"]])
                connection.execute("DELETE FROM _corrections WHERE id = ?", [own["id"]])

    @property
    def _kept(self) -> dict[Place, Place]:
        return {(t.stored_name, c.stored_name): place for t, c in self._all if (place := self._place(t, c))}

    def _values(self, table: str, values: dict[str, Any] | None) -> dict[str, Any] | None:
        kept = self._kept | {(table, link): (table, link) for link in ("_document", "_row", "_parent_row")}
        return values and {kept[table, name][1]: value for name, value in values.items() if (table, name) in kept}

    def _removed_rows(self, removed: list[tuple[str, list[dict[str, Any]]]]) -> Iterator[tuple[str, list[Any]]]:
        """What an undo would put back."""
        for name, records in removed:
            if name == "_cells":
                places = [(cell, self._kept.get((cell["table_name"], cell["column_name"]))) for cell in records]
                yield name, [cell | {"table_name": to[0], "column_name": to[1]} for cell, to in places if to]
            elif name in self.tables:
                yield self.tables[name].stored_name, [self._values(name, record) for record in records]

    def _alter_recipes(self, connection: Connection) -> None:
        """Each then names only the values that its documents still have."""
        recipes = {}
        for name, recipe in stored_recipes(connection).items():
            altered = Recipe(choices=recipe.choices, root=recipe.root and self._altered(recipe.root))
            connection.execute("UPDATE _documents SET recipe = ? WHERE recipe = ?", [altered.id, name])
            recipes[altered.id] = altered
        save_recipes(connection, recipes)

    def _altered(self, table: Table) -> Table:
        successor, kept = self.tables.get(table.stored_name, table), self._kept
        after = {c: self.columns[place] for c in table.columns if (place := (table.stored_name, c.stored_name)) in kept}
        columns = (replace(c, name=to.name, stored_name=to.stored_name, path=to.path) for c, to in after.items())
        names = {column.name: to.name for column, to in after.items()}
        return replace(
            table,
            name=successor.name,
            stored_name=successor.stored_name,
            path=successor.path if successor.single == table.single else table.path,
            columns=tuple(columns),
            children=tuple(self._altered(child) for child in table.children if child.stored_name in self.tables),
            key=tuple(names.get(name, name) for name in table.key),
        )


def _paired_tables(old: Schema, new: Schema) -> Iterator[tuple[str, Table]]:
    """By name, or else by place in the record. A table stays only under the parent that it had."""
    found: dict[str, Table] = {}
    names = {table.stored_name for table in old.tables}
    for table in old.tables:
        parent = old.parent(table)
        if parent and parent.stored_name not in found:
            continue
        above = parent and found[parent.stored_name]
        free = [own for own in new.tables if own not in found.values() and new.parent(own) == above]
        fitting = [own for own in free if own.stored_name == table.stored_name]
        fitting += [own for own in free if own.stored_name not in names and _is_renamed(table, own)]
        if fitting:
            found[table.stored_name] = fitting[0]
    yield from found.items()


def _is_renamed(before: Table, after: Table) -> bool:
    if before.single or after.single:
        return before.single == after.single and 4 * len(list(_paired_columns(before, after))) >= 3 * len(
            before.columns
        )
    return after.renamed_from == before.name or (not before.plain_list and before.columns == after.columns)


def _paired_columns(before: Table, after: Table) -> Iterator[tuple[Column, Column]]:
    """By `x-renamed-from`, by name, or else by a description that one going and one coming column share."""
    going, coming = ({column.name: column for column in table.columns} for table in (before, after))
    for column in after.columns:
        if column.renamed_from in going and column.name not in going:
            yield going.pop(column.renamed_from), coming.pop(column.name)
    for name in [name for name in going if name in coming]:
        yield going.pop(name), coming.pop(name)
    for column in going.values():
        old, new = ([own for own in side.values() if own.description == column.description] for side in (going, coming))
        if column.description and len(old) == len(new) == 1:
            yield column, new[0]
