"""Real models, downloaded on first use: the default one embedded, and a tiny one behind llama.cpp's server."""

import json
from datetime import date
from pathlib import Path

import huggingface_hub
import pytest
import xllamacpp
from pages import pdf, picture, saved, text_at, write
from support import ROOT, TEXT, cli, query, record, unsliced_cells, write_jsonl

import tabwright
from tabwright.checks.source import Source
from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import load_settings
from tabwright.flows.runtime import Reporter, Runtime
from gguf_file import write_gguf
from tabwright.readers.sources import read_file
from tabwright.tools.toolbox import Toolbox

pytestmark = pytest.mark.real_model
TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORKSHOPS = ROOT / "datasets" / "workshops"


@pytest.fixture(scope="module")
def tiny_gguf(tmp_path_factory):
    folder = huggingface_hub.snapshot_download(TINY, allow_patterns=["*.json", "model.safetensors"])
    file = tmp_path_factory.mktemp("model") / "tiny.gguf"
    write_gguf(Path(folder), file)
    return file


def test_the_default_model_extracts_the_sample():
    done = cli("extract", WORKSHOPS / "docs", "--schema", WORKSHOPS / "schema.json", "--json")
    assert json.loads(done.stdout).get("done") == 4, done.stderr
    assert query("SELECT date, places FROM workshop WHERE _document LIKE '%bookbinding.txt'") == [
        (date(2027, 3, 14), 12)
    ]
    assert query("SELECT date, price FROM workshop WHERE _document LIKE '%bicycles.txt'") == [(None, None)]
    assert unsliced_cells() == []


def test_a_gguf_file_runs_embedded(tiny_gguf, tmp_path):
    write_jsonl("in.jsonl", [{"text": "The captain is Ida Moe. <|im_end|>"}])
    result = tabwright.extract("in.jsonl", schema=record(captain=TEXT), model=str(tiny_gguf), cache=tmp_path)
    assert (result.done, result.reply_tokens > 0) == (1, True)
    assert list(tiny_gguf.parent.iterdir()) == [tiny_gguf]


@pytest.mark.parametrize("strategy", ["whole", "narrow"])
def test_a_llama_cpp_server_is_reached_over_http(tiny_gguf, strategy):
    options = xllamacpp.CommonParams()
    options.model.path, options.hostnames, options.port = str(tiny_gguf), ["127.0.0.1"], 0
    options.n_ctx, options.n_predict, options.n_parallel = 2048, 200, 1
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = 2
    llama = xllamacpp.Server(options)
    write_jsonl("in.jsonl", [{"text": "The captain is Ida Moe."}])
    hosted = {"model": "openai/tiny", "base_url": f"{llama.listening_address}/v1", "strategy": strategy}
    result = tabwright.extract("in.jsonl", schema=record(captain=TEXT), **hosted)
    assert (result.done, result.reply_tokens > 0) == (1, True)
    assert query("SELECT column_name FROM _cells LIMIT 1") == [("captain",)]
    assert unsliced_cells() == []


def test_the_vision_model_reads_a_box_of_a_turned_scan(tiny_gguf, tmp_path):
    image = picture(pdf([text_at(20, 30, "Berth 17", "Total 482.60", step=30)]), 3).crop((0, 0, 600, 260))
    path = Path(write("scan.png", saved(image.rotate(90, expand=True)))).absolute()
    with Runtime(load_settings(model=str(tiny_gguf), cache=tmp_path), Reporter()) as runtime:
        runtime.model(with_server=False)
        document = runtime.parsers.opened(read_file(path, "scan.png"))
        source = Source(document.text)
        box = Toolbox(source, parse_schema(record(total=TEXT)).root, runtime.bench(document), lambda column: [])
        assert box.looked(source.numbers[-1].span).text.strip(". ").endswith("482.60")
        assert runtime.model().usage.model_calls == 1
