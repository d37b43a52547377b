"""Hold a record to the user's Pydantic class. A field that the document lacks is None, and breaks nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from tabwright.core.extraction import Fault, Finding, Row
from tabwright.core.records import record_of
from tabwright.core.schema import MAP_KEY, MAP_VALUE


def instance_of(model: Any, record: Any) -> Any:
    """Return the record as an object of the class, by its validators and defaults. Raises what they raise."""
    return _validator(model).validate_python(_stated(record), strict=False, extra="ignore")


def refusals(model: Any, root: Row) -> Iterator[Finding]:
    """Yield a finding for each cell that the class refuses.

    A validator of several fields is blamed on the first field that its message names.
    """
    errors = []
    # A validator that trips over a None has said nothing against the values that are there.
    with suppress(TypeError, AttributeError):
        try:
            instance_of(model, record_of(root))
        except ValidationError as refusal:
            errors = refusal.errors()
    for error in errors:
        message, (row, names) = error["msg"].removeprefix("Value error, "), _located(root, error["loc"])
        named = sorted((name for name in names if name in message), key=message.index)
        for name in named[:1] or names:
            cause = f"{model.__name__} refuses it: {message}"
            yield Finding(Fault.BREAKS_RULE, row, name, cause, "Find the right value.", tuple(row.passages))


def _located(row: Row, place: Sequence[int | str]) -> tuple[Row, list[str]]:
    """Return the row that a Pydantic error's location points to, and its filled columns at or below that place."""
    for table in row.table.children:
        size, rows = len(table.path), [child for child in row.rows_of(table) if not child.empty]
        if tuple(place[:size]) != table.path or len(place) == size:
            continue
        at, rest = place[size], place[size + 1 :]
        if table.is_map and (keyed := [child for child in rows if MAP_KEY in child.cells]):
            if named := next((child for child in keyed if child.cells[MAP_KEY].value == at), None):
                return _located(named, (MAP_VALUE, *rest))
        elif isinstance(at, int) and at < len(rows):
            return _located(rows[at], rest)
    columns = (row.table.column(name) for name in row.cells)
    return row, [column.name for column in columns if tuple(place[: len(column.path)]) == column.path[: len(place)]]


@lru_cache(maxsize=32)
def _validator(model: Any) -> SchemaValidator:
    return SchemaValidator(_optional(model.__pydantic_core_schema__), _use_prebuilt=False)


def _optional(node: Any) -> Any:
    """Return the class's core schema, with None as the default of each field that has none."""
    if isinstance(node, list):
        return list(map(_optional, node))
    if not isinstance(node, dict):
        return node
    node = {
        key: value if key in ("default", "metadata") and "type" in node else _optional(value)
        for key, value in node.items()
    }
    if node.get("type") == "model-field" and node["schema"]["type"] != "default":
        node["schema"] = {"type": "default", "schema": node["schema"], "default": None}
    return node


def _stated(value: Any) -> Any:
    """Return a record without its nulls and its empty objects."""
    if isinstance(value, dict):
        members = {name: _stated(member) for name, member in value.items()}
        return {name: member for name, member in members.items() if member is not None and member != {}}
    return [_stated(member) for member in value if member is not None] if isinstance(value, list) else value
