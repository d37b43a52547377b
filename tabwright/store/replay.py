"""Carry a person's decisions over to a document that has been extracted again, whose rows or id may have moved.

A decision belongs to the content on which it was made. On other content it changes nothing, and waits for a person.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tabwright.core.duck import Connection, as_dicts
from tabwright.core.records import comparable
from tabwright.core.schema import NUMERIC, Column, Schema, Table
from tabwright.learned.samples import key_of
from tabwright.store.corrections import Correction, not_undone, update
from tabwright.store.editing import Editor, Values
from tabwright.store.writer import insert

_DECISIONS = "action != 'dismiss'"


class Transfer(NamedTuple):
    """Content that was reviewed under one id has turned up under another."""

    digest: str
    old: str
    new: str
    moves: bool
    """Whether the old id has lost that content. If not, the new one gets copies of the decisions."""


def reviewed_contents(connection: Connection) -> dict[str, list[str]]:
    """By digest, the ids under which decisions were made on it."""
    query = f"""SELECT digest, list(DISTINCT document ORDER BY document) FROM _corrections
                WHERE undone IS NULL AND {_DECISIONS} GROUP BY digest"""
    return dict(connection.execute(query).fetchall())


def transfer(connection: Connection, transfers: Sequence[Transfer]) -> None:
    made = f"document = ? AND digest = ? AND {_DECISIONS}"
    for own in sorted(transfers, key=lambda own: own.moves):
        if own.moves:
            connection.execute(f"UPDATE _corrections SET document = ? WHERE {made}", [own.new, own.old, own.digest])
            continue
        query = f"""SELECT * REPLACE (? AS document,
                                      (SELECT max(id) FROM _corrections) + row_number() OVER (ORDER BY id) AS id)
                    FROM _corrections WHERE undone IS NULL AND {made}"""
        insert(connection, "_corrections", as_dicts(connection, query, [own.new, own.old, own.digest]))


def flag_pruned(connection: Connection, documents: list[str]) -> None:
    """What a person changed in these documents waits, as their files may live on renamed and edited."""
    query = """UPDATE _corrections own SET flagged = true
               WHERE document IN (SELECT unnest(?::VARCHAR[])) AND EXISTS (
                   FROM _corrections edit WHERE edit.undone IS NULL AND edit.action NOT IN ('accept', 'dismiss')
                   AND (edit.document, edit.table_name, edit.row_index, edit.column_name)
                       IS NOT DISTINCT FROM (own.document, own.table_name, own.row_index, own.column_name))
               AND action != 'dismiss'"""
    connection.execute(query, [documents])


def replay(connection: Connection, schema: Schema, documents: Iterable[str]) -> None:
    corrected = {name for (name,) in connection.execute("SELECT DISTINCT document FROM _corrections").fetchall()}
    for document in corrected.intersection(documents):
        editor, by_content = Editor(connection, schema, document), defaultdict(list)
        for correction in not_undone(connection, f"document = ? AND {_DECISIONS}", [document]):
            by_content[correction.digest].append(correction)
        for digest in sorted(by_content, key=lambda digest: digest != editor.stored.digest):
            replayer = _Replayer(editor, by_content[digest])
            for correction in by_content[digest]:
                (replayer.apply if digest == editor.stored.digest else replayer.compare)(correction)
                update(connection, correction)


class _Replayer:
    def __init__(self, editor: Editor, corrections: list[Correction]) -> None:
        self._editor = editor
        self._moves: dict[tuple[str, int | None], int | None] = {}
        self._set_cells: set[tuple[str, int, str]] = set()
        self._given: dict[tuple[str, int | None], Values] = defaultdict(dict)
        """A new run may read what the person typed, so a row is known by that too."""
        for correction in (correction for correction in corrections if correction.column_name and correction.value):
            self._given[correction.table_name, correction.row_index][str(correction.column_name)] = correction.value

    def apply(self, correction: Correction) -> None:
        editor, (table, column) = self._editor, correction.place(self._editor.schema)
        old, row = (table.stored_name, correction.row_index), self._row_of(table, correction)
        correction.flagged = False
        if correction.action == "remove_row":
            correction.replaced = None if row is None else editor.remove_row(table, row)
            self._moves.pop(old, None)
        elif correction.action == "add_row":
            correction.replaced = {} if row is None else None
            row = self._moves[old] = editor.add_row(table, correction.parent_row) if row is None else row
        else:
            assert column
            row = self._moves[old] = self._revived(table, correction) if row is None and correction.value else row
            if row is None:
                correction.replaced = None
            else:
                self._set(table, row, column, correction)
        _renumber(correction, row)

    def compare(self, correction: Correction) -> None:
        """Changes no table: finds the decision's place in the new reading, and flags it if that differs."""
        table, column = correction.place(self._editor.schema)
        row = self._moves[table.stored_name, correction.row_index] = self._row_of(table, correction)
        if column:
            read = None if row is None else self._editor.rows(table)[row][column.stored_name]
            correction.flagged = _compared(column, read) != _compared(column, correction.value)
        else:
            correction.flagged = (row is None) == (correction.action == "add_row")
        correction.replaced = None
        _renumber(correction, row)

    def _row_of(self, table: Table, correction: Correction) -> int | None:
        if parent := self._editor.schema.parent(table):
            correction.parent_row = self._moves.get((parent.stored_name, correction.parent_row), correction.parent_row)
        old = (table.stored_name, correction.row_index)
        is_known = old in self._moves and correction.action != "add_row"
        return self._moves[old] if is_known else self._found(table, correction)

    def _set(self, table: Table, row: int, column: Column, correction: Correction) -> None:
        place, cell = (table.stored_name, row, column.stored_name), self._editor.cell(table, row, column)
        # A run that only adds a column keeps the person's cells, and has nothing new to say about them.
        is_kept = place not in self._set_cells and cell and cell["producer"] == "person"
        if not is_kept:
            self._set_cells.add(place)
        replaced = self._editor.set_cell(table, row, column, correction.value, span=correction.span)
        correction.replaced = correction.replaced if is_kept else replaced

    def _revived(self, table: Table, correction: Correction) -> int:
        """A row that the new run lacks comes back with its key, and with what the person vouched for."""
        row = self._editor.add_row(table, correction.parent_row)
        for column in (table.column(name) for name in table.key if name != correction.column_name):
            if value := (correction.row_values or {}).get(column.stored_name):
                self._editor.set_cell(table, row, column, value)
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


def _renumber(correction: Correction, row: int | None) -> None:
    # A row that is gone keeps a number of its own, which no stored row has.
    correction.row_index = -1 - abs(correction.row_index or 0) if row is None else row


def _compared(column: Column, value: str | None) -> str | None:
    """A typed 12.5 is stored as 12.50."""
    return comparable(value) if value and column.kind in NUMERIC else value
