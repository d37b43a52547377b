"""Any schema that a structured-output API takes is stored as tables, and given back in its own shape."""

from decimal import Decimal

import pytest
from pydantic import BaseModel, field_validator
from support import INTEGER, NUMBER, TEXT, query, read_jsonl, record, write_jsonl

import tabwright
from tabwright import UsageError
from tabwright.core.json_schema import parse_schema

TEXT_OF_ALL = "Ada came 1 and Ben was DSQ. Tools: saw, plane. Paints: ochre. Lead 0.25, tin 12. Paid: yes."
TEXTS = {"type": "array", "items": TEXT}
GROUPED = {"type": "object", "additionalProperties": TEXTS}
PERSON = record(name=TEXT, rank={"anyOf": [INTEGER, TEXT]})


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ({"type": "array", "items": PERSON}, [{"name": "Ada", "rank": 1}, {"name": "Ben", "rank": "DSQ"}]),
        ({"type": ["number", "string", "null"]}, 0.25),
        ({"enum": [1, "DSQ"]}, 1),
        ({"anyOf": [TEXTS, GROUPED]}, ["saw", "plane"]),
        ({"anyOf": [TEXTS, GROUPED]}, {"Tools": ["saw", "plane"], "Paints": ["ochre"]}),
        ({"anyOf": [TEXT, TEXTS]}, "saw"),
        ({"anyOf": [TEXT, TEXTS]}, ["saw"]),
        ({"anyOf": [TEXT, PERSON]}, "Ada"),
        ({"anyOf": [TEXT, PERSON]}, {"name": "Ada", "rank": 1}),
        ({"type": "array", "items": {"anyOf": [TEXT, PERSON]}}, ["saw", {"name": "Ben", "rank": "DSQ"}]),
        ({"type": "object", "additionalProperties": NUMBER}, {"Lead": 0.25, "tin": 12}),
        ({"type": "object", "additionalProperties": PERSON}, {"Tools": {"name": "Ada", "rank": 1}}),
        ({"type": "object"}, {"Paints": "ochre"}),
        ({"type": "array", "items": TEXTS}, [["saw", "plane"], ["ochre"]]),
        ({"type": "array", "prefixItems": [TEXT, INTEGER]}, ["tin", 12]),
        ({"$ref": "#/$defs/tool", "default": "axe", "evaluation": {"by": "meaning"}}, "saw"),
        (True, "saw"),
    ],
)
def test_a_record_comes_back_in_the_shape_of_its_schema(server, no_prefect, field, value):
    server.answer(record={"field": value})
    schema = record(field=field) | {"$defs": {"tool": TEXT}}
    result = tabwright.extract(texts=[TEXT_OF_ALL], schema=schema, **server.settings)
    assert result.records() == [{"field": value}]
    [file] = tabwright.export(format="jsonl", out="out.jsonl")
    assert read_jsonl(file)[0]["record"] == {"field": value}


def test_a_map_is_asked_for_and_stored_as_rows(server, no_prefect):
    server.answer(record={"shares": [{"key": "Lead", "value": {"quote": "0.25", "value": 0.25}}]})
    schema = record(shares={"type": "object", "additionalProperties": NUMBER})
    tabwright.extract(texts=[TEXT_OF_ALL], schema=schema, **server.settings)
    asked = server.requests[-1]["response_format"]["json_schema"]["schema"]["properties"]["record"]
    assert list(asked["properties"]["shares"]["items"]["properties"]) == ["key", "value"]
    assert query("SELECT key, value FROM shares") == [("Lead", 0.25)]


def test_a_pydantic_class_gets_its_maps_and_unions_back_and_checks_them(server, no_prefect):
    class Assay(BaseModel):
        shares: dict[str, int]
        rank: float | str
        cost: Decimal

        @field_validator("shares")
        @classmethod
        def unchanged(cls, shares):
            return shares

    server.answer(record={"shares": {"tin": 12}, "rank": "DSQ", "cost": "0.25"})
    result = tabwright.extract(texts=[TEXT_OF_ALL], schema=Assay, **server.settings)
    assert result.records() == [Assay(shares={"tin": 12}, rank="DSQ", cost=Decimal("0.25"))]
    assert query("SELECT typeof(rank), typeof(cost) FROM Assay") == [("VARCHAR", "DECIMAL(24,6)")]


def test_labels_in_the_schemas_shape_are_scored(server, no_prefect):
    label = {"skills": {"Tools": ["saw", "plane"]}, "grid": [["ochre"]]}
    write_jsonl("set/test.jsonl", [{"id": "a", "text": TEXT_OF_ALL, "record": label}])
    write_jsonl("set/schema.json", [record(skills={"anyOf": [TEXTS, GROUPED]}, grid={"type": "array", "items": TEXTS})])
    server.answer(record=label | {"skills": {"Tools": ["saw"]}})
    found = tabwright.eval("set", **server.settings)
    assert found["bad_labels"] == []
    assert found["f1"] == pytest.approx(6 / 7)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda schema: {"name": "person", "strict": True, "schema": schema},
        lambda schema: {"type": "json_schema", "json_schema": {"name": "person", "schema": schema}},
        lambda schema: {"name": "person", "input_schema": schema},
        lambda schema: {"type": "function", "function": {"name": "person", "parameters": schema}},
    ],
)
def test_a_providers_wrapper_names_the_schema_within_it(wrapped):
    schema = record(name={"$ref": "#/$defs/name"}) | {"$defs": {"name": TEXT}}
    assert parse_schema(wrapped(schema)).root == parse_schema(schema | {"title": "person"}).root


def test_endless_recursion_is_refused_with_its_path():
    with pytest.raises(UsageError, match=r"refers to itself .* at team\.\[\]\.team\.\[\]"):
        parse_schema(record(name=TEXT, team={"type": "array", "items": {"$ref": "#"}}))
