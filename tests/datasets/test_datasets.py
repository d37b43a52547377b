import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from support import BOOLEAN, DATE, NUMBER, ROOT, TEXT, record, table, write_jsonl

from tabwright import UsageError
from tabwright.datasets.examples import Dataset

ORDER = record(due=DATE, paid=BOOLEAN, lines=table("item", item=TEXT, price=NUMBER))
EXPECTED = {"due": "2027-03-14", "paid": True, "lines": [{"item": "007", "price": 1250.5}, {"item": "glue"}]}


@pytest.fixture(autouse=True)
def folder():
    Path("set").mkdir()
    Path("set/schema.json").write_text(json.dumps(ORDER))


def labels(locale=None):
    split = Dataset(Path("set"), locale).split("test")
    return [(e.document.id, e.document.text, e.record) for e in split.examples], split.problems


@pytest.mark.parametrize(
    ("content", "locale"),
    [
        ('id,text,due,paid,item,price,note\na,An order,2027-03-14,yes,007,"1,250.50",x\na,,,,glue,\n', None),
        ("id,text,due,paid,item,price\na,An order,2027-03-14,1,007,１２５０．５\na,,n/a,-,glue,NaN\n", None),
        ("\ufeffMy labels\r\nID;Text;Due;Paid;lines.item;Price\r\na;An order;14.03.2027;TRUE;007;1.250,50 €\r\n"
         "a;An order;;;glue;\r\n;;;;;\r\n", "de_DE"),
    ],
)  # fmt: skip
def test_labels_in_csv(content, locale):
    Path("set/test.csv").write_text(content, newline="")
    assert labels(locale) == ([("a", "An order", EXPECTED)], [])


def test_labels_in_a_workbook_with_a_sheet_for_each_table():
    Path("set/a.txt").write_text("An order")
    book = openpyxl.Workbook()
    for row in [["id", "file", "due", "paid"], ["a", "a.txt", datetime(2027, 3, 14), True]]:
        book.active.append(row)
    sheet = book.create_sheet("lines")
    for row in [["id", "item", "price"], ["a", "007", 1250.5], ["a", "glue"]]:
        sheet.append(row)
    book.save("set/test.xlsx")
    assert labels() == ([("a", "An order", EXPECTED)], [])


def test_values_written_as_text_in_jsonl_are_typed():
    written = {"due": "14 March 2027", "paid": "yes", "lines": [{"item": "007", "price": "1,250.50"}, {"item": "glue"}]}
    write_jsonl("set/test.jsonl", [{"id": "a", "text": "An order", "record": written}])
    assert labels() == ([("a", "An order", EXPECTED)], [])


@pytest.mark.parametrize("name", ["test.csv", "test.jsonl"])
@pytest.mark.parametrize(
    ("other", "locale", "expected"),
    [
        (("28/03/2027", "0,5"), None, ("2027-04-03", 1.234)),
        (("03/28/2027", "0.5"), None, ("2027-03-04", 1234)),
        (("2027-03-28", "5"), "en_GB", ("2027-04-03", 1234)),
        (("2027-03-28", "0.5"), None, "'03/04/2027' in 'due' could be 2027-03-04 or 2027-04-03; set --locale"),
        (("28/03/2027", "5"), None, "'1,234' in 'price' could be 1.234 or 1234; set --locale"),
    ],
)
def test_an_ambiguous_label_is_settled_by_the_others_or_the_locale_or_is_reported(name, other, locale, expected):
    lines = [("03/04/2027", "1,234"), other]
    if name == "test.csv":
        Path("set", name).write_text("text;due;price\n" + "".join(f"x{due};{due};{price}\n" for due, price in lines))
    else:
        write_jsonl(f"set/{name}", ({"Text": "x", "Record": {"due": d, "lines": [{"price": p}]}} for d, p in lines))
    found, problems = labels(locale)
    first = found[0][2]
    assert (problems[0].split(": ", 1)[1] if problems else (first["due"], first["lines"][0]["price"])) == expected


def test_a_quote_that_is_never_closed_swallows_no_labels_in_silence():
    Path("set/test.csv").write_text('text,price\n"One,1\nTwo,2\n')
    with pytest.raises(UsageError, match="line 2 opens a quote"):
        labels()


@pytest.mark.parametrize("cell", ["cheap", "#DIV/0!"])
def test_a_malformed_cell_names_its_line(cell):
    Path("set/test.csv").write_text(f'text,price\n"One\nTwo",1\nThree,{cell}\n')
    found, problems = labels()
    assert len(found) == 1
    assert problems == [f"set/test.csv, line 4: '{cell}' is not one money value, as 'price' needs"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "JSON"),
        ('{"text": "x"}', "record"),
        ('{"record": {}}', "neither"),
        ('{"text": "x", "record": {"dew": 1}}', "no field 'dew'"),
        ('{"text": "x", "record": {"lines": {"item": "a"}}}', "must be a list"),
        ('{"text": "x", "record": {"lines": ["a"]}}', "must be an object"),
        ('{"text": "x", "record": {"due": [1]}}', "one value"),
        ('{"file": "../secret.txt", "record": {}}', "outside"),
        ('{"id": "a", "text": "x", "record": {}}', "twice"),
    ],
)
def test_a_malformed_label_names_its_line_and_spoils_no_other(line, cause):
    Path("set/test.jsonl").write_text('{"id": "a", "text": "Fine", "record": {}}\n\n' + line)
    found, (problem,) = labels()
    assert found == [("a", "Fine", {})]
    assert problem.startswith("set/test.jsonl, line 3: ")
    assert cause in problem


def test_overlap_ignores_case_and_spacing():
    write_jsonl("set/train.jsonl", [{"text": "an  ORDER.", "record": {}}])
    write_jsonl("set/test.jsonl", [{"id": text, "text": text, "record": {}} for text in ("An order", "Another")])
    dataset = Dataset(Path("set"))
    assert dataset.overlap(dataset.split("test").examples, "train") == ["An order"]


def test_a_missing_split_is_a_wrong_call():
    with pytest.raises(UsageError, match=r"no test\.jsonl"):
        labels()


@pytest.mark.parametrize("name", ["workshops", "orders"])
def test_the_samples_are_sound(name):
    split = Dataset(ROOT / "datasets" / name).split("test")
    assert (split.problems, [example.document.error for example in split.examples]) == ([], [None] * 4)
