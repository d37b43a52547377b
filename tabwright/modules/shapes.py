"""A schema as a model sees it: a description for the prompt, and a shape for the reply."""

from collections.abc import Callable, Sequence
from typing import Any

from tabwright.core.extraction import Row
from tabwright.core.profile import ModelProfile
from tabwright.core.schema import NUMERIC, Column, Table

Shape = dict[str, Any]
TEXT: Shape = {"type": "string"}
NUMBER: Shape = {"type": "number"}
MAYBE_TEXT: Shape = {"type": ["string", "null"]}
MOST_STEPS = 11
"""A rating with at most so many steps is offered as options."""
MOST_INPUTS = 6
"""Quotes of one computed value."""
NOT_STATED = "unstated"
"""An option that means null. A small model begins the answer to a choice before it weighs whether there is one.

It does not begin with "not", which a model that is held to the options would write for a text that denies the field.
"""
READINGS = (
    "For a number or a date, give its words as `quote`, with any sign, scale or unit, and what they mean as `value`: "
    "a plain number, or the date in ISO 8601."
)
CONVERSIONS = (
    "For a field that is to be converted, give the text's words as `quote`, and as `value` the form that the field "
    "asks for."
)
COMPUTATIONS = (
    "For a field that is to be computed, list the text's words for each input as `quote`, and give the result as "
    "`value`."
)
PIECES = "Where the words of one value stand apart, join them with an ellipsis (…)."
_KINDS = {"integer": "number", "number": "number", "money": "amount", "date": "date", "datetime": "date and time"}


def object_of(properties: dict[str, Shape]) -> Shape:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(item: Shape, **bounds: int) -> Shape:
    return {"type": "array", "items": item, **bounds}


def bounded_list_of(item: Shape, profile: ModelProfile, **bounds: int) -> Shape:
    """Return the shape of a list. It is bounded where the decoder is ours, since a small model may not stop."""
    return list_of(item, **(bounds if profile.spans else {}))


def one_of(options: Sequence[str]) -> Shape:
    return {"type": "string", "enum": list(options)}


def choice(options: Sequence[str]) -> dict[str, Any]:
    """The config of a call that is answered with one of the options."""
    return {"shape": one_of(options), "max_tokens": 16 + 2 * max(map(len, options))}


def option_text(option: Any) -> str:
    return {True: "Yes", False: "No"}[option] if isinstance(option, bool) else str(option)


def field_of(column: Column) -> str:
    """Return the line that tells a model what a field is."""
    notes = [" ".join(column.description.split())] if column.description else []
    notes += [f"also called {', '.join(column.synonyms)}"] if column.synonyms else []
    if column.choices:
        notes.append("one of " + " | ".join(map(option_text, column.choices)))
    elif column.mode == "judged":
        notes.append("in your own words" if column.kind == "text" else "your own judgement")
        notes += [f"{limit} {bound}" for limit, bound in column.limits if column.kind != "text"]
    elif column.mode != "copied":
        notes.append(f"to be {column.mode}")
    notes += [f"by default {column.default}"] if column.default and not column.is_copied else []
    kinds = [_KINDS.get(kind, "yes or no") for kind in column.other_kinds]
    kind = " or ".join(dict.fromkeys([*kinds, "words"])) if kinds else _KINDS.get(column.kind)
    kind = f"{kind} with its unit" if column.unit else kind
    name = f"{column.name} ({kind})" if kind and not column.choices else column.name
    return f"{name}: {'; '.join(notes)}" if notes else name


def reply_forms(table: Table, profile: ModelProfile) -> str:
    """Return the sentences that explain the forms of answer which these fields take, beyond words and options."""
    columns = [column for part in table.walk() for column in part.columns if not column.choices]
    modes = {column.mode for column in columns}
    forms = [
        (READINGS, any(column.is_copied and has_value(column, profile) for column in columns)),
        (CONVERSIONS, "converted" in modes),
        (COMPUTATIONS, "computed" in modes),
        (PIECES, not profile.spans),
    ]
    return " ".join(sentence for sentence, is_needed in forms if is_needed)


def has_value(column: Column, profile: ModelProfile) -> bool:
    """Whether the answer has a value beside its quote. A model that is held to the text only quotes what is copied."""
    return not column.is_copied or (not profile.spans and (column.kind != "text" or bool(column.other_kinds)))


def row_of(row: Row) -> str:
    """Words that say which row is meant; none for the document's own."""
    known = [str(row.cells[name].value) for name in row.table.key if name in row.cells]
    known = known or [f"{name} {cell.value}" for name, cell in row.cells.items()][:3]
    return "" if row.table.single or row.table.plain_list else f", for {', '.join(known)}"


def describe(table: Table, line_of: Callable[[Column], str] = field_of) -> str:
    """Return the list of a table's fields that a prompt shows."""
    lines: list[str] = []
    first_with: dict[str, str] = {}
    for member in table.members:
        others = table.alternatives.get(member.name)
        either = f" (fill in either this or {', '.join(others)})" if others else ""
        if isinstance(member, Column):
            lines.append(f"- {line_of(member)}{either}")
            continue
        note = f": {' '.join(member.description.split())}" if member.description else ""
        lines.append(f"- {member.name} (a list of {'values' if member.plain_list else 'rows'}){note}{either}")
        if not member.plain_list or not member.columns[0].is_copied:
            fields = describe(member, line_of)
            first = first_with.setdefault(fields, member.name)
            fields = fields if first == member.name or member.plain_list else f"(the same fields as {first})"
            lines += [f"  {line}" for line in fields.splitlines()]
    return "\n".join(lines)


def quote_shape(profile: ModelProfile, nullable: bool) -> Shape:
    """Return the shape of a quote, which a decoder that can do so holds to the text's words."""
    return (MAYBE_TEXT if nullable else TEXT) | ({"x-span": True} if profile.spans else {})


def cell_shape(column: Column, profile: ModelProfile, nullable: bool = True) -> Shape:
    """Return the shape of one answer: the document's words alone, or a value with the words that bear it out."""
    if not has_value(column, profile):
        is_held_to_dates = profile.spans and column.kind == "date"
        return quote_shape(profile, nullable) | ({"format": "date"} if is_held_to_dates else {})
    words = quote_shape(profile, nullable=False)
    if options := list(map(option_text, column.choices or _scale(column))):
        answer = object_of({"value": one_of(options), "quote": words})
    elif column.mode == "judged":
        answer = object_of({"value": TEXT, "quote": words})
    else:  # The words come first, as the value follows from them.
        quote = list_of(words, minItems=1, maxItems=MOST_INPUTS) if column.mode == "computed" else words
        answer = object_of({"quote": quote, "value": NUMBER if column.kind in NUMERIC else TEXT})
    if not nullable or column.may_rest_on_silence:
        return answer
    is_spelled_out = profile.spans and may_be_unstated(column)
    return {"anyOf": [answer, object_of({"value": one_of([NOT_STATED])}) if is_spelled_out else {"type": "null"}]}


def may_be_unstated(column: Column) -> bool:
    """Whether it is a choice that a silent text leaves empty, and has no option of its own that says so."""
    return bool(column.choices) and not column.may_rest_on_silence and NOT_STATED not in column.options


def _scale(column: Column) -> range:
    """Return the steps of a rating, if they are few."""
    limits = dict(column.limits) if column.kind == "integer" and column.mode == "judged" else {}
    steps = (
        range(int(limits["minimum"]), int(limits["maximum"]) + 1) if {"minimum", "maximum"} <= set(limits) else range(0)
    )
    return steps if steps.stop - steps.start <= MOST_STEPS else range(0)


def shape_of(table: Table, cell: Callable[[Column, bool], Shape]) -> Shape:
    """Return the shape of a row. `cell` is told whether a column may be null: a row's only key, or an item, may not."""
    if table.plain_list:
        return cell(table.columns[0], False)
    return object_of(
        {
            member.name: cell(member, table.key != (member.name,))
            if isinstance(member, Column)
            else list_of(shape_of(member, cell))
            for member in table.members
        }
    )


def held_to(text: str, shape: Shape, profile: ModelProfile) -> Shape:
    """The shape with what a decoder needs to keep its quotes within the text."""
    return shape | {"x-document": text, "x-null-above": profile.null_above} if profile.spans else shape


def label(text: str) -> str:
    """A model's words as the name of a table or column."""
    return "".join(char for char in " ".join(text.split()) if char.isprintable())


def as_key(words: str) -> str:
    """Return a document's words as a key or an option of a reply. A strict schema takes no quotation mark there."""
    return " ".join(words.replace('"', "'").replace("\\", "").split())


def plain_text(text: str) -> str:
    """JSON can spell half a surrogate pair, which no database stores."""
    return text.encode(errors="replace").decode().strip()
