"""What the other documents say of a document's cells. The model is scripted, and gives no probabilities."""

from contextlib import closing

import pytest
from support import TEXT, query, record, table

import tabwright
from tabwright.core.settings import load_settings
from tabwright.review.decisions import Decision
from tabwright.review.service import ReviewService

pytestmark = pytest.mark.usefixtures("no_prefect")
SCHEMA = record(code=TEXT, port=TEXT, crew=TEXT, goods=table(name=TEXT))
MISREAD, OVERLOOKED, CUT_SHORT, SILENT = "0", "1", "2", "3"


@pytest.fixture
def extract(server):
    def read(question):
        number = question.text.split()[0].removeprefix("K-")
        return {
            "code": "sailed with timber and coal" if number == MISREAD else f"K-{number}",
            "port": None if number == OVERLOOKED or int(number) > 12 else "Bergen",
            "crew": None if number == SILENT else f"{int(number) + 20} men",
            "goods": [{"name": name} for name in ("timber", "coal")[: 1 if number == CUT_SHORT else 2]],
        }

    def text(number):
        return f"K-{number} sailed with timber and coal{' to Bergen' * (number <= 12)}, and {number + 20} men."

    def run(schema=SCHEMA, count=20):
        texts = [{"id": str(number), "text": text(number)} for number in range(count)]
        return tabwright.extract(texts, schema=schema, rounds=0, memory=False, learn=False, **server.settings)

    server.answer(record=read)
    return run


def pointers():
    return query("SELECT document, column_name, row_index, raw FROM _cells WHERE tool = 'collection' ORDER BY 1")


def test_a_value_that_is_unlike_its_column_is_the_least_certain(extract):
    extract()
    [(document, signals)] = query(
        "SELECT document, signals FROM _cells WHERE column_name = 'code' ORDER BY confidence LIMIT 1"
    )
    assert document == MISREAD
    assert '"unusual form":0.95' in signals
    assert '"unusual length":1.72' in signals


def test_the_queue_has_likely_missing_values_and_rows_and_the_tables_do_not(extract):
    extract(count=5)  # These are too few to tell what is usual, so the next run rates them too.
    assert pointers() == []
    result = extract()
    expected = [(OVERLOOKED, "port", 0, "Bergen"), (CUT_SHORT, "name", None, "coal"), (SILENT, "crew", 0, None)]
    assert pointers() == expected
    assert (result.records()[2]["goods"], tabwright.status()["withheld"]) == ([{"name": "timber"}], 0)
    with closing(ReviewService(load_settings())) as review:
        queued = {
            (entry["document"], entry["column"]) for entry in review.listed("queue")["rows"] if not entry["value"]
        }
        assert queued == {place[:2] for place in expected}
        assert review.listed("withheld")["total"] == 0
    extract(SCHEMA | {"properties": SCHEMA["properties"] | {"flag": TEXT}})
    assert pointers() == expected


@pytest.mark.parametrize(("action", "value", "goods"), [("accept", "", []), ("correct", "coal", [{"name": "coal"}])])
def test_a_row_that_may_be_missing_is_added_or_dismissed(extract, action, value, goods):
    result = extract()
    with closing(ReviewService(load_settings())) as review:
        review.decide(Decision(CUT_SHORT, "goods", None, "name", action, value))
    assert result.records()[2]["goods"] == [{"name": "timber"}, *goods]
    assert CUT_SHORT not in [document for document, *_ in pointers()]
