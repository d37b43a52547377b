"""A schema is tried, mended and tried again. The model is scripted."""

import re
from contextlib import closing

import pytest
from support import INTEGER, NUMBER, TEXT, query, record, table, write_jsonl

import tabwright
from tabwright.core.settings import load_settings
from tabwright.review.decisions import Decision
from tabwright.review.service import ReviewService

PETS = table("pet", pet=TEXT, age=INTEGER)
FIELDS = {"name": TEXT, "town": TEXT, "score": TEXT, "pets": PETS}


def asked_for(question):
    return list(question.schema["properties"]["record"]["properties"])


def reading(question):
    name, town, score = re.match(r"(\w+) of (\w+) scored (\d+)", question.text).groups()
    town = "Wales" if "country" in question.prompt else town
    known = {"name": name, "town": town, "score": score, "pets": [{"pet": "cat", "age": "9"}, {"pet": "dog"}]}
    return {field: known.get(field) for field in asked_for(question)}


@pytest.fixture
def extract(server):
    server.answer(record=reading)
    write_jsonl(
        "in.jsonl", ({"id": str(n), "text": f"Ada of Bala scored {n} in Wales: cat 9, dog."} for n in range(1, 5))
    )

    def run(fields, **options):
        server.requests.clear()
        usual = {"schema": record(**fields), "rounds": 0, "memory": False}
        return tabwright.extract("in.jsonl", **usual | server.settings | options)

    return run


def decide(*decisions):
    with closing(ReviewService(load_settings())) as review:
        for decision in decisions:
            review.decide(decision) if decision else review.undo()


def without(name):
    return {own: field for own, field in FIELDS.items() if own != name}


def test_a_sample_is_the_same_documents_each_time_and_the_rest_follow(extract):
    sampled = extract(FIELDS, sample=2).to_pandas("_documents")["id"].tolist()
    again = extract(FIELDS | {"day": TEXT}, sample=2)
    assert (len(sampled), again.to_pandas("_documents")["id"].tolist(), again.done) == (2, sampled, 2)
    rest = extract(FIELDS | {"day": TEXT})
    assert (rest.done, rest.skipped) == (2, 2)


def test_a_changed_description_redoes_that_field_alone(extract, server):
    extract(FIELDS)
    others = "FROM _cells WHERE column_name != 'town' ORDER BY ALL"
    before = query(others)
    extract(FIELDS | {"town": TEXT | {"description": "the country", "x-summary": False}})
    asked = [request["response_format"]["json_schema"]["schema"]["properties"] for request in server.requests]
    assert [list(reply["record"]["properties"]) for reply in asked if "record" in reply] == [["town"]] * 4
    assert query(others) == before
    assert query("SELECT DISTINCT town FROM record") == [("Wales",)]


def test_a_renamed_column_keeps_its_values_and_corrections_with_no_call(extract, server):
    extract(FIELDS)
    decide(
        Decision("1", "record", 0, "town", "correct", "Hull", "Bala"),
        Decision("2", "pets", 0, "pet", "remove_row", seen="cat"),
    )
    pets = table("pet", pet=TEXT, years=INTEGER | {"x-renamed-from": "age"})
    renamed = without("town") | {"place": TEXT | {"x-renamed-from": "town"}, "pets": pets}
    assert [own["place"] for own in extract(renamed).records()] == ["Hull", "Bala", "Bala", "Bala"]
    assert server.requests == []
    decide(None, None)
    assert query("SELECT DISTINCT place FROM record") == [("Bala",)]
    assert (
        query("SELECT count(years) FROM pets")
        == query("SELECT count(*) FROM _cells WHERE column_name = 'years'")
        == [(4,)]
    )


def test_a_retyped_column_keeps_the_corrections_that_fit_and_flags_the_others(extract):
    extract(FIELDS)
    decide(
        *(Decision(name, "record", 0, "score", "correct", value, name) for name, value in (("1", "10"), ("2", "2.5")))
    )
    assert [own["score"] for own in extract(FIELDS | {"score": INTEGER}).records()] == [10, 2, 3, 4]
    assert tabwright.status()["waiting_decisions"] == 1
    found = {own["score"] for own in extract(FIELDS | {"score": NUMBER}).records()}
    assert found == {10, 2.5, 3, 4}
    assert tabwright.status()["waiting_decisions"] == 0
    decide(None, None)
    assert query("SELECT score FROM record ORDER BY _document") == [(1,), (2,), (3,), (4,)]


def test_a_correction_that_does_not_fit_the_new_type_cannot_be_applied_again(extract):
    extract(FIELDS)
    decide(Decision("2", "record", 0, "score", "correct", "2.5", "2"))
    extract(FIELDS | {"score": INTEGER})
    [(waiting,)] = query("SELECT id FROM _corrections WHERE flagged")
    with pytest.raises(tabwright.UsageError, match=r"'2\.5' does not fit the new type of 'score'"):
        decide(Decision("2", action="reapply", earlier=waiting))
    assert query("SELECT score FROM record WHERE _document = '2'") == [(2,)]
    assert tabwright.status()["waiting_decisions"] == 1


@pytest.mark.parametrize(
    "added",
    [
        {"day": TEXT},
        {"pets": table("pet", pet=TEXT, age=INTEGER, colour=TEXT)},
        {"pets": table("pet", pet=TEXT | {"x-canonical": True}, age=INTEGER)},
    ],
    ids=["to the record", "to the row's table", "a canonical name"],
)
def test_a_removed_row_can_be_restored_after_a_column_was_added(extract, added):
    extract(FIELDS)
    decide(Decision("1", "pets", 0, "pet", "remove_row", seen="cat"))
    extract(FIELDS | added)
    assert query("SELECT pet FROM pets WHERE _document = '1'") == [("dog",)]
    decide(None)
    assert query("SELECT pet, age FROM pets WHERE _document = '1' ORDER BY _row") == [("cat", 9), ("dog", None)]


def test_a_removed_row_can_be_restored_after_a_column_was_added_and_retyped(extract):
    extract(FIELDS)
    decide(Decision("1", "pets", 0, "pet", "remove_row", seen="cat"))
    extract(FIELDS | {"day": TEXT})
    extract(FIELDS | {"day": TEXT, "pets": table("pet", pet=TEXT, age=NUMBER)})
    assert query("SELECT pet FROM pets WHERE _document = '1'") == [("dog",)]
    decide(None)
    assert query("SELECT pet, age FROM pets WHERE _document = '1' ORDER BY _row") == [("cat", 9), ("dog", None)]


def test_a_shared_description_renames_no_column(extract):
    described = TEXT | {"description": "As it is written", "x-summary": False}
    extract(FIELDS | {"town": described})
    assert {found["county"] for found in extract(without("town") | {"county": described}).records()} == {None}


@pytest.mark.parametrize(("mark", "rows"), [({}, 0), ({"x-renamed-from": "pets"}, 8)])
def test_a_table_with_the_same_columns_is_renamed_only_if_it_is_marked(extract, mark, rows):
    extract(FIELDS)
    extract(without("pets") | {"pests": PETS | mark})
    assert query("SELECT count(*) FROM pests") == [(rows,)]


def test_another_title_renames_the_documents_own_table_only_if_it_is_marked(extract, server):
    extract(FIELDS)
    assert extract(FIELDS, schema=record(**FIELDS) | {"title": "Buyer"}).skipped == 4
    with pytest.raises(tabwright.UsageError, match="x-renamed-from"):
        extract(FIELDS, schema=record(**FIELDS) | {"title": "Seller"})
    assert extract(FIELDS, schema=record(**FIELDS) | {"title": "Seller", "x-renamed-from": "Buyer"}).skipped == 4
    assert query("SELECT count(name) FROM Seller") == [(4,)]


def test_a_dropped_column_is_set_aside_and_its_corrections_return_with_it(extract, server):
    extract(FIELDS)
    decide(Decision("1", "record", 0, "town", "correct", "Hull", "Bala"))
    assert (list(extract(without("town")).records()[0]), server.requests) == (["name", "score", "pets"], [])
    assert query("SELECT count(*) FROM _dropped_cells") == [(4,)]
    assert sorted(own["town"] for own in extract(FIELDS).records()) == ["Bala", "Bala", "Bala", "Hull"]


def test_a_schema_that_is_meant_for_another_database_is_refused(extract):
    before = extract(FIELDS)
    records = before.records()
    with pytest.raises(tabwright.UsageError, match="this schema drops too much of it"):
        extract({"name": TEXT, "vendor": TEXT, "total": NUMBER})
    assert before.records() == records
