"""Give the stored values of a column, and the decisions on them, the column's new type.

A value is cast only if that loses nothing and guesses nothing. Any other stays in `_cells` until it is read again.
"""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow

from tabwright.core.duck import Connection, as_dicts, quoted
from tabwright.core.extraction import Fault
from tabwright.core.schema import MONEY_DECIMALS, MONEY_DIGITS, NUMERIC, Kind

SQL_TYPES: dict[Kind, str] = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "number": "DOUBLE",
    "money": f"DECIMAL({MONEY_DIGITS},{MONEY_DECIMALS})",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "TIMESTAMP",
}
UNFIT = "it does not fit the column's new type, and is kept until it is read again"
"""The reason, in `_cells`, of a value that could not be cast."""
# Three digits after a point may be thousands, and a leading zero may be part of a code.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.([0-9]{1,2}|[0-9]{4,}))?")
_OF_COLUMN = "table_name = $table AND column_name = $column"


def cast(value: str, before: Kind, after: Kind) -> str | None:
    """Return a stored value as a column of another kind holds it, or None if it does not fit."""
    with suppress(ValueError, ArithmeticError):
        if after == "text":
            return value
        if after == "boolean" and value in ("true", "false"):
            return value
        if after == "date" and date.fromisoformat(day := value.removesuffix("T00:00:00")).isoformat() == day:
            return day
        if after == "datetime" and datetime.fromisoformat(value).replace(tzinfo=None).isoformat() == value:
            return value
        if after in NUMERIC and (before in NUMERIC or _PLAIN_NUMBER.fullmatch(value)):
            return _cast_number(Decimal(value), after)
    return None


def _cast_number(number: Decimal, kind: Kind) -> str | None:
    if kind == "integer":
        return str(int(number)) if number == int(number) and abs(number) < 2**63 else None
    if kind == "money":
        fits = abs(number) < 10 ** (MONEY_DIGITS - MONEY_DECIMALS) and number == round(number, MONEY_DECIMALS)
    else:
        fits = Decimal(repr(float(number))) == number
    return f"{number:f}" if fits else None


def cast_column(connection: Connection, table: str, column: str, before: Kind, after: Kind) -> list[str]:
    """Cast a column's evidence, and fill the emptied column from it. Return the documents to be read again for it.

    They are those in which it has a gap, which the old type may have caused, or a text that is not the words cited.
    """
    place, has_value = {"table": table, "column": column}, f"{_OF_COLUMN} AND support != 'unsupported'"
    found = connection.execute(f"SELECT DISTINCT value FROM _cells WHERE {has_value}", place).fetchall()
    values = {"old": [value for (value,) in found], "new": [cast(value, before, after) for (value,) in found]}
    connection.register("_incoming", pyarrow.table({key: pyarrow.array(values[key], "string") for key in values}))
    is_unfit = f"{has_value} AND value IN (SELECT old FROM _incoming WHERE new IS NULL)"
    connection.execute(f"INSERT INTO _dropped_cells FROM _cells WHERE {is_unfit}", place)
    connection.execute(
        f"""UPDATE _cells SET support = 'unsupported', fault = $fault, reason = $reason, confidence = NULL,
                              signals = NULL WHERE {is_unfit}""",
        place | {"fault": Fault.WRONG_TYPE.value, "reason": UNFIT},
    )
    connection.execute(f"UPDATE _cells SET value = new FROM _incoming WHERE {has_value} AND value = old", place)
    connection.unregister("_incoming")
    connection.execute(
        f"""UPDATE {quoted(table)} AS _target SET {quoted(column)} = _found.value::{SQL_TYPES[after]}
            FROM (SELECT document, row_index, value FROM _cells WHERE {has_value}) _found
            WHERE (_target._document, _target._row) = (_found.document, _found.row_index)""",
        place,
    )
    is_reworded = "support != 'unsupported' AND raw IS DISTINCT FROM value" if after == "text" else "false"
    query = f"""SELECT _document FROM {quoted(table)} WHERE {quoted(column)} IS NULL
                UNION SELECT document FROM _cells WHERE {_OF_COLUMN} AND (row_index IS NULL OR {is_reworded})"""
    return [document for (document,) in connection.execute(query, place).fetchall()]


def split_digest(digest: str) -> tuple[Kind | None, str]:
    """Split a decision's stored digest into the kind of its value, if it is held back, and its content's digest."""
    prefix, _, content = digest.rpartition(" ")
    return next((kind for kind in SQL_TYPES if kind == prefix), None), content


def cast_decisions(connection: Connection, table: str, column: str, before: Kind, after: Kind) -> None:
    """Cast the values of the decisions on a column, none of which may be in force. One that does not fit is held back.

    A held decision has the kind of its value before its digest. It then belongs to no content, so a replay flags it
    for a person, and it returns if the column gets a type that it fits.
    """
    query = f"SELECT id, document, digest, row_index, value, old_value, undone FROM _corrections WHERE {_OF_COLUMN}"
    by_cell: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    for decision in as_dicts(connection, f"{query} ORDER BY id", {"table": table, "column": column}):
        held_kind, decision["digest"] = split_digest(decision["digest"])
        decision["kind"] = held_kind or before
        decision["cast"] = decision["value"] and cast(decision["value"], decision["kind"], after)
        decision["fits"] = decision["value"] is None or decision["cast"] is not None
        by_cell[decision["document"], decision["digest"], decision["row_index"]].append(decision)
    for decisions in by_cell.values():
        # A decision that a later one overruled must not come into force because the later one is held.
        last = next((decision for decision in reversed(decisions) if not decision["undone"]), decisions[-1])
        for decision in decisions:
            digest, value, old_value = decision["digest"], decision["value"], decision["old_value"]
            if decision["fits"] and last["fits"]:
                value = decision["cast"]
                old_value = old_value and (cast(old_value, decision["kind"], after) or old_value)
            else:
                digest = f"{decision['kind']} {digest}"
            query = "UPDATE _corrections SET digest = ?, value = ?, old_value = ? WHERE id = ?"
            connection.execute(query, [digest, value, old_value, decision["id"]])
