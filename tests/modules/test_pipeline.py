"""Replies, long documents and the loop of critique and revision."""

import re

import pytest
from support import INTEGER, NUMBER, TEXT, Raw, extracted, record, rows, table, values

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
        return [{"name": name, "salary": "4,200" if "4,200" in question.text else None}]

    assert rows(extracted(text, PEOPLE, narrow=True, rows=reply)) == [{"name": "Ada Voss", "salary": 4200}]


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
    assert f"to {len(text)}" in extraction.error


def test_nested_rows_stay_with_their_parent():
    schema = record(orders=table("id", id=TEXT, lines=table(item=TEXT, count=INTEGER)))
    reply = {"orders": [{"id": name, "lines": [{"item": "nails", "count": 2}]} for name in ("A1", "B2")]}
    text = "Order A1: 2 nails. Order B2: 2 nails."
    orders = extracted(text, schema, record=reply).root.children
    assert [order.children[0].spans["item"].start for order in orders] == [12, 31]


def test_two_tables_are_read_one_named_thing_at_a_time():
    schema = record(ships=table("ship", ship=TEXT, crew=INTEGER), ports=table("port", port=TEXT, cranes=INTEGER))
    text = "The Aurora has 9 crew, while the Finch has 4 crew. Leith has 6 cranes."

    def reply(question):
        (count, column), name = re.search(r"(\d) (\w+)", question.text).groups(), question.text.split(" has")[0]
        return [{"ship" if column == "crew" else "port": name.split()[-1], column: count}]

    names = {"ships": ["Aurora", "Finch", "Titanic"], "ports": ["Leith"]}
    assert rows(extracted(text, schema, narrow=True, names=names, rows=reply)) == [
        {"ship": "Aurora", "crew": 9},
        {"ship": "Finch", "crew": 4},
        {"port": "Leith", "cranes": 6},
    ]


def test_a_wide_table_takes_labelled_numbers_by_rule_and_asks_only_about_pairs():
    names = ["Length", "Width", "Votes", "Crew", "Cabins booked", "Cabins offered", "Days at sea", "2-bed suites"]
    schema = record(ships=table("ship", ship=TEXT, **dict.fromkeys(names, INTEGER)))
    text = (
        "The Aurora (90 x 14) lost to the Finch (70 x 12), 310 to 204. "
        "The Aurora filled 31 of 40 cabins in 9 days, on its 3rd crew change. The Finch has six crew."
    )
    answers = {
        "names": {"ships": ["Aurora", "Finch"]},
        "meaning": lambda question: "Votes of each" if question.prompt.endswith("204") else "Length and Width",
        "option": lambda question: "Finch" if "Who has" in question.prompt else "Cabins offered",
    }
    extraction = extracted(text, schema, narrow=True, **answers)
    assert rows(extraction) == [
        {"ship": "Aurora", "Length": 90, "Width": 14, "Votes": 204, "Days at sea": 9}
        | {"Cabins booked": 31, "Cabins offered": 40},
        {"ship": "Finch", "Length": 70, "Width": 12, "Votes": 310, "Crew": 6},
    ]
    assert extraction.root.children[1].cells["Crew"].producer == "rule"


def test_unread_lines_of_a_wide_table_are_reported_and_not_asked_for_as_whole_rows():
    schema = record(ships=table("ship", ship=TEXT, crew=INTEGER, **dict.fromkeys("abcdefgh", INTEGER)))
    text = "\n\n".join(f"Ship{letter} has 5 crew." for letter in "abcdefghi")
    asked = []
    extraction = extracted(text, schema, narrow=True, names={"ships": ["Shipa", "Shipb", "Shipc"]}, rows=asked.append)
    assert (extraction.status, len(rows(extraction)), asked) == ("partial", 3, [])


def test_a_name_under_two_kinds_or_under_none_is_asked_about():
    schema = record(ships=table("ship", ship=TEXT), crew=table("name", name=TEXT))
    text = "The Finch sailed. Ida Moe steered the Finch, and Ben Voss cooked 3 meals."
    answers = {"names": {"ships": ["The Finch (90 x 14)", "Ida Moe"], "crew": ["Ida Moe"]}}
    answers["kind"] = lambda question: "ships" if "is Finch" in question.prompt else "crew"
    found = rows(extracted(text, schema, narrow=True, **answers))
    assert found == [{"ship": "Finch"}, {"name": "Ida Moe"}, {"name": "Ben Voss"}]


@pytest.mark.parametrize(("later", "form"), [("Moe", "Ida Moe"), ("Moe", "Moe"), ("Ida", "Moe"), ("she", "Moe")])
def test_a_key_takes_the_form_of_the_name_that_its_description_asks_for(later, form):
    schema = record(crew=table("name", name=TEXT | {"description": "some form"}), ports=table("port", port=TEXT))
    answers = {"names": {"crew": ["Ida Moe"], "ports": []}, "extent": "whole" if " " in form else "part"}
    assert rows(extracted(f"Ida Moe came. Then {later} left.", schema, narrow=True, **answers)) == [{"name": form}]


@pytest.mark.parametrize(("rounds", "expected"), [(0, {}), (2, {"total": 1250})])
def test_a_refused_value_goes_round_again(rounds, expected):
    answers = {"record": {"total": "1,250.99"}, "words": "1,250.00"}
    assert values(extracted("Total 1,250.00", record(total=NUMBER), rounds=rounds, **answers).root) == expected


def test_the_critiques_advice_reaches_the_revision():
    finding = {"row": 0, "field": "city", "fault": "wrong_value", "cause": "Oslo is the origin", "revision": "Use goal"}

    def words(question):
        return "Leeds" if "Oslo is the origin. Use goal" in question.prompt else None

    answers = {"record": {"city": "Oslo", "fare": "41"}, "findings": [finding], "words": words}
    row = extracted("From Oslo to Leeds, fare 40.", record(city=TEXT, fare=INTEGER), **answers).root
    assert values(row) == {"city": "Leeds"}


def test_a_worse_revision_is_not_kept_and_the_loop_ends():
    finding = {"row": 0, "field": "city", "fault": "wrong_value", "cause": "c", "revision": "r"}
    asked = []
    answers = {
        "record": {"city": "Oslo", "fare": "41"},
        "findings": [finding],
        "words": lambda question: asked.append(question) or "Paris",
    }
    row = extracted("From Oslo, fare 40.", record(city=TEXT, fare=INTEGER), rounds=10, **answers).root
    assert values(row) == {"city": "Oslo"}
    assert len(asked) == 2


@pytest.mark.parametrize(
    ("description", "extent", "names"),
    [
        ("surname only", "part", ["Moe", "Voss"]),
        ("first name", "part", ["Ida", "Ben"]),
        ("full name", "whole", ["Ida Moe", "Ben Voss"]),
    ],
)
def test_every_key_takes_the_form_that_the_schema_asks_for(description, extent, names):
    schema = record(crew=table("name", name=TEXT | {"description": description}), ships=table("ship", ship=TEXT))
    listed = {"crew": ["Ida Moe", "Ben Voss"], "ships": []}
    result = extracted("Ida Moe met Ben Voss. Moe left.", schema, narrow=True, names=listed, extent=extent, kind="crew")
    assert [row["name"] for row in rows(result)] == names
