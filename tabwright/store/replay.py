"""Carry a person's decisions over to a document that has been extracted again, whose rows may have moved."""

from collections import defaultdict
from collections.abc import Iterable

from tabwright.core.duck import Connection
from tabwright.core.schema import Column, Schema, Table
from tabwright.learned.samples import key_of
from tabwright.store.corrections import Correction, standing, update
from tabwright.store.editing import Editor, Values


def replay(connection: Connection, schema: Schema, documents: Iterable[str]) -> None:
    corrected = {name for (name,) in connection.execute("SELECT DISTINCT document FROM _corrections").fetchall()}
    for document in corrected.intersection(documents):
        corrections = standing(connection, "document = ?", [document])
        replayer = _Replayer(Editor(connection, schema, document), corrections)
        for correction in corrections:
            replayer.apply(correction)
            update(connection, correction)


class _Replayer:
    def __init__(self, editor: Editor, corrections: list[Correction]) -> None:
        self._editor = editor
        self._moves: dict[tuple[str, int | None], int | None] = {}
        self._extracted: dict[tuple[str, int, str], str | None] = {}
        self._given: dict[tuple[str, int | None], Values] = defaultdict(dict)
        """A new run may read what the person typed, so a row is known by that too."""
        for correction in (correction for correction in corrections if correction.column_name and correction.value):
            self._given[correction.table_name, correction.row_index][str(correction.column_name)] = correction.value

    def apply(self, correction: Correction) -> None:
        editor, (table, column) = self._editor, correction.place(self._editor.schema)
        old, changed = (table.stored_name, correction.row_index), correction.digest != editor.stored.digest
        if parent := editor.schema.parent(table):
            correction.parent_row = self._moves.get((parent.stored_name, correction.parent_row), correction.parent_row)
        is_known = old in self._moves and correction.action != "add_row"
        row = self._moves[old] if is_known else self._found(table, correction)
        if correction.action == "remove_row":
            correction.replaced = None if row is None else editor.remove_row(table, row)
            correction.flagged = changed and row is not None
            self._moves.pop(old, None)
        elif correction.action == "add_row":
            correction.replaced, correction.flagged = {} if row is None else None, changed and row is None
            row = self._moves[old] = editor.add_row(table, correction.parent_row) if row is None else row
        else:
            assert column
            row = self._moves[old] = self._revived(table, correction) if row is None and correction.value else row
            if row is None:
                correction.replaced, correction.flagged = None, False
            else:
                self._set(table, row, column, correction, changed)
        # A row that is gone keeps a number of its own, which no stored row has.
        correction.row_index = -1 - abs(correction.row_index or 0) if row is None else row

    def _set(self, table: Table, row: int, column: Column, correction: Correction, changed: bool) -> None:
        place, cell = (table.stored_name, row, column.stored_name), self._editor.cell(table, row, column)
        # A run that only adds a column keeps the person's cells, and has nothing new to say about them.
        is_kept = place not in self._extracted and cell and cell["producer"] == "person"
        if not is_kept:
            extracted = self._extracted.setdefault(place, self._editor.rows(table)[row][column.stored_name])
            correction.flagged = changed and extracted != correction.value
        replaced = self._editor.set_cell(table, row, column, correction.value, correction.flagged)
        correction.replaced = correction.replaced if is_kept else replaced

    def _revived(self, table: Table, correction: Correction) -> int:
        """A row that the new run lacks comes back with its key, and with what the person vouched for."""
        row = self._editor.add_row(table, correction.parent_row)
        for column in (table.column(name) for name in table.key if name != correction.column_name):
            if value := (correction.row_values or {}).get(column.stored_name):
                self._editor.set_cell(table, row, column, value, correction.digest != self._editor.stored.digest)
        return row

    def _found(self, table: Table, correction: Correction) -> int | None:
        """By its key, or else by half of its values; to be removed, by all of them."""
        taken = {row for (name, _), row in self._moves.items() if name == table.stored_name}
        rows = {row: values for row, values in self._editor.rows(table).items() if row not in taken}
        if table.single:
            return next(iter(rows), None)
        known: dict[str, set[str | None]] = defaultdict(set)
        for values in (correction.row_values or {}, self._given[table.stored_name, correction.row_index]):
            for name in (name for name, value in values.items() if value is not None):
                known[name].add(key_of(values[name]))
        key = {table.column(name).stored_name for name in table.key} & known.keys()
        shared = {row: {n for n in known if key_of(values.get(n)) in known[n]} for row, values in rows.items()}
        least = len(known) if correction.action in ("add_row", "remove_row") else len(known) / 2
        fitting = [row for row in rows if (key <= shared[row] if key else len(shared[row]) >= max(least, 1))]
        if correction.action == "remove_row" and len(fitting) < correction.twins:
            return None  # It was a double, and the new run has none.
        return min(fitting, key=lambda row: (-len(shared[row]), abs(row - (correction.row_index or 0))), default=None)
