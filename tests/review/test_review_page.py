"""In Chromium: no typed value is lost or lands in another cell. The databases are written without a run."""

from dataclasses import replace
from pathlib import Path

import pytest
from browsing import click, keys, pick, select_words, settled, show
from playwright.sync_api import expect
from reportlab.pdfgen.canvas import Canvas
from stored import SCHEMA, invoice, store
from support import query

import tabwright
from tabwright.core.document import Document
from tabwright.core.extraction import Extraction, Row
from tabwright.core.settings import load_settings
from tabwright.core.span import Span
from tabwright.readers.parsers import Parsers
from tabwright.readers.sources import read_file


def with_more_text(result, more):
    document, extraction = result
    return Document(document.id, document.source, f"{document.text}\n{more}"), extraction


def totals():
    return [float(total) for (total,) in query("SELECT total FROM record ORDER BY _document")]


def by_hand():
    return query("SELECT document, column_name, value, raw FROM _cells WHERE producer = 'person' ORDER BY ALL")


@pytest.mark.parametrize(
    "leave",
    [
        lambda page: click(page, "accept"),
        lambda page: click(page, "save"),
        lambda page: pick(page, "Birch"),
        lambda page: show(page, "Withheld"),
        lambda page: click(page, "acceptDocument"),
        lambda page: page.locator("#search").fill("cedar"),
    ],
    ids=["accept", "save", "another cell", "another list", "accept document", "filter"],
)
def test_a_typed_value_is_stored_however_the_cell_is_left(page, leave):
    pick(page, "119.00")
    click(page, "edit")
    page.keyboard.type("191.00")
    leave(page)
    settled(page)
    assert totals() == [191, 150, 170]
    assert {document for document, *_ in by_hand()} == {"a"}


def test_typing_over_a_cell_runs_no_command_and_escape_gives_it_up(page):
    show(page, "lines")
    pick(page, "Rope")
    keys(page, ["Box of nails"], "Enter", "ArrowDown", ["axes, nuts/bolts?"], "Enter", "ArrowDown", ["x"], "Escape")
    assert query("SELECT item FROM lines ORDER BY _document") == [("Box of nails",), ("axes, nuts/bolts?",), ("Rope",)]
    expect(page.locator("#value")).to_have_value("Rope")


def test_in_a_sorted_table_the_next_edit_lands_where_the_eye_is(page):
    page.locator("thead").get_by_role("button", name="total").click()
    pick(page, "119.00")
    keys(page, ["191"], "Enter", "ArrowLeft", ["Alder"], "Enter", "ArrowDown", ["Beech"], "Enter")
    assert query("SELECT vendor FROM record ORDER BY _document") == [("Alder",), ("Beech",), ("Cedar",)]
    keys(page, "Control+z")
    expect(page.locator("td[aria-selected]")).to_have_text("Birch")


def test_a_click_in_the_queue_selects_its_row_though_saving_shortens_the_list(page):
    show(page, "Queue")
    pick(page, "Acme")
    page.keyboard.type("Alder")
    pick(page, "Cedar")
    keys(page, ["Cherry"], "Enter")
    assert query("SELECT vendor FROM record ORDER BY _document") == [("Alder",), ("Birch",), ("Cherry",)]


def test_a_refused_value_stays_on_the_page_and_its_cell_cannot_be_accepted(page):
    pick(page, "119.00")
    keys(page, ["19l"], "Enter")
    expect(page.locator("#value")).to_have_value("19l")
    expect(page.locator("#message")).to_contain_text("is not a number")
    pick(page, "150.00")
    expect(page.locator("#unsaved")).to_contain_text("19l for total of a")
    keys(page, ["151"], "Enter", "ArrowUp", "Control+Enter", "Control+Shift+Enter")
    assert by_hand() == [("b", "total", "151.00", None)]
    page.locator("#unsaved").get_by_role("button", name="Edit").click()
    settled(page)
    keys(page, "End", "Backspace", ["1"], "Enter")
    assert totals() == [191, 151, 170]
    expect(page.locator("#unsaved")).to_be_hidden()


def test_a_value_typed_over_a_reading_that_a_run_replaced_is_kept_and_not_stored(page):
    pick(page, "119.00")
    keys(page, ["191"])
    store(invoice("a", "Other", "119.00"))
    keys(page, "Enter")
    assert by_hand() == []
    expect(page.locator("#value")).to_have_value("191")
    expect(page.locator("#source")).to_contain_text("Other")


def test_leaving_the_page_over_a_typed_value_asks_first(page):
    pick(page, "Acme")
    keys(page, ["Alder"])
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.evaluate("location.reload()")
    keys(page, "End")
    assert (asked, page.locator("#value").input_value()) == (["beforeunload"], "Alder")


def test_accepting_a_withheld_value_stores_it_also_if_its_row_was_dropped(page):
    store(invoice("a", "Acme", "119.00", withheld=True))
    show(page, "Withheld")
    expect(page.locator("#value")).to_have_value("119.00")
    click(page, "accept")
    expect(page.locator("#value")).to_have_value("Rope")
    click(page, "accept")
    assert by_hand() == [("a", "item", "Rope", "Rope"), ("a", "total", "119.00", "119.00")]
    assert (totals(), query("SELECT count(*) FROM lines")) == ([119, 150, 170], [(3,)])
    expect(page.locator("tbody tr")).to_have_count(0)


def test_each_span_of_a_value_is_marked_and_words_after_them_can_be_cited(page):
    document, extraction = invoice("a", "Acme", "119.00")
    start, cells = document.text.index("Rope"), extraction.root.cells
    cells["vendor"] = replace(cells["vendor"], value="Acme Rope", more_spans=(Span(start, start + len("Rope")),))
    store((document, extraction))
    show(page, SCHEMA.root.name)
    pick(page, "Acme Rope")
    expect(page.locator("#passage mark")).to_have_text(["Acme", "Rope"])
    expect(page.locator("#facts")).to_contain_text("“Acme”, “Rope”")
    select_words(page, "Harbour Bank")
    click(page, "useWords")
    click(page, "save")
    expect(page.locator("#passage mark")).to_have_text(["Harbour Bank"])


def test_a_value_has_the_span_that_is_pointed_at_or_none(page):
    pick(page, "119.00")
    keys(page, ["1"], "Enter")
    assert by_hand() == [("a", "total", "1.00", None)]
    # Drags over the second "Harbour", which follows an emoji.
    box = page.evaluate(
        """() => {
            const node = document.querySelector("#passage").lastChild, range = new Range();
            const at = node.data.lastIndexOf("Harbour");
            range.setStart(node, at);
            range.setEnd(node, at + 7);
            return range.getBoundingClientRect().toJSON();
        }"""
    )
    keys(page, "ArrowLeft")
    page.mouse.move(box["left"] + 1, box["top"] + 5)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, box["top"] + 5, steps=3)
    page.mouse.up()
    click(page, "useWords")
    click(page, "save")
    [(start, text)] = query(
        "SELECT span_start, text FROM _cells JOIN _documents ON id = document WHERE value = 'Harbour'"
    )
    assert start == text.rindex("Harbour")


@pytest.mark.parametrize(("button", "vendor"), [("Apply it again", "Alder"), ("Keep the new reading", "Other")])
def test_a_decision_on_a_changed_document_heads_the_queue_until_it_is_settled(page, button, vendor):
    pick(page, "Acme")
    keys(page, ["Alder"], "Enter")
    store(invoice("a", "Other", "20.00"))
    show(page, "Queue")
    expect(page.locator("#value")).to_have_value("Other")
    expect(page.locator("#waiting")).to_contain_text("corrected this cell to “Alder”")
    page.get_by_role("button", name=button).click()
    settled(page)
    assert query("SELECT vendor FROM record WHERE _document = 'a'") == [(vendor,)]
    expect(page.locator("nav")).to_contain_text("Flagged 0")


def test_the_filter_searches_what_is_shown_and_text_sorts_as_in_a_dictionary(page):
    store(invoice("d", "Älv", "62.50"), invoice("e", "beech", "500.00"))
    page.locator("#search").fill("500")
    settled(page)
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(["beech"])
    page.locator("#search").fill("")
    page.locator("thead").get_by_role("button", name="vendor").click()
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(["Acme", "Älv", "beech", "Birch", "Cedar"])


def test_undo_names_its_cell_and_a_restored_row_keeps_its_place_in_the_export(page):
    pick(page, "Acme")
    keys(page, ["Alder"], "Enter", "Control+z")
    expect(page.locator("#message")).to_have_text("Undid the last decision on vendor in a.")
    show(page, "lines")
    pick(page, "Rope")
    keys(page, "Control+Delete", "Control+z")
    expect(page.locator("#message")).to_contain_text("row 1 of lines in a")
    lines = tabwright.export(format="csv", out="tables")[1].read_text().splitlines()
    assert [line.split(",")[1] for line in lines[1:]] == ["a", "b", "c"]


def test_an_empty_cell_is_filled_by_dragging_over_the_picture_and_the_keys_go_on(page):
    canvas = Canvas("scan.pdf", (400, 200))
    canvas.drawString(40, 150, "Sold by")
    canvas.drawString(200, 150, "Oak Works")
    canvas.drawString(40, 100, "Thank you")
    canvas.save()
    with Parsers(load_settings()) as parsers:
        opened = parsers.opened(read_file(Path("scan.pdf"), "scan.pdf"))
    store((opened, Extraction(Row(SCHEMA.root))))
    show(page, SCHEMA.root.name)
    page.locator("tbody tr").last.locator("td").nth(1).click()
    expect(page.locator("figure img")).to_be_visible()
    frame = page.locator("figure").bounding_box()
    page.mouse.move(frame["x"] + 0.48 * frame["width"], frame["y"] + 0.18 * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + 0.7 * frame["width"], frame["y"] + 0.28 * frame["height"], steps=2)
    page.mouse.up()
    expect(page.locator("#words")).to_have_text("Oak Works")
    click(page, "useWords")
    click(page, "save")
    assert by_hand() == [("scan.pdf", "vendor", "Oak Works", "Oak Works")]
    [(number, box)] = query("SELECT page, box FROM _cells WHERE producer = 'person'")
    assert number == 1
    assert box == pytest.approx([0.5, 0.2, 0.65, 0.26], abs=0.03)
    store((opened, Extraction(Row(SCHEMA.root))))
    assert query("SELECT page, box FROM _cells WHERE producer = 'person'") == [(number, box)]
    page.locator("#source").focus()
    keys(page, "ArrowUp")
    expect(page.locator("td[aria-selected]")).to_have_text("Cedar")


@pytest.mark.parametrize(("name", "found"), [("Queue", "Cedar"), ("Withheld", "180.00")])
def test_a_word_after_ctrl_f_filters_a_list_and_is_saved_nowhere(page, name, found):
    store(invoice("d", "Dale", "180.00", withheld=True))
    show(page, name)
    keys(page, "Control+f", [found.lower()], "Enter")
    assert by_hand() == []
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("#value")).to_have_value(found)


def test_tab_and_the_arrows_save_a_typed_value_and_move_on(page):
    pick(page, "Acme")
    keys(page, ["Alder"], "Tab", ["6"], "ArrowDown", ["3"], "ArrowLeft", ["Beech"], "Tab", "Tab", ["Cherry"])
    keys(page, "ArrowRight", ["9"], "Shift+Tab", "Shift+Tab", "ArrowUp", ["7"], "ArrowUp")
    assert query("SELECT vendor, total FROM record ORDER BY _document") == [("Alder", 7), ("Beech", 3), ("Cherry", 9)]


def test_left_and_right_move_the_caret_in_a_value_that_was_opened_for_editing(page):
    pick(page, "Acme")
    keys(page, "Enter")
    keys(page, "End", "ArrowLeft", ["m"], "ArrowRight", ["s"], "Enter", "Enter", "Tab", ["6"], "Enter")
    assert query("SELECT vendor, total FROM record WHERE _document = 'a'") == [("Acmmes", 6)]


def test_moving_down_the_queue_from_a_typed_value_skips_no_cell(page):
    show(page, "Queue")
    pick(page, "Acme")
    keys(page, ["Alder"], "ArrowDown", ["6"], "Tab", ["Tar"], "Enter")
    assert by_hand() == [("a", "item", "Tar", None), ("a", "total", "6.00", None), ("a", "vendor", "Alder", None)]


def test_escape_lets_tab_leave_the_cells(page):
    pick(page, "Acme")
    keys(page, "Escape", "Shift+Tab")
    expect(page.locator("#scroller")).not_to_be_focused()


def test_a_selected_or_typed_number_is_read_as_those_of_its_document(page):
    german = "Rechnung: Diesel zu 1,659 je Liter, 1.500 Liter, zusammen 2.488,50 €"
    store(with_more_text(invoice("a", "Acme", "119"), german))
    show(page, SCHEMA.root.name)
    pick(page, "119.00")
    for words, value in (("1.500", 1500), ("1,659", 1.659)):
        select_words(page, words)
        click(page, "useWords")
        click(page, "save")
        assert query("SELECT total::DOUBLE FROM record WHERE _document = 'a'") == [(value,)]
    # The page itself now shows a point before three decimals, so a typed one could mean either.
    keys(page, ["1.658"], "Enter")
    expect(page.locator("#message")).to_contain_text("two ways")
    keys(page, "Escape", ["2"], "Enter", ["2.500"], "Enter")
    pick(page, "150.00")
    keys(page, ["2.500"], "Enter")
    assert totals() == [2500, 2.5, 170]


def test_accept_cites_only_words_that_say_the_value(page):
    store(with_more_text(invoice("a", "Acme", "125.00"), "With tax 150.00, without it 125.00"))
    show(page, SCHEMA.root.name)
    pick(page, "125.00")
    select_words(page, "150.00")
    click(page, "accept")
    assert by_hand() == []
    expect(page.locator("#message")).to_contain_text("do not say")
    select_words(page, "without it 125.00")
    click(page, "accept")
    assert by_hand() == [("a", "total", "125.00", "without it 125.00")]


def test_accept_document_takes_the_document_whose_name_was_clicked(page):
    pick(page, "Acme")
    pick(page, "b")
    click(page, "acceptDocument")
    assert {document for document, *_ in by_hand()} == {"b"}


def test_accept_document_leaves_flagged_decisions_waiting_and_says_so(page):
    pick(page, "Acme")
    keys(page, ["Alder"], "Enter")
    store(invoice("a", "Other", "20.00"))
    show(page, "Queue")
    click(page, "acceptDocument")
    assert [column for _, column, *_ in by_hand()] == ["item", "total"]
    expect(page.locator("nav")).to_contain_text("Flagged 1")
    expect(page.locator("#message")).to_contain_text("1 flagged decision")


def test_applying_a_decision_again_cites_its_words_at_their_new_place(page):
    pick(page, "Acme")
    select_words(page, "Harbour Bank")
    click(page, "useWords")
    click(page, "save")
    store(invoice("a", "Another", "20.00"))
    show(page, "Queue")
    page.get_by_role("button", name="Apply it again").click()
    settled(page)
    assert by_hand() == [("a", "vendor", "Harbour Bank", "Harbour Bank")]


def test_a_decision_whose_row_is_not_found_again_shows_that_row(page):
    show(page, "lines")
    pick(page, "Rope")
    keys(page, "Control+Delete")
    document, extraction = invoice("a", "Acme", "119.00")
    [line] = extraction.root.children
    line.add(replace(line.cells["item"], value="Ropes", span=None))
    store((document, extraction))
    show(page, "Queue")
    expect(page.locator("#waiting")).to_contain_text("You removed this row. The new reading has no row")
    expect(page.locator("#waiting")).to_contain_text("“Rope”")


def test_an_answer_with_several_columns_is_a_table_with_headings(page):
    page.locator("#question").fill("by vendor")
    page.keyboard.press("Enter")
    expect(page.locator("#answer th")).to_have_text(["vendor", "town"])
    expect(page.locator("#answer td")).to_have_text(["<b>Acme</b>", ""])


def test_a_slow_answer_does_not_replace_that_to_a_later_question(page, slow_answer):
    for question in ("slow", "quick"):
        page.locator("#question").fill(question)
        with page.expect_request("**/api/ask"):
            page.keyboard.press("Enter")
    expect(page.locator("#answer strong")).to_have_text("answer to quick")
    with page.expect_event("requestfinished", lambda request: "slow" in (request.post_data or "")):
        slow_answer.set()
    show(page, "Answer")
    expect(page.locator("#answer strong")).to_have_text("answer to quick")
