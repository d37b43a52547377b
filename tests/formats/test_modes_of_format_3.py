"""A database of format 3, which knew only whether a column is judged.

In `3-judged.zip` the model took `mood` for judged and `name` for quoted, and the schema marks `brief` as a summary.
"""

import json
import shutil
from pathlib import Path

import pytest
from support import query, write_jsonl

import tabwright

pytestmark = pytest.mark.usefixtures("no_prefect")
STORED = {"schema": "schema.json", "db": "notes.duckdb", "memory": False}
ADA = ("Ada", "glad", "A note of thanks", False)
ROWS = "SELECT name, mood, brief, late FROM record ORDER BY _document"


@pytest.fixture(autouse=True)
def stored():
    shutil.unpack_archive(Path(__file__).with_name("3-judged.zip"), ".")


def test_the_upgrade_redoes_no_column(monkeypatch):
    monkeypatch.setattr("tabwright.runs.runtime.open_gateway", None)
    settings = json.loads(query("SELECT settings FROM _runs", "notes.duckdb")[0][0])
    result = tabwright.extract("notes.jsonl", model=settings["model"], base_url=settings["base_url"], **STORED)
    assert (result.done, result.skipped) == (0, 1)
    assert query(ROWS, "notes.duckdb") == [ADA]
    assert query("SELECT count(*), count(more_spans[1]) FROM _cells", "notes.duckdb") == [(4, 0)]


def test_a_column_stays_judged_though_todays_model_would_quote_it(server):
    said = {"mood": {"value": "cross", "quote": "complains"}, "brief": {"value": "A grievance", "quote": "complains"}}
    server.answer(origin="copy", record={"name": "Ben"} | said)
    tabwright.extract(write_jsonl("more.jsonl", [{"id": "b", "text": "Ben complains."}]), **STORED | server.settings)
    assert query(ROWS, "notes.duckdb") == [ADA, ("Ben", "cross", "A grievance", None)]
