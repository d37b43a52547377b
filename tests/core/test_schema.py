from decimal import Decimal

import pytest
from pydantic import BaseModel
from support import TEXT, Raw, record, scripted, table

from tabwright import TabwrightError, UsageError
from tabwright.checks.request import schema_from_request
from tabwright.core.json_schema import parse_schema
from tabwright.modules.schema import InferSchema


def layout(source):
    return {
        found.name: ", ".join(f"{c.name}:{c.kind}{'*' * (c.name in found.key)}" for c in found.columns)
        for found in parse_schema(source).tables
    }


@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        (
            "Extract a table with attributes: product name, price, and sales volume.",
            {"product": "product name:text*, price:money, sales volume:number"},
        ),
        ("vendor, invoice date and total", {"record": "vendor:text, invoice date:date, total:money"}),
        ("for each workshop: title, places (integer)", {"workshop": "title:text*, places:integer"}),
        ("the name and age of every patient", {"patient": "name:text*, age:integer"}),
        (
            "each ship: name, crew (int); each port: name, is open",
            {"ship": "name:text*, crew:integer", "port": "name:text*, is open:boolean"},
        ),
    ],
)
def test_named_columns_need_no_model(request_text, expected):
    assert layout(schema_from_request(request_text)) == expected


@pytest.mark.parametrize(
    "request_text",
    [
        "Find all sales-related information in the document.",
        "restaurant details",
        "teams and players",
        "the key facts about each ship",
        "What happened?",
    ],
)
def test_an_open_request_is_left_to_the_model(request_text):
    assert schema_from_request(request_text) is None


def test_a_pydantic_models_schema_is_read():
    class Party(BaseModel):
        name: str | None

    class Invoice(BaseModel):
        seller: Party
        due: Decimal
        tags: list[str]

    assert layout(Invoice.model_json_schema()) == {"Invoice": "seller.name:text, due:money", "tags": "value:text"}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "must be an object"),
        ({"type": "object"}, "properties"),
        (record(a={"type": "colour"}), "unknown type"),
        (record(a={"type": "array"}), "items"),
        (record(a=table("missing", b=TEXT)), "x-key"),
        (record(a={"pattern": "("}), "regular expression"),
        (record(a={"$ref": "#"}), "refers to itself"),
        (record(a={"$ref": "other.json"}), "points at nothing"),
    ],
)
def test_a_bad_schema_is_one_sentence(source, cause):
    with pytest.raises(UsageError, match=cause):
        parse_schema(source)


def test_a_strong_model_designs_the_tables():
    columns = [{"name": "name", "type": "text"}, {"name": "rent", "type": "money"}]
    with scripted(tables=[{"name": "flat", "columns": columns, "key": ["name", "absent"]}]):
        assert layout(InferSchema(narrow=False)("about flats", ["Elm Court"]).schema) == {
            "flat": "name:text*, rent:money"
        }


def test_a_small_models_facts_become_columns_if_the_text_has_them():
    facts = [["rent", "£900"], ["rooms", "two"], ["owner", "Ida Moe"]]
    with scripted(kinds=["flat"], names={"flat": ["Elm Court"]}, facts=facts):
        schema = InferSchema(narrow=True)("about flats", ["Elm Court has two rooms for £900."]).schema
    assert layout(schema) == {"flat": "name:text*, rent:money, rooms:integer"}


def test_a_failed_inference_says_what_to_do():
    with scripted(tables=Raw("no")), pytest.raises(TabwrightError, match="--schema"):
        InferSchema(narrow=False)("anything", ["text"])
