"""A first run, a run without a network, and a run without the extras."""

import json
import logging
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest
from shops import collection
from support import SCORES, cli, query, reading, unsliced_cells, write_dataset, write_jsonl
from tables import ORDERS, PLANTS

import tabwright
from tabwright.core import extras

BY_MEANING = "What is the average price of the flowers in the Daisy family?"


def test_the_version_is_printed():
    assert cli("--version").stdout == f"{version('tabwright')}\n"


@pytest.fixture
def no_extras(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)


@pytest.mark.parametrize(
    ("extra", "call"),
    [
        ("torch", lambda model: tabwright.eval("set", bertscore=True, **model)),
        ("torch", lambda model: tabwright.learn("set", out="program")),
        ("torch", lambda model: tabwright.memory_add(["set", "copy"], embedder="intfloat/e5-small-v2")),
        ("cluster", lambda model: tabwright.extract("set/test.jsonl", schema=SCORES, cluster="local", **model)),
    ],
)
def test_a_missing_extra_names_its_install_command_before_any_model_call(no_extras, server, extra, call):
    write_dataset("set", test=range(2))
    lines = [{"text": f"{'so ' * at}Ada scored 1.", "record": {"name": "Ada", "score": 1}} for at in range(50)]
    write_jsonl("set/train.jsonl", lines)
    shutil.copytree("set", "copy")
    with pytest.raises(tabwright.UsageError, match=rf"-m pip install 'tabwright\[{extra}\]'"):
        call(server.settings)
    assert server.requests == []


def test_a_long_run_goes_on_where_no_tagger_can_be_trained(no_extras, server, monkeypatch, caplog):
    monkeypatch.setattr("tabwright.extractors.online.TAGGER_SAMPLES", (5,))
    caplog.set_level("INFO", "tabwright")
    # Prefect takes pytest's handler off the root logger when it first starts.
    monkeypatch.setattr(logging.getLogger("tabwright"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("tabwright"), "propagate", False)
    server.answer(record=reading)
    source = collection("in.jsonl", {number: f"Ada scored {number}." for number in range(30)})
    assert tabwright.extract(source, schema=SCORES, learn=True, **server.settings).done == 30
    assert caplog.text.count("tabwright[torch]") == 1


@pytest.mark.real_model
def test_a_download_is_announced_with_its_size_and_only_once(server, tmp_path):
    server.answer(
        plan={"columns": [], "type": "one number"}, code="SELECT avg(price) FROM plants WHERE family = 'Daisy'"
    )
    arguments = [
        "ask",
        BY_MEANING,
        PLANTS,
        PLANTS.parents[1] / "ferries",
        "--strategy",
        "narrow",
        "--json",
        *server.flags,
    ]
    first = cli(*arguments, HF_HUB_CACHE=str(tmp_path / "hub"))
    assert "Downloading Xenova/all-MiniLM-L6-v2 (91 MB) from Hugging Face" in first.stderr
    again = cli(*arguments, HF_HUB_CACHE=str(tmp_path / "hub"), HF_HUB_OFFLINE="1")
    assert (json.loads(again.stdout)["answer"], again.stderr.count("MiniLM")) == (4.9, 0)


@pytest.mark.real_model
def test_offline_a_model_in_a_folder_extracts_and_answers(tiny_model, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub"), "TABWRIGHT_CACHE": str(tmp_path / "cache")}
    Path("a.txt").write_text("The captain is Ida Moe.")
    missing = cli("extract", "a.txt", "--ask", "columns: captain", **offline)
    assert (missing.returncode, "name a folder" in missing.stderr) == (1, True)

    done = cli("extract", "a.txt", "--ask", "columns: captain", "--model", tiny_model, "--json", **offline)
    assert json.loads(done.stdout).get("done") == 1, done.stderr
    assert (query("SELECT column_name FROM _cells LIMIT 1"), unsliced_cells()) == ([("captain",)], [])
    asked = cli("ask", BY_MEANING, PLANTS, ORDERS, "--model", tiny_model, "--votes", 1, "--json", **offline)
    assert (asked.returncode, "answer" in json.loads(asked.stdout)) == (0, True)
