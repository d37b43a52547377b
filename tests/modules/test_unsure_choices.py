"""A model that is held to the text answers even where it should not. What it was unsure of does not count."""

import pytest
from support import NUMBER, TEXT, extracted, record, scripted, unsure, values

from tabwright.core.json_schema import parse_schema
from tabwright.core.profile import ModelProfile
from tabwright.modules.modes import TellModes, open_columns

HELD, FREE = ModelProfile(spans=True), ModelProfile()
TEXT_OF_NOTE = "Kettle, still sealed, sold as new."
NOTE = record(item=TEXT, state={"enum": ["new", "used"]})


def state_of(answer, profile, schema=NOTE, **chances):
    reply = unsure({"record": {"item": "Kettle", "state": answer}}, **chances)
    row = extracted(TEXT_OF_NOTE, schema, profile=profile, record=reply).root
    assert not any(cell.value for cell in row.withheld)
    return values(row).get("state")


def test_not_stated_leaves_a_choice_empty():
    assert state_of({"value": "unstated"}, HELD) is None


def test_not_stated_is_a_value_where_the_schema_offers_it():
    schema = record(item=TEXT, state={"enum": ["new", "unstated"]})
    assert state_of({"value": "unstated", "quote": "Kettle"}, HELD, schema) == "unstated"


@pytest.mark.parametrize(
    ("quote", "chance", "profile", "expected"),
    [
        ("still sealed", 0.9, HELD, "new"),
        ("still sealed", 0.6, HELD, None),
        ("sold as new", 0.6, HELD, "new"),
        ("still sealed", 0.6, FREE, "new"),
    ],
)
def test_an_option_that_its_quote_does_not_name_must_be_sure(quote, chance, profile, expected):
    assert state_of({"value": "new", "quote": quote}, profile, new=chance) == expected


@pytest.mark.parametrize(
    ("kind", "part", "chance", "profile", "mode"),
    [
        (NUMBER, "calculation", 0.9, HELD, "computed"),
        (NUMBER, "calculation", 0.3, HELD, "copied"),
        (NUMBER, "calculation", 0.3, FREE, "computed"),
        (NUMBER, "format", 0.9, HELD, "converted"),
        (NUMBER, "format", 0.3, HELD, "copied"),
        (TEXT, "format", 0.3, HELD, "copied"),
    ],
)
def test_a_mode_that_code_cannot_verify_must_be_likely(kind, part, chance, profile, mode):
    schema = parse_schema(record(size=kind | {"description": "Size after trimming"}))
    with scripted(profile, asked_for=unsure({"asked_for": {part: "after trimming"}}, after=chance)):
        assert list(TellModes()(open_columns(schema)).modes.values()) == [mode]
