from decimal import Decimal

import pytest
from pydantic import BaseModel
from support import TEXT, record, table

from tabwright import UsageError
from tabwright.core.json_schema import parse_schema
from tabwright.grounding.request import schema_from_request
from tabwright.readers.schema_file import READY, schema_from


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

    assert layout(schema_from(Invoice).source) == {"Invoice": "seller.name:text, due:money", "tags": "value:text"}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([], "must be an object"),
        ({"type": "object"}, "properties"),
        (record(a={"type": "colour"}), "unknown type"),
        (record(a={"type": "string", "x-mode": "guessed"}), "x-mode"),
        (record(a=table("missing", b=TEXT)), "x-key"),
        (record(a={"pattern": "("}), "regular expression"),
        (record(a={"$ref": "#"}), "refers to itself"),
        (record(a={"$ref": "other.json"}), "points at nothing"),
    ],
)
def test_a_bad_schema_is_one_sentence(source, cause):
    with pytest.raises(UsageError, match=cause):
        parse_schema(source)


def test_a_template_of_nulls_is_a_schema():
    schema = schema_from({"type": None, "parts": [{"name": None, "tests": [{"result": None}]}], "tags": []})
    assert {t.name: [c.name for c in t.columns] for t in schema.tables} == {
        "record": ["type"],
        "parts": ["name"],
        "tests": ["result"],
        "tags": ["value"],
    }


def test_an_unknown_schema_name_lists_the_ready_ones():
    with pytest.raises(UsageError, match="certificate, delivery_note, invoice, purchase_order, receipt"):
        schema_from("invoce")
    assert all(schema_from(file.stem).root.children for file in READY.iterdir())
