"""Office files, mail, and files that cannot be read."""

import io
import sys
import zipfile
from datetime import datetime
from email.message import EmailMessage
from pathlib import Path

import docx
import openpyxl
import pptx
import pytest
from pages import INVOICE, ITEMS, bytes_of, invoice, pdf, read, saved, tables_in, text_at, write
from PIL import Image
from reruns import failing
from support import TEXT, query, record, unsliced_cells
from typer.testing import CliRunner

import tabwright
from tabwright.cli.main import app
from tabwright.core.settings import load_settings
from tabwright.readers import parsers
from tabwright.readers.sources import documents_in
from tabwright.tools.sql import sql_tables


def opened(name, **settings):
    chosen = load_settings(**settings)
    with parsers.Parsers(chosen) as pool:
        return [pool.opened(document) for document in documents_in(Path(name).absolute(), name, chosen)]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_word_file_gives_its_header_paragraphs_and_merged_cells():
    file = docx.Document()
    file.sections[0].header.paragraphs[0].text = "Norvik Timber"
    file.add_heading("Order")
    file.add_paragraph("Buyer:\tIda Moe")
    grid = file.add_table(3, 2)
    grid.cell(0, 0).merge(grid.cell(0, 1)).text = "Goods"
    grid.cell(1, 0).merge(grid.cell(2, 0)).text = "Oak"
    grid.cell(1, 1).text, grid.cell(2, 1).text = "4", "5"
    document = read(bytes_of(file))
    assert document.text.startswith("Norvik Timber\nOrder\nBuyer:  Ida Moe")
    assert tables_in(document) == [[["Goods", "Goods"], ["Oak", "4"], ["Oak", "5"]]]
    assert document.layout.place(document.layout.lines[1].span)[1] is None


def test_tracked_changes_read_as_accepted():
    file = docx.Document()
    changes = "<w:p {}><w:del><w:r><w:delText>12</w:delText></w:r></w:del><w:ins><w:r><w:t>15</w:t></w:r></w:ins></w:p>"
    file.element.body.insert(0, docx.oxml.parse_xml(changes.format(docx.oxml.ns.nsdecls("w"))))
    assert read(bytes_of(file)).text == "15"


def test_a_sheet_reads_as_it_is_shown():
    book = workbook(
        ["Stock list"],
        [],
        ["Code", "Day", "Share", "Weight"],
        [417, datetime(2025, 3, 4), 0.19, 1.234],
        [],
        [5, None, 0.07, 0.1 + 0.2],
    )
    book.active["A4"].number_format, book.active["C4"].number_format = "00000", "0%"
    book.active["XFD900000"].number_format = "0.00"
    document = read(bytes_of(book))
    assert document.text.startswith("Stock list\n")
    assert tables_in(document) == [
        [["Code", "Day", "Share", "Weight"], ["00417", "2025-03-04", "19%", "1.2340"], ["5", "", "0.07", "0.3"]]
    ]


def test_a_column_whose_heading_is_blank_stays_with_a_generated_name():
    document = read(bytes_of(workbook(["Item", "Qty", None], ["Oak", 4, "urgent"], ["Ash", 0, None])))
    assert sql_tables(document.text, document.layout) == {
        "table_1": {"item": ["Oak", "Ash"], "qty": ["4", "0"], "column_3": ["urgent", None]}
    }


def test_a_formula_without_a_saved_result_is_reported():
    [problem] = read(bytes_of(workbook(["Total", "=1+2"]))).layout.problems
    assert "1 of its formulas have no saved result" in problem


def test_slides_give_their_text_and_tables_with_boxes():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "Prices"
    grid = (
        deck.slides.add_slide(deck.slide_layouts[6])
        .shapes.add_table(4, 4, 0, 0, deck.slide_width, deck.slide_height)
        .table
    )
    for number, cell in enumerate(grid.iter_cells()):
        cell.text = ITEMS[number // 4][number % 4]
    document = read(bytes_of(deck))
    assert document.text.startswith("Prices") and tables_in(document) == [ITEMS]
    page, box = document.layout.place(document.layout.lines[-1].span)
    assert (page.number, box) == (2, (0.75, 0.75, 1, 1))


def mail(*attachments):
    message = EmailMessage()
    message["From"], message["Subject"] = "billing@example.org", "Rechnung für März"
    message.set_content("<p>Grüße &amp; thanks</p>", subtype="html", charset="iso-8859-1")
    for name, content in attachments:
        if isinstance(content, bytes):
            message.add_attachment(content, "application", "octet-stream", filename=name)
        else:
            message.add_attachment(content)
    return message


def test_a_mail_is_read_with_its_attachments_and_a_bad_one_is_listed():
    forwarded = mail(("bill.pdf", pdf(invoice())))
    document = read(mail(("broken.pdf", b"%PDF-1.7 oops"), ("", forwarded)).as_bytes(), "mail.txt")
    assert "Subject: Rechnung für März\n\nGrüße & thanks" in document.text
    assert ITEMS in tables_in(document)
    assert document.layout.problems == ["broken.pdf: it is a damaged or truncated PDF"]
    assert (document.layout.pages[-1].number, document.layout.pages[-1].attachment) == (1, (1, 0))


def test_spaces_at_the_ends_of_a_mails_lines_change_nothing():
    clean = mail(("bill.pdf", pdf(invoice()))).as_bytes()
    assert ITEMS in tables_in(read(clean.replace(b"base64\n", b"base64  \n")))


@pytest.mark.parametrize("name", ["bill.csv", "bill.docx", "bill"])
def test_a_wrong_ending_is_read_by_content(name):
    [document] = opened(write(name, pdf(invoice())))
    assert "NT-2041" in document.text


def test_a_protected_pdf_needs_its_password():
    write("a.pdf", pdf(invoice(), password="sesame"))
    assert opened("a.pdf")[0].error == "it is password-protected; give its password with --password"
    assert "does not open it" in opened("a.pdf", password="wrong")[0].error
    assert "NT-2041" in opened("a.pdf", password="sesame")[0].text


def archive(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


def test_bad_files_fail_alone_each_with_its_cause_and_need_no_model():
    noise = saved(Image.effect_noise((300, 300), 60))
    causes = {
        write("docs/cut.pdf", pdf(invoice())[:700]): "damaged or truncated PDF",
        write("docs/cut.docx", bytes_of(docx.Document())[:3000]): "damaged or cut short",
        write("docs/cut.png", noise[: len(noise) // 2]): "damaged or cut short",
        write("docs/huge.png", saved(Image.new("1", (13_000, 13_000)))): "169,000,000 pixels, and the limit is",
        write("docs/blank.pdf", pdf([])): "it has no text",
        write("docs/old.doc", b"\xd0\xcf\x11\xe0" + bytes(600)): "damaged",
        write("docs/locked.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")): "password-protected",
        write("docs/photos.zip", archive(a="b")): "ZIP archive",
    }
    result = failing(tabwright.extract, "docs", schema=record(name=TEXT), model="nobody/no-such-model")
    errors = dict(query("SELECT source, error FROM _documents"))
    assert result.failed == len(causes)
    assert {name: cause for name, cause in causes.items() if cause in errors[name]} == causes


FAULTY_PARSER = """
import os, time
from tabwright.readers import worker
sound = worker.read_bytes
def faulty(data, name, reading):
    with open("opened.log", "a") as log:
        print(name, file=log)
    if name == "hangs.pdf":
        time.sleep(600)
    if name == "crashes.pdf":
        os._exit(11)
    return sound(data, name, reading)
worker.read_bytes = faulty
worker.main()
"""


def test_a_parser_that_hangs_or_crashes_costs_one_file_and_does_not_stall_the_next_run(server, monkeypatch):
    monkeypatch.setattr(parsers, "WORKER", [sys.executable, "-c", FAULTY_PARSER])
    server.answer(record={"name": "Ida"})
    for name in ("a", "crashes", "hangs", "z"):
        write(f"docs/{name}.pdf", pdf([text_at(50, 50, f"Ida signed {name}")]))

    def run():
        result = tabwright.extract("docs", schema=record(name=TEXT), read_timeout=3, **server.settings)
        return result.done, result.failed, sorted(Path("opened.log").read_text().split())

    assert run() == (2, 2, ["a.pdf", "crashes.pdf", "hangs.pdf", "z.pdf"])
    assert run() == (0, 2, ["a.pdf", "crashes.pdf", "crashes.pdf", "hangs.pdf", "z.pdf"])
    errors = dict(query("SELECT source, error FROM _documents"))
    assert "more than 3 seconds" in errors["docs/hangs.pdf"] and "crashed" in errors["docs/crashes.pdf"]


def test_the_command_stores_a_page_and_a_box_for_every_value_and_never_the_password(server):
    write("bill.pdf", pdf([text_at(50, 50, "Cover sheet")], invoice(), password="sesame"))
    flags = ["--schema", "invoice", "--password", "sesame", *server.flags]
    server.answer(record=INVOICE)
    done = CliRunner().invoke(app, ["extract", "bill.pdf", *flags])
    assert done.exit_code == 0, done.output
    assert query("SELECT count(*), sum(line_total), min(_parent_row) FROM line_items") == [(3, 100, 0)]
    assert query("SELECT DISTINCT page, len(box) FROM _cells") == [(2, 4)]
    [(box,)] = query("SELECT box FROM _cells WHERE column_name = 'gross_total'")
    assert box == pytest.approx([433 / 600, 349 / 800, 464 / 600, 360 / 800], abs=0.004)
    assert not unsliced_cells() and "sesame" not in str(query("FROM _runs"))
