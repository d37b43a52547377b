import csv
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow.parquet
import pytest
from support import BOOLEAN, DATE, INTEGER, NUMBER, TEXT, query, read_jsonl, record, table, write_jsonl

import tabwright

pytestmark = pytest.mark.usefixtures("no_prefect")
AWKWARD = {"2024 total": "5", "a.b": "dot", "select": "=SUM(A1)", "Name": "Ada", "name": "Ben", 'Total "EUR")': "x"}
INVOICE = record(
    seller=record(name=TEXT),
    due=DATE,
    paid=BOOLEAN,
    lines=table(item=TEXT, price=NUMBER, parts=table(count=INTEGER)),
    tags={"type": "array", "items": TEXT},
) | {"title": "invoice"}


@pytest.fixture
def awkward(server):
    server.answer(record=AWKWARD)
    write_jsonl("in.jsonl", [{"id": "d", "text": " ".join(AWKWARD.values())}])
    schema = record(**dict.fromkeys([*AWKWARD, "Total (EUR)"], TEXT)) | {"title": "../out"}
    return tabwright.extract("in.jsonl", schema=schema, **server.settings)


def test_every_export_keeps_the_users_names_and_runs_no_formula(awkward, tmp_path):
    expected = AWKWARD | {"Total (EUR)": None}
    files = {form: tabwright.export(format=form, out=f"out/{form}")[0] for form in ("parquet", "csv", "jsonl")}
    assert all(file.resolve().is_relative_to(tmp_path / "out") for file in files.values())
    assert read_jsonl(files["jsonl"])[0]["record"] == expected
    assert pyarrow.parquet.read_table(files["parquet"]).to_pylist() == [expected | {"_document": "d", "_row": 0}]
    assert list(awkward.to_pandas().columns)[:-2] == list(expected)
    (line,) = csv.DictReader(files["csv"].read_text().splitlines())
    assert list(line)[:-2] == list(expected)
    assert line["select"] == "'=SUM(A1)"
    header, cells = openpyxl.load_workbook(tabwright.export(format="xlsx", out="out.xlsx")[0]).active.rows
    assert {name.value: cell.value for name, cell in zip(header[:-2], cells, strict=False)} == expected
    assert cells[2].data_type == "s"


@pytest.mark.parametrize(
    "title", ["/etc/x", "..", "-rf", "CON", "com1", "a\nb\0", "𝒜" * 100, "it's [a]: b?", "History"], ids=range(9)
)
def test_a_tables_name_makes_a_plain_file_and_sheet_name(server, tmp_path, title):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "{=A1}", "http://a.example", "<r><t>x</t></r>"]
    server.answer(record={"value": texts})
    write_jsonl("in.jsonl", [{"id": "=B2", "text": " and ".join(texts)}])
    schema = record(cell=TEXT, value={"type": "array", "items": TEXT}) | {"title": title}
    tabwright.extract("in.jsonl", schema=schema, rounds=0, **server.settings)
    first, listed = tabwright.export(format="csv", out="out")
    assert first.resolve().parent == tmp_path / "out"
    assert first.name.isprintable() and first.name[0] not in ".-" and first.stem.lower() not in ("con", "com1")
    cells = [cell for line in csv.reader(listed.read_text().splitlines()) for cell in line]
    assert "'=1+1" in cells and [cell for cell in cells if cell[0] in "=+-@"] == []
    book = openpyxl.load_workbook(tabwright.export(format="xlsx", out="out.xlsx", evidence=True)[0])
    assert [cell.value for cell in book["value"]["A"][1:]] == texts
    assert not any(cell.data_type == "f" or cell.hyperlink for sheet in book for row in sheet for cell in row)


def test_a_nested_record_is_typed_and_comes_back_whole(server):
    reply = {
        "seller.name": "Acme",
        "due": "3 May 2027",
        "paid": {"quote": "Settled", "value": "Yes"},
        "lines": [{"item": "nails", "price": "0.10", "parts": [{"count": 7}]}, {"item": "glue"}],
        "tags": ["urgent"],
    }
    server.answer(record=reply)
    text = "Acme, urgent, by 3 May 2027. Settled. nails 0.10 in 7 bags; glue."
    write_jsonl("in.jsonl", [{"id": "d", "text": text}, {"id": "blank", "text": ""}])
    tabwright.extract("in.jsonl", schema=INVOICE, **server.settings)
    assert query("SELECT due, paid FROM invoice") == [(date(2027, 5, 3), True)]
    assert query("SELECT price, count FROM lines JOIN parts ON parts._parent_row = lines._row") == [(Decimal("0.1"), 7)]

    good, blank = read_jsonl(tabwright.export(format="jsonl", out="out.jsonl")[0])
    assert good["record"] == {
        "seller": {"name": "Acme"},
        "due": "2027-05-03",
        "paid": True,
        "lines": [
            {"item": "nails", "price": 0.1, "parts": [{"count": 7}]},
            {"item": "glue", "price": None, "parts": []},
        ],
        "tags": ["urgent"],
    }
    assert (blank["status"], blank["record"]) == ("failed", None)
    book = openpyxl.load_workbook(tabwright.export(format="xlsx", out="out.xlsx", evidence=True)[0])
    assert book.sheetnames == ["invoice", "lines", "parts", "tags", "_documents", "_cells"]
    assert book["invoice"]["B2"].value == datetime(2027, 5, 3)


def test_an_export_never_overwrites_the_database(awkward):
    with pytest.raises(tabwright.UsageError, match="overwrite"):
        tabwright.export(format="jsonl", out=awkward.db)
