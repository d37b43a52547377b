"""Filling a schema from labels and tables. The scripted model declines every question unless a test says otherwise."""

from datetime import date
from decimal import Decimal

import docx
import pytest
from pages import COLUMNS, ITEMS, bytes_of, filled, grid_at, invoice, pdf, text_at
from pydantic import BaseModel, Field
from support import BOOLEAN, DATE, NUMBER, TEXT, extracted, record, rows, table, values

from tabwright import UsageError
from tabwright.checks.vocabulary import terms
from tabwright.core.json_schema import parse_schema
from tabwright.core.records import record_of
from tabwright.core.rules import parse_rule
from tabwright.readers.schema_file import READY, schema_from

NO_AGENT = {"steps": 0}
LINES = [
    {"description": "Oak plank", "quantity": 4, "unit_price": 12.5, "line_total": 50},
    {"description": "Brass hinge", "quantity": 10, "unit_price": 3, "line_total": 30},
    {"description": "Linseed oil", "quantity": 1, "unit_price": 20, "line_total": 20},
]


def record_from(page, schema, **answers):
    schema = schema_from(schema)
    return record_of(filled(pdf(page) if isinstance(page, list) else page, schema, bench=NO_AGENT, **answers).root)


@pytest.mark.parametrize(("ruled", "turn"), [(True, 0), (False, 0), (True, 90), (False, 180)])
def test_an_invoice_fills_the_ready_schema_whichever_way_it_lies(ruled, turn):
    assert record_from(pdf(invoice(ruled), turn=turn), "invoice") == {
        "invoice_number": "NT-2041",
        "issue_date": "2025-03-14",
        "due_date": "2025-04-13",
        "seller_name": "Norvik Timber Ltd",
        "buyer_name": "Elm Park Joinery",
        "currency": "EUR",
        "net_total": 100,
        "tax_total": 19,
        "gross_total": 119,
        "line_items": LINES,
    }


def test_a_french_order_fills_the_english_schema():
    lines = [["Désignation", "Qté", "Prix unitaire", "Montant HT"], ["Planche", "4", "312,50", "1 250,00"]]
    page = [
        text_at(
            50,
            60,
            "Commande n° BC-88",
            "Date : 03.04.2025",
            "Date de livraison : 17.04.2025",
            "Fournisseur : Bois Fins SARL",
        ),
        grid_at(200, COLUMNS, lines, ruled=True),
        text_at(330, 300, "Total HT : 1 250,00 €", "TVA 20 % : 250,00 €", "Total TTC : 1 500,00 €"),
    ]
    assert record_from(page, "purchase-order") == {
        "order_number": "BC-88",
        "order_date": "2025-04-03",
        "delivery_date": "2025-04-17",
        "supplier_name": "Bois Fins SARL",
        "currency": "EUR",
        "net_total": 1250,
        "tax_total": 250,
        "gross_total": 1500,
        "line_items": [{"description": "Planche", "quantity": 4, "unit_price": 312.5, "line_total": 1250}],
    }


def test_a_till_receipt_has_no_captions_and_no_headings():
    page = [
        text_at(60, 40, "Quay Road Bakery", "3 Quay Road", "Hull HU1 2AA", "Tel 01482 555 0100", "14/03/2025 09:12"),
        text_at(60, 130, "Rye loaf", "Almond bun", "TOTAL", "CASH", "CHANGE"),
        text_at(200, 130, "3.20", "2.10", "5.30", "10.00", "4.70"),
    ]
    assert record_from(page, "receipt") == {
        "merchant": "Quay Road Bakery",
        "address": "3 Quay Road Hull HU1 2AA",
        "date": "2025-03-14",
        "total": 5.3,
        "items": [{"description": "Rye loaf", "line_total": 3.2}, {"description": "Almond bun", "line_total": 2.1}],
    }


def test_a_delivery_note_in_a_word_file():
    file = docx.Document()
    file.add_heading("Delivery note")
    for line in ("Delivery note no.: DN-77", "Your order: PO-1234", "Carrier: Finch Freight"):
        file.add_paragraph(line)
    grid = file.add_table(2, 4)
    for cell, text in zip(
        grid._cells, ["Item no.", "Description", "Ordered", "Delivered", "00417", "Oak plank", "6", "4"], strict=True
    ):
        cell.text = text
    assert record_from(bytes_of(file), "delivery_note") == {
        "delivery_number": "DN-77",
        "order_number": "PO-1234",
        "carrier": "Finch Freight",
        "items": [{"item_number": "00417", "description": "Oak plank", "quantity": 4}],
    }


HEAD = text_at(50, 60, "Certificate No: 7731", "Heat No: H-204", "Chemical composition")
LIMITS = [["Min", "0.10", "0.50"], ["Max", "0.20", "1.60"]]


def test_a_certificate_gives_the_measured_value_and_not_its_limits():
    analysis = [["Element", "C", "Mn"], *LIMITS, ["Actual", "0.18", "1.52"]]
    found = record_from([HEAD, grid_at(110, COLUMNS[:4], analysis, ruled=True)], "certificate")
    assert found["chemical_composition"] == [{"symbol": "C", "value": 0.18}, {"symbol": "Mn", "value": 1.52}]


@pytest.mark.parametrize("label", ["Measured", "H-204"])
def test_rows_of_limits_are_no_records(label):
    page = [HEAD, grid_at(110, COLUMNS[:4], [["", "C %", "Mn %"], *LIMITS, [label, "0.18", "1.52"]], ruled=True)]
    assert record_from(page, record(heats=table(C=NUMBER, Mn=NUMBER))) == {"heats": [{"C": 0.18, "Mn": 1.52}]}
    assert record_from(page, {"analysis": {"C": None, "Mn": None}}) == {"analysis": {"C": "0.18", "Mn": "1.52"}}


def test_records_of_several_lines_are_rebuilt_from_their_headings():
    page = [grid_at(100, COLUMNS, ITEMS[:1])]
    for number, item in enumerate(ITEMS[1:]):
        page += [grid_at(130 + 70 * number, COLUMNS, [item]), text_at(53, 165 + 70 * number, "Batch: 7, rebate: 2.00")]
    page.append(grid_at(340, COLUMNS, [["Total", "15", "", "100.00"]]))
    assert record_from(page, "invoice")["line_items"] == LINES


def test_the_model_maps_headings_once_and_code_copies_1200_rows():
    body = [[f"Ship {number}", str(number)] for number in range(1200)]
    pages = [
        [grid_at(30, [50, 250, 350], [["Alus", "Miehistö"], *body[at : at + 40]], ruled=True)]
        for at in range(0, 1200, 40)
    ]
    asked = []

    def heading(question):
        asked.append(question.prompt)
        return "Alus" if "vessel" in question.prompt else "Miehistö"

    found = rows(filled(pdf(*pages), record(ships=table(vessel=TEXT, crew=NUMBER)), label=heading))
    assert found == [{"vessel": f"Ship {number}", "crew": number} for number in range(1200)]
    assert len(asked) == 2


def test_synonyms_ranges_and_ticked_boxes():
    schema = record(
        berth={**TEXT, "x-synonyms": ["Laituri"]},
        stay_from=DATE,
        stay_to=DATE,
        insured=BOOLEAN,
        hull={"enum": ["Steel", "Wood"]},
    )
    file = docx.Document()
    for line in ("Laituri: North quay", "Stay: 14.03.2025 - 18.03.2025", "☐ Insured", "Hull: ☐ Steel ☒ Wood"):
        file.add_paragraph(line)
    assert values(filled(bytes_of(file), schema).root) == {
        "berth": "North quay",
        "stay_from": date(2025, 3, 14),
        "stay_to": date(2025, 3, 18),
        "insured": False,
        "hull": "Wood",
    }


def test_no_row_is_lost_for_a_missing_figure_or_for_being_called_max():
    crew = [["Name", "Age", "Berth"], ["Max", "31", "4"], ["Ida Moe", "n/a", "#DIV/0!"], ["Total", "31", "4"]]
    found = record_from(
        [grid_at(100, COLUMNS[:4], crew, ruled=True)], record(crew=table(name=TEXT, age=NUMBER, berth=NUMBER))
    )
    assert found == {"crew": [{"name": "Max", "age": 31, "berth": 4}, {"name": "Ida Moe"}]}


def test_numbers_in_groups_and_mail_addresses_stay_whole():
    page = [
        text_at(
            50,
            60,
            "Norvik Timber Ltd",
            "Leeds LS1 4AB",
            "Phone: +44 113 496 0100",
            "Email: sales@example.org",
            "Account no: 1234 5678 90",
        )
    ]
    assert record_from(page, record(phone_number=TEXT, email_address=TEXT, account_number=TEXT)) == {
        "phone_number": "+44 113 496 0100",
        "email_address": "sales@example.org",
        "account_number": "1234 5678 90",
    }


def test_prose_in_a_pdf_is_read_by_the_model():
    page = [text_at(50, 50, "Ada scored 12. Ben scored 9.")]
    reply = [{"name": "Ada", "score": "12"}, {"name": "Ben", "score": "9"}]
    found = rows(filled(pdf(page), record(players=table(name=TEXT, score=NUMBER)), rows=reply))
    assert found == [{"name": "Ada", "score": 12}, {"name": "Ben", "score": 9}]


@pytest.mark.parametrize(
    ("label", "meaning"),
    [
        ("Rechnungs-Nr.", "invoice_number"),
        ("Prezzo unitario", "unitPrice"),
        ("Totaal incl. BTW", "gross total"),
        ("Nettobetrag", "net amount"),
    ],
)
def test_labels_in_other_languages_mean_the_same(label, meaning):
    assert set(terms(label)) == set(terms(meaning))


ADDS_UP = record(total=NUMBER, lines=table(amount=NUMBER)) | {"x-rules": ["total = sum(lines.amount)"]}


def test_a_rule_chooses_among_the_amounts_that_are_labelled_alike():
    page = [text_at(50, 60, "Total: 300.00", "Total this sheet: 100.00"), grid_at(200, COLUMNS, ITEMS, ruled=True)]
    schema = record(total=NUMBER, lines=table(description=TEXT, amount=NUMBER))
    assert record_from(page, schema)["total"] == 300
    assert record_from(page, schema | {"x-rules": ADDS_UP["x-rules"]})["total"] == 100


@pytest.mark.parametrize(("total", "kept"), [("30.00", {"total": 30}), ("35.00", {})])
def test_a_value_that_breaks_a_rule_is_withheld_with_the_reason(total, kept):
    reply = {"total": total, "lines": [{"amount": "10.00"}, {"amount": "20.00"}]}
    result = extracted(f"Oak 10.00\nAsh 20.00\nTotal {total}", ADDS_UP, record=reply)
    assert values(result.root) == kept
    assert [cell.reason for cell in result.root.withheld] == [
        "it breaks the rule total = sum(lines.amount): total is 35.00"
    ] * (not kept)


@pytest.mark.parametrize(
    ("rule", "given", "holds"),
    [
        ("a = b * c", {"a": Decimal("0.33"), "b": 0.111, "c": 3}, True),
        ("a = b * c", {"a": Decimal("0.35"), "b": 0.111, "c": 3}, False),
        ("low <= `a b` <= high", {"low": 1, "a b": 3, "high": 2}, False),
        ("value != spec.max", {"value": 0.2, "spec.max": Decimal("0.20")}, False),
        ("due >= issued", {"due": date(2025, 2, 1), "issued": date(2025, 1, 1)}, True),
        ("n = count(rows.x)", {"n": 2, "rows.x": ["a", "b"]}, True),
        ("a = b + c", {"a": 1, "b": 1}, None),
        ("a = 1 / b", {"a": 1, "b": 0}, None),
    ],
)
def test_rules_are_worked_out(rule, given, holds):
    assert parse_rule(rule).holds(given) is holds


@pytest.mark.parametrize(
    "rule",
    ["total", "total = nothing", "total = sum(total)", "total = open('x')", "total = 2 ** 99", "1 = 1", "total ="],
)
def test_a_bad_rule_is_refused_by_name(rule):
    with pytest.raises(UsageError, match=r"the rule .* cannot be used"):
        parse_schema(ADDS_UP | {"x-rules": [rule]})


def test_a_template_of_nulls_is_a_schema():
    schema = schema_from({"type": None, "parts": [{"name": None, "tests": [{"result": None}]}], "tags": []})
    assert {t.name: [c.name for c in t.columns] for t in schema.tables} == {
        "record": ["type"],
        "parts": ["name"],
        "tests": ["result"],
        "tags": ["value"],
    }


def test_a_pydantic_model_is_a_schema():
    class Line(BaseModel):
        description: str
        amount: Decimal | None

    class Bill(BaseModel):
        issue_date: date = Field(description="Date of the invoice")
        lines: list[Line]

    lines = [{"description": line["description"], "amount": line["line_total"]} for line in LINES]
    assert record_from(invoice(), Bill) == {"issue_date": "2025-03-14", "lines": lines}


def test_an_unknown_schema_name_lists_the_ready_ones():
    with pytest.raises(UsageError, match="certificate, delivery_note, invoice, purchase_order, receipt"):
        schema_from("invoce")
    assert all(schema_from(file.stem).root.children for file in READY.iterdir())
