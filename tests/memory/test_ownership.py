"""What is learned from a document serves its own database alone, and goes with the document."""

import os
import shutil
import stat
from contextlib import closing
from pathlib import Path

import pytest
from shops import ORDER, slip
from stored import SCHEMA, invoice, store
from support import ROOT, write_dataset
from typer.testing import CliRunner

import tabwright
from tabwright.cli.memory import app
from tabwright.core.extraction import Fault
from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import load_settings
from tabwright.memory.recall import Recall
from tabwright.review.decisions import Decision, Pointed
from tabwright.review.service import ReviewService
from tabwright.store import database, writer
from tabwright.store.memory import own_entries
from tabwright.store.meta import stored_schema

pytestmark = pytest.mark.usefixtures("word_vectors")
HOSTED = {"model": "openai/one"}


def recall_for(changed=(), **given):
    settings = load_settings(embedder="words", **given)
    recall = Recall(settings, pytest.fail)
    with database.writing(settings.db) as connection:
        schema, unowned = stored_schema(connection), recall.unowned_patterns(settings.db.name)
        recall.own.add(own_entries(connection, schema, settings, changed, unowned))
    return recall


def recalled(**given):
    recall = recall_for(**given)
    vendors = [record["vendor"] for _, record in recall.examples(SCHEMA, "Invoice from Birch")]
    return vendors, [pattern.words for pattern in recall.patterns(Fault.WRONG_VALUE, "vendor")]


def review(**given):
    document, _ = result = invoice("a", "Acme", "119.00")
    store(result, invoice("b", "Birch", "150.00"), **HOSTED)
    pointed = Pointed(document.text.index("Harbour Bank"), "Harbour Bank")
    with closing(ReviewService(load_settings(**given))) as service:
        service.decide(Decision("a", "record", 0, "vendor", "correct", "Harbour Bank", "Acme", pointed=pointed))
        service.decide(Decision("a", action="accept_document"))


def test_a_review_teaches_its_own_database_and_writes_nothing_to_the_home():
    review()
    assert recalled(**HOSTED) == (["Harbour Bank"], ["Harbour Bank"])
    store(invoice("b", "Birch", "150.00"), db="other.duckdb", **HOSTED)
    assert recalled(db="other.duckdb", **HOSTED) == ([], [])
    assert list(Path(os.environ["TABWRIGHT_HOME"]).iterdir()) == []


def test_a_document_goes_to_no_hosted_model_that_has_not_read_it(server):
    review()
    for other in ({"model": "openai/two"}, {"base_url": server.url}, {"escalate_to": "openai/two"}):
        assert recalled(**HOSTED | other) == ([], [])
    assert recalled()[0] == ["Harbour Bank"], "the embedded model runs on this machine"


def test_an_undo_takes_back_what_the_decision_taught():
    review()
    with closing(ReviewService(load_settings())) as service:
        service.undo()
        assert recalled() == ([], ["Harbour Bank"])
        service.undo()
        assert recalled() == ([], [])


def test_it_goes_when_the_document_changes_or_is_pruned():
    review()
    assert recalled(changed=["a"]) == ([], [])
    shutil.copy("tabwright.duckdb", "pruned.duckdb")
    store(invoice("a", "Other", "20.00"), **HOSTED)
    with database.writing(Path("pruned.duckdb")) as connection:
        writer.delete_documents(connection, SCHEMA, ["a"])
    assert recalled() == recalled(db="pruned.duckdb") == ([], [])


def test_a_review_without_memory_teaches_nothing():
    review(memory=False)
    assert recalled() == ([], [])


def modes(*paths):
    return [stat.S_IMODE(Path(path).stat().st_mode) for path in paths]


def test_the_shared_memory_is_private_and_a_folder_with_other_uses_keeps_its_mode():
    Path().chmod(0o755)
    for home in ("new/home", "."):
        tabwright.memory_add(write_dataset("set", train=[1]), home=home)
    assert modes("new/home", "new/home/memory.duckdb", ".", "memory.duckdb") == [0o700, 0o600, 0o755, 0o600]


@pytest.fixture
def released(monkeypatch):
    """A memory of format 1 that runs and a review wrote, beside their databases."""
    shutil.unpack_archive(ROOT / "tests" / "formats" / "1-used.zip", ".")
    monkeypatch.setenv("TABWRIGHT_HOME", "home")
    Path("home").chmod(0o755)


def shared():
    recall = Recall(load_settings(embedder="words"), pytest.fail)
    fields = [entry["text"] for entry in tabwright.memory_list(kind="pattern")]
    patterns = [own for fault in Fault for field in fields for own in recall.patterns(fault, field)]
    templates = recall.templates("all about the game", ["Ada won the long chess game today."])
    return len(templates), len(recall.examples(parse_schema(ORDER), slip(1))), bool(patterns)


def test_entries_that_runs_wrote_stay_and_are_not_sent_until_they_are_added(released):
    entries = tabwright.memory_list()
    assert (len(entries), {entry["shared"] for entry in entries}, shared()) == (4, {False}, (0, 0, False))
    assert modes("home", "home/memory.duckdb") == [0o700, 0o600]
    [template] = tabwright.memory_list(kind="template")
    assert tabwright.memory_add(template["id"])["added"] == 1
    assert shared() == (1, 0, False)
    assert CliRunner().invoke(app, ["add", "--source", "reviewed.duckdb: slips/1.txt"]).stdout.startswith("2 added")
    assert shared() == (1, 1, True)
    assert "1 not shared" in CliRunner().invoke(app, ["list"]).stdout


def test_an_earlier_entry_serves_the_database_that_holds_its_words(released):
    def sentences(db):
        return {entry.content.get("text") or entry.text for entry in recall_for(db=db).own.entries}

    assert sentences("fixed.duckdb") == {"Eve scored 9."}
    assert slip(1) in sentences("reviewed.duckdb")
    store(invoice("b", "Birch", "150.00"), db=Path("ships/fixed.duckdb"))
    assert sentences("ships/fixed.duckdb") == set()
