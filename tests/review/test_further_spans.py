"""A cell's further spans of evidence last as long as its first, and every export has them. The model is scripted."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from reruns import files
from support import INTEGER, NUMBER, TEXT, query, record, table

import tabwright
from tabwright.core.settings import load_settings
from tabwright.review.decisions import Decision, Pointed
from tabwright.review.places import Place
from tabwright.review.service import ReviewService
from tabwright.store import database

ORDER = "| Garden hose | 2 |\n| with reel | |\n| Rake | 1 |\nParcels: 30 by road and 12 by sea."
ITEM, PIECES = "Garden hose with reel", ["Garden hose", "with reel"]
FURTHER = [[ORDER.index("with reel"), ORDER.index("with reel") + len("with reel")]]
DOCUMENT = "in/a.txt"


@pytest.fixture
def read(server, no_prefect):
    files(a=ORDER)

    def extract(fields=None, item=ITEM, **options):
        parcels = {"quote": ["30", "12"], "value": 42}
        server.answer(record={"lines": [{"item": item}], "parcels": parcels, "tool": "Rake"})
        schema = record(**{"lines": table(item=TEXT)} | (fields or {}))
        return tabwright.extract("in", schema=schema, rounds=0, memory=False, **server.settings | options)

    return extract


def reviewing():
    return closing(ReviewService(load_settings()))


def decide(action, value="", seen=ITEM, **more):
    with reviewing() as review:
        review.decide(Decision(DOCUMENT, "lines", 0, "item", action, value, seen, **more))


def edit(sql):
    with database.writing(Path("tabwright.duckdb")) as connection:
        connection.execute(sql)


def cited(column="item", document=DOCUMENT):
    """Return the words of each span of the column's one stored cell."""
    [(text, start, end, further)] = query(
        f"""SELECT text, span_start, span_end, more_spans FROM _cells JOIN _documents ON id = document
            WHERE id = '{document}' AND column_name = '{column}' AND support != 'unsupported'"""
    )
    return [text[first:last] for first, last in [(start, end), *(further or ())]]


def test_an_accepted_value_keeps_its_spans_though_a_later_run_reads_less(read):
    read()
    decide("accept")
    assert cited() == PIECES
    read(item="Garden hose", redo=DOCUMENT)
    assert cited() == PIECES


def test_a_withheld_value_that_is_accepted_keeps_its_spans(read):
    read()
    edit("UPDATE _cells SET support = 'unsupported', fault = 'conflict'; UPDATE lines SET item = NULL")
    decide("accept", seen=None)
    assert cited() == PIECES


def test_a_decision_that_is_applied_again_finds_each_span_in_the_changed_text(read):
    read()
    decide("accept")
    files(a=f"Second copy\n{ORDER}")
    read(item="Garden hose")
    with reviewing() as review:
        [waiting] = review.listed("flagged")["rows"]
        review.decide(Decision(DOCUMENT, action="reapply", earlier=waiting["id"]))
    assert cited() == PIECES


def test_a_correction_cites_only_the_words_that_are_pointed_at(read):
    read()
    decide("correct", "Rake", pointed=Pointed(ORDER.index("Rake"), "Rake"))
    assert cited() == ["Rake"]


@pytest.mark.parametrize("action", ["accept", "correct", "clear", "remove_row"])
def test_an_undo_brings_the_spans_back(read, action):
    read()
    decide(action, "Spade")
    with reviewing() as review:
        review.undo()
    assert cited() == PIECES


def test_a_copy_of_the_file_gets_an_accepted_value_with_its_spans(read):
    read()
    decide("accept")
    files(b=ORDER)
    read(item="Garden hose")
    assert cited(document="in/b.txt") == PIECES


def test_the_spans_stay_when_a_column_is_added_or_retyped(read):
    computed = {"x-mode": "computed"}
    read({"parcels": INTEGER | computed})
    read({"parcels": INTEGER | computed, "tool": TEXT})
    assert cited() == PIECES
    assert read({"parcels": NUMBER | computed, "tool": TEXT}).model_calls == 0
    assert cited("parcels") == ["30", "12"]


def test_a_canonical_name_cites_all_the_spans_of_its_spelling(read):
    read({"lines": table(item=TEXT | {"x-canonical": True})})
    assert cited("item_canonical") == PIECES


def test_spans_that_overlap_or_are_out_of_order_are_marked_once_each(read):
    read()
    edit("UPDATE _cells SET span_start = 22, span_end = 31, more_spans = [[9, 13], [2, 11]]")
    with reviewing() as review:
        passage = review.details(Place(DOCUMENT, "lines", 0, "item"))["passage"]
    assert passage[1::2] == PIECES
    assert "".join(passage) == ORDER


def test_every_export_with_evidence_has_the_further_spans(read):
    assert read().to_pandas("_cells")["more_spans"].tolist() == [FURTHER]
    for form in ("csv", "parquet"):
        tabwright.export(format=form, out=form, evidence=True)
    with Path("csv/_cells.csv").open(encoding="utf-8") as file:
        assert [json.loads(row["more_spans"]) for row in csv.DictReader(file)] == [FURTHER]
    assert pyarrow.parquet.read_table("parquet/_cells.parquet")["more_spans"].to_pylist() == [FURTHER]

    tabwright.export(format="xlsx", out="book.xlsx", evidence=True)
    header, row = openpyxl.load_workbook("book.xlsx")["_cells"].values
    assert json.loads(row[header.index("more_spans")]) == FURTHER

    tabwright.export(to="sqlite:///copy.db", evidence=True)
    with closing(sqlite3.connect("copy.db")) as copy:
        assert [json.loads(spans) for (spans,) in copy.execute("SELECT more_spans FROM _cells")] == [FURTHER]
    tabwright.export(to="lake/", evidence=True)
    copied = pyarrow.parquet.read_table(sorted(map(str, Path("lake/_cells").glob("*.parquet"))))
    assert list(map(json.loads, copied["more_spans"].to_pylist())) == [FURTHER]
