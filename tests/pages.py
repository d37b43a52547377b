"""Invented documents: PDFs drawn at given places, their scans, and Office files."""

import io
from pathlib import Path

import pypdfium2
import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfgen.canvas import Canvas
from support import ROOT

from tabwright.core.document import Document
from tabwright.readers.formats import read_bytes
from tabwright.readers.reading import Reading

WIDTH, HEIGHT = 600, 800
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public datasets are not beside the checkout")


def text_at(x, y, *lines, step=14, font="Helvetica"):
    def draw(canvas):
        canvas.setFont(font, 10)
        for number, line in enumerate(lines):
            canvas.drawString(x, HEIGHT - y - number * step, line)

    return draw


def grid_at(y, xs, rows, ruled=False):
    """`xs` are the columns' left edges, then the table's right one."""

    def draw(canvas):
        for number, row in enumerate(rows):
            for x, cell in zip(xs, row, strict=False):
                text_at(x + 3, y + 18 * number + 13, cell)(canvas)
        if ruled:
            canvas.grid(xs, [HEIGHT - y - 18 * number for number in range(len(rows) + 1)])

    return draw


def pdf(*pages, password=None, turn=0):
    """Each page is a list of things to draw. `turn` turns what is drawn clockwise."""
    file = io.BytesIO()
    size = (HEIGHT, WIDTH) if turn % 180 else (WIDTH, HEIGHT)
    canvas = Canvas(file, size, encrypt=StandardEncryption(password) if password else None, invariant=True)
    for page in pages:
        canvas.translate(size[0] / 2, size[1] / 2)
        canvas.rotate(-turn)
        canvas.translate(-WIDTH / 2, -HEIGHT / 2)
        for draw in page:
            draw(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def picture(data, scale=1.6):
    return pypdfium2.PdfDocument(data)[0].render(scale=scale).to_pil().convert("RGB")


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def bytes_of(office_file):
    file = io.BytesIO()
    office_file.save(file)
    return file.getvalue()


def read(data, name="file", passwords=()):
    text, layout = read_bytes(data, name, Reading(passwords))
    return Document(name, name, text, layout=layout)


def tables_in(document):
    grids = document.layout.grids
    return [[[span.of(document.text) if span else "" for span in row] for row in grid.matrix()] for grid in grids]


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return name


ITEMS = [
    ["Description", "Qty", "Unit price", "Amount"],
    ["Oak plank", "4", "12.50", "50.00"],
    ["Brass hinge", "10", "3.00", "30.00"],
    ["Linseed oil", "1", "20.00", "20.00"],
]
COLUMNS = [50, 250, 330, 430, 520]
INVOICE = {
    "invoice_number": "NT-2041",
    "issue_date": "14 March 2025",
    "due_date": "13 April 2025",
    "seller_name": "Norvik Timber Ltd",
    "buyer_name": "Elm Park Joinery",
    "currency": "EUR",
    "net_total": "100.00",
    "tax_total": "19.00",
    "gross_total": "119.00",
    "line_items": [
        dict(zip(["description", "quantity", "unit_price", "line_total"], row, strict=True)) for row in ITEMS[1:]
    ],
}
"""What a model that reads `invoice` rightly replies for the ready schema."""


def invoice(ruled=True, total="119.00"):
    return [
        text_at(50, 60, "Norvik Timber Ltd", "14 Mill Lane", "Leeds LS1 4AB"),
        text_at(360, 60, "Invoice No: NT-2041", "Invoice date: 14 March 2025", "Due date: 13 April 2025"),
        text_at(50, 140, "Bill to:", "Elm Park Joinery", "3 Quay Road"),
        grid_at(210, COLUMNS, ITEMS, ruled),
        text_at(333, 330, "Subtotal", "VAT 19%", "Total EUR"),
        text_at(433, 330, "100.00", "19.00", total),
    ]
