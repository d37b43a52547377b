"""A rerun finds each reviewed row by its place in the text, and flags the decisions whose row it cannot be sure of."""

from contextlib import closing
from pathlib import Path

import pytest
from reruns import files
from support import INTEGER, NUMBER, TEXT, query, record, table

import tabwright
from tabwright.core.settings import load_settings
from tabwright.review.decisions import Decision, Pointed
from tabwright.review.places import Place
from tabwright.review.service import ReviewService
from tabwright.store import database

pytestmark = pytest.mark.usefixtures("no_prefect")
LINES = table(item=TEXT, count=INTEGER, amount=NUMBER)
BILL = "Corner Cafe\nCoffee 2 40.00\nTea 2 40.00\nPacking and postage 1 5.00\nWe also sent a cake."
COFFEE, TEA, PACKING, CAKE = ("Coffee", 2, 40), ("Tea", 2, 40), ("Packing and postage", 1, 5), ("cake", 1, None)
DOCUMENT = "in/a.txt"


@pytest.fixture
def read(server):
    def extract(*rows, text=BILL, reply=None, **more_fields):
        files(a=text)
        lines = [dict(zip(("item", "count", "amount"), row, strict=True)) for row in rows]
        server.answer(record={"shop": "Corner Cafe", "lines": lines} | (reply or {}))
        schema, redo = record(shop=TEXT, lines=LINES, **more_fields), {} if more_fields else {"redo": DOCUMENT}
        options = server.settings | (redo if Path("tabwright.duckdb").exists() else {})
        assert tabwright.extract("in", schema=schema, rounds=0, memory=False, **options).failed == 0

    return extract


@pytest.fixture(params=["with places", "without places"])
def forget_places(request):
    """In its second form, this makes the decisions look as the last release stored them."""

    def forget():
        with database.writing(Path("tabwright.duckdb")) as connection:
            connection.execute("UPDATE _corrections SET row_spans = NULL")

    return forget if request.param == "without places" else lambda: None


def reviewing():
    return closing(ReviewService(load_settings()))


def decide(action, row=None, column="item", value="", table="lines", **more):
    with reviewing() as review:
        seen = review.details(Place(DOCUMENT, table, row, column))["value"]
        return review.decide(Decision(DOCUMENT, table, row, column, action, value, seen, **more)).row


def add(*values):
    row = decide("add_row")
    for column, value in zip(("item", "count", "amount"), values, strict=True):
        if value is not None:
            decide("correct", row, column, str(value))


def lines():
    return query("SELECT item, count, amount FROM lines ORDER BY _row")


def flagged():
    with reviewing() as review:
        return review.listed("flagged")["rows"]


def settle(action):
    earlier = flagged()[0]["id"]
    with reviewing() as review:
        review.decide(Decision(DOCUMENT, action=action, earlier=earlier))


def test_an_added_row_that_equals_another_outlasts_a_redo(read):
    twice = "Corner Cafe\nTea 2 40.00\nTea 2 40.00"
    read(TEA, text=twice)
    add(*TEA)
    for reading in ([TEA], [TEA, TEA], [TEA]):
        read(*reading, text=twice)
        assert lines() == [TEA, TEA]
        assert flagged() == []


def test_the_correction_of_a_row_that_is_missed_is_flagged_and_changes_no_other_row(read, forget_places):
    read(COFFEE, TEA)
    decide("correct", 1, "item", "Green tea")
    forget_places()
    read(COFFEE)
    assert lines() == [COFFEE]
    assert [row["value"] for row in flagged()] == ["Green tea"]
    read(COFFEE, TEA, PACKING)
    assert lines() == [COFFEE, ("Green tea", 2, 40), PACKING]
    assert flagged() == []


@pytest.mark.parametrize(("action", "rows"), [("reapply", [COFFEE, ("Green tea", None, None)]), ("dismiss", [COFFEE])])
def test_a_flagged_decision_that_was_settled_stays_so(read, action, rows):
    read(COFFEE, TEA)
    decide("correct", 1, "item", "Black tea")
    decide("correct", 1, "item", "Green tea")
    read(COFFEE)
    settle(action)
    read(COFFEE)
    assert lines() == rows
    assert flagged() == []


def test_a_removed_last_row_stays_removed_though_an_added_row_took_its_number(read, forget_places):
    read(COFFEE, ("Packing", None, 5))
    decide("remove_row", 1)
    add(*CAKE)
    forget_places()
    for _ in range(2):
        read(COFFEE, ("Packing", None, 5))
        assert lines() == [COFFEE, CAKE]
        assert flagged() == []


def test_a_removed_row_stays_removed_when_it_is_worded_differently(read):
    read(COFFEE, PACKING)
    decide("remove_row", 1)
    read(COFFEE, ("Packing", None, 5))
    assert lines() == [COFFEE]
    assert flagged() == []


def test_a_removal_with_no_stored_place_is_flagged_when_its_row_is_worded_differently(read):
    read(COFFEE, PACKING)
    decide("remove_row", 1)
    with database.writing(Path("tabwright.duckdb")) as connection:
        connection.execute("UPDATE _corrections SET row_spans = NULL")
    read(COFFEE, ("Packing", 1, 5))
    assert lines() == [COFFEE, ("Packing", 1, 5)]
    assert len(flagged()) == 1


def test_a_correction_keeps_to_its_place_among_equal_rows(read):
    twice = "Corner Cafe\nTea 2 40.00\nCoffee 2 40.00\nTea 2 40.00"
    read(TEA, COFFEE, TEA, text=twice)
    decide("correct", 2, "count", "3")
    read(TEA, COFFEE, TEA, text=twice)
    assert lines() == [TEA, COFFEE, ("Tea", 3, 40)]
    read(TEA, COFFEE, text=twice)
    assert lines() == [TEA, COFFEE]
    assert len(flagged()) == 1


def test_an_added_row_is_flagged_when_the_new_reading_has_one_much_like_it(read):
    read(COFFEE)
    add("Packing", 1, 5)
    read(COFFEE, PACKING)
    assert lines() == [COFFEE, PACKING]
    settle("dismiss")
    read(COFFEE)
    assert lines() == [COFFEE]
    assert flagged() == []


def test_a_new_field_leaves_the_decisions_as_they_are_and_an_added_row_can_still_be_undone(read, forget_places):
    read(COFFEE, TEA, PACKING)
    decide("remove_row", 2)
    decide("correct", 1, "item", "Green tea")
    add(*CAKE)
    forget_places()
    read(reply={"gift": "cake"}, gift=TEXT)
    assert lines() == [COFFEE, ("Green tea", 2, 40), CAKE]
    assert flagged() == []
    with reviewing() as review:
        for _ in range(4):
            review.undo()
    assert lines() == [COFFEE, TEA]


def test_after_a_new_field_an_added_twin_stays_or_waits_if_its_place_was_not_stored(read, forget_places):
    read(COFFEE, TEA)
    add(*COFFEE)
    forget_places()
    has_places = query("SELECT count(row_spans) > 0 FROM _corrections")[0][0]
    read(reply={"gift": "cake"}, gift=TEXT)
    assert lines() == ([COFFEE, TEA, COFFEE] if has_places else [COFFEE, TEA])
    assert bool(flagged()) != has_places


def test_a_correction_on_changed_content_is_not_offered_for_another_row(read):
    read(COFFEE, TEA)
    decide("correct", 1, "item", "Green tea")
    read(COFFEE, text="Corner Cafe\nCoffee 2 40.00")
    settle("reapply")
    assert lines() == [COFFEE, ("Green tea", None, None)]


def test_cited_words_are_found_again_when_the_same_file_is_read_as_another_text(read, monkeypatch):
    monkeypatch.setattr("tabwright.core.document.Document.digest", "the same file")
    read(COFFEE, TEA)
    decide("correct", 1, "item", "cake", pointed=Pointed(BILL.index("cake"), "cake"))
    read(COFFEE, TEA, text=f"A heading first\n{BILL}")
    assert lines() == [COFFEE, ("cake", 2, 40)]
    assert query("SELECT raw FROM _cells WHERE producer = 'person'") == [("cake",)]


def test_an_added_row_stays_below_its_parent_when_the_parents_are_renumbered(read):
    text = "Corner Cafe\nOslo had Ada.\nHull had Ben and Cy."
    oslo, hull = ({"town": town, "guests": [{"guest": guest}]} for town, guest in (("Oslo", "Ada"), ("Hull", "Ben")))
    visits = table(town=TEXT, guests=table(guest=TEXT))
    read(text=text, reply={"visits": [hull]}, visits=visits)
    row = decide("add_row", table="guests", column="guest")
    decide("correct", row, "guest", "Cy", table="guests")
    with database.writing(Path("tabwright.duckdb")) as connection:
        connection.execute("UPDATE _documents SET recipe = NULL; DELETE FROM _replies")
    read(text=text, reply={"visits": [oslo, hull]}, visits=visits)
    joined = "SELECT town, guest FROM visits JOIN guests ON guests._parent_row = visits._row ORDER BY guest"
    assert query(joined) == [("Oslo", "Ada"), ("Hull", "Ben"), ("Hull", "Cy")]
