"""Runs against a scripted server that leave Prefect out, for tests of what is stored. Import the fixture by name."""

from pathlib import Path
from tempfile import mkdtemp

import pyarrow.parquet
import pytest
from support import SCORES, query, read_jsonl, reading

import tabwright
from tabwright.core.conventions import Conventions
from tabwright.store import database
from tabwright.store.decisions import corrections
from tabwright.store.decisions.editing import Editor
from tabwright.store.meta import stored_schema
from tabwright.store.snapshot import tables_of_database


@pytest.fixture(name="run")
def quick_run(server, monkeypatch, no_prefect):
    monkeypatch.setattr("tabwright.readers.listing.SETTLED_NANOSECONDS", 0)
    server.answer(record=reading)
    usual = {"schema": SCORES, "memory": False, "rounds": 0, **server.settings}
    return lambda sources="in", **more: tabwright.extract(sources, **usual | more)


def failing(run, *sources, **options):
    """Return the result of a run that must go wrong as a whole."""
    with pytest.raises(tabwright.RunFailedError) as raised:
        run(*sources, **options)
    return raised.value.result


def files(folder="in", **texts):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        Path(folder, f"{name}.txt").write_text(text)


def players(folder, numbers):
    files(folder, **{f"p{number}": f"Ada scored {number}" for number in numbers})


def scores():
    return dict(query("SELECT _document, score FROM record"))


def asked_table(name="record"):
    """Return the rows of a table as an answer sees them, and the notes on what they lack."""
    tables = tables_of_database(Path("tabwright.duckdb"), Path(mkdtemp(dir=".")), Conventions())
    [table] = (table for table in tables if table.name == name)
    return pyarrow.parquet.read_table(table.file).to_pylist(), table.notes


def exported(db=None):
    lines = read_jsonl(*tabwright.export(db, format="jsonl", out="exported.jsonl"))
    return {line["id"]: line["record"] for line in lines}


def correct(document, column, value):
    with database.writing(Path("tabwright.duckdb")) as connection:
        editor = Editor(connection, stored_schema(connection), document)
        decision = corrections.Correction("correct", document, "record", 0, None, column, value)
        corrections.record(connection, editor, [decision])
