"""What is laid over a PDF page: form fields, typed-on text, stamps, comments and strike-outs."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from tabwright.core.layout import Box
from tabwright.readers.layout.parts import DrawnLine, PrintedWord
from tabwright.readers.marks import aside, tick_box
from tabwright.readers.pdf.frame import PageFrame

LINE_HEIGHT = 16
MOST_LINE_SPACING = 1.5
_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_COMMENTED = (raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_HIGHLIGHT, raw.FPDF_ANNOT_STRIKEOUT, raw.FPDF_ANNOT_CARET)


def read_annotations(
    pdf_page: pdfium.PdfPage, form: Any, frame: PageFrame
) -> tuple[list[PrintedWord], list[DrawnLine]]:
    """Return the words of a page's annotations, and the lines with which they strike out the page's own words."""
    words: list[PrintedWord] = []
    strike_outs: list[DrawnLine] = []
    for at in range(raw.FPDFPage_GetAnnotCount(pdf_page.raw)):
        handle, edges = raw.FPDFPage_GetAnnot(pdf_page.raw, at), raw.FS_RECTF()
        try:
            kind = raw.FPDFAnnot_GetSubtype(handle)
            if kind == raw.FPDF_ANNOT_LINK or raw.FPDFAnnot_GetFlags(handle) & _NOT_SHOWN:
                continue
            raw.FPDFAnnot_GetRect(handle, edges)
            box = frame.box((edges.left, edges.top, edges.right, edges.bottom))
            if kind == raw.FPDF_ANNOT_STRIKEOUT:
                strike_outs += [
                    DrawnLine(line.middle, line.left, line.right) for line in _marked(handle, frame) or [box]
                ]
            words += _words(handle, kind, box, form) if box.height > 0 else ()
        finally:
            raw.FPDFPage_CloseAnnot(handle)
    return words, strike_outs


def _words(handle: Any, kind: int, box: Box, form: Any) -> Iterator[PrintedWord]:
    def entry(key: bytes) -> str:
        return _string(raw.FPDFAnnot_GetStringValue, handle, key)

    if kind == raw.FPDF_ANNOT_WIDGET and form and (value := " ".join(_field_value(form, handle).split())):
        yield PrintedWord(value, box, in_field=True)
    elif kind == raw.FPDF_ANNOT_FREETEXT:
        lines = [" ".join(line.split()) for line in entry(b"Contents").splitlines() if line.strip()]
        step = min(box.height / max(len(lines), 1), MOST_LINE_SPACING * LINE_HEIGHT)
        for at, line in enumerate(lines):
            yield PrintedWord(
                line, box._replace(top=box.top + at * step, bottom=box.top + (at + 1) * step), in_field=True
            )
    elif kind == raw.FPDF_ANNOT_STAMP and (text := entry(b"Contents") or entry(b"Subj") or entry(b"Name")).strip():
        yield PrintedWord(aside("stamp", text), box, overlay=True)
    elif kind in _COMMENTED and (text := entry(b"Contents")).strip():
        yield PrintedWord(aside("comment", text), box, overlay=True)


def _marked(handle: Any, frame: PageFrame) -> list[Box]:
    boxes, quad = [], raw.FS_QUADPOINTSF()
    for at in range(raw.FPDFAnnot_CountAttachmentPoints(handle)):
        raw.FPDFAnnot_GetAttachmentPoints(handle, at, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append(frame.box((min(xs), min(ys), max(xs), max(ys))))
    return boxes


def _field_value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return tick_box(raw.FPDFAnnot_IsChecked(form, widget))
    if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
    chosen = [at for at in options if raw.FPDFAnnot_IsOptionSelected(form, widget, at)]
    labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, at) for at in chosen)
    return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _string(get: Callable[..., int], *arguments: Any) -> str:
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    get(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
