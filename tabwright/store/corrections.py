"""A person's decisions: made, undone, and kept in `_corrections` with all that they replaced."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from tabwright.core.duck import Connection, as_dicts
from tabwright.core.records import as_text
from tabwright.core.schema import Column, Schema, Table
from tabwright.store.editing import UNREVIEWED, Editor, Values
from tabwright.store.writer import insert

Action = Literal["accept", "correct", "clear", "add_row", "remove_row"]
_JSON = ("row_values", "replaced")


@dataclass
class Correction:
    action: Action
    document: str
    table_name: str
    row_index: int | None = None
    parent_row: int | None = None
    column_name: str | None = None
    value: str | None = None
    old_value: str | None = None
    signals: str | None = None
    row_values: Any = None
    """By these, the row is found again after a later run."""
    twins: int = 1
    """How many rows had those values."""
    replaced: Any = None
    """What an undo puts back; None where there is nothing to take back."""
    flagged: bool = False
    digest: str = ""
    id: int = 0
    step: int = 0
    """The same for all that one key did."""

    def place(self, schema: Schema) -> tuple[Table, Column | None]:
        [table] = (table for table in schema.tables if table.stored_name == self.table_name)
        return table, next((column for column in table.columns if column.stored_name == self.column_name), None)


def record(connection: Connection, editor: Editor, corrections: list[Correction]) -> None:
    """Carries them out, as one step."""
    [(last,)] = connection.execute("SELECT coalesce(max(id), 0) FROM _corrections").fetchall()
    for number, correction in enumerate(corrections, last + 1):
        correction.id, correction.step, correction.digest = number, last + 1, editor.stored.digest
        _carry_out(editor, correction)
        insert(connection, "_corrections", [_encoded(correction) | {"made": _now()}])


def undo(connection: Connection, schema: Schema) -> list[Correction]:
    """The last step that still stands, on a document that is still there."""
    last = "SELECT max(step) FROM _corrections WHERE undone IS NULL AND document IN (SELECT id FROM _documents)"
    corrections = standing(connection, f"step = ({last})")
    for correction in reversed(corrections):
        editor, (table, column) = Editor(connection, schema, correction.document), correction.place(schema)
        row, replaced = correction.row_index, correction.replaced
        if correction.action == "remove_row":
            editor.restore_rows(replaced or [])
        elif replaced is not None and row is not None:
            editor.restore_cell(table, row, column, replaced) if column else editor.remove_row(table, row)
        connection.execute("UPDATE _corrections SET undone = ? WHERE id = ?", [_now(), correction.id])
    return corrections


def standing(connection: Connection, condition: str, values: Any = None) -> list[Correction]:
    query = f"SELECT * EXCLUDE (made, undone) FROM _corrections WHERE undone IS NULL AND {condition} ORDER BY id"
    found = as_dicts(connection, query, values)
    return [Correction(**own | {name: json.loads(own[name]) for name in _JSON}) for own in found]


def update(connection: Connection, correction: Correction) -> None:
    own, names = _encoded(correction), ("row_index", "parent_row", "replaced", "flagged")
    query = f"UPDATE _corrections SET {', '.join(f'{name} = ?' for name in names)} WHERE id = ?"
    connection.execute(query, [*(own[name] for name in names), correction.id])


def unreviewed(connection: Connection, editor: Editor) -> list[Correction]:
    """An acceptance for each value of the document that no person has vouched for."""
    query = f"""SELECT table_name, row_index, column_name FROM _cells
               WHERE document = ? AND row_index IS NOT NULL AND {UNREVIEWED}"""
    places = connection.execute(query, [editor.document]).fetchall()
    return [Correction("accept", editor.document, table, row, column_name=column) for table, row, column in places]


def _carry_out(editor: Editor, correction: Correction) -> None:
    table, column = correction.place(editor.schema)
    if correction.action == "add_row":
        correction.row_index, correction.replaced = editor.add_row(table, correction.parent_row), {}
        return
    rows, row = editor.rows(table), correction.row_index
    assert row is not None
    values: Values = rows[row]
    correction.row_values, correction.twins = values, list(rows.values()).count(values)
    correction.parent_row = editor.parent_row(table, row)
    if not column:
        correction.replaced = editor.remove_row(table, row)
        return
    correction.old_value = values[column.stored_name]
    correction.value = correction.old_value if correction.action == "accept" else correction.value
    correction.replaced = editor.set_cell(table, row, column, correction.value)
    correction.signals = (correction.replaced["cell"] or {}).get("signals")


def _encoded(correction: Correction) -> dict[str, Any]:
    return asdict(correction) | {name: json.dumps(getattr(correction, name), default=as_text) for name in _JSON}


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
