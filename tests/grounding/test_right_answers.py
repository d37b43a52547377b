"""The model decides what a value is. Code verifies that the document bears it out, and overrules no right reply."""

from datetime import date
from decimal import Decimal

import pytest
from support import BOOLEAN, CONVERTED, DATE, INTEGER, NUMBER, TEXT, extracted, record, rows, table, values

from tabwright.core.profile import ModelProfile
from tabwright.grounding.request import schema_from_request

MONEY = NUMBER | {"format": "money"}
KILOS = NUMBER | {"x-unit": "kg"}
CURRENCY = TEXT | {"description": "ISO 4217 code of the currency"}


def read(quote, value):
    return {"quote": quote, "value": value}


def row_of(text, column, reply, **options):
    return extracted(text, record(field=column), record={"field": reply}, **options).root


def stored(*given, **options):
    return values(row_of(*given, **options)).get("field")


def listed(text, columns, reply, **options):
    return rows(extracted(text, record(rows=columns), record={"rows": reply}, **options))


def test_a_title_that_is_also_a_pronoun_keeps_its_row():
    books = [{"title": "Carrie", "year": 1974}, {"title": "It", "year": 1986, "pages": 1138}]
    columns = table("title", title=TEXT, year=INTEGER, pages=INTEGER)
    assert listed("Carrie, 1974\nIt, 1986, 1138", columns, books) == books


@pytest.mark.parametrize(
    "reply",
    [
        [{"name": "Na", "note": "sodium"}, {"name": "NA", "note": "North America"}],
        [{"name": "Co", "note": "cobalt"}, {"name": "CO", "note": "carbon monoxide"}],
        [{"name": "Marlo", "note": "Mill Lane"}, {"name": "Marlo", "note": "Dock Road"}],
    ],
)
def test_rows_of_one_reply_with_like_keys_all_stand(reply):
    text = "\n".join(f"{row['name']}, {row['note']}" for row in reply)
    assert listed(text, table("name", name=TEXT, note=TEXT), reply) == reply


def test_symbols_that_differ_in_case_stay_apart_across_passages():
    text = f"Co is cobalt. {'Nothing more is said here. ' * 20}CO is a gas."

    def reply(question):
        return {"rows": [{"name": name} for name in ("Co", "CO") if f"{name} is" in question.text]}

    found = extracted(text, record(rows=table("name", name=TEXT)), profile=ModelProfile(passage_size=200), record=reply)
    assert rows(found) == [{"name": "Co"}, {"name": "CO"}]


def test_the_rows_of_a_reply_keep_its_order():
    reply = [{"name": "Cy"}, {"name": "Ada"}, {"name": "Ben"}]
    assert listed("Ada, Ben and Cy came.", table(name=TEXT), reply) == reply


def test_a_row_that_a_reply_repeats_stands_as_often_as_the_document_has_it():
    reply = [{"item": "Tea", "price": 2}] * 3
    assert listed("Tea 2\nTea 2", table(item=TEXT, price=INTEGER), reply) == reply[:2]


def test_none_is_a_value_where_the_document_writes_it():
    assert values(extracted("Allergies: None", record(reactions=TEXT), record={"reactions": "None"}).root) == {
        "reactions": "None"
    }


def test_none_that_the_document_lacks_is_withheld_with_a_reason():
    [cell] = row_of("No entry.", TEXT, "None").withheld
    assert cell.reason == "the document does not say this"


@pytest.mark.parametrize("reply", ["14/03/28", read("14/03/28", "2028-03-14")])
def test_no_word_beside_a_date_chooses_its_century(reply):
    assert stored("Ship to Borneo on 14/03/28", DATE, reply) == date(2028, 3, 14)


@pytest.mark.parametrize(("ahead", "century"), [(5, -100), (28, 0)])
def test_the_model_chooses_the_century_of_a_date_that_it_only_quoted(ahead, century):
    day = date(date.today().year + ahead + century, 8, 23)
    assert stored(f"Day: {day:%d/%m/%y}", DATE, f"{day:%d/%m/%y}", option=str(day)) == day


@pytest.mark.parametrize("reply", [read("T-shirt included", "Yes"), "T-shirt included"])
def test_no_letter_before_a_phrase_denies_it(reply):
    schema = record(shirt_included=BOOLEAN)
    found = extracted("T-shirt included", schema, record={"shirt_included": reply}, option="Yes")
    assert values(found.root) == {"shirt_included": True}


@pytest.mark.parametrize(("written", "kilos"), [("500 Gramm", 0.5), ("500 LBS", 226.796185), ("500 kg", 500)])
def test_a_unit_is_converted_in_any_language_and_case(written, kilos):
    for reply in (written, "500", read(written, 500), read(written, round(kilos, 1))):
        assert stored(f"Net: {written}", KILOS, reply) == kilos


@pytest.mark.parametrize(
    ("written", "reply"), [("500 ml", "500 ml"), ("500 ml", "500"), ("500 ml", read("500 ml", 500)), ("5 Ztr", "5 Ztr")]
)
def test_a_unit_that_cannot_be_converted_is_never_dropped(written, reply):
    row = row_of(f"Net: {written}", KILOS, reply)
    assert row.cells == {}
    assert row.withheld[0].reason == f"{written.split()[1]!r} cannot be converted to kg"


@pytest.mark.parametrize("text", ["ALL SALES FINAL. Pay $ 14.00", "Ohio, USA. Pay $ 12.00"])
def test_a_code_is_the_one_that_the_model_reads_from_a_sign(text):
    cell = row_of(text, CURRENCY, read("$", "USD"), asked_for=CONVERTED).cells["field"]
    assert cell.value == "USD"
    assert cell.span.of(text) == "$"
    assert cell.support == "derived"


def test_two_rows_may_share_one_number():
    reply = [{"name": "Quill", "points": 20}, {"name": "Renn", "points": 20}]
    assert listed("Quill and Renn scored 20 each", table("name", name=TEXT, points=INTEGER), reply) == reply


def test_two_fields_may_share_one_number():
    reply = {"net": "80.00", "gross": "80.00"}
    found = extracted(
        "No tax applies. Amount: 80.00", record(net=MONEY, gross=MONEY), record=reply, answers={"1": "net"}
    )
    assert values(found.root) == {"net": 80, "gross": 80}


@pytest.mark.parametrize(
    ("text", "quote", "day"),
    [
        ("Fair: 3-5 March 2025", "3-5 March 2025", date(2025, 3, 3)),
        ("Fair: 3-5 March 2025", "3-5 March 2025", date(2025, 3, 5)),
        ("Messe: 03.-05.03.2025", "03.-05.03.2025", date(2025, 3, 3)),
        ("Newsletter 2025. We meet on March 4 at noon.", "March 4", date(2025, 3, 4)),
    ],
)
def test_a_date_may_be_any_that_its_words_can_mean(text, quote, day):
    assert stored(text, DATE, read(quote, str(day))) == day
    assert stored(text, DATE, read(quote, str(day.replace(day=9)))) is None
    assert stored(text, DATE, read(quote, str(day.replace(year=2026)))) is None


@pytest.mark.parametrize(("text", "day"), [("Fair: 3-5 March 2025", 3), ("Newsletter 2025. We meet on March 4.", 4)])
def test_a_date_without_a_quote_is_found_where_only_a_part_of_it_is_printed(text, day):
    assert stored(text, DATE, f"2025-03-0{day}") == date(2025, 3, day)


def test_a_model_that_only_quotes_a_day_and_month_is_asked_for_the_year():
    text = "Newsletter 2025, since 1990. We meet on March 4."
    assert stored(text, DATE, "March 4", option="2025-03-04") == date(2025, 3, 4)
    assert stored(text, DATE, "March 4", option="none") is None


def test_lines_that_the_model_twice_takes_for_no_rows_leave_the_document_done():
    items = [{"item": item, "price": price} for item, price in (("Loaf", 3.2), ("Bun", 2.1), ("Tea", 1.5))]
    text = "Loaf 3.20\nBun 2.10\nTea 1.50\nSubtotal 6.80\nTax 0.68\nTotal 7.48"

    def reply(question):
        return {"items": items if "Loaf" in question.text else []}

    found = extracted(text, record(items=table(item=TEXT, price=MONEY)), record=reply)
    assert found.status == "done"
    assert len(rows(found)) == 3


@pytest.mark.parametrize(
    "printed", ["| C | Mn | Si |\n| 0.18 | 1.40 | 0.30 |", "C Mn Si\n0.18 1.40 0.30", "C 0.18\nMn 1.40\nSi 0.30"]
)
def test_rows_cite_their_table_and_not_a_formula_below_it(printed):
    reply = [{"element": "C", "share": 0.18}, {"element": "Mn", "share": 1.4}, {"element": "Si", "share": 0.3}]
    schema = record(rows=table("element", element=TEXT, share=NUMBER))
    found = extracted(f"{printed}\nCEV = C+Mn/6", schema, record={"rows": reply})
    assert rows(found) == reply
    assert [row.spans["element"].start for row in found.root.children] == list(map(printed.index, ("C", "Mn", "Si")))


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ("Titel, Ort und Datum", ["Titel", "Ort", "Datum"]),
        ("titre, lieu et date", ["titre", "lieu", "date"]),
        ("name, vitamin a content", ["name", "vitamin a content"]),
    ],
)
def test_a_request_lists_its_columns_in_its_own_language(asked, names):
    assert list(schema_from_request(asked)["properties"]) == names


HOSE = "| Garden hose | 2 | 20.00 |\n| with reel | | |\n| Rake | 1 | 9.00 |"


@pytest.mark.parametrize("reply", ["Garden hose with reel", "Garden hose … with reel"])
def test_a_copied_value_may_stand_in_pieces(reply):
    cell = row_of(HOSE, TEXT, reply).cells["field"]
    assert cell.value == "Garden hose with reel"
    assert [span.of(HOSE) for span in cell.spans] == ["Garden hose", "with reel"]


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        (HOSE, "with reel Garden hose"),
        (HOSE, "Rake … Garden hose"),
        ("| Ada | Quill |\n| Ben | Voss |", "Ada Voss"),
        ("Fees are not due", "Fees are due"),
    ],
)
def test_words_out_of_order_or_out_of_their_column_are_no_copy(text, reply):
    assert stored(text, TEXT, reply) is None


@pytest.mark.parametrize(
    ("text", "value"), [("Send infor-\nmation now", "information"), ("A well-\nknown firm", "well-known firm")]
)
def test_a_word_that_a_lines_end_breaks_is_stored_whole(text, value):
    assert stored(text, TEXT, value) == value


def test_a_sign_that_the_document_lacks_is_not_dropped_from_a_quote():
    assert stored("Grade: A-", TEXT, "A+") is None


def test_a_converted_name_is_stored_with_its_quote():
    column = TEXT | {"x-mode": "converted"}
    assert stored("Guest: QUILL, Ada", column, read("QUILL, Ada", "Ada Quill")) == "Ada Quill"
    assert stored("Guest: QUILL, Ada", column, read("VOSS, Ben", "Ben Voss")) is None


def test_a_copied_field_is_withheld_though_its_quote_is_there():
    assert stored("Guest: QUILL, Ada", TEXT, read("QUILL, Ada", "Ada Quill")) is None


@pytest.mark.parametrize(("value", "expected"), [("2000-08-09", "2000-08-09"), ("2000-08-19", None)])
def test_a_date_that_a_text_field_asks_for_is_checked_against_its_quote(value, expected):
    column = TEXT | {"description": "When it was signed. Return in YYYY-MM-DD format."}
    assert stored("Dated August 9, 2000", column, read("August 9, 2000", value), asked_for=CONVERTED) == expected


@pytest.mark.parametrize("mode", ["copied", "converted"])
def test_a_number_that_the_quote_cannot_mean_never_passes(mode):
    text = "Total 1,250.00, of which paid 1,250.99"
    assert stored(text, MONEY | {"x-mode": mode}, read("1,250.00", 1250.99)) is None


def test_the_models_reading_chooses_between_a_numbers_meanings():
    text = "Valoración 4.5 de 5. El precio es $2.799"
    assert stored(text, MONEY, read("$2.799", 2799)) == 2799
    assert stored(text, MONEY, read("$2.799", 2799), locale="en_US") == Decimal("2.799")


@pytest.mark.parametrize(
    ("text", "quote", "description", "right", "wrong"),
    [
        ("It made $2.5 billion", "$2.5 billion", "Revenue in millions", 2500, 2.5),
        ("It weighs 500 g", "500 g", "Weight in kilograms", 0.5, 5.5),
        ("Due 5.00. You are in credit.", "5.00", "Negative if in credit", -5, -6),
        ("(In millions)", "In millions", "The scale of the figures", 1_000_000, 1000),
    ],
)
def test_a_converted_number_may_be_in_the_scale_unit_or_sign_that_is_asked_for(text, quote, description, right, wrong):
    column = NUMBER | {"description": description}
    assert stored(text, column, read(quote, right), asked_for=CONVERTED) == right
    assert stored(text, column, read(quote, wrong), asked_for=CONVERTED) is None


def test_a_computed_value_cites_each_of_its_inputs():
    text, column = "Issued 1 March 2026. Payable within 30 days.", DATE | {"x-mode": "computed"}
    cell = row_of(text, column, read(["1 March 2026", "30 days"], "2026-03-31")).cells["field"]
    assert cell.value == date(2026, 3, 31)
    assert [span.of(text) for span in cell.spans] == ["1 March 2026", "30 days"]
    assert (cell.support, cell.method) == ("derived", "computed")
    assert stored(text, column, read(["1 March 2026", "60 days"], "2026-04-30")) is None


def test_a_computed_field_that_the_document_prints_is_quoted():
    assert (
        row_of("Sum: 12.50", MONEY | {"x-mode": "computed"}, read(["12.50"], 12.5)).cells["field"].support == "quoted"
    )
