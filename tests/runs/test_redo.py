"""What the user changes is redone by itself; what a release changes waits for `redo`."""

import json
import shutil
from pathlib import Path

import pytest
from reruns import correct, exported, files, players, quick_run  # noqa: F401
from support import INTEGER, TEXT, query, record, write_jsonl

import tabwright
from tabwright.core.settings import Settings
from tabwright.readers import sources
from tabwright.runs.recipe import recipe_of
from tabwright.store import database


def test_redo_takes_a_run_documents_files_and_folders(run):
    players("in/a", range(3))
    run()
    write_jsonl("in/rows.jsonl", [{"id": name, "text": f"{name} scored 7"} for name in ("Ben", "Cy")])
    files(twin="Ada scored 0")
    run()
    counts = {"run:2": 3, "Ben": 1, "in/rows.jsonl": 2, "in/a/": 3, str(Path("in/a/p0.txt").absolute()): 1, ".": 6}
    assert {word: 6 - run(redo=word, dry_run=True).skipped for word in counts} == counts
    again = run(redo=["in/twin.txt", "Cy"])
    assert (again.done, again.model_calls, again.skipped) == (2, 2, 4)
    assert run(redo=f"run:{again.run}").done == 2


@pytest.mark.parametrize("word", ["run:9", "nobody", "run:x"])
def test_redo_refuses_what_is_not_stored(run, word):
    players("in", [1])
    run()
    with pytest.raises(tabwright.UsageError, match=word):
        run(redo=word)


def test_status_counts_what_an_older_version_made_and_only_redo_touches_it(run):
    players("in", range(3))
    run()
    with database.writing(Path("tabwright.duckdb")) as connection:
        connection.execute("UPDATE _documents SET version = version - 1 WHERE id != 'in/p0.txt'")
    assert (run().model_calls, tabwright.status()["outdated"]) == (0, 2)
    assert (run(redo="outdated").model_calls, tabwright.status()["outdated"]) == (2, 0)


@pytest.mark.parametrize("since", ["a stopped run", "a copy"])
def test_a_reader_that_gives_another_text_for_an_untouched_file_redoes_nothing(run, monkeypatch, since):
    source = write_jsonl("in/rows.jsonl", [{"id": "a", "text": "Ada scored 1", "other": "Ben scored 2"}])
    run()
    correct("a", "name", "Adeline")
    with database.writing(Path("tabwright.duckdb")) as connection:
        connection.execute("UPDATE _documents SET version = 0" + "; DELETE FROM _sources" * (since != "a copy"))
    if since == "a copy":
        Path(shutil.copy2(source, "copy")).replace(source)
    monkeypatch.setattr(sources, "cleaned", lambda text: text.replace("scored 1", "scored 1."))
    assert run(text_column="other", dry_run=True).pending == 1
    assert run().model_calls == 0
    assert (run(redo="a").model_calls, exported()["a"]["name"]) == (1, "Adeline")
    assert query("SELECT text FROM _documents WHERE id = 'a'") == [("Ada scored 1.",)]


@pytest.mark.parametrize("score", [INTEGER | {"description": "points"}, TEXT])
def test_a_ready_schema_that_a_release_changes_redoes_nothing(run, monkeypatch, tmp_path, score):
    monkeypatch.setattr("tabwright.readers.schema_file.READY", tmp_path / "ready")
    players("in", [1])
    Path("ready").mkdir()
    for own in (INTEGER, score):
        Path("ready/scores.json").write_text(json.dumps(record(name=TEXT, score=own)))
        result = run(schema="scores")
    assert (result.skipped, result.model_calls, exported()["in/p1.txt"]["score"]) == (1, 0, 1)


@pytest.mark.parametrize(
    ("then", "now", "is_same"),
    [
        ({}, {}, True),
        ({}, {"rounds": 1}, True),
        ({}, {"rounds": Settings().rounds}, False),
        ({"rounds": 1}, {}, False),
        ({}, {"strategy": "auto", "concurrency": 1}, True),
        ({}, {"locale": "de_DE"}, False),
    ],
)
def test_a_default_that_changed_is_not_the_users_change(then, now, is_same):
    earlier = recipe_of(Settings(**then), None)
    earlier.choices["rounds"].value = 1  # The default of that release.
    assert earlier.has_settings_of(recipe_of(Settings(**now), None)) == is_same


def test_a_program_is_known_by_its_content():
    def recipe(folder, **content):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "program.json").write_text(json.dumps({"predictors": {"extract": {}}} | content))
        return recipe_of(Settings(program=folder), None)

    first = recipe("one")
    Path("one/calibration.json").write_text("{}")
    assert first.has_settings_of(recipe("one", report={"seconds": 1})) and first.has_settings_of(recipe("moved"))
    assert not first.has_settings_of(recipe("one", predictors={"extract": {"demos": [1]}}))
    Path("moved/learned.json").write_text('{"layouts": []}')
    assert not first.has_settings_of(recipe("moved"))
