"""From a model's replies to a record: bad replies, long documents, and what the model is shown."""

import re
from datetime import date
from decimal import Decimal

import pytest
from pages import INVOICE, invoice, pdf, read
from pydantic import BaseModel, Field
from support import INTEGER, NUMBER, TEXT, Raw, extracted, record, rows, scripted, table, through, unsure, values

from tabwright.core.json_schema import parse_schema
from tabwright.core.profile import ModelProfile
from tabwright.core.records import record_of
from tabwright.modules.pipeline import Pipeline
from tabwright.readers.schema_file import schema_from
from tabwright.tools.resources import Resources

SMALL = ModelProfile(passage_size=1200, fields_per_call=8)
FILLER = "".join(f"Nothing of note happened on day {word}{letter}. " for word in "abcd" for letter in "efghijklmnop")
PEOPLE = record(people=table("name", name=TEXT, salary=INTEGER))
PARTS = record(parts=table("code", code=TEXT, stock=INTEGER))
LIST = "\n".join(f"P{number:04} | {number % 90 + 10}" for number in range(1200))


def listed(question):
    return [{"code": code, "stock": stock} for code, stock in re.findall(r"(P\d+) \| (\d+)", question.text)]


@pytest.mark.parametrize(
    "reply",
    [
        '{"name": "Ada"}',
        '```json\n{"record": {"name": "Ada"}}\n```',
        'Here it is:\n```\n{"name": "Ada"}\n```\nAnything else?',
        '<think>Perhaps {"name": "Ben"}?</think>\n{"record": {"name": "Ada"}}',
        '{"result": {"Name": "Ada"}}',
        '[{"name": "Ada"}]',
    ],
)
def test_an_unambiguous_reply_is_accepted(reply):
    assert values(extracted("Ada met Ben.", record(name=TEXT), record=Raw(reply)).root) == {"name": "Ada"}


@pytest.mark.parametrize(
    "reply", ["", "Sorry, no.", '{"name": "Ada"} {"name": "Ben"}', '{"colour": "red"}', '{"name": ["Ada", "Ben"]}']
)
def test_a_malformed_reply_fails_the_document(reply):
    extraction = extracted("Ada met Ben.", record(name=TEXT), record=Raw(reply))
    assert extraction.status == "failed"
    assert "reply" in extraction.error


@pytest.mark.parametrize("finish", ["length", "stop"])
def test_a_cut_off_reply_is_never_stored(finish):
    schema = record(n={"type": "array", "items": INTEGER})
    extraction = extracted("Got 100, 200, 300 and 3", schema, record=Raw('{"n":[100,200,3', finish))
    assert (extraction.status, extraction.root) == ("failed", None)


def test_a_reply_that_is_too_long_is_asked_for_in_parts():
    def reply(question):
        return {"parts": listed(question)} if len(listed(question)) < 100 else Raw('{"parts": [', "length")

    extraction = extracted(LIST, PARTS, record=reply)
    assert (extraction.status, len(rows(extraction))) == ("done", 1200)
    assert all(row["stock"] == int(row["code"][1:]) % 90 + 10 for row in rows(extraction))


def test_a_model_that_stops_after_43_rows_is_asked_for_the_rest():
    extraction = extracted(LIST, PARTS, record=lambda question: {"parts": listed(question)[:43]})
    assert (extraction.status, len(rows(extraction))) == ("done", 1200)


def test_a_list_that_stays_unfinished_is_partial():
    def reply(question):
        return {"parts": [row for row in listed(question) if row["code"] < "P0043"]}

    extraction = extracted(LIST, PARTS, record=reply)
    assert (extraction.status, len(rows(extraction))) == ("partial", 43)
    assert "1157 lines look like rows of parts" in extraction.error


@pytest.mark.parametrize("filler", range(44, 52))
def test_a_row_is_whole_wherever_the_passage_ends(filler):
    text = "The office is very quiet. " * filler + "We hired Ada Voss. She earns 4,200 a month. " + "All is well. " * 40

    def reply(question):
        name = "Ada Voss" if "Ada" in question.text else "She" if "She" in question.text else None
        return {"people": [{"name": name, "salary": "4,200" if "4,200" in question.text else None}]}

    assert rows(extracted(text, PEOPLE, profile=SMALL, record=reply)) == [{"name": "Ada Voss", "salary": 4200}]


def test_the_only_value_in_a_long_document_is_found():
    filler = "Nothing of note happened in the course of this day. " * 2300
    text = f"{filler}The code is ZX-81. {filler}"
    row = extracted(text, record(code=TEXT), record=lambda q: {"code": "ZX-81" if "ZX-81" in q.text else None}).root
    assert row.spans["code"].of(text) == "ZX-81"


def test_a_passage_that_fails_makes_the_document_partial():
    text = "Ada earns 10. " + "Nothing happened on this day. " * 900 + "Poison."

    def reply(question):
        return Raw("no") if "Poison" in question.text else {"people": [{"name": "Ada", "salary": 10}]}

    extraction = extracted(text, PEOPLE, record=reply)
    assert (extraction.status, rows(extraction)) == ("partial", [{"name": "Ada", "salary": 10}])
    assert f"to {len(text.split())} of line 1: " in extraction.error


def test_nested_rows_stay_with_their_parent():
    schema = record(orders=table("id", id=TEXT, lines=table(item=TEXT, count=INTEGER)))
    reply = {"orders": [{"id": name, "lines": [{"item": "nails", "count": 2}]} for name in ("A1", "B2")]}
    text = "Order A1: 2 nails. Order B2: 2 nails."
    orders = extracted(text, schema, record=reply).root.children
    assert [order.children[0].spans["item"].start for order in orders] == [12, 31]


def quoting(**wanted):
    """Gives those of the values that the passage has."""
    return lambda question: {name: value if value in question.text else None for name, value in wanted.items()}


def test_a_long_document_is_searched_first_and_not_read_on_if_nothing_is_lacking():
    asked, text = [], f"{FILLER}The berth is North Quay. {FILLER}The captain is Ida Moe. {FILLER}"
    wanted = {"berth": "North Quay", "captain": "Ida Moe"}
    found = extracted(text, record(berth=TEXT, captain=TEXT), profile=SMALL, asked=asked, record=quoting(**wanted))
    assert (values(found.root), len(asked)) == (wanted, 1)
    assert len(asked[0].text) < len(text) / 3


def test_the_rest_of_a_long_document_is_read_only_for_what_the_search_lacks():
    text = f"{FILLER}The berth is North Quay. {FILLER}Ida Moe steered from South Quay. {FILLER}"

    def reply(question):
        berths = re.findall(r"\w+ Quay", question.text)
        return quoting(captain="Ida Moe")(question) | {"berth": berths[-1] if berths else None}

    root = extracted(text, record(berth=TEXT, captain=TEXT), profile=SMALL, record=reply).root
    assert (values(root), root.withheld) == ({"berth": "North Quay", "captain": "Ida Moe"}, [])


def test_a_value_that_is_invented_for_the_searched_passage_does_not_end_the_reading():
    text = f"{FILLER}{FILLER}Ida Moe steered. {FILLER}"

    def reply(question):
        return {"captain": "Ida Moe" if "Ida Moe" in question.text else "Jon Berg"}

    assert values(extracted(text, record(captain=TEXT), profile=SMALL, record=reply).root) == {"captain": "Ida Moe"}


def test_of_several_passages_that_give_a_field_the_surest_counts():
    text = f"{FILLER}Jon steered. {FILLER}Ida steered. {FILLER}Ben steered. {FILLER}"

    def reply(question):
        names = re.findall(r"(\w+) steered", question.text)
        return unsure({"captain": names[0] if names else None}, Jon=0.96, Ida=0.999, Ben=0.98)

    assert values(extracted(text, record(captain=TEXT), profile=SMALL, record=reply).root) == {"captain": "Ida"}


def test_rows_come_from_every_passage_of_a_long_document():
    text = f"The firm is Norvik. Ada earns 10. {FILLER}Ben earns 20. {FILLER}Cy earns 30."

    def reply(question):
        people = [{"name": name, "salary": pay} for name, pay in re.findall(r"(\w+) earns (\d+)", question.text)]
        return quoting(firm="Norvik")(question) | {"people": people}

    found = extracted(text, record(firm=TEXT, **PEOPLE["properties"]), profile=SMALL, record=reply)
    assert (values(found.root), [row["salary"] for row in rows(found)]) == ({"firm": "Norvik"}, [10, 20, 30])


@pytest.mark.parametrize(("crew", "whole"), [({"type": "array", "items": TEXT}, True), (table(name=TEXT), False)])
def test_a_small_model_reads_more_at_once_where_no_rows_are_asked_for(crew, whole):
    asked, text = [], "The tide came in. " * 500
    extracted(text, record(crew=crew), profile=ModelProfile().preset("narrow"), asked=asked, record={"crew": []})
    assert (len(asked) == 1) == whole


@pytest.mark.parametrize(("otherwise", "nullable"), [(None, True), ("else false", False)])
def test_a_yes_or_no_must_be_answered_if_its_description_covers_every_text(otherwise, nullable):
    schema, asked = record(sank={"type": "boolean", "description": "True if it sank, else false"}), []
    extracted("A ship.", schema, asked=asked, record={}, cases={"condition": "it sank", "otherwise": otherwise})
    assert ("null" in str(asked[-1].schema)) == nullable


def test_a_list_has_a_value_once_however_many_passages_name_it():
    text = f"The captain is Jon. Ida Moe and Ben came. {FILLER}IDA MOE left. {FILLER}Cy came. {FILLER}"

    def reply(question):
        return quoting(captain="Jon")(question) | {"crew": re.findall("Ida Moe|IDA MOE|Ben|Cy", question.text)}

    found = extracted(text, record(captain=TEXT, crew={"type": "array", "items": TEXT}), profile=SMALL, record=reply)
    assert [row["value"] for row in rows(found)] == ["Ida Moe", "Ben", "Cy"]


def test_list_values_that_differ_only_by_a_sign_are_both_kept():
    text = f"The captain is Jon. He knows C++ and A+ well. {FILLER}Also C# and A- of late. {FILLER}"

    def reply(question):
        return quoting(captain="Jon")(question) | {"skills": re.findall(r"C\+\+|C#|A[-+]", question.text)}

    found = extracted(text, record(captain=TEXT, skills={"type": "array", "items": TEXT}), profile=SMALL, record=reply)
    assert [row["value"] for row in rows(found)] == ["C++", "A+", "C#", "A-"]


def test_descriptions_and_the_synonyms_of_the_schema_and_of_a_program_reach_the_prompt():
    pipeline = Pipeline()
    pipeline.synonyms = {"ships": {"beds": ["berths"]}}
    beds = INTEGER | {"description": "Places to sleep", "x-synonyms": ["bunks"]}
    with scripted(record={}) as asked:
        through(
            pipeline, "A ship.", parse_schema(record(ships=table(beds=beds) | {"description": "Those that sailed"}))
        )
    assert [w for w in ("Places to sleep", "bunks", "berths", "Those that sailed") if w not in asked[-1].prompt] == []


@pytest.mark.parametrize("width", [8, 9, 30])
def test_a_keyed_table_is_read_alike_whatever_its_width(width):
    row = {"ship": "Aurora"} | {f"count_{number}": 100 + number for number in range(1, width)}
    schema = record(ships=table("ship", ship=TEXT, **dict.fromkeys(list(row)[1:], INTEGER)))
    found = extracted(", ".join(map(str, row.values())), schema, profile=SMALL, record={"ships": [row]})
    assert (found.status, rows(found)) == ("done", [row])


def test_more_fields_than_one_call_takes_are_asked_for_in_parts():
    asked, wanted = [], {f"count_{number}": 100 + number for number in range(20)}

    def reply(question):
        return {name: wanted[name] for name in question.schema["properties"]["record"]["properties"]}

    text, schema = ", ".join(map(str, wanted.values())), record(**dict.fromkeys(wanted, INTEGER))
    assert values(extracted(text, schema, profile=SMALL, asked=asked, record=reply).root) == wanted
    assert len(asked) == 3


def test_a_decoder_is_given_the_passage_that_quotes_must_keep_to():
    asked = []
    for spans in (True, False):
        extracted("Ada met Ben.", record(name=TEXT), profile=ModelProfile(spans=spans), asked=asked, record={})
    held, free = (question.schema["properties"]["record"] for question in asked)
    assert (held["x-document"], held["properties"]["name"]["x-span"]) == ("Ada met Ben.", True)
    assert "x-" not in str(free)


def test_words_that_a_decoder_forced_on_the_model_are_no_value_and_no_row():
    people = [{"name": "Ada", "salary": "10"}, {"name": "Hull", "salary": "10"}]
    schema = record(firm=TEXT, **PEOPLE["properties"])
    reply = unsure({"firm": "earns", "people": people}, earns=0.001, Hull=0.001)
    found = extracted("Ada of Hull earns 10.", schema, profile=ModelProfile(spans=True), record=reply)
    assert (values(found.root), rows(found)) == ({}, [{"name": "Ada", "salary": 10}])


def from_pdf(data, schema, reply):
    document = read(data)
    with scripted(record=reply) as asked:
        extraction = through(Pipeline(), document.text, schema_from(schema), resources=Resources(document.layout))
    assert extraction.status == "done"
    assert [question.wants for question in asked if "Text: " in question.prompt] == ["record"]
    return record_of(extraction.root)


@pytest.mark.parametrize(("ruled", "turn"), [(True, 0), (False, 0), (True, 90), (False, 180)])
def test_a_right_reply_fills_the_ready_schema_in_one_call_whichever_way_the_invoice_lies(ruled, turn):
    assert from_pdf(pdf(invoice(ruled), turn=turn), "invoice", INVOICE) == INVOICE | {
        "issue_date": "2025-03-14",
        "due_date": "2025-04-13",
        "net_total": 100,
        "tax_total": 19,
        "gross_total": 119,
        "line_items": [
            {"description": "Oak plank", "quantity": 4, "unit_price": 12.5, "line_total": 50},
            {"description": "Brass hinge", "quantity": 10, "unit_price": 3, "line_total": 30},
            {"description": "Linseed oil", "quantity": 1, "unit_price": 20, "line_total": 20},
        ],
    }


def test_a_field_of_a_form_reaches_the_model_though_its_label_is_unknown():
    reply = quoting(customer_reference="NT-2041", payer="Elm Park Joinery")
    found = from_pdf(pdf(invoice()), record(customer_reference=TEXT, payer=TEXT), reply)
    assert found == {"customer_reference": "NT-2041", "payer": "Elm Park Joinery"}


def test_a_pydantic_model_is_a_schema():
    class Line(BaseModel):
        description: str
        amount: Decimal | None

    class Bill(BaseModel):
        issue_date: date = Field(description="Date of the invoice")
        lines: list[Line]

    reply = {"issue_date": "14 March 2025", "lines": [{"description": "Oak plank", "amount": "50.00"}]}
    found = from_pdf(pdf(invoice()), Bill, reply)
    assert found == {"issue_date": "2025-03-14", "lines": [{"description": "Oak plank", "amount": 50}]}


def test_the_lines_below_a_lists_total_are_no_unread_rows():
    items = [{"item": item, "price": price} for item, price in (("Loaf", "3.20"), ("Bun", "2.10"), ("Tea", "1.50"))]
    text = "Loaf 3.20\nBun 2.10\nTea 1.50\nTOTAL 6.80\nCASH 10.00\nCHANGE 3.20"

    def reply(question):
        return {"total": "6.80", "items": items} if "Loaf" in question.text else {"items": []}

    found = extracted(text, record(total=NUMBER, items=table(item=TEXT, price=NUMBER)), record=reply)
    assert (found.status, len(rows(found))) == ("done", 3)


def test_prose_that_gives_no_row_is_not_an_unfinished_list():
    text = "Ada came early. It rained. Ben came late. We ate. Cy stayed home. It was dark. Then we all left."
    found = extracted(text, PEOPLE, record={"people": [{"name": name} for name in ("Ada", "Ben", "Cy")]})
    assert (found.status, len(rows(found))) == ("done", 3)
