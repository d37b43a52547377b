"""A database of format 1, whose default model, prompts and readers were others than today's."""

import json
import shutil
from pathlib import Path

import pytest
from reruns import exported, quick_run  # noqa: F401
from shops import ORDER, order
from support import SCORES, TEXT, query, record

import tabwright
from tabwright.core.usage import Usage
from tabwright.store import database

DEFAULTS = {"sources": "scores.jsonl", "schema": SCORES, "db": "defaults.duckdb", "memory": False}


@pytest.fixture(autouse=True)
def stored():
    shutil.unpack_archive(Path(__file__).with_name("1-used.zip"), ".")


def recorded(db):
    settings = json.loads(query("SELECT settings FROM _runs", db)[0][0])
    return {"db": db, "memory": False} | {name: settings[name] for name in ("model", "base_url")}


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr("tabwright.runs.runtime.open_gateway", None)


def test_an_upgrade_alone_redoes_nothing(no_model):
    runs = [
        DEFAULTS,
        {"sources": "slips", "schema": ORDER} | recorded("reviewed.duckdb"),
        {"sources": "games.jsonl", "ask": "all about the game"} | recorded("asked.duckdb"),
        {"sources": "ships/test.jsonl", "schema": "ships/schema.json", "program": "narrow"} | recorded("ships.duckdb"),
    ]
    for options in runs:
        before, result = exported(options["db"]), tabwright.extract(**options)
        assert (result.done, result.model_calls, exported(options["db"])) == (0, 0, before)
        assert tabwright.status(options["db"])["outdated"] == result.skipped + result.failed == len(before)


@pytest.mark.parametrize(
    ("change", "pending"),
    [
        ({"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "rounds": 2}, 0),
        ({"model": "someone/another"}, 2),
        ({"program": "rules"}, 2),
        ({"locale": "de_DE"}, 2),
        ({"schema": record(**SCORES["properties"], city=TEXT)}, 2),
        ({"redo": "outdated"}, 2),
    ],
)
def test_a_change_by_the_user_still_makes_work_pending(monkeypatch, change, pending):
    monkeypatch.setattr("tabwright.runs.extraction.estimated", lambda *unused: (Usage(), 0))
    assert tabwright.extract(**DEFAULTS | change, dry_run=True).pending == pending


def test_an_edit_of_a_program_is_seen_from_the_first_run_after_the_upgrade(no_model):
    options = {"schema": "ships/schema.json", "program": "narrow"} | recorded("ships.duckdb")
    tabwright.extract("ships/test.jsonl", **options)
    file = Path("narrow/program.json")
    file.write_text(file.read_text().replace("last word", "last name"))
    assert tabwright.extract("ships/test.jsonl", dry_run=True, **options).pending == 2


def test_corrections_outlast_a_redo(run):
    assert run(**DEFAULTS, redo="outdated").done == 2
    assert exported("defaults.duckdb")["scores.jsonl#2"] == {"name": "Benjamin", "score": 2}
    assert tabwright.status("defaults.duckdb")["outdated"] == 0


def test_what_was_stored_for_other_content_is_set_aside_and_reading_changes_no_file():
    before = Path("reviewed.duckdb").read_bytes()
    records, status = exported("reviewed.duckdb"), tabwright.status("reviewed.duckdb")
    assert (records["slips/3.txt"], records["slips/5.txt"]) == (order(4), None)
    assert (status["waiting_decisions"], status["stale"], Path("reviewed.duckdb").read_bytes()) == (1, 1, before)


def test_a_migrated_database_has_the_tables_of_a_new_one():
    for db in ("reviewed.duckdb", "new.duckdb"):
        with database.writing(Path(db)):
            pass
    columns = """SELECT table_name, column_name, data_type, column_default FROM duckdb_columns()
                 WHERE starts_with(table_name, '_') ORDER BY table_name, column_index"""
    assert query(columns, "reviewed.duckdb") == query(columns, "new.duckdb")
