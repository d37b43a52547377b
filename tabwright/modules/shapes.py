"""A schema as a model sees it: a description for the prompt, and a shape for the reply."""

from collections.abc import Callable, Sequence
from typing import Any

from tabwright.core.extraction import Row
from tabwright.core.profile import ModelProfile
from tabwright.core.schema import Column, Table

Shape = dict[str, Any]
TEXT: Shape = {"type": "string"}
MAYBE_TEXT: Shape = {"type": ["string", "null"]}
MOST_STEPS = 11
_KINDS = {"integer": "number", "number": "number", "money": "amount", "date": "date", "datetime": "date and time"}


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


def field_of(column: Column) -> str:
    notes = [" ".join(column.description.split())] if column.description else []
    notes += [f"also called {', '.join(column.synonyms)}"] if column.synonyms else []
    if column.choices:
        notes.append("one of " + " | ".join(map(option_text, column.choices)))
    elif column.summary:
        notes.append("in your own words" if column.kind == "text" else "your own judgement")
        notes += [f"{limit} {bound}" for limit, bound in column.limits if column.kind != "text"]
    name = f"{column.name} ({_KINDS[column.kind]})" if column.kind in _KINDS and not column.choices else column.name
    return f"{name}: {'; '.join(notes)}" if notes else name


def row_of(row: Row) -> str:
    """Words that say which row is meant; none for the document's own."""
    known = [str(row.cells[name].value) for name in row.table.key if name in row.cells]
    known = known or [f"{name} {cell.value}" for name, cell in row.cells.items()][:3]
    return "" if row.table.single or row.table.plain_list else f", for {', '.join(known)}"


def describe(table: Table, line_of: Callable[[Column], str] = field_of) -> str:
    lines = []
    for member in table.members:
        if isinstance(member, Column):
            lines.append(f"- {line_of(member)}")
            continue
        note = f": {' '.join(member.description.split())}" if member.description else ""
        lines.append(f"- {member.name} (a list of {'values' if member.plain_list else 'rows'}){note}")
        if not member.plain_list or member.columns[0].judged:
            lines += [f"  {line}" for line in describe(member, line_of).splitlines()]
    return "\n".join(lines)


def cell_shape(column: Column, profile: ModelProfile, nullable: bool = True) -> Shape:
    held = {"x-span": True} | ({"format": "date"} if column.kind == "date" else {})
    words = TEXT | held if profile.spans else TEXT
    if not column.judged:
        return words | MAYBE_TEXT if nullable else words
    value = one_of(options) if (options := list(map(option_text, column.choices or _scale(column)))) else TEXT
    judged = object_of({"value": value, "quote": words})
    return {"anyOf": [judged, {"type": "null"}]} if nullable and not column.may_rest_on_silence else judged


def _scale(column: Column) -> range:
    """The steps of a rating, if they are few."""
    limits = dict(column.limits) if column.kind == "integer" else {}
    steps = (
        range(int(limits["minimum"]), int(limits["maximum"]) + 1) if {"minimum", "maximum"} <= set(limits) else range(0)
    )
    return steps if steps.stop - steps.start <= MOST_STEPS else range(0)


def shape_of(table: Table, cell: Callable[[Column, bool], Shape]) -> Shape:
    """`cell` is also told whether the column may be null: a row's only key, or an item of a list, may not."""
    if table.plain_list:
        return cell(table.columns[0], False)
    return object_of(
        {
            own.name: cell(own, table.key != (own.name,)) if isinstance(own, Column) else list_of(shape_of(own, cell))
            for own in table.members
        }
    )


def held_to(text: str, shape: Shape, profile: ModelProfile) -> Shape:
    """The shape with what a decoder needs to keep its quotes within the text."""
    return shape | {"x-document": text, "x-null-above": profile.null_above} if profile.spans else shape


def label(text: str) -> str:
    """A model's words as the name of a table or column."""
    return "".join(char for char in " ".join(text.split()) if char.isprintable())


def plain_text(text: str) -> str:
    """JSON can spell half a surrogate pair, which no database stores."""
    return text.encode(errors="replace").decode().strip()
