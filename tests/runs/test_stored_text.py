"""A changed schema reaches the stored documents whose sources are not given. The model is scripted."""

import re
import shutil
from decimal import Decimal

import pytest
from pages import pdf, text_at, write
from reruns import asked_table, correct, failing, files, quick_run  # noqa: F401
from support import DATE, INTEGER, NUMBER, TEXT, Raw, query, record, table

import tabwright


def reading(question):
    """Give the value of each `field: value` of the text that is asked for."""
    stated = dict(re.findall(r"(\w+): (\S+)", question.text))
    return {field: stated.get(field) for field in question.schema["properties"]["record"]["properties"]}


@pytest.fixture(autouse=True)
def model(run, server):
    server.answer(record=reading)


def totals():
    by_file_name = "SELECT total FROM record ORDER BY split_part(_document, '/', 2)"
    return [total for (total,) in query(by_file_name)]


def test_values_that_fit_are_cast_with_no_call(run):
    files("jan", a="total: 10", b="total: 11")
    files("feb", c="total: 15")
    run("jan", schema=record(total=INTEGER))
    result = run("feb", schema=record(total=NUMBER))
    assert sum(row["total"] for row in asked_table()[0]) == 36
    assert result.model_calls == 1
    assert run("jan", schema=record(total=NUMBER)).skipped == 2


def test_a_sample_empties_no_other_document(run):
    files(**{f"n{number}": f"total: {number}" for number in range(5)}, odd="total: 1,250")
    run(schema=record(total=TEXT), locale="en_US")
    run(schema=record(total=INTEGER), locale="en_US", sample=2)
    assert totals() == [0, 1, 2, 3, 4, 1250]


def test_what_a_sample_leaves_unread_is_counted_until_a_run_reads_it(run):
    files(**{f"n{number}": f"total: {number} town: Hull" for number in range(5)})
    run(schema=record(total=INTEGER))
    assert run(schema=record(total=INTEGER, town=TEXT), sample=2).model_calls == 2
    assert asked_table()[1] == ("3 of 5 documents have not been read for every field of the schema",)
    run(schema=record(total=INTEGER, town=TEXT))
    assert tabwright.status()["behind"] == 0


@pytest.mark.parametrize(
    ("words", "before", "after", "value"),
    [
        ("1.500", TEXT, NUMBER, 1500),
        ("2,5", INTEGER, NUMBER, Decimal("2.5")),
        ("00417", INTEGER, TEXT, "00417"),
        ("14.03.2027", DATE, TEXT, "14.03.2027"),
    ],
)
def test_any_other_value_is_read_again_from_the_stored_text(run, words, before, after, value):
    files("jan", a=f"name: Ada total: {words}")
    files("feb", b="name: Ben")
    run("jan", schema=record(name=TEXT, total=before), locale="de_DE")
    shutil.rmtree("jan")
    run("feb", schema=record(name=TEXT, total=after), locale="de_DE")
    assert totals() == [value, None]


@pytest.mark.parametrize("source", ["jan", "feb"])
def test_a_value_that_does_not_fit_is_kept_while_the_model_fails(run, server, source):
    files("jan", a="total: twelve")
    files("feb", b="total: 3")
    run(["jan", "feb"], schema=record(total=TEXT))
    server.answer(record=Raw("nonsense"))
    failing(run, source, schema=record(total=INTEGER))
    assert query("SELECT value FROM _cells WHERE support = 'unsupported'") == [("twelve",)]
    server.answer(record=reading)
    run(source, schema=record(total=INTEGER), retry_failed=True)
    assert totals() == [12, 3]


def test_a_field_with_a_new_description_keeps_its_values_while_the_model_fails(run, server):
    files(a="name: Ada total: 1")
    run(schema=record(name=TEXT, total=INTEGER))
    server.answer(record=Raw("nonsense"))
    failing(run, schema=record(name=TEXT, total=INTEGER | {"description": "points"}))
    assert totals() == [1]


def test_a_new_column_is_filled_and_the_others_keep_their_boxes_and_decisions(run):
    write("jan/a.pdf", pdf([text_at(50, 50, "name: Ada total: 7 town: Hull")]))
    files("feb", b="name: Ben total: 8 town: Bala")
    run("jan", schema=record(name=TEXT, total=INTEGER))
    correct("jan/a.pdf", "total", "7")
    boxes = "SELECT value, producer, page, box FROM _cells WHERE page IS NOT NULL ORDER BY value"
    before = query(boxes)
    shutil.rmtree("jan")
    run("feb", schema=record(name=TEXT, total=INTEGER, town=TEXT))
    assert query("SELECT town FROM record ORDER BY _document") == [("Bala",), ("Hull",)]
    assert len(before) == 2
    assert query(boxes) == before


def test_a_document_that_another_model_read_is_still_pending_for_this_one(run):
    files("jan", a="name: Ada total: 1")
    files("feb", b="name: Ben total: 2")
    run("jan", schema=record(name=TEXT))
    options = {"schema": record(name=TEXT, total=INTEGER), "model": "openai/other"}
    assert run("feb", dry_run=True, **options).pending == 2
    assert run("feb", **options).done == 2
    assert run("feb", **options).done == 0
    assert run("jan", **options).done == 1


def test_in_a_mix_a_document_is_read_for_the_new_fields_of_its_kind(run, server):
    server.answer(record=reading, kind=lambda question: "Bill" if "total" in question.text else "Fleet")
    fleet = record(ships=table(ship=TEXT)) | {"title": "Fleet"}
    files("jan", a="total: 1 town: Hull", ships="No ship sailed.")
    files("feb", b="total: 2 town: Bala")
    run("jan", schema=[record(total=INTEGER) | {"title": "Bill"}, fleet])
    result = run("feb", schema=[record(total=NUMBER, town=TEXT) | {"title": "Bill"}, fleet])
    assert query("SELECT total, town FROM Bill ORDER BY total") == [(1, "Hull"), (2, "Bala")]
    assert result.done == 2
    assert query("SELECT kind FROM _documents WHERE id = 'jan/a.txt'") == [("Bill",)]
