import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import (
    INTEGER,
    ROOT,
    SCORES,
    TEXT,
    cli,
    numbered,
    query,
    reading,
    record,
    thing,
    write_dataset,
    write_jsonl,
)

import tabwright
from tabwright.core.settings import DEFAULT_EMBEDDER
from tabwright.llm.embedder import embed
from tabwright.memory import index

pytestmark = pytest.mark.usefixtures("no_prefect")
GAMES = [thing("game", name="Ada", venue="today")] * 2


@pytest.fixture
def extract(server, word_vectors):
    def run(text, db="tabwright.duckdb", **options):
        server.requests.clear()
        return tabwright.extract(write_jsonl("in.jsonl", [{"text": text}]), db=db, **server.settings | options)

    return run


def test_of_many_examples_the_similar_are_shown_and_their_values_never_leak(extract, server, monkeypatch):
    monkeypatch.setattr("tabwright.memory.recall.FEW", 5)
    write_dataset("set", train=range(10, 16), test=range(2))
    assert tabwright.memory_add("set") == {"added": 7, "merged": 0, "problems": []}
    server.answer(record={"name": "Playerl", "score": 11})
    extract("Ada scored 11.", schema=SCORES, top_k=2)
    shown = [message["content"] for message in server.requests[0]["messages"]]
    assert sum("Player" in content for content in shown) == 2 * 2
    assert json.loads(shown[-2]) == {"record": {"name": "Playerl", "score": {"quote": "11", "value": 11}}}
    assert query("SELECT name, score FROM record") == [(None, 11)]
    extract("Ada scored 11.", "other.duckdb", schema=record(name=TEXT, score=INTEGER, city=TEXT))
    assert "Player" not in json.dumps(server.requests[0])


def test_an_inferred_schema_is_shared_only_when_added_and_recalled_for_a_like_request_only(extract, server):
    server.answer(things=GAMES, record={"game": [{"name": "Ada"}]})
    extract("Ada won the long chess game today.", ask="all about the game")
    assert list(Path(os.environ["TABWRIGHT_HOME"]).iterdir()) == []
    tabwright.memory_add("tabwright.duckdb")

    extract("Ada won the long chess game again.", "b.duckdb", ask="details of the games")
    prompt = server.requests[0]["messages"][-1]["content"]
    assert "- name" in prompt
    assert "venue" not in prompt
    assert len(tabwright.memory_list()) == 1
    extract("Ada won the long chess game again.", "c.duckdb", ask="all about the weather")
    assert "Templates" not in server.requests[0]["messages"][-1]["content"]


def test_the_template_of_an_earlier_run_is_taken_whole_if_the_model_uses_its_columns(extract, server):
    server.answer(record=reading, things=[thing("game", name="Ben", score="2")])
    extract("Ada scored 1 in the long chess game today.", schema=SCORES)
    tabwright.memory_add("tabwright.duckdb")
    result = extract("Ben scored 2 in the long chess game today.", "b.duckdb", ask="everything")
    assert (result.schema, result.model_calls) == (SCORES, 2)


def test_a_fix_that_worked_is_shown_in_its_own_database_until_its_document_goes(server, word_vectors):
    def sent(lines, **options):
        server.requests.clear()
        source = write_jsonl("in.jsonl", ({"id": name, "text": text} for name, text in lines.items()))
        tabwright.extract(source, schema=SCORES, **server.settings | options)
        return json.dumps(server.requests)

    server.answer(record={"score": 77}, answers=numbered(lambda question: reading(question)["score"]))
    sent({"a": "Ada scored 1."})
    assert "Ada" not in sent({"b": "Ben scored 2."}, db="other.duckdb")
    assert "Ada scored 1." in sent({"a": "Ada scored 1.", "b": "Ben scored 2."})
    assert "Ada" not in sent({"a": "Amy scored 3.", "b": "Ben scored 2."})
    assert "Ben" not in sent({"a": "Amy scored 3.", "c": "Cy scored 4."}, prune=True)
    assert tabwright.memory_list() == []


def test_a_seeded_pattern_is_recalled_by_its_fault_and_field(extract, server):
    assert tabwright.memory_add(ROOT / "memory") == {"added": 4, "merged": 0, "problems": []}
    server.answer(record={"total amount": 77})
    extract("It came to 5.", schema=record(**{"total amount": INTEGER}))
    asked = server.requests[-1]["messages"][-1]["content"]
    assert "digit for digit" in asked
    assert "whole date" not in asked


def test_near_duplicates_merge_unless_their_labels_differ(word_vectors):
    write_dataset("set", train=[1])
    text = "Ada scored one point at the end of a long and very even game, which few people had come out to watch"
    lines = [(text, 1), (f"{text} today", 1), (f"{text} again", 2), ("Ada got 1", 1)]
    write_jsonl("set/train.jsonl", [{"text": text, "record": {"score": score}} for text, score in lines])
    assert tabwright.memory_add("set")["merged"] == 1
    assert tabwright.memory_add("set")["added"] == 0
    assert [entry["seen"] for entry in tabwright.memory_list(kind="example")] == [4, 2, 2]


def test_train_texts_that_the_test_split_has_too_are_not_remembered(word_vectors):
    tabwright.memory_add(write_dataset("set", train=[1, 2], test=[2, 3]))
    assert [entry["text"] for entry in tabwright.memory_list(kind="example")] == ["Playerb scored 1."]


def test_add_list_and_forget():
    write_dataset("set", train=range(3))
    Path("bad.jsonl").write_text('{"fault": "luck", "field": "x"}')
    added = cli("memory", "add", "set", "bad.jsonl")
    assert (added.returncode, added.stdout) == (3, "4 added, 0 merged with a like entry\n")
    assert "bad.jsonl, line 1" in added.stderr
    assert "1 template, 3 examples" in cli("memory", "list").stdout
    assert cli("memory", "forget").returncode == 2
    assert cli("memory", "forget", tabwright.memory_list()[1]["id"]).stdout == "1 forgotten\n"
    assert tabwright.memory_forget(kind="example", source="set") == 2
    assert [entry["kind"] for entry in tabwright.memory_list()] == ["template"]


def test_a_broken_memory_stops_no_run_and_is_left_as_it_is(extract, server):
    file = Path(os.environ["TABWRIGHT_HOME"], "memory.duckdb")
    file.write_text("not a database")
    server.answer(record=reading)
    assert extract("Ada scored 1.", schema=SCORES).done == 1
    assert file.read_text() == "not a database"


@pytest.mark.parametrize("damage", [b"", b"junk" * 999, None])
def test_a_corrupt_or_outgrown_index_is_rebuilt(monkeypatch, damage):
    monkeypatch.setattr(index, "EXACT_UP_TO", 10)
    vectors = np.random.default_rng(0).normal(size=(500, 16)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    file = Path("index/a.hnsw")
    index.Index(vectors[:400], file)
    if damage is not None:
        file.write_bytes(damage)
    graph = index.Index(vectors, file)
    assert [graph.nearest(vector, 1)[0][0] for vector in vectors] == list(range(500))
    assert file.stat().st_size > vectors.nbytes


@pytest.mark.real_model
def test_real_embeddings_find_a_template_from_the_projects_root():
    """From the root, where a package named `datasets` would shadow Hugging Face's."""
    code = """import tabwright
from tabwright.core.settings import load_settings
from tabwright.memory.recall import Recall
tabwright.memory_add(["memory", "datasets/workshops"])
recall = Recall(load_settings(), print)
for text in ["Glass Blowing is a class for beginners at the Forge on 3 May. It costs £70.", "Rain is due on Monday."]:
    print([found["title"] for found in recall.templates("Extract the key information", [text])])"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["['workshop']", "[]"], done.stderr


@pytest.mark.real_model
def test_the_default_embeddings_are_those_of_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    texts = ["A place costs £45, and all materials are included. " * 40, "", "Größe", *map(str, range(40))]
    theirs = SentenceTransformer(DEFAULT_EMBEDDER, device="cpu").encode(texts, normalize_embeddings=True)
    assert np.abs(embed(DEFAULT_EMBEDDER, texts) - theirs).max() < 1e-4
