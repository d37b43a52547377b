"""A tagger's weights live and die with the database or program that they belong to."""

import shutil
from pathlib import Path

import pytest
from shops import collection
from support import ROOT, TEXT, query, record

import tabwright
from tabwright.core.settings import load_settings
from tabwright.extractors.learned import Learned, read_learned
from tabwright.runs.learned_store import LearnedStore, drop_taggers_of_pruned
from tabwright.store import database
from tabwright.store.meta import set_meta

pytestmark = pytest.mark.usefixtures("no_prefect")
TEXTS = {1: "we rang Ida Moe about it", 2: "we rang Jon Berg about it"}


@pytest.fixture
def settings(server):
    """Those of a database with two documents."""
    server.answer(record=lambda question: {"who": question.text[8:-9]})
    tabwright.extract(collection("in.jsonl", TEXTS), schema=record(who=TEXT), memory=False, **server.settings)
    return load_settings(cache="cache")


@pytest.fixture
def program():
    shutil.unpack_archive(ROOT / "tests" / "formats" / "3.zip", "old")
    return read_learned(Path("old/tagger"))


def with_weights(program, network):
    return Learned(tagger=program.tagger.model_copy().holding(network, "{}"))


def loaded_weights(settings, given=None):
    tagger = LearnedStore(settings, "recipe", given or Learned()).load().tagger
    return tagger and tagger.weights[0]


def kept_weights():
    return [network for (network,) in query("SELECT network FROM _learned._taggers")]


def test_a_runs_tagger_is_kept_in_its_database_and_nowhere_else(settings, program):
    LearnedStore(settings, "recipe", Learned()).save(with_weights(program, b"first"))
    assert list(Path("cache").rglob("tagger*")) == []
    assert loaded_weights(settings) == b"first"


def test_weights_go_when_their_tagger_is_replaced_or_dropped(settings, program):
    store = LearnedStore(settings, "recipe", Learned())
    store.save(with_weights(program, b"first"))
    store.save(with_weights(program, b"second"))
    assert kept_weights() == [b"second"]
    store.save(Learned())
    assert kept_weights() == []


def test_a_programs_weights_are_not_copied(settings, program):
    LearnedStore(settings, "recipe", program).save(program)
    assert list(Path("cache").rglob("tagger*")) == []
    assert query("FROM duckdb_tables() WHERE table_name = '_taggers'") == []
    assert loaded_weights(settings, program) == program.tagger.weights[0]


@pytest.mark.parametrize(("pruned", "left"), [("1", None), ("2", b"first")])
def test_a_tagger_goes_with_a_document_that_taught_it(settings, program, pruned, left):
    learned = with_weights(program, b"first")
    learned.tagger.remember_teachers([TEXTS[1]])
    LearnedStore(settings, "recipe", Learned()).save(learned)
    with database.writing(settings.db) as connection:
        connection.execute("DELETE FROM _documents WHERE id = ?", [pruned])
        drop_taggers_of_pruned(connection, settings.cache)
    assert loaded_weights(settings) == left


@pytest.mark.parametrize("is_pruned", [False, True])
def test_weights_that_an_earlier_release_left_in_the_cache_move_into_the_database(settings, program, is_pruned):
    learned = with_weights(program, b"first")
    Path("cache/taggers").mkdir(parents=True)
    for path, content in learned.tagger.files(Path("cache/taggers")).items():
        path.write_bytes(content)
    with database.writing(settings.db) as connection:
        set_meta(connection, "learned", {"recipe": "recipe", "extractors": learned.model_dump(mode="json")})
        if is_pruned:
            drop_taggers_of_pruned(connection, settings.cache)
    assert loaded_weights(settings) == (None if is_pruned else b"first")
    assert list(Path("cache/taggers").iterdir()) == []
