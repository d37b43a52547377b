"""Turn what a person decides on the page into stored corrections."""

from dataclasses import dataclass
from typing import Any, Literal

from tabwright.core.conventions import Conventions
from tabwright.core.duck import Connection
from tabwright.core.errors import UsageError
from tabwright.core.schema import Column, Schema, Table
from tabwright.review.details import points_at_missing_row, withheld_cell
from tabwright.review.places import Place, editor_of, named, run_of
from tabwright.review.typing_in import check_cited, checked_value, readings_of, selected_value
from tabwright.store import audits
from tabwright.store.casting import cast, split_digest
from tabwright.store.collection_signals import drop_missing_rows
from tabwright.store.decisions import corrections
from tabwright.store.decisions.corrections import Action, Correction
from tabwright.store.decisions.editing import Citation, Editor

CHANGED = "This cell has changed since it was shown. Look at it again."


class StaleError(UsageError):
    """The person decided on something other than what is stored now."""


@dataclass(frozen=True)
class Pointed:
    """Words that the person selected in the document's text."""

    start: int
    words: str
    page: int | None = None
    box: tuple[float, float, float, float] | None = None
    """The words' place on `page`, if they were dragged over on the page's picture."""


@dataclass(frozen=True)
class Decision(Place):
    """What a person decided on the page, and where."""

    action: Action | Literal["accept_document", "reapply", "dismiss", "no_row_missing"] = "accept"
    value: str = ""
    seen: str | None = None
    """The value that the person was shown."""
    run: int | None = None
    """The run whose reading they were shown. After another, the same row number may be another row."""
    pointed: Pointed | None = None
    earlier: int | None = None
    """The waiting decision to apply again or to dismiss."""


def carry_out(connection: Connection, schema: Schema, decision: Decision, conventions: Conventions) -> list[Correction]:
    """Carry out a decision as one step, and return the corrections that were recorded."""
    if decision.run not in (None, run_of(connection, decision.document)):
        raise StaleError(CHANGED)
    if decision.action == "dismiss":
        meant, *others = _waiting(connection, decision)
        corrections.dismiss(connection, [meant.id, *(other.id for other in others if meant.action == "add_row")])
        return []
    if decision.action == "no_row_missing":
        audits.close_document(connection, schema, decision.document)
        return []
    editor = editor_of(connection, schema, decision.document)
    if decision.action == "accept_document":
        made = corrections.unreviewed(connection, editor)
        drop_missing_rows(connection, editor.document)
    elif decision.action == "reapply":
        made = _reapplied(connection, editor, decision)
    elif decision.action == "add_row":
        made = [_new_row(editor, named(schema, decision.table, None)[0], decision.row)]
    else:
        made = _on_cell(connection, editor, decision, conventions)
    corrections.record(connection, editor, made)
    return made


def _on_cell(connection: Connection, editor: Editor, decision: Decision, conventions: Conventions) -> list[Correction]:
    """Return the corrections for a decision on the selected cell, or on its row."""
    table, column = named(editor.schema, decision.table, decision.column)
    if not column:
        raise UsageError("Select a cell first.")
    rows, row, withheld = editor.rows(table), decision.row, withheld_cell(connection, decision)
    made = []
    is_missing_row = not withheld and points_at_missing_row(connection, decision)
    if is_missing_row:
        drop_missing_rows(connection, editor.document, table.stored_name)
        if decision.action != "correct" or not decision.value.strip():
            return []
    if is_missing_row or (row is None and withheld):
        if decision.action not in ("accept", "correct"):
            raise UsageError("This value is in no row of the table.")
        made, row = [_new_row(editor, table)], _next_row(editor, table)
    elif row not in rows or rows[row][column.stored_name] != decision.seen or (decision.withheld and not withheld):
        raise StaleError(CHANGED)
    if decision.action == "remove_row":
        if table.single:
            raise _one_row(table)
        return [Correction("remove_row", editor.document, table.stored_name, row)]
    value = _value(column, decision, withheld, editor.stored.text, conventions)
    action: Action = "accept" if value == decision.seen else "clear" if value is None else "correct"
    correction = Correction(action, editor.document, table.stored_name, row, None, column.stored_name, value)
    if (value is not None or decision.action == "accept") and (pointed := decision.pointed):
        if not pointed.words or pointed.start < 0 or not editor.stored.text.startswith(pointed.words, pointed.start):
            raise StaleError("The selected words are not at that place of the document. Select them again.")
        cited = Citation(pointed.start, pointed.words, pointed.page, pointed.box)
        if decision.action == "accept":
            check_cited(column, value, cited.span, editor.stored.text, conventions)
        correction.cite(cited)
    elif (
        withheld
        and withheld["raw"]
        and action == "correct"
        and (decision.action == "accept" or value == withheld["value"])
    ):
        correction.cite(Citation.of_cell(withheld, editor.stored.text))
    return [*made, correction]


def _value(
    column: Column, decision: Decision, withheld: dict[str, Any] | None, text: str, conventions: Conventions
) -> str | None:
    """Return the value that the decision stores, given the `text` of its document."""
    if decision.action == "accept" and withheld:
        is_chosen = decision.value in readings_of(column, withheld["value"], conventions)
        return decision.value if is_chosen else checked_value(column, withheld["value"], conventions, typed=False)
    if decision.action == "accept":
        return decision.seen
    if decision.action == "clear" or not decision.value.strip():
        return None
    if decision.pointed and decision.pointed.words.split() == decision.value.split():
        span = Citation(decision.pointed.start, decision.pointed.words).span
        return selected_value(column, decision.value, span, text, conventions)
    if decision.value == decision.seen:
        return decision.seen
    shown = withheld["value"] if withheld else decision.seen
    return checked_value(column, decision.value, conventions, document=text, shown=shown)


def _reapplied(connection: Connection, editor: Editor, decision: Decision) -> list[Correction]:
    """Make a waiting decision again. A row that the new reading lacks comes back with its waiting values."""
    earlier, *others = _waiting(connection, decision)
    table, row = earlier.place(editor.schema)[0], earlier.row_index
    if row in editor.rows(table) and earlier.action != "add_row":
        return [_again(editor, earlier, row)]
    if earlier.action != "add_row" and earlier.value is None:
        raise UsageError("Its row is not in the table, so there is nothing to apply it to.")
    added, row, waiting = _new_row(editor, table), _next_row(editor, table), (*others, earlier)
    if (parent := editor.schema.parent(table)) and len(parent_rows := editor.rows(parent)) > 1:
        if earlier.parent_row not in parent_rows:
            raise UsageError(
                f"Its row of {parent.name} cannot be found. Add the row where it belongs, and dismiss this."
            )
        added.parent_row = earlier.parent_row
    key = {table.column(name).stored_name for name in table.key} - {old.column_name for old in waiting}
    named_by = [
        Correction("correct", editor.document, table.stored_name, row, None, name, value)
        for name, value in (earlier.row_values or {}).items()
        if name in key and value is not None
    ]
    values = (corrections.dismissal(old) if old.value is None else _again(editor, old, row) for old in waiting)
    return [added, *named_by, *values]


def _again(editor: Editor, old: Correction, row: int | None) -> Correction:
    """Return a decision that does in this row what an old one did, and cites its words if they are still there."""
    _, column = old.place(editor.schema)
    held_kind, _ = split_digest(old.digest)
    if column and old.value is not None and held_kind and cast(old.value, held_kind, column.kind) is None:
        raise UsageError(f"{old.value!r} does not fit the new type of {column.name!r}; type another value.")
    action: Action = "remove_row" if not old.column_name else "clear" if old.value is None else "correct"
    new = Correction(action, old.document, old.table_name, row, None, old.column_name, old.value, settles=old.id)
    if cited := old.citation(editor.stored.text, is_same_content=old.digest == editor.stored.digest):
        new.cite(cited)
    return new


def _waiting(connection: Connection, decision: Decision) -> list[Correction]:
    """Return the waiting decision that is meant, then the others on its row."""
    waiting = corrections.waiting(connection, "document = ?", [decision.document])
    if not (meant := next((other for other in waiting if other.id == decision.earlier), None)):
        raise StaleError("That decision no longer waits.")
    row = meant.table_name, meant.row_index
    return [meant, *(other for other in waiting if other is not meant and (other.table_name, other.row_index) == row)]


def _new_row(editor: Editor, table: Table, beside: int | None = None) -> Correction:
    """Return the decision to add a row: under the parent of the row `beside`, or else under the last parent."""
    rows, parent, parent_row = editor.rows(table), editor.schema.parent(table), None
    if table.single and rows:
        raise _one_row(table)
    if parent and not parent.single:
        parent_row = editor.parent_rows(table)[beside] if beside in rows else max(editor.rows(parent), default=None)
        if parent_row is None:
            raise UsageError(f"Add a row of {parent.name} first.")
    return Correction("add_row", editor.document, table.stored_name, parent_row=parent_row)


def _next_row(editor: Editor, table: Table) -> int:
    return max(editor.rows(table), default=-1) + 1


def _one_row(table: Table) -> UsageError:
    return UsageError(f"{table.name} has one row for each document; clear or correct its cells.")
