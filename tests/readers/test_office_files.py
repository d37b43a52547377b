"""Word, PowerPoint and Excel files give what they show."""

import io
import zipfile
from datetime import timedelta

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from pages import bytes_of, pdf, picture, read, saved, tables_in, text_at
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

W = docx.oxml.ns.nsdecls("w")
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def run(text, form=""):
    return f'<w:r><w:rPr>{form}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(data="", instruction="", result=""):
    def mark(kind, inside=""):
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{inside}</w:fldChar></w:r>'

    return mark("begin", f"<w:ffData>{data}</w:ffData>") + instruction + mark("separate") + result + mark("end")


def word(*paragraphs):
    file = docx.Document()
    for at, paragraph in enumerate(paragraphs):
        file.element.body.insert(at, docx.oxml.parse_xml(f"<w:p {W}>{paragraph}</w:p>"))
    return file


def attach(file, kind, content):
    part = Part(PackURI(f"/word/{kind}.xml"), "application/xml", content, file.part.package)
    return file.part.relate_to(part, f"{LINKS}/{kind}")


RAISED = '<w:vertAlign w:val="superscript"/>'
ENTRIES = '<w:result w:val="1"/><w:listEntry w:val="Sea"/><w:listEntry w:val="Air"/>'


@pytest.mark.parametrize(
    ("paragraph", "text"),
    [
        (run("in ") + run("60", "<w:strike/>") + run("14"), "in 14"),
        (run("60", "<w:dstrike/>") + run("14", '<w:strike w:val="0"/>'), "14"),
        (run("14") + run("0", "<w:vanish/>") + run("0", '<w:color w:val="FFFFFF"/>'), "14"),
        (run("318") + run("4", RAISED), "318⁴"),
        (run("$19") + run("9", RAISED) + run("9", RAISED), "$19.99"),
        (field('<w:checkBox><w:default w:val="1"/></w:checkBox>') + run("Sea"), "☒ Sea"),
        (field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>') + run("Sea"), "☐ Sea"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" Sea"), "☒ Sea"),
        (run("£", '<w:rFonts w:ascii="Wingdings 2"/>') + run(" Sea"), "☐ Sea"),
        (field(f"<w:ddList>{ENTRIES}</w:ddList>"), "Air"),
        (field(instruction=field(result=run("1")), result=run("Paid")), "Paid"),
        (
            run("Name:")
            + f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Click')}</w:sdtContent></w:sdt>",
            "Name:",
        ),
        (
            '<w:r><w:pict><textpath xmlns="urn:schemas-microsoft-com:vml" string="DRAFT"/></w:pict></w:r>',
            "[watermark: DRAFT]",
        ),
    ],
)
def test_a_word_paragraph(paragraph, text):
    assert read(bytes_of(word(paragraph))).text == text


def test_a_style_can_hide_text():
    file = word(run("14") + run("0", '<w:rStyle w:val="Child"/>'))
    parent, child = (
        file.styles.add_style(name, docx.enum.style.WD_STYLE_TYPE.CHARACTER) for name in ("Parent", "Child")
    )
    parent.font.hidden, child.base_style = True, parent
    assert read(bytes_of(file)).text == "14"


def test_footnotes_follow_the_text():
    file = word(run("Staff: 318") + '<w:r><w:footnoteReference w:id="7"/></w:r>')
    note = f'<w:footnote w:id="7"><w:p><w:r><w:footnoteRef/></w:r>{run(" In May.")}</w:p></w:footnote>'
    attach(file, "footnotes", f"<w:footnotes {W}>{note}</w:footnotes>".encode())
    assert read(bytes_of(file)).text == "Staff: 318¹\n¹ In May."


def test_lists_are_numbered():
    def level(depth, form, pattern):
        settings = f'<w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{pattern}"/>'
        return f'<w:lvl w:ilvl="{depth}">{settings}</w:lvl>'

    items = [f'<w:pPr><w:numPr><w:ilvl w:val="{d}"/><w:numId w:val="77"/></w:numPr></w:pPr>{run("x")}' for d in "01101"]
    file = word(*items)
    file.add_paragraph("y", "List Number")
    levels = level(0, "upperRoman", "%1.") + level(1, "lowerLetter", "%1(%2)")
    for markup in (
        f'<w:abstractNum {W} w:abstractNumId="77">{levels}</w:abstractNum>',
        f'<w:num {W} w:numId="77"><w:abstractNumId w:val="77"/></w:num>',
    ):
        file.part.numbering_part.element.append(docx.oxml.parse_xml(markup))
    assert read(bytes_of(file)).text.splitlines() == ["I. x", "I(a) x", "I(b) x", "II. x", "II(a) x", "1. y"]


def test_a_word_file_with_macros_is_read():
    source, result = zipfile.ZipFile(io.BytesIO(bytes_of(word(run("Order 5"))))), io.BytesIO()
    plain = b"vnd.openxmlformats-officedocument.wordprocessingml.document.main"
    with zipfile.ZipFile(result, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(plain, b"vnd.ms-word.document.macroEnabled.main"))
    assert read(result.getvalue(), "a.docm").text == "Order 5"


def letterhead():
    return io.BytesIO(saved(picture(pdf([text_at(20, 30, "Norvik Timber Ltd")]), 3).crop((0, 0, 600, 150))))


def slide():
    deck = pptx.Presentation()
    return deck, deck.slides.add_slide(deck.slide_layouts[6]).shapes


def excel(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        fill(book, book.add_worksheet("Data"))
    return read(file.getvalue())


def test_the_text_in_a_picture_is_read_in_each_kind_of_file():
    file = word(run("A letter that is long enough. " * 9))
    file.sections[0].header.paragraphs[0].add_run().add_picture(letterhead())
    deck, shapes = slide()
    shapes.add_picture(letterhead(), 0, 0)
    book = excel(lambda _, sheet: sheet.insert_image("A1", "a.png", {"image_data": letterhead()}))
    for document in (read(bytes_of(file)), read(bytes_of(deck)), book):
        assert document.text.splitlines()[0] == "Norvik Timber Ltd"


def test_a_chart_is_a_table_of_its_figures():
    data = CategoryChartData(number_format="0%")
    data.categories = ["Leeds", "York"]
    data.add_series("2024", [0.25, 0.5])
    data.add_series("2025", [None, 0.75])
    deck, shapes = slide()
    chart = shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 5_000_000, 4_000_000, data).chart
    chart.chart_title.text_frame.text = "Share"
    file = word()
    link = attach(file, "chart", chart.part.blob)
    drawing = f'<w:drawing {W}><chart xmlns="urn:c" xmlns:r="{LINKS}" r:id="{link}"/></w:drawing>'
    file.add_paragraph().add_run().element.append(docx.oxml.parse_xml(drawing))
    for document in (read(bytes_of(deck)), read(bytes_of(file))):
        assert document.text.startswith("[chart: Share]")
        assert tables_in(document) == [[["", "2024", "2025"], ["Leeds", "25%", ""], ["York", "50%", "75%"]]]


def test_a_slide_leaves_out_what_is_struck_hidden_or_off_its_edge():
    deck, shapes = slide()
    paragraph = shapes.add_textbox(0, 0, 900_000, 300_000).text_frame.paragraphs[0]
    for text, form in (("60", {"strike": "sngStrike"}), ("14", {}), ("2", {"baseline": "30000"})):
        piece = paragraph.add_run()
        piece.text = text
        piece.font._element.attrib.update(form)
    hidden, outside = (shapes.add_textbox(left, 900_000, 900_000, 300_000) for left in (0, -2_000_000))
    hidden.text = outside.text = "Unseen"
    hidden.element[0][0].set("hidden", "1")
    assert read(bytes_of(deck)).text == "14²"


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (1250.5, '"$"#,##0.00', "$1250.50"),
        (-12, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-$12.00"),
        (7.5, "#,##0.00\\ [$€-407]", "7.50 €"),
        (7.5, "[$CHF-807] #,##0.00", "CHF 7.50"),
        (2.5, '0.0 "kg"', "2.5 kg"),
        (48_300, '#,##0,"k"', "48300"),
        (-3, "#,##0.00;[Red](#,##0.00)", "-3"),
        (1234567, "000-00000", "012-34567"),
        (0.125, "0.0%", "12.5%"),
        (1500, "0.00E+00", "1500"),
        (0.5, "# ?/?", "0.5"),
        (timedelta(hours=37, minutes=30), "[h]:mm", "37:30"),
        (timedelta(hours=26, seconds=5), "[h]:mm:ss", "26:00:05"),
    ],
)
def test_a_cell_keeps_its_currency_unit_or_duration(value, form, text):
    book = openpyxl.Workbook()
    book.active["A1"] = value
    book.active["A1"].number_format = form
    assert read(bytes_of(book)).text == text


def test_hidden_rows_and_columns_are_marked():
    def fill(_, sheet):
        for at, row in enumerate([["Item", "Cost"], ["Oak", 4], ["Ash", 5]]):
            sheet.write_row(at, 0, row)
        sheet.set_row(1, options={"hidden": True})
        sheet.set_column(1, 1, options={"hidden": True})

    assert excel(fill).text == "| Item | Cost [hidden column] | |\n| Oak | 4 | [hidden row] |\n| Ash | 5 | |"


def test_struck_and_raised_text_in_cells():
    def fill(book, sheet):
        struck, raised = book.add_format({"font_strikeout": True}), book.add_format({"font_script": 1})
        sheet.write_rich_string("A1", struck, "60", "14 days")
        sheet.write_rich_string("B1", "318", raised, "4")
        sheet.write("C1", 99, struck)

    assert excel(fill).text == "14 days  318⁴"


def test_a_sheets_text_boxes_and_tick_boxes_are_read():
    file, result = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "Insured")
        sheet.insert_button("B1", {"caption": "Yes"})
        sheet.insert_textbox("A5", "Signed in Leeds")
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(result, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'"Button">', b'"Checkbox"><x:Checked>1</x:Checked>'))
    assert read(result.getvalue()).text == "Insured  ☒ Yes\nSigned in Leeds"
