"""An audit of a database: the random sample in `_audit`, and what a person's decisions have made of each check."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import cycle, islice
from typing import Any

from pydantic import BaseModel

from tabwright.confidence.calibration import Calibration
from tabwright.core.duck import Connection, as_dicts, count_of, literal, quoted
from tabwright.core.errors import UsageError
from tabwright.core.schema import Schema
from tabwright.store.confidence import calibration_of, cells_rated_by
from tabwright.store.decisions import corrections
from tabwright.store.decisions.corrections import Correction
from tabwright.store.decisions.editing import UNREVIEWED, Editor
from tabwright.store.inserting import insert
from tabwright.store.meta import get_meta, set_meta

KEY = "audit"
MOST_CHECKS = 10_000
"""So many checks are drawn at once, so that an audit can be made larger after cells have been decided."""
VALUE, EMPTY, DOCUMENT = "value", "empty", "document"
RIGHT, WRONG, UNSTATED = "right", "wrong", "unstated"
"""The outcomes of a check. A value is unstated if its cell should be empty, or its row should not be there."""
TURNS = [VALUE, VALUE, EMPTY, VALUE, DOCUMENT, *[VALUE, VALUE, VALUE, EMPTY, VALUE] * 3]
"""The kinds of check, as they take turns."""
_TABLE = """CREATE OR REPLACE TABLE _audit (
    position INTEGER, kind VARCHAR, document VARCHAR, table_name VARCHAR, row_index INTEGER, column_name VARCHAR,
    rank BIGINT, confidence DOUBLE, wanted BOOLEAN, outcome VARCHAR, lacking VARCHAR)"""
NOT_STALE = "document NOT IN (SELECT id FROM _documents WHERE stale)"
_PLACE = "document, table_name, row_index, column_name"


class ColumnCounts(BaseModel):
    """The cells of one column that no person had decided when an audit was drawn."""

    table_name: str
    column_name: str
    values: int
    mean_confidence: float
    empty_cells: int


class Audit(BaseModel):
    """What the database was like when its audit was drawn."""

    seed: int
    drawn: str
    state: list[Any]
    last_decision: int
    calibration: Calibration
    """The confidences of that time. Later ones are fitted to the very checks, and so would look too good."""
    columns: list[ColumnCounts]
    documents: int


def audit_of(connection: Connection) -> Audit | None:
    stored = get_meta(connection, KEY)
    return Audit.model_validate(stored) if stored else None


def is_stale(connection: Connection, schema: Schema, audit: Audit) -> bool:
    """Whether a run has added, changed or removed documents or columns since the audit was drawn."""
    return audit.state != _state(connection, schema)


def is_under_way(connection: Connection, schema: Schema) -> bool:
    """Whether the database has an audit that checks can still be made for."""
    audit = audit_of(connection)
    return audit is not None and not is_stale(connection, schema, audit)


def begin(connection: Connection, schema: Schema, checks: int, seed: int | None = None) -> None:
    """Go on with the audit until it has so many checks. A new one is drawn if it is stale, or for another seed."""
    if not 1 <= checks <= MOST_CHECKS:
        raise UsageError(f"--audit takes a number of checks from 1 to {MOST_CHECKS:,}.")
    audit = audit_of(connection)
    if not audit or is_stale(connection, schema, audit) or seed not in (None, audit.seed):
        _draw(connection, schema, seed or 0)
    connection.execute("UPDATE _audit SET wanted = true WHERE position <= ?", [checks])


def close_document(connection: Connection, schema: Schema, document: str) -> None:
    """Note that a person has added all the rows that a document of the sample lacked."""
    query = "UPDATE _audit SET outcome = ? WHERE kind = ? AND document = ? RETURNING position"
    is_asked = is_under_way(connection, schema) and connection.execute(query, [RIGHT, DOCUMENT, document]).fetchall()
    if not is_asked:
        raise UsageError("The audit no longer asks about this document.")


def note_outcomes(connection: Connection, schema: Schema, document: str) -> None:
    """Bring a document's checks up to date with the decisions on it, in whichever list those were made."""
    audit = audit_of(connection)
    checks = as_dicts(connection, "FROM _audit WHERE document = ?", [document]) if audit else []
    if not audit or not checks or is_stale(connection, schema, audit):
        return
    decisions = corrections.standing(connection, "document = ? AND id > ?", [document, audit.last_decision])
    for check in checks:
        lacking = None
        if check["kind"] == DOCUMENT:
            lacking = _added_values(Editor(connection, schema, document), decisions)
            outcome = check["outcome"] and (WRONG if lacking else RIGHT)
        else:
            outcome = _outcome(check, decisions)
        found = [outcome, json.dumps(lacking) if lacking else None]
        if found != [check["outcome"], check["lacking"]]:
            query = "UPDATE _audit SET outcome = ?, lacking = ? WHERE position = ?"
            connection.execute(query, [*found, check["position"]])


def _outcome(check: dict[str, Any], decisions: list[Correction]) -> str | None:
    """Return what the decisions say of a cell as it was drawn, or None if none is about it."""
    row, on_cell = (check["table_name"], check["row_index"]), []
    for decision in decisions:
        removed = decision.replaced if decision.action == "remove_row" else None
        if row in {(table, record.get("_row")) for table, records in removed or () for record in records}:
            return RIGHT if check["kind"] == EMPTY else UNSTATED
        if (decision.table_name, decision.row_index, decision.column_name) == (*row, check["column_name"]):
            on_cell.append(decision)
    if not on_cell:
        return None
    before, after = on_cell[0].old_value, on_cell[-1].value
    return RIGHT if before == after else UNSTATED if after is None else WRONG


def _added_values(editor: Editor, decisions: list[Correction]) -> dict[str, dict[str, int]]:
    """Count the values in the rows that a person added, by table and column."""
    added = {(decision.table_name, decision.row_index) for decision in decisions if decision.action == "add_row"}
    counts = {
        table.stored_name: Counter(
            column
            for number, row in editor.rows(table).items()
            for column, value in row.items()
            if value is not None and (table.stored_name, number) in added
        )
        for table in editor.schema.tables
    }
    return {table: dict(columns) for table, columns in counts.items() if columns}


def _state(connection: Connection, schema: Schema) -> list[Any]:
    """Return what changes whenever a run writes or removes values. Trying a failed document again does not."""
    query = "SELECT count(*), coalesce(sum(run), 0) FROM _documents WHERE NOT stale AND status != 'failed'"
    columns = [f"{table.stored_name}.{own.stored_name}:{own.kind}" for table in schema.tables for own in table.columns]
    return [*connection.execute(query).fetchall()[0], *columns]


def _draw(connection: Connection, schema: Schema, seed: int) -> None:
    from tabwright.confidence.estimates import spread_sample

    calibration = calibration_of(connection)
    populations = _populations(schema, cells_rated_by(connection, calibration))
    samples, sizes = {}, {}
    for number, (kind, rows) in enumerate(populations.items()):
        sizes[kind] = count_of(connection, f"({rows})")
        ranks = spread_sample(sizes[kind], MOST_CHECKS, [seed, number])
        samples[kind] = iter([check | {"kind": kind} for check in _at_ranks(connection, rows, ranks, seed)])
    if not sizes[VALUE]:
        raise UsageError("There is nothing to audit, as the database has no value that a person has not decided.")
    counts = f"""SELECT table_name, column_name, count(*) FILTER (is_value) AS "values",
                        coalesce(avg(confidence) FILTER (is_value), 0) AS mean_confidence,
                        count(*) FILTER (NOT is_value) AS empty_cells
                 FROM (SELECT *, true AS is_value FROM ({populations[VALUE]})
                       UNION ALL SELECT *, false FROM ({populations[EMPTY]})) GROUP BY ALL"""
    [(last_decision,)] = connection.execute("SELECT coalesce(max(id), 0) FROM _corrections").fetchall()
    audit = Audit(
        seed=seed,
        drawn=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        state=_state(connection, schema),
        last_decision=last_decision,
        calibration=calibration,
        columns=[ColumnCounts(**column) for column in as_dicts(connection, counts)],
        documents=sizes.get(DOCUMENT, 0),
    )
    set_meta(connection, KEY, audit.model_dump())
    connection.execute(_TABLE)
    checks = islice(_in_turns(samples), min(sum(sizes.values()), MOST_CHECKS))
    insert(connection, "_audit", [check | {"position": at, "wanted": False} for at, check in enumerate(checks, 1)])


def _in_turns(samples: dict[str, Iterator[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
    """Yield the checks of each kind in `TURNS`. A kind that has none left is passed over."""
    for kind in cycle(kind for kind in TURNS if kind in samples):
        yield from islice(samples[kind], 1)


def _populations(schema: Schema, cells: str) -> dict[str, str]:
    """Return the query for each kind of thing that can be checked, with its place and its confidence."""
    blanks = " UNION ALL ".join(
        f"""SELECT _document AS document, {literal(table.stored_name)} AS table_name, _row AS row_index,
                   {literal(column.stored_name)} AS column_name
            FROM {quoted(table.stored_name)} WHERE {quoted(column.stored_name)} IS NULL"""
        for table in schema.tables
        for column in table.columns
    )
    doubted = f"SELECT {_PLACE}, min(confidence) AS confidence FROM {cells} WHERE support = 'unsupported' GROUP BY ALL"
    populations = {
        VALUE: f"""SELECT {_PLACE}, coalesce(confidence, 0) AS confidence FROM {cells}
                   WHERE row_index IS NOT NULL AND {UNREVIEWED} AND {NOT_STALE}""",
        EMPTY: f"""SELECT {_PLACE}, coalesce(confidence, 1) AS confidence FROM ({blanks})
                   ANTI JOIN (FROM _cells WHERE producer = 'person') USING ({_PLACE})
                   LEFT JOIN ({doubted}) USING ({_PLACE}) WHERE {NOT_STALE}""",
    }
    if not all(table.single for table in schema.tables):
        populations[DOCUMENT] = """SELECT id AS document, NULL AS table_name, NULL AS row_index, NULL AS column_name,
                                          NULL AS confidence FROM _documents WHERE status != 'failed' AND NOT stale"""
    return populations


def _at_ranks(connection: Connection, rows: str, ranks: list[int], seed: int) -> list[dict[str, Any]]:
    """Return the rows that have these ranks in order of column and confidence. Chance orders those that tie."""
    order = "table_name, column_name, confidence, hash($seed, document, row_index), document, row_index"
    query = f"""FROM (SELECT *, row_number() OVER (ORDER BY {order}) - 1 AS rank FROM ({rows}))
                WHERE rank IN (SELECT unnest($ranks::BIGINT[]))"""
    found = {row["rank"]: row for row in as_dicts(connection, query, {"seed": seed, "ranks": ranks})}
    return [found[rank] for rank in ranks]
