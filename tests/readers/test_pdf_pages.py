"""A PDF's text is what its pages show."""

import io

import pypdfium2
import pytest
from pages import COLUMNS, HEIGHT, ITEMS, grid_at, pdf, picture, read, tables_in, text_at
from reportlab.pdfbase import pdfdoc
from reportlab.pdfbase.pdfmetrics import stringWidth

from tabwright.core.span import Span

BODY = text_at(50, 40, "Harbour dues for the month of May")


def text_of(*things, **options):
    return read(pdf([BODY, *things], **options)).text.removeprefix("Harbour dues for the month of May").strip()


def width(text, size=10):
    return stringWidth(text, "Helvetica", size)


def line(x0, y0, x1, y1):
    return lambda canvas: canvas.line(x0, HEIGHT - y0, x1, HEIGHT - y1)


def styled(x, y, text, size=10, grey=0, angle=0, mode=0, alpha=1):
    def draw(canvas):
        canvas.saveState()
        canvas.translate(x, HEIGHT - y)
        canvas.rotate(angle)
        canvas.setFont("Helvetica", size)
        canvas.setFillGray(grey, alpha)
        canvas.drawString(0, 0, text, mode=mode)
        canvas.restoreState()

    return draw


def area(x, y, across, down, grey):
    def draw(canvas):
        canvas.saveState()
        canvas.setFillGray(grey)
        canvas.rect(x, HEIGHT - y - down, across, down, stroke=0, fill=1)
        canvas.restoreState()

    return draw


def clipped(x, y, across, thing):
    def draw(canvas):
        canvas.saveState()
        path = canvas.beginPath()
        path.rect(x, HEIGHT - y - 18, across, 18)
        canvas.clipPath(path, stroke=0)
        thing(canvas)
        canvas.restoreState()

    return draw


def annotation(kind, x, y, across, down=14, **entries):
    rectangle = pdfdoc.PDFArray([x, HEIGHT - y - down, x + across, HEIGHT - y])
    entries = {"Type": "/Annot", "Subtype": f"/{kind}", "Rect": rectangle, **entries}
    return lambda canvas: canvas._addAnnotation(pdfdoc.PDFDictionary(entries))


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize("drawn", ["line", "bar", "annotation"])
def test_struck_out_text_is_left_out(drawn, turn):
    left, across = 50 + width("Due in "), width("45")
    strike = {
        "line": line(left, 97, left + across, 97),
        "bar": area(left, 96.7, across, 0.6, 0),
        "annotation": annotation("StrikeOut", left, 90, across),
    }[drawn]
    turn = 0 if drawn == "annotation" else turn
    assert text_of(text_at(50, 100, "Due in 4514 days"), strike, turn=turn) == "Due in 14 days"


@pytest.mark.parametrize("rule", [line(50, 101.5, 105, 101.5), line(20, 97, 580, 97)])
def test_an_underline_or_a_rule_across_the_page_strikes_nothing_out(rule):
    assert text_of(text_at(50, 100, "Due 45 days"), rule) == "Due 45 days"


@pytest.mark.parametrize(
    ("base", "mark", "text"),
    [
        ("318", "4", "318⁴"),
        ("$24", "50", "$24.50"),
        ("80 m", "2", "80 m²"),
        ("3 x 10", "-6", "3 x 10⁻⁶"),
        ("21", "st", "21st"),
    ],
)
def test_raised_text_adds_no_digits_to_a_number(base, mark, text):
    assert text_of(styled(50, 100, base), styled(50 + width(base), 96.5, mark, size=6.5)) == text


@pytest.mark.parametrize(
    "mark",
    [
        styled(200, 190, "NOT VALID", 50, grey=0.85, angle=30),
        styled(200, 165, "NOT VALID", 50, grey=0.85),
        styled(200, 190, "NOT VALID", 40, alpha=0.2, angle=50),
        styled(235, 160, "NOT VALID", 14, angle=20),
    ],
)
@pytest.mark.parametrize("ruled", [True, False])
def test_a_watermark_stands_apart_from_the_table_that_it_crosses(mark, ruled):
    document = read(pdf([mark, grid_at(110, COLUMNS, ITEMS, ruled)]))
    assert tables_in(document) == [ITEMS]
    assert document.text.endswith(": NOT VALID]")


def test_a_pale_heading_is_no_watermark():
    assert (
        text_of(styled(50, 90, "Statement", 28, grey=0.7), text_at(50, 130, "of all fees"))
        == "Statement\n\nof all fees"
    )


@pytest.mark.parametrize(
    "things",
    [
        [styled(50, 130, "total 900", grey=1)],
        [styled(50, 130, "total 900", mode=3)],
        [styled(50, 130, "total 900", size=0.8)],
        [area(40, 115, 100, 25, 0.4), styled(50, 130, "total 900", grey=0.4)],
        [styled(50, 130, "total 900"), area(40, 115, 100, 25, 0)],
        [clipped(300, 300, 50, styled(50, 130, "total 900"))],
    ],
)
def test_text_that_cannot_be_seen_is_left_out(things):
    assert text_of(*things) == ""


def test_a_value_that_was_painted_over_gives_way_to_the_new_one():
    assert text_of(styled(50, 130, "900"), area(45, 118, 40, 16, 1), styled(50, 130, "750")) == "750"


def test_white_text_on_a_dark_ground_is_read():
    assert text_of(area(40, 115, 100, 25, 0.2), styled(50, 130, "total 900", grey=1)) == "total 900"


def test_the_invisible_text_of_a_scan_is_read():
    def scan(canvas):
        canvas.drawInlineImage(picture(pdf([]), 0.2), 0, 0, 600, 800)

    lines = [f"Line {number} of the minutes of the spring meeting" for number in range(6)]
    document = read(pdf([scan, *(styled(50, 60 + 14 * at, text, mode=3) for at, text in enumerate(lines))]))
    assert document.text.splitlines() == lines


def test_the_cut_off_end_of_a_cell_stays_in_its_cell():
    rows = [["Part", "Qty"], ["", "8"], ["Pin", "3"]]
    name = "Galvanised coach bolt, bag of 120"
    long = clipped(50, 118, 99, text_at(53, 131, name))
    assert tables_in(read(pdf([long, grid_at(100, [50, 150, 250], rows, True)]))) == [[rows[0], [name, "8"], rows[2]]]


@pytest.mark.parametrize("tick", [line(151, 92, 158, 99), styled(151, 99, "X")])
def test_drawn_tick_boxes_are_read(tick):
    def boxes(canvas):
        for x in (50, 150):
            canvas.rect(x, HEIGHT - 100, 9, 9)

    assert text_of(boxes, text_at(63, 99, "By sea"), text_at(163, 99, "By air"), tick) == "☐ By sea  ☒ By air"


def test_typed_on_text_and_comments_are_read():
    typed = annotation("FreeText", 120, 89, 100, Contents=pdfdoc.PDFString("Ida Moe"))
    hidden = annotation("FreeText", 300, 89, 100, Contents=pdfdoc.PDFString("Unseen"), F=2)
    note = annotation("Text", 400, 89, 14, Contents=pdfdoc.PDFString("Ask again"))
    lines = text_of(text_at(50, 100, "Captain:"), typed, hidden, note).splitlines()
    assert list(filter(None, lines)) == ["Captain:  Ida Moe", "[comment: Ask again]"]


def test_a_dropdown_gives_its_label():
    def field(canvas):
        options = [("Norway", "NO"), ("Iceland", "IS")]
        canvas.acroForm.choice(name="flag", value="IS", options=options, x=120, y=HEIGHT - 104, width=90, height=16)

    assert text_of(text_at(50, 100, "Flag:"), field) == "Flag:  Iceland"


def test_embedded_xml_adds_only_what_the_pages_lack():
    xml = b"""<r:Invoice xmlns:r="urn:x"><r:Head><r:ID>K-77</r:ID><r:IssueDate>20250304</r:IssueDate>
      <r:TypeCode>380</r:TypeCode><r:Total>1250.50</r:Total><r:Seller>Norvik Timber</r:Seller></r:Head>
      <r:Payment><r:IBAN>NO9386011117947</r:IBAN><r:DueDate>20250403</r:DueDate></r:Payment></r:Invoice>"""
    file, result = (
        pypdfium2.PdfDocument(pdf([text_at(50, 50, "Norvik Timber, K-77 of 4.3.2025: 1.250,50")])),
        io.BytesIO(),
    )
    file.new_attachment("factur-x.xml").set_data(xml)
    file.save(result)
    assert read(result.getvalue()).text.splitlines()[2:] == [
        "[embedded data: factur-x.xml]",
        "Payment: IBAN = NO9386011117947; DueDate = 2025-04-03",
    ]


def test_an_xfa_form_gives_its_entries():
    def form(canvas):
        data = """<xfa:datasets xmlns:xfa="http://www.xfa.org/schema/xfa-data/1.0/"><xfa:data>
          <form><owner>Ida Moe</owner>
          <boat><name>Finch</name></boat><boat><name>Aurora</name></boat></form></xfa:data></xfa:datasets>"""
        packets = [pdfdoc.PDFString("datasets"), canvas._doc.Reference(pdfdoc.PDFStream(content=data))]
        canvas._doc.Catalog.AcroForm = pdfdoc.PDFDictionary(
            {"Fields": pdfdoc.PDFArray([]), "XFA": pdfdoc.PDFArray(packets)}
        )

    assert text_of(form).splitlines()[1:] == [
        "form: owner = Ida Moe",
        "form boat 1: name = Finch",
        "form boat 2: name = Aurora",
    ]


@pytest.mark.parametrize("turn", [0, 270])
def test_a_pictured_letterhead_is_read_in_its_place(turn):
    head = picture(pdf([area(0, 0, 300, 50, 0.1), styled(20, 30, "Norvik Timber Ltd", 18, grey=1)]), 3).crop(
        (0, 0, 900, 150)
    )

    def pasted(canvas):
        canvas.drawInlineImage(head, 50, HEIGHT - 80, 300, 50)

    document = read(pdf([text_at(50, 120, "Invoice 88"), pasted], turn=turn))
    assert document.text == "Norvik Timber Ltd\n\nInvoice 88"
    assert document.layout.lines_in(Span(0, 6))[0].box[:2] == pytest.approx((70, 45), abs=6)


def test_a_cell_that_wraps_is_one_run_of_text():
    def row(y, number, lines, amount):
        return [text_at(50, y, number), text_at(100, y, *lines, step=11), text_at(300, y, "2"), text_at(400, y, amount)]

    head = grid_at(70, [47, 97, 297, 397], [["No", "Goods", "Qty", "Sum"]])
    rows = [*row(100, "1", ["Code:", "40123450", "Index Art.-", "No. T4"], "19.80"), *row(150, "2", ["Glue"], "4.00")]
    assert tables_in(read(pdf([head, *rows]))) == [
        [
            ["No", "Goods", "Qty", "Sum"],
            ["1", "Code: 40123450 Index Art.-No. T4", "2", "19.80"],
            ["2", "Glue", "2", "4.00"],
        ]
    ]


def test_a_row_of_centred_cells_is_not_joined_to_the_headings():
    head = grid_at(70, [47, 97, 297, 397], [["No", "Goods", "Qty", "Sum"]])
    row = [
        text_at(50, 109, "A1"),
        text_at(100, 97, "Solid oak", "Planed", "Oiled", step=12),
        text_at(300, 109, "2"),
        text_at(400, 109, "9.50"),
    ]
    [table] = tables_in(read(pdf([head, *row, grid_at(124, [47, 97, 297, 397], [["B2", "Glue", "1", "4.00"]])])))
    assert table[:2] == [["No", "Goods", "Qty", "Sum"], ["A1", "Solid oak Planed Oiled", "2", "9.50"]]


def test_a_table_that_is_drawn_column_by_column_keeps_its_rows():
    columns = [text_at(x, 100, *cells, step=12) for x, cells in zip(COLUMNS, zip(*ITEMS, strict=True), strict=False)]
    assert tables_in(read(pdf(columns))) == [ITEMS]


def test_a_note_between_rows_does_not_end_the_table():
    note = "All of the timber below comes from forests that are certified as well managed, and is kiln dried"
    [table] = tables_in(
        read(pdf([grid_at(100, COLUMNS, ITEMS[:3]), text_at(53, 170, note), grid_at(180, COLUMNS, ITEMS[3:])]))
    )
    assert table == [*ITEMS[:3], [note] * 4, ITEMS[3]]


def test_totals_below_a_table_have_no_empty_cells():
    totals = grid_at(175, COLUMNS[2:], [["Subtotal", "100.00"], ["Total", "119.00"]])
    assert text_of(grid_at(100, COLUMNS, ITEMS), totals).endswith("20.00 |\n\nSubtotal  100.00\nTotal  119.00")
