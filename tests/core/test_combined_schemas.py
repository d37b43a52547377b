from typing import Literal

import pytest
from pydantic import BaseModel

from tabwright.core.errors import UsageError
from tabwright.grounding.constraints import matches
from tabwright.readers.schema_file import schema_from


def column(node):
    return schema_from({"properties": {"field": node}}).root.columns[0]


def test_all_of_joins_the_fields_of_its_parts():
    base = {"properties": {"name": {"type": "string"}, "age": {"type": "number", "minimum": 0}}}
    more = {"properties": {"age": {"type": "integer", "minimum": 18}}}
    source = {"$defs": {"base": base}, "allOf": [{"$ref": "#/$defs/base"}, more], "properties": {"town": {}}}
    found = [(one.name, one.kind, one.limits) for one in schema_from(source).root.columns]
    assert found == [("name", "text", ()), ("age", "integer", (("minimum", 18),)), ("town", "text", ())]


def test_all_of_keeps_every_pattern():
    pattern = column({"allOf": [{"pattern": "^A"}, {"pattern": r"\d$"}]}).pattern
    assert [matches(pattern, text) for text in ("A1", "A", "1")] == [True, False, False]


def test_a_pattern_may_name_a_class_of_letters():
    pattern = column({"pattern": r"^\p{L}+$"}).pattern
    assert [matches(pattern, text) for text in ("Zoë", "Z1")] == [True, False]


def test_unions_and_constants_of_a_pydantic_model():
    class Cat(BaseModel):
        kind: Literal["cat"]
        lives: int

    class Dog(BaseModel):
        kind: Literal["dog"]

    class Visit(BaseModel):
        weight: int | float | None
        form: Literal[2]
        pet: Cat | Dog

    assert [(one.name, one.kind, one.options) for one in schema_from(Visit).root.columns] == [
        ("weight", "number", ()),
        ("form", "integer", (2,)),
        ("pet.kind", "text", ("cat", "dog")),
        ("pet.lives", "integer", ()),
    ]


def test_branches_that_only_require_fields_change_nothing():
    source = {"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}
    assert [one.name for one in schema_from(source).root.columns] == ["a", "b"]


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ({"allOf": [{"type": "string"}, {"type": "integer"}]}, "two types"),
        ({"allOf": [{"const": 1}, {"const": 2}]}, "no value"),
        ({"allOf": [{"$ref": "#/properties/field"}] * 9}, "refers to itself"),
    ],
)
def test_what_no_column_can_hold_is_refused(node, cause):
    with pytest.raises(UsageError, match=cause):
        column(node)


def test_members_keep_the_order_of_the_schema():
    root = schema_from({"a": None, "rows": [{"x": None}], "b": {"c": None}}).root
    assert [member.name for member in root.members] == ["a", "rows", "b.c"]
