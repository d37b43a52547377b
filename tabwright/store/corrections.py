"""A person's decisions: made, undone, and kept in `_corrections` with all that they replaced."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from tabwright.core.duck import Connection, as_dicts
from tabwright.core.records import as_text
from tabwright.core.schema import Column, Schema, Table
from tabwright.core.span import Span
from tabwright.store.editing import DOUBTFUL_BLANK, UNREVIEWED, Editor, Values
from tabwright.store.writer import insert

Action = Literal["accept", "correct", "clear", "add_row", "remove_row"]
APPLIES = """own.undone IS NULL AND own.action != 'dismiss'
             AND EXISTS (FROM _documents d WHERE (d.id, d.digest) = (own.document, own.digest))"""
"""A condition on `_corrections own`: the decision was made on the content that its document has now."""
WAITING = """_corrections own WHERE own.flagged AND own.undone IS NULL
    AND own.id NOT IN (SELECT settles FROM _corrections WHERE undone IS NULL AND settles IS NOT NULL)
    AND NOT EXISTS (FROM _corrections later WHERE later.id > own.id AND later.undone IS NULL
                    AND later.document = own.document AND later.table_name = own.table_name
                    AND later.row_index = own.row_index AND later.column_name = own.column_name)"""
"""A FROM clause: decisions on content that has changed or gone, which no later one has settled."""
_JSON = ("row_values", "row_spans", "replaced")


@dataclass
class Correction:
    action: Action | Literal["dismiss"]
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
    """Whether its document has changed or gone, and no new reading agrees with it."""
    digest: str = ""
    id: int = 0
    step: int = 0
    """The same for all that one key did."""
    span_start: int | None = None
    span_end: int | None = None
    settles: int | None = None
    """The id of the waiting decision that this one answers."""
    row_spans: Any = None
    """Where the cells of its row stood in the text."""

    @property
    def span(self) -> Span | None:
        """The words that the person pointed at."""
        return None if self.span_start is None or self.span_end is None else Span(self.span_start, self.span_end)

    def place(self, schema: Schema) -> tuple[Table, Column | None]:
        [table] = (table for table in schema.tables if table.stored_name == self.table_name)
        return table, next((column for column in table.columns if column.stored_name == self.column_name), None)


def record(connection: Connection, editor: Editor, corrections: list[Correction]) -> None:
    """Carries them out, as one step."""
    for correction in corrections:
        correction.digest = editor.stored.digest
        if correction.action != "dismiss":
            _carry_out(editor, correction)
    _append(connection, corrections)


def waiting(connection: Connection, condition: str = "true", values: Any = None) -> list[Correction]:
    return not_undone(connection, f"id IN (SELECT id FROM {WAITING}) AND {condition}", values)


def dismissal(old: Correction) -> Correction:
    """The decision to keep the new reading. It can be recorded in one step with others."""
    return Correction("dismiss", old.document, old.table_name, settles=old.id)


def dismiss(connection: Connection, ids: Sequence[int]) -> None:
    """As one step, which needs no stored document."""
    _append(connection, list(map(dismissal, waiting(connection, "list_contains(?::INTEGER[], id)", [list(ids)]))))


def undo(connection: Connection, schema: Schema) -> list[Correction]:
    """The last step that still has an effect."""
    in_effect = f"(({APPLIES}) OR action = 'dismiss' AND undone IS NULL)"
    last = f"SELECT max(step) FROM _corrections own WHERE {in_effect}"
    corrections = not_undone(connection, f"{in_effect} AND step = ({last})")
    take_back(connection, schema, corrections)
    for correction in corrections:
        connection.execute("UPDATE _corrections SET undone = ? WHERE id = ?", [_now(), correction.id])
    return corrections


def take_back(connection: Connection, schema: Schema, corrections: list[Correction]) -> None:
    """Puts back in the tables what the decisions replaced."""
    for correction in reversed(corrections):
        editor, (table, column) = Editor(connection, schema, correction.document), correction.place(schema)
        row, replaced = correction.row_index, correction.replaced
        if correction.action == "remove_row":
            editor.restore_rows(replaced or [])
        elif replaced is not None and row is not None and row in editor.rows(table):
            editor.restore_cell(table, row, column, replaced) if column else editor.remove_row(table, row)


def standing(connection: Connection, condition: str, values: Any = None) -> list[Correction]:
    """Those that apply."""
    return not_undone(connection, f"{APPLIES} AND {condition}", values)


def not_undone(connection: Connection, condition: str, values: Any = None) -> list[Correction]:
    query = f"SELECT * EXCLUDE (made, undone) FROM _corrections own WHERE undone IS NULL AND {condition} ORDER BY id"
    found = as_dicts(connection, query, values)
    return [Correction(**own | {name: json.loads(own[name] or "null") for name in _JSON}) for own in found]


def update(connection: Connection, correction: Correction) -> None:
    own, names = _encoded(correction), ("row_index", "parent_row", "replaced", "flagged")
    query = f"UPDATE _corrections SET {', '.join(f'{name} = ?' for name in names)} WHERE id = ?"
    connection.execute(query, [*(own[name] for name in names), correction.id])


def unreviewed(connection: Connection, editor: Editor) -> list[Correction]:
    """An acceptance for each value of the document that no person has vouched for."""
    query = f"""SELECT table_name, row_index, column_name FROM _cells cell
               WHERE document = ? AND row_index IS NOT NULL AND ({UNREVIEWED} OR {DOUBTFUL_BLANK})"""
    places = connection.execute(query, [editor.document]).fetchall()
    return [Correction("accept", editor.document, table, row, column_name=column) for table, row, column in places]


def _append(connection: Connection, corrections: list[Correction]) -> None:
    [(last,)] = connection.execute("SELECT coalesce(max(id), 0) FROM _corrections").fetchall()
    for number, correction in enumerate(corrections, last + 1):
        correction.id, correction.step = number, last + 1
    insert(connection, "_corrections", [_encoded(correction) | {"made": _now()} for correction in corrections])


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
    correction.signals = editor.signals(table, row, column)
    correction.replaced = editor.set_cell(table, row, column, correction.value, span=correction.span)


def _encoded(correction: Correction) -> dict[str, Any]:
    return asdict(correction) | {name: json.dumps(getattr(correction, name), default=as_text) for name in _JSON}


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
