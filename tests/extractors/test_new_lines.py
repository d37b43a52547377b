"""A rule's value beside lines that its samples lacked. The model is scripted, and reads only what it is shown."""

import json
import re
import shutil
from pathlib import Path

import pytest
from shops import ORDER, collection, order, slip
from support import NUMBER, ROOT, TEXT, query, record, write_jsonl

import tabwright

pytestmark = pytest.mark.usefixtures("no_prefect")
INVOICE = record(vendor=TEXT, total=NUMBER)
ODD = {
    "an earlier total": "Vendor: {name}\nTerms\nTotal: {other}\nTotal: {total}",
    "a corrected total": "Vendor: {name}\nTerms\nTotal: {other}\nCorrected total: {total}",
    "a deposit": "Vendor: {name}\nTerms\nTotal: {other} less deposit 11.00 = {total}",
    "a name that wraps": "Vendor: {name}\nHoldings\nTerms\nTotal: {total}",
    "a remark after a name": "Vendor: {name} (not Birch)\nTerms\nTotal: {total}",
}
PLAIN = "Vendor: {name}\nTerms\nTotal: {total}"


def invoice(number, form=PLAIN):
    body = form.format(name=order(number)["buyer"], total=f"{number + 100}.50", other=f"{number + 111}.50")
    return f"Invoice\nNumber {number}\n{body}\nPayable on receipt\nThank you"


def true_record(text):
    vendor = re.search(r"Vendor: (\w+ \w+(\nHoldings)?)", text)
    totals = re.findall(r"(?:otal:|=) ([\d.]+)", text)
    return {"vendor": vendor and " ".join(vendor[1].split()), "total": float(totals[-1]) if totals else None}


@pytest.fixture
def extract(server):
    server.answer(record=lambda question: true_record(question.text))

    def run(texts, **settings):
        source = collection("in.jsonl", texts)
        return tabwright.extract(source, schema=INVOICE, rounds=0, memory=False, **server.settings | settings)

    return run


def wrong_documents():
    stored = query("SELECT text, vendor, total::DOUBLE FROM record JOIN _documents ON id = _document")
    return [text for text, vendor, total in stored if true_record(text) != {"vendor": vendor, "total": total}]


def learn(folder, texts):
    write_jsonl(folder / "train.jsonl", ({"text": text, "record": true_record(text)} for text in texts))
    (folder / "schema.json").write_text(json.dumps(INVOICE))
    tabwright.learn(folder, out=folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("invoices"), map(invoice, range(1000, 1040)))


def odd_invoices(first):
    return {number: invoice(number, form) for number, form in enumerate([*ODD.values()] * 4, first)}


def test_invoices_that_differ_a_little_from_the_earlier_ones_are_read_right(extract):
    plain = {number: invoice(number) for number in range(60)}
    extract(plain)
    extract(plain | odd_invoices(60))
    assert wrong_documents() == []


def test_odd_invoices_among_the_samples_neither_vouch_for_their_lines_nor_cost_the_rules_their_trust(extract):
    forms = [*ODD.values()]
    texts = {number: invoice(number, PLAIN if number % 10 else forms[number // 10 % 5]) for number in range(200)}
    result = extract(texts)
    assert wrong_documents() == []
    assert result.without_model >= 120


@pytest.mark.parametrize("form", ODD.values(), ids=ODD)
def test_a_line_that_changes_a_value_keeps_it_with_the_model(extract, program, form):
    extract({number: invoice(number, form) for number in range(8)}, program=program)
    assert wrong_documents() == []


def test_the_other_fields_of_such_documents_go_back_to_the_rules(extract, program):
    extract({number: invoice(number, ODD["a corrected total"]) for number in range(8)}, program=program)
    makers = query("SELECT column_name, producer, count(*) FROM _cells GROUP BY ALL ORDER BY ALL")
    assert makers == [("total", "model", 8), ("vendor", "model", 1), ("vendor", "rule", 7)]


def test_a_harmless_kind_of_line_goes_to_the_model_once_and_is_remembered(extract, program):
    texts = {number: invoice(number, PLAIN + f"\nClosed until week {number + 20}") for number in range(70)}
    first = extract(dict(list(texts.items())[:60]), program=program, audit=0)
    assert first.model_calls == 1
    assert extract(texts, program=program, audit=0).model_calls == 0
    assert wrong_documents() == []


def test_nothing_is_remembered_of_a_line_without_learning(extract, program):
    texts = {number: invoice(number, PLAIN + "\nClosed in August") for number in range(3)}
    assert extract(texts, program=program, learn=False).model_calls == 3


def test_a_line_that_happens_to_repeat_the_value_is_not_shown_harmless(extract, program):
    no_deposit = "Vendor: {name}\nTerms\nTotal: {total} less deposit 0.00 = {total}"
    extract({1: invoice(1, no_deposit), 2: invoice(2, ODD["a deposit"])}, program=program)
    assert wrong_documents() == []


def test_a_line_that_is_harmless_in_one_place_is_new_in_another(extract, program):
    extract({1: invoice(1, PLAIN + "\nHoldings"), 2: invoice(2, ODD["a name that wraps"])}, program=program)
    assert wrong_documents() == []


def test_one_slip_of_the_model_does_not_make_a_line_harmless(extract, program, server):
    def slipping(question):
        return true_record(question.text) | ({"total": 112.5} if "112.50" in question.text else {})

    server.answer(record=slipping)
    texts = {number: invoice(number, ODD["a corrected total"]) for number in range(8)}
    extract(texts, program=program)
    assert wrong_documents() == [texts[1]]


def test_a_labelled_sample_that_the_rules_misread_does_not_vouch_for_its_line(extract, tmp_path):
    program = learn(tmp_path, [*map(invoice, range(1000, 1080)), invoice(999, ODD["a corrected total"])])
    extract({1: invoice(1, ODD["a corrected total"]), 2: invoice(2)}, program=program)
    assert wrong_documents() == []
    assert query("SELECT DISTINCT producer FROM _cells WHERE document = '2'") == [("rule",)]


@pytest.mark.parametrize("release", ["1", "3"])
def test_a_program_of_an_earlier_release_asks_about_new_lines_too(server, release):
    shutil.unpack_archive(ROOT / "tests" / "formats" / f"{release}.zip", "old")
    server.answer(record=order(5) | {"total": "12.50"})
    source = collection("in.jsonl", {5: slip(5).replace(" EUR", " EUR\nCorrected: 12.50 EUR")})
    result = tabwright.extract(source, schema=ORDER, program="old/program", rounds=0, memory=False, **server.settings)
    assert result.records()[0]["total"] == 12.5


def test_the_lines_of_an_earlier_release_do_not_vouch_for_a_field_that_its_rules_once_misread(server):
    shutil.unpack_archive(ROOT / "tests" / "formats" / "3.zip", "old")
    saved = json.loads(Path("old/program/learned.json").read_text())
    saved["layouts"][0]["trust"][""]["total"]["values"] = [[1, 99, 1]]
    Path("old/program/learned.json").write_text(json.dumps(saved))
    server.answer(record=order(5))
    source = collection("in.jsonl", {5: slip(5)})
    tabwright.extract(source, schema=ORDER, program="old/program", rounds=0, memory=False, **server.settings)
    assert query("SELECT column_name FROM _cells WHERE producer = 'model'") == [("total",)]
