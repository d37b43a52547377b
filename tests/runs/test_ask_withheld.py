"""An answer says which values of the columns that it read were withheld."""

import json
from pathlib import Path

import pandas
import pytest
from reruns import correct
from support import NUMBER, TEXT, record, table, write_jsonl
from typer.testing import CliRunner

import tabwright
from tabwright.cli.main import app

pytestmark = pytest.mark.usefixtures("no_prefect")
AT_MOST_300 = NUMBER | {"maximum": 300}
SCHEMA = record(vendor=TEXT, total=AT_MOST_300, fees=table(fee=AT_MOST_300))
REPLIES = {
    "Elm, 30 in all. Fee 2.": {"vendor": "Elm", "total": "30", "fees": [{"fee": "2"}]},
    "Oak, 308 in all.": {"vendor": "Oak", "total": "308", "fees": []},
    "Ash, 7 in all. Fee 400.": {"vendor": "Ash", "total": "7", "fees": [{"fee": "400"}]},
    "Yew, no sum.": {"vendor": "Yew", "total": None, "fees": []},
}
QUESTION, TOTAL = "What would you like to know?", "SELECT sum(total) FROM record"


@pytest.fixture(autouse=True)
def extracted(server, monkeypatch):
    monkeypatch.setattr("tabwright.questions.asking.remembering", lambda model: None)
    server.answer(record=lambda question: REPLIES[question.text.strip()])
    source = write_jsonl("in.jsonl", [{"id": text[:3].lower(), "text": text} for text in REPLIES])
    tabwright.extract(source, schema=SCHEMA, rounds=0, memory=False, **server.settings)


def coding(server, code, kind="table"):
    server.answer(plan={"lacking": None, "columns": [], "type": kind}, code=code, corrected_code=code)


def asked(server, code, **settings):
    coding(server, code)
    return tabwright.ask(QUESTION, memory=False, **server.settings | settings)


def test_a_sum_names_the_value_that_it_lacks_until_a_person_settles_it(server):
    answer = asked(server, TOTAL)
    assert answer.answer == 37
    assert answer.notes == ["1 value of record.total was withheld and is not in this answer: '308' in oak"]
    [cell] = answer.withheld
    assert (cell["document"], cell["column"], cell["value"]) == ("oak", "total", "308")
    assert "300" in cell["reason"]
    correct("oak", "total", "208")
    answer = asked(server, TOTAL)
    assert answer.answer == 245
    assert answer.notes == []


@pytest.mark.parametrize(
    ("code", "engine", "values"),
    [
        ("SELECT vendor FROM record WHERE total > 10", "sql", ["308"]),
        ("SELECT sum(total) FROM record WHERE vendor = 'Oak'", "sql", ["308"]),
        ("SELECT * FROM record", "sql", ["308"]),
        ("SELECT count(*) FROM fees", "sql", ["400"]),
        ("SELECT vendor, count(*) AS n FROM record GROUP BY vendor", "sql", []),
        ("SELECT count(*) FROM record", "sql", []),
        ("answer = tables['record']['total'].sum()", "pandas", ["308"]),
    ],
)
def test_only_the_columns_that_are_read_count(server, code, engine, values):
    assert [cell["value"] for cell in asked(server, code, engine=engine).withheld] == values


def test_a_note_counts_all_withheld_values_and_names_the_first(server):
    source = write_jsonl("more.jsonl", [{"id": f"p{at}", "text": f"Pine, 50{at} in all."} for at in range(6)])
    server.answer(record=lambda question: {"vendor": "Pine", "total": question.text.split()[1], "fees": []})
    tabwright.extract(source, schema=SCHEMA, rounds=0, memory=False, **server.settings)
    answer = asked(server, TOTAL)
    assert answer.notes[0].startswith("7 values of record.total were withheld")
    assert answer.notes[0].endswith("'503' in p3, and 2 more")
    assert len(answer.withheld) == 7


def test_the_command_its_workbook_and_its_chart_say_so(server):
    coding(server, "SELECT vendor, sum(total) AS total FROM record GROUP BY vendor")
    flags = ["--json", "--out", "a.xlsx", "--chart", "a.svg", *server.flags]
    done = CliRunner().invoke(app, ["ask", QUESTION, *flags])
    assert "1 value of record.total was withheld" in done.stderr
    assert json.loads(done.stdout)["withheld"][0]["value"] == "308"
    assert pandas.read_excel("a.xlsx", "withheld")["document"].tolist() == ["oak"]
    assert "1 withheld value of total is not in this chart" in Path("a.svg").read_text()
