"""Hold a record to the user's Pydantic class. A field that the document lacks is None, and breaks nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from tabwright.core.extraction import Fault, Finding, Row
from tabwright.core.records import record_of


def instance_of(model: Any, record: Any) -> Any:
    """With the class's validators and defaults applied. Raises what they raise."""
    return _validator(model).validate_python(_stated(record), strict=False, extra="ignore")


def refusals(model: Any, root: Row) -> Iterator[Finding]:
    """One for each cell that the class refuses. A check of several fields falls on the first that it names."""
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
    """The row, and its filled columns at or below that place."""
    for table in row.table.children:
        size, rows = len(table.path), [child for child in row.rows_of(table) if not child.empty]
        if (
            tuple(place[:size]) == table.path
            and len(place) > size
            and isinstance(at := place[size], int)
            and at < len(rows)
        ):
            return _located(rows[at], place[size + 1 :])
    columns = (row.table.column(name) for name in row.cells)
    return row, [
        own.name for own in columns if all(step == other for step, other in zip(own.path, place, strict=False))
    ]


@lru_cache(maxsize=32)
def _validator(model: Any) -> SchemaValidator:
    return SchemaValidator(_optional(model.__pydantic_core_schema__), _use_prebuilt=False)


def _optional(node: Any) -> Any:
    """The class's core schema, with None as the default of each field that has none."""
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
    if isinstance(value, dict):
        members = {name: _stated(member) for name, member in value.items()}
        return {name: member for name, member in members.items() if member is not None and member != {}}
    return [_stated(member) for member in value if member is not None] if isinstance(value, list) else value
