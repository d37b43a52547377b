"""The default models, downloaded on first use."""

import json
import re
from datetime import date
from pathlib import Path

import pytest
from pages import pdf, picture, saved, text_at, write
from support import ROOT, TEXT, cli, query, record, unsliced_cells

from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import load_settings
from tabwright.grounding.source import Source
from tabwright.llm.vision import DEFAULT_VISION_MODEL
from tabwright.readers.sources import read_file
from tabwright.runs.runtime import Reporter, Runtime
from tabwright.tools.toolbox import Toolbox

pytestmark = pytest.mark.real_model
WORKSHOPS = ROOT / "datasets" / "workshops"


def test_the_default_model_extracts_the_readmes_sample():
    done = cli("extract", WORKSHOPS / "docs", "--schema", WORKSHOPS / "schema.json", "--json")
    assert json.loads(done.stdout).get("done") == 4, done.stderr
    assert query("SELECT date, price, places FROM workshop WHERE _document LIKE '%bookbinding.txt'") == [
        (date(2027, 3, 14), 45, 12)
    ]
    assert query("SELECT date, price FROM workshop WHERE _document LIKE '%bicycles.txt'") == [(None, None)]
    assert unsliced_cells() == []


def test_the_vision_model_reads_a_box_of_a_turned_scan(server):
    image = picture(pdf([text_at(20, 30, "Berth 17", "Total 482.60", step=30)]), 3).crop((0, 0, 600, 260))
    path = Path(write("scan.png", saved(image.rotate(90, expand=True)))).absolute()
    with Runtime(load_settings(vision_model=DEFAULT_VISION_MODEL, **server.settings), Reporter()) as runtime:
        document = runtime.parsers.opened(read_file(path, "scan.png"))
        source = Source(document.text)
        box = Toolbox(source, parse_schema(record(total=TEXT)).root, runtime.resources(document), lambda column: [])
        assert box.looked(source.numbers[-1].span).text.strip(". ").endswith("482.60")
        assert (runtime.model().usage.model_calls, server.requests) == (1, [])


def test_the_default_model_answers_a_question_that_needs_a_join():
    done = cli("ask", "Which supplier has the most orders?", ROOT / "datasets" / "nursery", "--json", "--votes", 1)
    assert json.loads(done.stdout).get("answer") == "Fenwick Growers", done.stderr


def test_the_manuals_notebook_example_quotes_one_field_and_judges_the_other():
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[1]
    exec(example, names := {})
    angry, content = names["tickets"]
    assert "kettle" in angry.product and "lamp" in content.product and angry.frustration > content.frustration
    assert names["frame"]["frustration"].tolist() == [angry.frustration, content.frustration]
