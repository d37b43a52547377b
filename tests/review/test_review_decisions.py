"""What the page's server makes of a decision."""

from contextlib import closing
from dataclasses import replace

import pytest
from stored import SCHEMA, invoice, store
from support import query, read_jsonl

import tabwright
from tabwright import UsageError
from tabwright.core.conventions import conventions_of
from tabwright.core.settings import load_settings
from tabwright.review.decisions import Decision, Pointed, StaleError
from tabwright.review.filtering import View
from tabwright.review.lists import LISTS
from tabwright.review.places import Place
from tabwright.review.service import ReviewService
from tabwright.review.typing_in import checked_value
from tabwright.store import database, writer
from tabwright.store.decisions.replay import flag_pruned
from tabwright.store.duplicates import mark_duplicates


@pytest.fixture
def service():
    store(invoice("a", "Acme", "119.00"))
    with closing(ReviewService(load_settings())) as own:
        yield own


def waiting(service):
    return service.listed("flagged")["rows"]


@pytest.mark.parametrize(
    ("text", "locale", "typed", "stored"),
    [
        ("1,250", "en_GB", True, "1250.00"),
        ("1.250", "en_GB", True, "1.25"),
        ("1,250", "de_DE", True, "1.25"),
        ("191.00", "de_DE", True, "191.00"),
        ("1.250", "de_DE", True, "1250.00"),
        ("1.250", None, True, None),
        ("1.250", None, False, None),
    ],
)
def test_a_number_is_read_as_the_person_must_mean_it_or_refused(text, locale, typed, stored):
    arguments = SCHEMA.root.column("total"), text, conventions_of(locale), typed
    if stored:
        assert checked_value(*arguments) == stored
    else:
        with pytest.raises(UsageError, match="two ways"):
            checked_value(*arguments)


@pytest.mark.parametrize("pointed", [Pointed(3, "Harbour"), Pointed(-4, "Bank"), Pointed(0, "")])
def test_words_that_are_not_at_their_place_are_no_evidence(service, pointed):
    with pytest.raises(StaleError):
        service.decide(Decision("a", "record", 0, "vendor", "correct", "Harbour", "Acme", pointed=pointed))


def test_clear_leaves_a_withheld_value_out_and_settles_it(service):
    store(invoice("a", "Acme", "119.00", withheld=True))
    service.decide(Decision("a", "record", 0, "total", "clear"))
    assert query("SELECT total FROM record") == [(None,)]
    assert [row["column"] for row in service.listed("withheld")["rows"]] == ["item"]


def test_a_row_that_was_added_to_earlier_content_comes_back_whole_and_waits_again_after_an_undo(service):
    row = service.decide(Decision("a", "lines", action="add_row")).row
    service.decide(Decision("a", "lines", row, "item", "correct", "Tar"))
    store(invoice("a", "Other", "20.00"))
    before = waiting(service)
    service.decide(Decision("a", action="reapply", earlier=before[0]["id"]))
    assert (query("SELECT item FROM lines ORDER BY _row"), waiting(service)) == ([("Rope",), ("Tar",)], [])
    service.undo()
    assert (query("SELECT item FROM lines"), waiting(service)) == ([("Rope",)], before)


def test_a_document_is_no_example_while_a_decision_on_it_waits(service):
    service.decide(Decision("a", "lines", action="add_row"))
    store(invoice("a", "Other", "20.00"))
    service.decide(Decision("a", action="accept_document"))
    with pytest.raises(UsageError, match="no document whose every value is reviewed"):
        tabwright.export(format="dataset", out="mine")
    service.decide(Decision("a", action="dismiss", earlier=waiting(service)[0]["id"]))
    tabwright.export(format="dataset", out="mine")
    assert [line["record"]["vendor"] for line in read_jsonl("mine/train.jsonl")] == ["Other"]


@pytest.mark.parametrize("name", LISTS)
def test_each_list_can_be_filtered(service, name):
    store(invoice("b", "Birch", "20.00", withheld=True))
    service.decide(Decision("a", "record", 0, "vendor", "correct", "Alder", "Acme"))
    store(invoice("a", "Other", "20.00"))
    everything = service.listed(name)["rows"]
    assert service.listed(name, View(search="TOTAL"))["rows"] == [row for row in everything if row["column"] == "total"]
    assert service.listed(name, View(search="alder"))["total"] == (name in ("queue", "flagged", "history"))


def test_a_typed_number_follows_the_locale_of_the_run_that_read_its_document(service):
    store(invoice("b", "Birch", "20.00"), locale="de_DE")
    for document, seen in (("a", "119.00"), ("b", "20.00")):
        service.decide(Decision(document, "record", 0, "total", "correct", "1,250", seen))
    assert query("SELECT total::DOUBLE FROM record ORDER BY _document") == [(1250,), (1.25,)]


def test_a_correction_of_a_pruned_document_is_shown_and_can_be_dismissed(service):
    service.decide(Decision("a", "record", 0, "vendor", "correct", "Alder", "Acme"))
    with database.writing(service.settings.db) as connection:
        flag_pruned(connection, ["a"])
        writer.delete_documents(connection, SCHEMA, ["a"])
    [row] = service.listed("queue")["rows"]
    [shown] = service.details(Place("a", row["table"], row["row"], row["column"]))["waiting"]
    assert shown["value"] == "Alder"
    service.decide(Decision("a", action="dismiss", earlier=shown["id"]))
    assert waiting(service) == []


def test_the_queue_leaves_out_a_duplicate_document(service):
    for name in ("b", "copy of b"):
        document, extraction = invoice(name, "Birch", "20.00")
        store((replace(document, source=name), extraction))
    assert {row["document"] for row in service.listed("queue")["rows"]} == {"a", "b", "copy of b"}
    with database.writing(service.settings.db) as connection:
        mark_duplicates(connection)
    assert {row["document"] for row in service.listed("queue")["rows"]} == {"a", "b"}
