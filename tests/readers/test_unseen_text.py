"""Text in the colour of its ground is left out of Office files, and white text on any other ground is read."""

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Color, Font, PatternFill
from openpyxl.worksheet.table import Table, TableStyleInfo
from pages import bytes_of, read
from pptx.dml.color import RGBColor
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.shapes import MSO_SHAPE
from pptx.util import Inches

from tabwright.readers.workbook import sheet_texts

WHITE, NAVY = "FFFFFF", "000080"
PLACE, ELSEWHERE = [Inches(size) for size in (1, 3, 4, 1)], [Inches(size) for size in (6, 5, 2, 1)]


def shows(file, words="999"):
    return words in read(bytes_of(file)).text


def workbook(colour, fill=None):
    book = openpyxl.Workbook()
    book.active.append(["Total", 999])
    book.active.append(["Sum", 5])
    book.active["B1"].font = Font(color=colour)
    if fill:
        book.active["B1"].fill = PatternFill("solid", fgColor=fill)
    return book


@pytest.mark.parametrize(
    ("colour", "fill", "is_shown"),
    [
        (WHITE, None, False),
        (Color(theme=0), None, False),
        (Color(indexed=9), Color(theme=0), False),
        (NAVY, NAVY, False),
        (WHITE, NAVY, True),
        (Color(theme=1), None, True),
        (Color(theme=0, tint=-0.5), None, True),
        (Color(theme=0), Color(theme=0, tint=-0.5), True),
    ],
)
def test_a_cell_is_read_if_its_colour_is_not_its_fills(colour, fill, is_shown):
    assert shows(workbook(colour, fill)) == is_shown


def test_white_words_within_a_cell_are_left_out():
    book = workbook(NAVY)
    book.active["B1"] = CellRichText("14", TextBlock(InlineFont(color=WHITE), "00"))
    assert read(bytes_of(book)).text.startswith("| Total | 14 |")


def test_a_white_cell_is_read_where_a_table_a_rule_or_its_format_may_colour_it():
    in_table, ruled, formatted = (workbook(WHITE) for _ in range(3))
    in_table.active["B1"] = "999"
    in_table.active.add_table(Table(displayName="t", ref="A1:B2", tableStyleInfo=TableStyleInfo("TableStyleMedium2")))
    ruled.active.conditional_formatting.add("B1:B9", FormulaRule(["TRUE"], fill=PatternFill(bgColor=NAVY)))
    formatted.active["B1"].number_format = "[Red]0"
    assert shows(in_table)
    assert shows(ruled)
    assert shows(formatted)


def test_a_white_cell_of_a_data_table_keeps_its_value(tmp_path):
    workbook(WHITE).save(tmp_path / "a.xlsx")
    [(_, rows)] = sheet_texts(tmp_path / "a.xlsx", print)
    assert next(rows) == ["Total", "999"]


@pytest.mark.parametrize("value", [999, "999"])
@pytest.mark.parametrize(("fill", "is_shown"), [("", False), ("pattern: pattern solid, fore_colour blue", True)])
def test_a_white_cell_of_an_old_workbook(value, fill, is_shown):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    sheet.write(0, 0, "Total")
    sheet.write(0, 1, value, xlwt.easyxf(f"font: colour white; {fill}"))
    assert shows(book) == is_shown


@pytest.mark.parametrize(("fill", "is_shown"), [("white", False), ("navy", True)])
def test_white_text_in_a_sheets_text_box(tmp_path, fill, is_shown):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "Total")
        sheet.insert_textbox("B2", "999", {"font": {"color": "white"}, "fill": {"color": fill}})
    assert ("999" in read((tmp_path / "a.xlsx").read_bytes()).text) == is_shown


def paint(fill, colour):
    fill.solid()
    if isinstance(colour, str):
        fill.fore_color.rgb = RGBColor.from_string(colour)
    else:
        fill.fore_color.theme_color = colour


def write(frame, colour=WHITE):
    run = frame.paragraphs[0].add_run()
    run.text = "999"
    paint(run.font.fill, colour)


@pytest.fixture
def deck():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = "Total"
    return deck


@pytest.mark.parametrize(
    ("colour", "is_shown"),
    [(WHITE, False), (MSO_THEME_COLOR.BACKGROUND_1, False), (NAVY, True), (MSO_THEME_COLOR.TEXT_1, True)],
)
def test_text_on_a_plain_slide(deck, colour, is_shown):
    deck.slides[0].shapes.add_shape(MSO_SHAPE.RECTANGLE, *ELSEWHERE)
    write(deck.slides[0].shapes.add_textbox(*PLACE).text_frame, colour)
    write(deck.slides[0].shapes.title.text_frame, colour)
    assert shows(deck) == is_shown


@pytest.mark.parametrize("ground", ["slide", "master", "shape below", "its own shape", "its layout's shape"])
def test_white_text_on_a_coloured_ground_is_read(deck, ground):
    slide = deck.slides[0]
    fills = {
        "slide": lambda: slide.background.fill,
        "master": lambda: deck.slide_master.background.fill,
        "shape below": lambda: slide.shapes.add_shape(MSO_SHAPE.RECTANGLE, *PLACE).fill,
        "its own shape": lambda: slide.shapes.title.fill,
        "its layout's shape": lambda: slide.slide_layout.placeholders[0].fill,
    }
    paint(fills[ground](), NAVY)
    write((slide.shapes.add_textbox(*PLACE) if ground == "shape below" else slide.shapes.title).text_frame)
    assert shows(deck)


@pytest.mark.parametrize(("fill", "is_shown"), [(WHITE, False), (NAVY, True), (None, True)])
def test_white_text_in_a_slides_table(deck, fill, is_shown):
    cell = deck.slides[0].shapes.add_table(2, 2, *PLACE).table.cell(0, 0)
    if fill:  # Without one, the table's style colours its first row.
        paint(cell.fill, fill)
    write(cell.text_frame)
    assert shows(deck) == is_shown


@pytest.mark.parametrize(("style", "is_shown"), [("Table Grid", False), ("Medium Shading 1", True)])
def test_white_text_in_a_word_table(style, is_shown):
    file = docx.Document()
    first, second = file.add_table(1, 2, style).rows[0].cells
    first.text = "Total"
    second.paragraphs[0].add_run("999").font.color.rgb = docx.shared.RGBColor.from_string(WHITE)
    assert shows(file) == is_shown
