"""Which columns a split's labels cover, and what becomes of the others."""

import json
from pathlib import Path

import pytest
from support import INTEGER, TEXT, record, table

from tabwright.datasets.cells import Labels
from tabwright.datasets.examples import Dataset
from tabwright.datasets.metrics import exact
from tabwright.datasets.summary import scored

SCHEMA = record(
    order_number=TEXT, shipTo=TEXT | {"x-synonyms": ["consignee"]}, lines=table("item", item=TEXT, unit_count=INTEGER)
)
LINES = [{"item": "rope", "unit_count": 2}, {"item": "tar", "unit_count": 3}]
PREDICTED = {"order_number": "A1", "shipTo": "Hull", "lines": LINES}


def score(name, content):
    Path("schema.json").write_text(json.dumps(SCHEMA))
    Path(name).write_text(content)
    dataset = Dataset(Path())
    split = dataset.split("test")
    labels = Labels(dataset.schema, split)
    return scored(*labels.paired(split.examples[0].record, PREDICTED), {"exact": exact}).f1, labels.unscored


@pytest.mark.parametrize(
    "header", ["Order Number,Ship to,Item,Unit count", "ORDER-NUMBER,Consignee,lines.item,Lines: unitCount"]
)
def test_headings_match_whatever_their_case_and_spacing(header):
    assert score("test.csv", f"text,{header}\nx,A1,Hull,rope,2\nx,,,tar,3\n") == (1, [])


@pytest.mark.parametrize(
    ("content", "unscored"),
    [
        ("text,order_number,ship to,remark\nx,A1,,good\n", ["shipTo", "lines.item", "lines.unit_count"]),
        ("text,unit count\nx,3\nx,2\n", ["order_number", "shipTo", "lines.item"]),
    ],
)
def test_a_missing_or_blank_column_of_a_sheet_is_not_scored(content, unscored):
    assert score("test.csv", content) == (1, unscored)


def test_null_and_an_empty_list_are_labels_and_a_key_that_no_record_has_is_none():
    def line(**label):
        return json.dumps({"text": "x", "record": {"order_number": "A1"} | label})

    assert score("test.jsonl", line(lines=LINES)) == (1, ["shipTo"])
    assert score("test.jsonl", line(lines=LINES, shipTo=None)) == (pytest.approx(6 / 7), [])
    assert score("test.jsonl", line(lines=[], shipTo="Hull")) == (0.5, [])
