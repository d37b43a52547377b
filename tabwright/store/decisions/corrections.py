"""A person's decisions: made, undone, and kept in `_corrections` with all that they replaced."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any, Literal

from tabwright.core.duck import Connection, as_dicts, literal, quoted
from tabwright.core.records import as_text
from tabwright.core.schema import Column, Schema, Table
from tabwright.core.span import Span
from tabwright.store.decisions.editing import DOUBTFUL_BLANK, UNREVIEWED, Citation, Editor
from tabwright.store.decisions.row_places import Quotes, TableRows
from tabwright.store.inserting import insert

Action = Literal["accept", "correct", "clear", "add_row", "remove_row"]
ON_PRESENT_CONTENT = "EXISTS (FROM _documents d WHERE (d.id, d.digest) = (own.document, own.digest))"
"""A condition on `_corrections own`: the decision was made on the content that its document has now."""
APPLIES = f"own.undone IS NULL AND own.action != 'dismiss' AND own.flagged IS NOT true AND {ON_PRESENT_CONTENT}"
"""A condition on `_corrections own`: the decision is in force."""
WAITING = """_corrections own WHERE own.flagged AND own.undone IS NULL
    AND own.id NOT IN (SELECT settles FROM _corrections WHERE undone IS NULL AND settles IS NOT NULL)
    AND NOT EXISTS (FROM _corrections later WHERE later.id > own.id AND later.undone IS NULL
                    AND later.document = own.document AND later.table_name = own.table_name
                    AND later.row_index = own.row_index AND later.column_name = own.column_name)"""
"""A FROM clause: the flagged decisions that no later one has settled."""
GIVEN_UP = """SELECT old.id FROM _corrections old JOIN _corrections answer ON answer.settles = old.id
              WHERE answer.undone IS NULL AND answer.digest = old.digest"""
"""A query for the decisions that were flagged and then settled on the same content. They are never made again."""
_JSON = ("row_values", "row_spans", "replaced")


@dataclass
class Correction:
    """One decision of a person, as a row of `_corrections`."""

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
    """The values of its row. By these, a later run finds the row if its place in the text is not known."""
    twins: int = 1
    """How many rows had those values."""
    replaced: Any = None
    """What an undo puts back; None where there is nothing to take back."""
    flagged: bool = False
    """Whether it waits: its row was not found for certain, or its document has changed or gone and does not agree."""
    digest: str = ""
    id: int = 0
    step: int = 0
    """A number that is the same for all the decisions that one key press made."""
    span_start: int | None = None
    span_end: int | None = None
    settles: int | None = None
    """The id of the waiting decision that this one answers."""
    row_spans: Any = None
    """Places in the text: of its `row`, that row's `parent`, the `others` beside an added row, and what it `cited`."""

    @property
    def span(self) -> Span | None:
        """The words that the person pointed at."""
        return None if self.span_start is None or self.span_end is None else Span(self.span_start, self.span_end)

    def quotes(self, of: Literal["row", "parent", "others"]) -> Quotes | None:
        """Return a place that was noted with the decision. Those made before format 4 have none."""
        quotes: Quotes | None = (self.row_spans or {}).get(of)
        return quotes

    def cite(self, cited: Citation) -> None:
        """Note the words that the person pointed at."""
        self.span_start, self.span_end = cited.span
        self.row_spans = (self.row_spans or {}) | {"cited": cited}

    def citation(self, text: str, is_same_content: bool = True) -> Citation | None:
        """Return the evidence for its value, if the text still has it. In other content, its page may be another."""
        if noted := (self.row_spans or {}).get("cited"):
            cited = Citation(*noted)
            return (cited if is_same_content else cited._replace(page=None, box=None)).found_in(text)
        return Citation(self.span.start, self.span.of(text)) if self.span and is_same_content else None

    def place(self, schema: Schema) -> tuple[Table, Column | None]:
        """Return the table that it is on, and the column unless it is on a whole row."""
        [table] = (table for table in schema.tables if table.stored_name == self.table_name)
        return table, next((column for column in table.columns if column.stored_name == self.column_name), None)


def record(connection: Connection, editor: Editor, corrections: list[Correction]) -> None:
    """Carry out decisions on one document, and store them as one step."""
    rows_of = cache(partial(TableRows, editor))
    for correction in corrections:
        correction.digest = editor.stored.digest
        if correction.action != "dismiss":
            _carry_out(editor, correction, rows_of)
        if correction.action != "accept":
            rows_of.cache_clear()
    _append(connection, corrections)


def waiting(connection: Connection, condition: str = "true", values: Any = None) -> list[Correction]:
    """Return the flagged decisions that meet a SQL condition, and that nobody has settled."""
    return not_undone(connection, f"id IN (SELECT id FROM {WAITING}) AND {condition}", values)


def dismissal(old: Correction) -> Correction:
    """Return the decision to keep the new reading. It can be recorded in one step with others."""
    return Correction("dismiss", old.document, old.table_name, settles=old.id)


def dismiss(connection: Connection, ids: Sequence[int]) -> None:
    """Give up waiting decisions, as one step. Their documents need not be stored any more."""
    dismissals = list(map(dismissal, waiting(connection, "list_contains(?::INTEGER[], id)", [list(ids)])))
    for made in dismissals:
        query = "SELECT coalesce(max(digest), '') FROM _documents WHERE id = ?"
        [(made.digest,)] = connection.execute(query, [made.document]).fetchall()
    _append(connection, dismissals)


def undo(connection: Connection, schema: Schema) -> list[Correction]:
    """Take back the last step that still has an effect, and return its decisions."""
    in_effect = f"(({APPLIES}) OR action = 'dismiss' AND undone IS NULL)"
    last = f"SELECT max(step) FROM _corrections own WHERE {in_effect}"
    corrections = not_undone(connection, f"{in_effect} AND step = ({last})")
    take_back(connection, schema, corrections)
    for correction in corrections:
        connection.execute("UPDATE _corrections SET undone = ? WHERE id = ?", [_now(), correction.id])
    return corrections


def take_back(connection: Connection, schema: Schema, corrections: list[Correction]) -> None:
    """Put back in the tables what the decisions replaced."""
    for correction in reversed(corrections):
        editor, (table, column) = Editor(connection, schema, correction.document), correction.place(schema)
        row, replaced = correction.row_index, correction.replaced
        if correction.action == "remove_row":
            editor.restore_rows(replaced or [])
        elif replaced is not None and row is not None and row in editor.rows(table):
            editor.restore_cell(table, row, column, replaced) if column else editor.remove_row(table, row)


def standing(connection: Connection, condition: str, values: Any = None) -> list[Correction]:
    """Return the decisions in force that meet a SQL condition."""
    return not_undone(connection, f"{APPLIES} AND {condition}", values)


def not_undone(connection: Connection, condition: str, values: Any = None) -> list[Correction]:
    """Return the decisions that meet a SQL condition and were not undone, in the order in which they were made."""
    query = f"SELECT * EXCLUDE (made, undone) FROM _corrections own WHERE undone IS NULL AND {condition} ORDER BY id"
    found = as_dicts(connection, query, values)
    return [Correction(**row | {name: json.loads(row[name] or "null") for name in _JSON}) for row in found]


def update(connection: Connection, correction: Correction) -> None:
    """Store what a replay has changed of a decision."""
    encoded, names = _encoded(correction), ("row_index", "parent_row", "row_spans", "replaced", "flagged")
    query = f"UPDATE _corrections SET {', '.join(f'{name} = ?' for name in names)} WHERE id = ?"
    connection.execute(query, [*(encoded[name] for name in names), correction.id])


def unreviewed(connection: Connection, editor: Editor) -> list[Correction]:
    """Return an acceptance for each value that no person has vouched for, and on which no flagged decision waits."""
    query = f"""SELECT table_name, row_index, column_name FROM _cells cell
               WHERE document = ? AND row_index IS NOT NULL AND ({UNREVIEWED} OR {DOUBTFUL_BLANK})
               AND NOT EXISTS (FROM {WAITING} AND (own.document, own.table_name, own.row_index, own.column_name)
                               = (cell.document, cell.table_name, cell.row_index, cell.column_name))"""
    places = connection.execute(query, [editor.document]).fetchall()
    return [Correction("accept", editor.document, table, row, column_name=column) for table, row, column in places]


def unless_left_empty(connection: Connection, table: Table) -> str:
    """Return a condition on a table's rows: it is not one that a person added, and gave no value and no row below."""
    added = f"""SELECT (document, row_index) FROM _corrections own
                WHERE action = 'add_row' AND table_name = {literal(table.stored_name)} AND {APPLIES}"""
    if not connection.execute(f"{added} LIMIT 1").fetchall():
        return "true"
    with_values = """EXISTS (FROM _cells cell WHERE support != 'unsupported' AND cell.document = own.document
                             AND (cell.table_name, cell.row_index) = (own.table_name, own.row_index))"""
    with_rows = (
        f"""(document, row_index) IN (SELECT (_document, _parent_row) FROM {quoted(child.stored_name)}
                                      WHERE {unless_left_empty(connection, child)})"""
        for child in table.children
    )
    return f"(_document, _row) NOT IN ({added} AND NOT ({' OR '.join([with_values, *with_rows])}))"


def _append(connection: Connection, corrections: list[Correction]) -> None:
    [(last,)] = connection.execute("SELECT coalesce(max(id), 0) FROM _corrections").fetchall()
    for number, correction in enumerate(corrections, last + 1):
        correction.id, correction.step = number, last + 1
    insert(connection, "_corrections", [_encoded(correction) | {"made": _now()} for correction in corrections])


def _carry_out(editor: Editor, correction: Correction, rows_of: Callable[[Table], TableRows]) -> None:
    """Change the tables, and note in the decision all that an undo or a later run needs."""
    table, column = correction.place(editor.schema)
    rows, row, places = rows_of(table), correction.row_index, dict(correction.row_spans or {})
    if row is not None:
        correction.row_values, correction.parent_row = rows.values[row], rows.parents[row]
        correction.twins = list(rows.values.values()).count(rows.values[row])
        places["row"] = rows.place(row)
    if (parent := editor.schema.parent(table)) and not parent.single and correction.parent_row is not None:
        places["parent"] = rows_of(parent).place(correction.parent_row)
    correction.row_spans = places
    if row is None:
        places["others"] = rows.all_places()
        correction.row_index, correction.replaced = editor.add_row(table, correction.parent_row), {}
    elif not column:
        correction.replaced = editor.remove_row(table, row)
    else:
        correction.old_value = rows.values[row][column.stored_name]
        correction.value = correction.old_value if correction.action == "accept" else correction.value
        correction.signals = editor.signals(table, row, column)
        correction.replaced = editor.set_cell(
            table, row, column, correction.value, correction.citation(editor.stored.text)
        )
        if correction.value is not None and (cell := editor.cell(table, row, column)) and cell["raw"]:
            places["cited"] = Citation.of_cell(cell, editor.stored.text)


def _encoded(correction: Correction) -> dict[str, Any]:
    return asdict(correction) | {name: json.dumps(getattr(correction, name), default=as_text) for name in _JSON}


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
