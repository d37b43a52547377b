"""In Chromium: a person can see, find and keep their place through an hour of reviewing."""

from dataclasses import replace
from pathlib import Path

import pytest
from browsing import click, keys, pick, select_words, settled, show
from playwright.sync_api import expect
from reportlab.pdfgen.canvas import Canvas
from stored import SCHEMA, cell_of, invoice, store
from support import TEXT, Raw, query, read_jsonl, record, table

import tabwright
from tabwright.confidence.signals import attach_signals
from tabwright.core.answer import Answer
from tabwright.core.document import Document
from tabwright.core.extraction import Extraction, Fault, Row
from tabwright.core.json_schema import parse_schema
from tabwright.core.settings import load_settings
from tabwright.readers.parsers import Parsers
from tabwright.readers.sources import read_file
from tabwright.store import database
from tabwright.store.names import resolve_names

PARTS = parse_schema(record(parts=table(code=TEXT, colour=TEXT, size=TEXT)))


def column(page, number=2):
    return page.locator(f"#grid tbody td:nth-child({number})")


def search(page, words):
    page.locator("#search").fill(words)
    settled(page)


def sort_by(page, name):
    page.locator("thead").get_by_role("button", name=name).click()
    settled(page)


def is_in_view(part, pane):
    inner, outer = part.bounding_box(), pane.bounding_box()
    sides = ("x", "width"), ("y", "height")
    return all(outer[at] <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size] for at, size in sides)


@pytest.fixture
def pictured(open_page):
    """The page at a PDF's only row, which is on the second of its pages and has just its code filled."""
    canvas = Canvas("parts.pdf", (600, 800))
    canvas.drawString(40, 750, "List of parts")
    canvas.showPage()
    canvas.drawString(500, 60, "K-17 red")
    canvas.save()
    with Parsers(load_settings()) as parsers:
        opened = parsers.opened(read_file(Path("parts.pdf"), "parts.pdf"))
    root, row = Row(PARTS.root), Row(PARTS.root.children[0])
    row.add(cell_of(opened.text, "code", "K-17"))
    root.children.append(row)
    store((opened, Extraction(root)), schema=PARTS)
    page = open_page()
    show(page, "parts")
    expect(page.locator("figure img")).to_be_visible()
    return page


def test_a_page_can_be_enlarged_with_its_box_in_view_and_stays_so_for_the_next_cell(pictured):
    fitted = pictured.locator("figure img").bounding_box()["width"]
    for _ in range(3):
        pictured.get_by_role("button", name="Zoom in").click()
    assert is_in_view(pictured.locator(".box"), pictured.locator("#source"))
    scrolled = pictured.locator("#source").evaluate("(pane) => [pane.scrollLeft, pane.scrollTop]")
    column(pictured, 3).click()
    expect(pictured.locator(".box")).to_have_count(0)
    assert pictured.locator("figure img").bounding_box()["width"] > 3 * fitted
    assert pictured.locator("#source").evaluate("(pane) => [pane.scrollLeft, pane.scrollTop]") == scrolled


def test_an_empty_cell_shows_the_page_of_its_row(pictured):
    pictured.reload()
    settled(pictured)
    column(pictured, 4).click()
    expect(pictured.locator(".box")).to_have_count(0)
    expect(pictured.locator("figure img")).to_have_attribute("alt", "Page 2 of parts.pdf")


def test_the_page_that_was_turned_to_stays_while_a_row_is_filled_in(pictured):
    keys(pictured, "Alt+Enter")
    pictured.get_by_role("button", name="Page before").click()
    expect(pictured.locator("figure img")).to_have_attribute("alt", "Page 1 of parts.pdf")
    pictured.locator("#scroller").focus()
    keys(pictured, ["M-2"], "Tab", ["blue"], "Tab")
    expect(pictured.locator("#field")).to_contain_text("size")
    expect(pictured.locator("figure img")).to_have_attribute("alt", "Page 1 of parts.pdf")


def test_the_columns_of_a_text_line_up(page):
    text = "iiii  1\nMMMM  2"
    store((Document("d", "d.txt", text), Extraction(Row(SCHEMA.root))))
    show(page, "record")
    column(page).last.click()
    expect(page.locator("#passage")).to_have_text(text)
    left_of = """(at) => {
        const [range, node] = [new Range(), document.querySelector("#passage").lastChild];
        range.setStart(node, at);
        range.setEnd(node, at + 1);
        return range.getBoundingClientRect().left;
    }"""
    assert page.evaluate(left_of, text.index("1")) == pytest.approx(page.evaluate(left_of, text.index("2")), abs=0.5)


def test_the_queue_names_the_row_of_a_cell(open_page):
    text, root, row = "K-17 red", Row(PARTS.root), Row(PARTS.root.children[0])
    row.add(cell_of(text, "code", "K-17"))
    row.add(cell_of(text, "colour", "red"))
    root.children.append(row)
    store((Document("a", "a.txt", text), Extraction(root)), schema=PARTS)
    expect(column(open_page())).to_have_text(["K-17, red", "K-17, red"])


def test_a_removed_row_is_named_in_the_history_and_when_it_is_flagged(page):
    show(page, "lines")
    pick(page, "Rope")
    keys(page, "Control+Delete")
    show(page, "History")
    expect(column(page)).to_have_text(["Rope"])
    store(invoice("a", "Alder", "20.00"))
    show(page, "Flagged")
    expect(column(page)).to_have_text(["Rope"])
    expect(page.locator("#waiting")).to_contain_text("you removed this row. The row was “Rope”.")


def test_a_long_path_shows_its_end_and_stays_in_view(open_page):
    schema = parse_schema(record(**{f"a_rather_long_name_{number}": TEXT for number in range(12)}))
    name = "Accounts payable/2026/Suppliers in the north/March/bill 17.txt"
    store((Document(name, name, "Nothing"), Extraction(Row(schema.root))), schema=schema)
    page = open_page()
    show(page, "record")
    keys(page, *["ArrowRight"] * 11)
    assert page.locator("#scroller").evaluate("(pane) => pane.scrollLeft") > 0
    assert is_in_view(page.locator("td.path"), page.locator("#scroller"))
    cell, words = page.locator("td.path").bounding_box(), page.locator("td.path bdi").bounding_box()
    assert words["x"] < cell["x"] < words["x"] + words["width"] <= cell["x"] + cell["width"]


def test_the_filter_finds_what_a_person_means(page):
    store(invoice("d", "Zürich Rope", "1250.50"), invoice("e", "Elm", "90.00", withheld=True))
    for words, vendors in {
        "zurich": ["Zürich Rope"],
        "birch ": ["Birch"],
        ">1000": ["Zürich Rope"],
        "> 150 <=170": ["Cedar"],
        "170 cedar": ["Cedar"],
        "170 birch": [],
        "is:empty": ["Elm"],
    }.items():
        search(page, words)
        expect(column(page)).to_have_text(vendors)
    search(page, ">1,000")
    expect(page.locator("#message")).to_contain_text("such as >1250.5")


def test_failed_and_withheld_can_be_filtered_and_sorted(page):
    store(*(invoice(f"w{total}", "Dale", total, withheld=True) for total in ("900.00", "1000.00", "80.00")))
    store(*((Document(name, name, ""), Extraction(None, [f"no {name}"])) for name in ("x10", "y1", "x2")))
    show(page, "Failed")
    search(page, "x")
    sort_by(page, "Document")
    expect(column(page, 1)).to_have_text(["x2", "x10"])
    show(page, "Withheld")
    search(page, "total >100")
    sort_by(page, "Value")
    sort_by(page, "Value")
    expect(column(page, 1)).to_have_text(["w1000.00", "w900.00"])


def test_numbers_in_a_text_sort_by_value_and_a_reload_keeps_the_view(page):
    store(invoice("d", "PO-10", "1.00"), invoice("e", "PO-2", "1.00"), invoice("f", "PO-1", "1.00"))
    search(page, "po-")
    sort_by(page, "vendor")
    expect(column(page)).to_have_text(["PO-1", "PO-2", "PO-10"])
    page.reload()
    expect(column(page)).to_have_text(["PO-1", "PO-2", "PO-10"])
    expect(page.locator("#search")).to_have_value("po-")


def test_a_correction_withdraws_the_answer_and_shows_in_its_cells(open_page):
    def ask(question):
        [(total,)] = query("SELECT sum(total) FROM record")
        cell = {"document": "a", "table": "record", "row": 0, "column": "total", "value": "119.00"}
        return Answer(float(total), "number", "SELECT sum(total) FROM record", [cell])

    store(invoice("a", "Acme", "119.00"))
    page = open_page(ask)
    page.locator("#question").fill("How much?")
    page.keyboard.press("Enter")
    expect(page.locator("#value")).to_have_value("119.00")
    expect(page.locator("nav [aria-current]")).to_contain_text("Answer")
    keys(page, ["191"], "Enter")
    expect(column(page, 3)).to_have_text(["191.00"])
    expect(page.locator("#answer")).not_to_contain_text("119")
    page.get_by_role("button", name="Ask again").click()
    expect(page.locator("#answer strong")).to_have_text("191")


def test_a_corrected_name_shows_at_once_in_the_other_rows_that_have_it(open_page):
    schema, text = parse_schema(record(vendor=TEXT | {"x-canonical": True})), "From Acme"
    roots = {name: Row(schema.root) for name in "ab"}
    for root in roots.values():
        root.add(cell_of(text, "vendor", "Acme"))
    store(*((Document(name, name, text), Extraction(root)) for name, root in roots.items()), schema=schema)
    with database.writing(load_settings().db) as connection:
        resolve_names(connection, schema)
    page = open_page()
    show(page, "record")
    keys(page, "ArrowRight", ["Acme Works"], "Enter")
    expect(column(page, 3)).to_have_text(["Acme Works", "Acme Works"])


def test_the_tab_of_another_table_keeps_to_the_document(page):
    pick(page, "Birch")
    keys(page, "Control+d")
    show(page, "lines")
    expect(column(page, 1)).to_have_text(["b"])


def test_an_ambiguous_date_is_stored_as_the_reading_that_is_chosen(open_page):
    schema, text = parse_schema(record(due={"type": "string", "format": "date"})), "Due 03/04/2026"
    root = Row(schema.root)
    root.add(cell_of(text, "due", "03/04/2026").withheld(Fault.WRONG_TYPE, "it has two readings"))
    store((Document("a", "a.txt", text), Extraction(root)), schema=schema)
    page = open_page()
    show(page, "Withheld")
    expect(page.locator("#field")).to_contain_text("choose its reading")
    expect(page.locator("#readings button")).to_have_text(["Store 2026-03-04", "Store 2026-04-03"])
    page.get_by_role("button", name="Store 2026-04-03").click()
    settled(page)
    assert query("SELECT value, raw FROM _cells WHERE producer = 'person'") == [("2026-04-03", "03/04/2026")]


def test_selected_words_around_one_number_give_that_number(page):
    document, extraction = invoice("d", "Dale", "10.00")
    store((Document("d", "d.txt", f"{document.text}\nPrix 29.99 € TTC, ou 2 pour 50.00"), extraction))
    show(page, "record")
    for words, total in (("29.99 € TTC", 29.99), ("2 pour 50.00", 29.99)):
        column(page, 3).last.click()
        settled(page)
        select_words(page, words)
        click(page, "useWords")
        click(page, "save")
        assert query("SELECT total::DOUBLE FROM record WHERE _document = 'd'") == [(total,)]
    expect(page.locator("#message")).to_contain_text("is not a number")


def test_an_added_row_is_exported_only_once_it_has_a_value(page):
    def exported():
        [lines] = tabwright.export(format="jsonl", out="all.jsonl")
        rows = tabwright.export(format="csv", out="tables")[1].read_text().splitlines()[1:]
        return [len(read_jsonl(lines)[0]["record"]["lines"]), len(rows) - 2, tabwright.status()["tables"]["lines"] - 2]

    show(page, "lines")
    keys(page, "Alt+Enter")
    assert exported() == [1, 1, 1]
    keys(page, ["Chain"], "Enter")
    assert exported() == [2, 2, 2]


def test_the_causes_of_failures_are_in_a_readers_words(open_page, server):
    Path("photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(40))
    Path("note.txt").write_text("Acme sent a bill.\nIt was for rope.\nPay soon.")
    server.answer(record=Raw("no record"))
    with pytest.raises(tabwright.TabwrightError):
        tabwright.extract(["photo.png", "note.txt"], schema=record(vendor=TEXT), **server.settings)
    page = open_page()
    show(page, "Failed")
    sort_by(page, "Document")
    expect(page.locator("td.note").first).to_contain_text("lines 1 to 3 of the text: ")
    expect(page.locator("td.note").last).to_have_text("it is damaged or cut short (cannot identify image file)")


def test_doubts_are_sentences_and_an_uncalibrated_confidence_is_no_percentage(open_page):
    document, extraction = invoice("a", "Acme", "119.00", withheld=True)
    extraction.root.cells["vendor"] = replace(extraction.root.cells["vendor"], sureness=0.3)
    store((document, attach_signals(document, extraction)))
    page = open_page()
    page.locator("tbody").get_by_text("total", exact=True).click()
    expect(page.locator("#facts")).to_contain_text(
        "a value was proposed, and failed a check; the model was unsure that the document lacks it"
    )
    expect(page.locator("#facts")).to_contain_text("low, not yet calibrated")
    expect(page.locator("#grid")).not_to_contain_text("%")


def test_an_audit_is_worked_through_by_keyboard_and_shows_what_it_finds(open_page):
    store(*(invoice(f"d{number}", "Acme", "10.00", withheld=number == 0) for number in range(9)))
    page = open_page(audit=5)
    expect(page.locator("nav [aria-current]")).to_have_text("Audit 5")
    keys(page, "Control+Enter", "Delete", "Control+Enter", "Control+Enter")
    expect(page.locator("#complete")).to_be_visible()
    expect(page.locator("#facts")).to_contain_text("lines (")
    keys(page, "Alt+Enter", ["Chain"], "Enter")
    show(page, "Audit")
    page.locator("#complete").click()
    settled(page)
    expect(page.locator("#audit")).to_contain_text("5 of 5 checks made")
    expect(page.locator("#audit")).to_contain_text("with 95% intervals: precision 66.7% (")
    assert query("SELECT lacking FROM _audit WHERE kind = 'document' AND wanted") == [('{"lines": {"item": 1}}',)]
