"""A schema as a model sees it: a description for the prompt, a shape for the reply, and back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tabwright.core.errors import MalformedReplyError
from tabwright.core.extraction import Claim, Draft
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span

Shape = dict[str, Any]
TEXT: Shape = {"type": "string"}
MAYBE_TEXT: Shape = {"type": ["string", "null"]}


def object_of(properties: dict[str, Shape]) -> Shape:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(item: Shape, **bounds: int) -> Shape:
    return {"type": "array", "items": item, **bounds}


def one_of(options: Sequence[str]) -> Shape:
    return {"type": "string", "enum": list(options)}


def choice(options: Sequence[str]) -> dict[str, Any]:
    """The config of a call that is answered with one of the options."""
    return {"shape": one_of(options), "max_tokens": 16 + 2 * max(map(len, options))}


def option_text(option: Any) -> str:
    return {True: "Yes", False: "No"}[option] if isinstance(option, bool) else str(option)


def needs_reading(column: Column, narrow: bool) -> bool:
    """A small model that is shown options picks one whatever the text says, so it only quotes."""
    return column.summary if narrow else column.judged


def describe_column(column: Column, narrow: bool) -> str:
    notes = [" ".join(column.description.split())] if column.description else []
    if column.choices and not narrow:
        notes.append("one of " + " | ".join(map(option_text, column.choices)))
    elif column.kind != "text" and not narrow:
        notes.append(column.kind)
    if needs_reading(column, narrow):
        notes.append('as {"quote": words of the text that support it, "value": your answer}')
    return f"- {column.name}: {'; '.join(notes)}" if notes else f"- {column.name}"


def field_of(column: Column, narrow: bool) -> str:
    return describe_column(column, narrow).removeprefix("- ")


def choice_question(column: Column, options: Sequence[Any], passage: str) -> dict[str, str]:
    field = f"{column.name} ({column.description})" if column.description else column.name
    return {"field": field, "options": ", ".join([*map(option_text, options), "none"]), "passage": passage}


def describe(table: Table, narrow: bool) -> str:
    return listing(table, partial(describe_column, narrow=narrow))


def listing(table: Table, line_of: Callable[[Column], str]) -> str:
    lines = [line_of(column) for column in table.columns]
    for child in table.children:
        note = f": {' '.join(child.description.split())}" if child.description else ""
        lines.append(f"- {child.name} (a list of {'values' if child.plain_list else 'rows'}){note}")
        if not child.plain_list or child.columns[0].judged:
            lines += [f"  {line}" for line in listing(child, line_of).splitlines()]
    return "\n".join(lines)


def cell_shape(column: Column, narrow: bool) -> Shape:
    if not needs_reading(column, narrow):
        return MAYBE_TEXT
    value = one_of([option_text(choice) for choice in column.choices]) if column.choices else TEXT
    return {"anyOf": [object_of({"quote": TEXT, "value": value}), {"type": "null"}]}


def row_shape(table: Table, narrow: bool) -> Shape:
    return shape_of(table, partial(cell_shape, narrow=narrow))


def shape_of(table: Table, cell: Callable[[Column], Shape]) -> Shape:
    if table.plain_list:
        return cell(table.columns[0])
    cells = {column.name: cell(column) for column in table.columns}
    return object_of(cells | {child.name: list_of(shape_of(child, cell)) for child in table.children})


def read_claim(reply: Any) -> Claim | None:
    if isinstance(reply, dict) and reply.keys() & {"quote", "value"}:
        quote, value = _scalar(reply.get("quote")), _scalar(reply.get("value"))
        return Claim(quote or value, value) if value else Claim(quote) if quote and "value" not in reply else None
    text = _scalar(reply)
    return Claim(text) if text else None


def read_rows(table: Table, reply: Any, passages: list[Span]) -> list[Draft]:
    if isinstance(reply, dict) and len(reply) == 1 and isinstance(inner := _member(reply, table.name), list):
        reply = inner
    rows = reply if isinstance(reply, list) else [] if reply is None else [reply]
    return [read_row(table, row, passages) for row in rows if row is not None]


def read_row(table: Table, reply: Any, passages: list[Span]) -> Draft:
    if table.plain_list:
        claim = read_claim(reply)
        return Draft(table, passages, {table.columns[0].name: claim} if claim else {})
    reply = _as_row(table, reply)
    draft = Draft(table, passages)
    for column in table.columns:
        if claim := read_claim(_member(reply, column.name, column.path)):
            draft.claims[column.name] = claim
    for child in table.children:
        draft.children += read_rows(child, _member(reply, child.name, child.path), passages)
    return draft


def _as_row(table: Table, reply: Any) -> dict[str, Any]:
    """The row's object, where a missing or extra wrapper leaves no doubt about it."""
    parts: list[Column | Table] = [*table.columns, *table.children]
    names = {name.lower() for part in parts for name in (part.name, *part.path[:1])}
    if isinstance(reply, dict) and (not reply or names & {key.lower() for key in reply}):
        return reply
    if isinstance(reply, dict) and len(reply) == 1 and isinstance(inner := next(iter(reply.values())), dict | list):
        return _as_row(table, inner)
    if not table.columns and len(table.children) == 1 and isinstance(reply, dict | list):
        return {table.children[0].name: reply}
    if isinstance(reply, list) and len(reply) == 1:
        return _as_row(table, reply[0])
    raise MalformedReplyError("the model's reply has none of the fields that were asked for")


def _member(reply: dict[str, Any], name: str, path: tuple[str, ...] = ()) -> Any:
    if name in reply:
        return reply[name]
    if len(path) > 1 and isinstance(inner := reply.get(path[0]), dict):
        return _member(inner, ".".join(path[1:]), path[1:])
    alike = [value for key, value in reply.items() if key.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def _scalar(reply: Any) -> str | None:
    if isinstance(reply, list) and len(reply) < 2:
        return _scalar(reply[0]) if reply else None
    if isinstance(reply, dict | list):
        raise MalformedReplyError("the model's reply has a list or an object where one value belongs")
    return None if reply is None else plain_text(option_text(reply))


def label(text: str) -> str:
    """A model's words as the name of a table or column."""
    return "".join(char for char in " ".join(text.split()) if char.isprintable())


def plain_text(text: str) -> str:
    """JSON can spell half a surrogate pair, which no database stores."""
    return text.encode(errors="replace").decode().strip()
