"""A question leaves no copy of a user's data behind."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import SCORES, Raw, cli, reading, thing, write_jsonl

import tabwright
from tabwright.core.settings import load_settings
from tabwright.questions.catalogs import open_catalog

pytestmark = pytest.mark.usefixtures("no_prefect")
PLAN = {"lacking": None, "columns": [], "type": "one number", "steps": []}


@pytest.fixture(autouse=True)
def places(monkeypatch, tmp_path):
    """Commands get a cache and a temporary folder that the test can search."""
    for variable, name in (("TABWRIGHT_CACHE", "cache"), ("TMPDIR", "temporary")):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / name))


def left_behind():
    return [file for name in ("cache", "temporary") for file in Path(name).rglob("*") if file.is_file()]


def opened(name, content="name,score\nAda,1\n"):
    Path(name).write_text(content)
    [table] = open_catalog([name], load_settings(), print).values()
    return table


@pytest.mark.parametrize(("plan", "exit_code"), [(PLAN, 0), (Raw("no", status=400), 1)])
def test_the_command_leaves_no_copy_whether_it_answers_or_fails(server, plan, exit_code):
    Path("t.csv").write_text("name,score\nAda,1\n")
    server.answer(plan=plan, code="SELECT sum(score) FROM t")
    assert cli("ask", "What is the total score?", "t.csv", *server.flags).returncode == exit_code
    assert left_behind() == []


def test_documents_that_were_asked_about_or_pruned_are_not_in_the_cache(server, word_vectors, monkeypatch):
    monkeypatch.setattr("tabwright.questions.asking.remembering", lambda model: None)
    Path("docs").mkdir()
    Path("docs/a.txt").write_text("Ada scored 3")
    things = [thing("record", name="Ada", score="3")]
    server.answer(record=reading, things=things, plan=PLAN, code="SELECT sum(score) FROM record")
    tabwright.extract(write_jsonl("in.jsonl", [{"id": "a", "text": "Ada scored 3"}]), schema=SCORES, **server.settings)
    assert tabwright.ask("What is the total score?", **server.settings).answer == 3
    assert tabwright.ask("What is the total score?", "docs", **server.settings).sources[0]["raw"] == "3"
    assert list(Path("cache").rglob("*")) == []


@pytest.mark.parametrize("change", [Path.unlink, lambda file: file.write_text("name,score\nBen,22\n")])
def test_a_running_program_drops_the_copy_of_a_file_that_is_gone_or_changed(change):
    copy = opened("t.csv").file
    change(Path("t.csv"))
    opened("other.csv")
    gc.collect()
    assert not copy.parent.exists()


def test_a_copy_stays_while_a_question_is_using_it():
    in_use = opened("t.csv")
    opened("t.csv", "name,score\nBen,22\n")
    gc.collect()
    assert in_use.file.exists()


def test_the_copies_of_an_earlier_release_are_removed():
    Path("cache/tables-3/a.documents").mkdir(parents=True)
    Path("cache/tables-3/a.documents/documents.duckdb").write_text("Ada scored 3")
    Path("cache/model.bin").write_text("weights")
    opened("t.csv")
    assert left_behind() == [Path("cache/model.bin")]


def test_the_copies_of_a_killed_process_are_removed_but_not_those_of_a_living_one():
    script = "from tabwright.store.working_folders import WorkingFolder as W; w = W('t'); print(w.path); input()"
    command = [sys.executable, "-u", "-c", script]

    def another_process_works():
        subprocess.run(command, input=b"\n", check=True, capture_output=True)

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        folder = first.stdout.readline().strip()
        another_process_works()
        assert os.path.isdir(folder)
        first.kill()
    another_process_works()
    assert os.listdir("temporary") == []
