"""What becomes of stored rows and decisions when a document changes, or a later reading of it is worse."""

from pathlib import Path

import pyarrow.parquet
import pytest
from reruns import correct, exported, failing, files, quick_run, scores  # noqa: F401
from support import SCORES, TEXT, Raw, query, reading, record, write_jsonl

import tabwright
from tabwright.core.conventions import Conventions
from tabwright.core.extraction import Extraction
from tabwright.runs.committing import Committer
from tabwright.store import database
from tabwright.store.decisions import corrections
from tabwright.store.meta import stored_schema
from tabwright.store.snapshot import tables_of_database

DB = Path("tabwright.duckdb")


def waiting():
    return tabwright.status()["waiting_decisions"]


def test_on_changed_content_the_new_reading_stands_and_the_decision_waits(run):
    files(a="Ada scored 1")
    run()
    correct("in/a.txt", "name", "Adeline")
    correct("in/a.txt", "score", "2")
    files(a="Ben scored 2")
    run()
    assert exported() == {"in/a.txt": {"name": "Ben", "score": 2}}
    assert (query("SELECT value FROM _corrections WHERE flagged"), waiting()) == ([("Adeline",)], 1)
    files(a="Ada scored 1")
    run()
    assert (exported(), waiting()) == ({"in/a.txt": {"name": "Adeline", "score": 2}}, 0)


@pytest.mark.parametrize("answer", ["dismiss", "correct"])
def test_a_waiting_decision_stays_settled_until_that_is_undone(run, answer):
    files(a="Ada scored 1")
    run()
    correct("in/a.txt", "name", "Adeline")
    files(a="Ben scored 2")
    run()
    if answer == "correct":
        correct("in/a.txt", "name", "Benjamin")
    else:
        with database.writing(DB) as connection:
            corrections.dismiss(connection, [1])
    run(redo="in/a.txt")
    assert (exported()["in/a.txt"]["name"], waiting()) == ("Benjamin" if answer == "correct" else "Ben", 0)
    with database.writing(DB) as connection:
        undone = [len(corrections.undo(connection, stored_schema(connection))) for _ in range(2)]
    assert (undone, exported()["in/a.txt"]["name"], waiting()) == ([1, 0], "Ben", 1)


@pytest.mark.parametrize(
    ("order", "model"),
    [("Cy Ada Ben", "scripted"), ("Ben Ada", "other"), ("Ben", "scripted"), ("Ada Ada Ben Ben", "other")],
)
def test_corrections_follow_their_rows_when_lines_move(run, order, model):
    def rows(names):
        return write_jsonl("in.jsonl", [{"text": f"{name} scored 1"} for name in names.split()])

    run(rows("Ada Ben"))
    correct("in.jsonl#1", "score", "10")
    correct("in.jsonl#2", "score", "20")
    wanted = {f"in.jsonl#{at}": {"Ada": 10, "Ben": 20, "Cy": 1}[name] for at, name in enumerate(order.split(), 1)}
    run(rows(order), model=f"openai/{model}", prune=True)
    assert scores() == wanted
    run("in.jsonl", model="openai/third")
    assert (scores(), waiting()) == (wanted, 0)


@pytest.mark.parametrize("text", ["Cy scored 3", ""])
def test_a_changed_document_that_fails_stays_stored_and_is_left_out(run, server, tmp_path, text):
    files(a="Ada scored 1", b="Ben scored 2")
    run()
    files(a=text)
    server.answer(record=Raw("nonsense"))
    result = failing(run)
    assert exported() == {"in/a.txt": None, "in/b.txt": {"name": "Ben", "score": 2}}
    assert (scores(), result.to_pandas()["name"].tolist()) == ({"in/a.txt": 1, "in/b.txt": 2}, ["Ben"])
    for file in tabwright.export(format="csv", out="out", evidence=True):
        assert "Ada" not in file.read_text()
    [table] = tables_of_database(DB, tmp_path, Conventions())
    assert pyarrow.parquet.read_table(table.file)["name"].to_pylist() == ["Ben"]
    assert table.notes == ("1 of 2 documents failed after they changed, and are left out",)
    status = tabwright.status()
    assert (status["stale"], status["tables"]) == (1, {"record": 1})
    assert "left out of exports" in status["failures"][0]["error"]

    files(a="Ada scored 1")
    assert (run().model_calls, exported()["in/a.txt"]) == (0, {"name": "Ada", "score": 1})


def test_a_file_that_cannot_be_opened_is_not_taken_for_changed(run):
    files(a="Ada scored 1")
    run()
    Path("in/a.txt").unlink()
    Path("in/a.txt").symlink_to("nowhere")
    assert (failing(run).failed, exported()) == (1, {"in/a.txt": {"name": "Ada", "score": 1}})


@pytest.fixture
def in_part(monkeypatch):
    """Once called, each reading lacks its score and says that it is not whole."""
    add = Committer.add

    def cut(found):
        if not found.root:
            return found
        found.root.cells.pop("score")
        return Extraction(found.root, ["page 2 could not be read"])

    return lambda: monkeypatch.setattr(Committer, "add", lambda own, done: add(own, [(d, cut(e)) for d, e in done]))


def test_a_partial_rerun_replaces_no_complete_record_of_the_same_content(run, in_part):
    files(a="Ada scored 1", b="Ben scored 2", twin="Ada scored 1")
    run()
    in_part()
    files(b="Ben scored 3", _new="Ada scored 1")
    for model in ("openai/other", "openai/third"):
        run(model=model)
        assert scores() == {"in/a.txt": 1, "in/twin.txt": 1, "in/b.txt": None, "in/_new.txt": None}


def test_a_partial_rerun_is_reported_and_not_paid_for_again(run, in_part):
    files(a="Ada scored 1")
    run()
    in_part()
    assert run(model="openai/other").partial == 1
    assert tabwright.status()["failures"][0]["error"].endswith("its rows from an earlier run are kept")
    assert (run(model="openai/other").model_calls, run().model_calls, tabwright.status()["failures"]) == (0, 0, [])


def test_a_new_column_leaves_an_outdated_document_outdated(run, server):
    files(a="Ada scored 1 in Hull")
    run()
    with database.writing(DB) as connection:
        connection.execute("UPDATE _documents SET version = 0")
    server.answer(record=lambda question: reading(question) | {"city": "Hull"})
    run(schema=record(**SCORES["properties"], city=TEXT))
    assert (exported()["in/a.txt"]["city"], tabwright.status()["outdated"]) == ("Hull", 1)


def test_a_number_with_two_readings_follows_the_collection(run, server):
    files(**{f"n{at}": f"Ada scored {at} of 1.234,5{at}" for at in range(5)})
    run()
    files(late="Ben scored 2.000")
    server.answer(record={"name": "Ben", "score": "2.000"})
    run()
    run("in/late.txt", db="alone.duckdb")
    assert (scores()["in/late.txt"], query("SELECT score FROM record", "alone.duckdb")) == (2000, [(None,)])


def test_naming_the_encoding_reads_an_untouched_file_again(run):
    Path("in").mkdir()
    Path("in/a.txt").write_bytes("Søren scored 1".encode("cp850"))
    names = [run(encoding=encoding).to_pandas()["name"][0] for encoding in ("cp866", "cp850")]
    assert names == ["SЫren", "Søren"]
