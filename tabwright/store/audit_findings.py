"""What an audit has found: precision and recall with intervals, and the cells for which a precision can be promised."""

import json
import math
from itertools import takewhile
from typing import Any, NamedTuple

from tabwright.confidence.calibration import Calibration
from tabwright.confidence.estimates import Check, Population, checks_to_halve, precision_of, recall_of
from tabwright.confidence.promise import checks_needed, least_confidence
from tabwright.core.duck import Connection, as_dicts
from tabwright.core.errors import TabwrightError
from tabwright.core.schema import Schema
from tabwright.store.audits import (
    DOCUMENT,
    EMPTY,
    NOT_STALE,
    RIGHT,
    UNSTATED,
    VALUE,
    WRONG,
    Audit,
    ColumnCounts,
    audit_of,
    is_stale,
)
from tabwright.store.confidence import cells_rated_by

Checks = dict[str, list[dict[str, Any]]]
"""Rows of `_audit`, by their kind."""


class Promise(NamedTuple):
    """The values that have a precision: those from a confidence on, as a calibration rates them."""

    least_confidence: float
    calibration: Calibration


def findings(connection: Connection, schema: Schema, audit: Audit) -> dict[str, Any]:
    """Return the audit's progress, and its estimates for all the tables and for each column."""
    checks = _counted(connection)
    query = "SELECT count(*), count(outcome) FROM _audit WHERE wanted"
    [(wanted, checked)] = connection.execute(query).fetchall()
    values = len(checks[VALUE])
    to_halve = _audit_size(connection, values + checks_to_halve(values, sum(own.values for own in audit.columns)))
    counts = {(own.table_name, own.column_name): own for own in audit.columns}
    widest = max((len(table.columns) for table in schema.tables if not table.single), default=0)
    columns = [
        {"table": table.name, "column": column.name}
        | _estimates(checks, [counts[place]], 0 if table.single else audit.documents, 1, only=place)
        for table in schema.tables
        for column in table.columns
        if (place := (table.stored_name, column.stored_name)) in counts
    ]
    return {
        "drawn": audit.drawn,
        "seed": audit.seed,
        "stale": is_stale(connection, schema, audit),
        "wanted": wanted,
        "checked": checked,
        "counted": sum(map(len, checks.values())),
        **_estimates(checks, audit.columns, audit.documents, widest),
        "checks_to_halve": max(to_halve - checked, 0) if to_halve and values else None,
        "columns": columns,
    }


def promise_of(connection: Connection, schema: Schema, precision: float) -> Promise:
    """Return the most values that the audit shows to have this precision, or raise an error that says what it needs."""
    audit = audit_of(connection)
    if audit and is_stale(connection, schema, audit):
        raise TabwrightError(
            "A run has changed the tables since the audit; make a new one with tabwright review --audit N."
        )
    if not audit:
        raise TabwrightError("--precision needs an audit; make one with tabwright review --audit N.")
    checks = list(map(_check, _counted(connection)[VALUE]))
    is_census = len(checks) == sum(column.values for column in audit.columns)
    if (least := 0 if is_census else least_confidence(checks, precision)) is None:
        raise TabwrightError(_shortfall(connection, audit, checks, precision))
    return Promise(least, audit.calibration)


def values_kept(connection: Connection, promise: Promise) -> tuple[int, int]:
    """Return how many values a promise keeps, and how many there are."""
    query = f"""SELECT count(*) FILTER (coalesce(confidence, 0) >= ?), count(*)
                FROM {cells_rated_by(connection, promise.calibration)} WHERE support != 'unsupported' AND {NOT_STALE}"""
    [(kept, values)] = connection.execute(query, [promise.least_confidence]).fetchall()
    return kept, values


def _shortfall(connection: Connection, audit: Audit, checks: list[Check], precision: float) -> str:
    """Say how many more checks would show a precision. Checking every value always does."""
    query = "SELECT count(*) FILTER (kind = ?), count(outcome) FILTER (wanted) FROM _audit"
    [(drawn, checked)] = connection.execute(query, [VALUE]).fetchall()
    has_all = drawn == sum(column.values for column in audit.columns)
    needed = checks_needed(checks, precision, drawn) or (drawn if has_all else math.inf)
    cause = f"The audit does not show a precision of {precision:g} for any part of the values"
    if not (size := _audit_size(connection, needed)):
        return f"{cause}, and more checks are not likely to; correct cells in the queue, or ask for less."
    return f"{cause}. That takes about {max(size - checked, 1):,} more checks: tabwright review --audit {size}."


def _audit_size(connection: Connection, values: float) -> int | None:
    """Return the number of checks of all kinds among which so many are of values, if the audit can have as many."""
    query = "SELECT position FROM _audit WHERE kind = ? QUALIFY row_number() OVER (ORDER BY position) = ?"
    return next((position for (position,) in connection.execute(query, [VALUE, values]).fetchall()), None)


def _counted(connection: Connection) -> Checks:
    """Return the checks of each kind that come before its first open one.

    Those that a person picks out, or meets in the queue, are no random sample.
    """
    wanted = as_dicts(connection, "FROM _audit WHERE wanted ORDER BY position")
    return {
        kind: list(takewhile(lambda check: check["outcome"], [check for check in wanted if check["kind"] == kind]))
        for kind in (VALUE, EMPTY, DOCUMENT)
    }


def _estimates(
    checks: Checks, columns: list[ColumnCounts], documents: int, row_width: int, only: tuple[str, str] | None = None
) -> dict[str, Any]:
    """Return the precision and the recall of all columns together, or of `only` one, named by table and column."""
    filled, empty = (
        [_check(check) for check in checks[kind] if only in (None, (check["table_name"], check["column_name"]))]
        for kind in (VALUE, EMPTY)
    )
    lacking = [
        sum(count for table, own in rows.items() for column, count in own.items() if only in (None, (table, column)))
        for rows in (json.loads(check["lacking"] or "{}") for check in checks[DOCUMENT] if documents)
    ]
    values = sum(column.values for column in columns)
    mean_confidence = sum(column.values * column.mean_confidence for column in columns) / max(values, 1)
    population = Population(values, mean_confidence, sum(column.empty_cells for column in columns), documents)
    precision, recall = precision_of(filled, population), recall_of(filled, empty, lacking, population, row_width)
    return {
        "values": values,
        "values_checked": len(filled),
        "precision": precision and precision._asdict(),
        "recall": recall and recall._asdict(),
    }


def _check(row: dict[str, Any]) -> Check:
    is_stated = row["outcome"] == WRONG if row["kind"] == EMPTY else row["outcome"] != UNSTATED
    return Check(row["rank"], row["confidence"], row["outcome"] == RIGHT, is_stated)
