"""The words, form fields and rules that a PDF page holds, in the coordinates of the straightened page."""

import ctypes
import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from tabwright.core.layout import Box, Page, around
from tabwright.readers.layout.parts import Lead, Rule, Rules, Word

GARBAGE_SHARE = 0.25
THIN = 3.0
MAX_SEGMENTS = 2000
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# pdfium writes U+0002 for a hyphen at the end of a line.
_PLAIN = {**_LIGATURES, 2: "-", 0xFFFE: "-", 0xAD: "-"}


@dataclass
class Layer:
    page: Page
    words: list[Word]
    rules: Rules
    garbled: bool
    pictured: float
    """The share of the page that images cover."""
    drawn: bool


class _Frame:
    """From a PDF's own space to a straightened page."""

    def __init__(self, pdf_page: pdfium.PdfPage, turn: float) -> None:
        left, bottom, right, top = pdf_page.get_bbox()
        width, height = pdf_page.get_size()
        self.page = Page(None, width, height, (turn + pdf_page.get_rotation()) % 360)
        cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
        self._matrix = np.array([[cos, -sin], [-sin, -cos]])
        self._from, self._to = np.array([left + right, bottom + top]) / 2, np.array(self.page.upright_size) / 2
        self._swapped = round(turn / 90) % 2

    def points(self, points: Any) -> np.ndarray:
        return np.asarray((np.asarray(points) - self._from) @ self._matrix + self._to)

    def boxes(self, corners: np.ndarray) -> np.ndarray:
        centres = self.points((corners[:, :2] + corners[:, 2:]) / 2)
        halves = np.abs(corners[:, 2:] - corners[:, :2])[:, :: -1 if self._swapped else 1] / 2
        return np.hstack([centres - halves, centres + halves])


def read_layer(pdf_page: pdfium.PdfPage, form: Any) -> Layer:
    text_page = pdf_page.get_textpage()
    try:
        count = max(text_page.count_chars(), 0)
        codes = [raw.FPDFText_GetUnicode(text_page.raw, at) for at in range(count)]
        printed = [at for at, code in enumerate(codes) if not _is_space(code)]
        sampled = printed[:: len(printed) // 200 + 1]
        turn = _main_angle([math.degrees(raw.FPDFText_GetCharAngle(text_page.raw, at)) for at in sampled])
        frame = _Frame(pdf_page, turn)
        words = _words(text_page.raw, codes, printed, frame, turn) if printed else []
        unmapped = sum(raw.FPDFText_HasUnicodeMapError(text_page.raw, at) == 1 or _is_junk(codes[at]) for at in sampled)
    finally:
        text_page.close()
    rules, pictured, drawn = _drawing(pdf_page, frame)
    words += _fields(pdf_page, form, frame) if form else ()
    return Layer(frame.page, words, rules, unmapped > GARBAGE_SHARE * len(sampled), pictured, drawn)


def _is_space(code: int) -> bool:
    return code in (32, 13, 10, 9, 0xA0, 0x3000) or 0x2000 <= code <= 0x200B


def _is_junk(code: int) -> bool:
    return (code < 32 and code != 2) or 0x7F <= code < 0xA0 or 0xE000 <= code <= 0xF8FF or code == 0xFFFD


def _main_angle(angles: list[float]) -> float:
    """Slanted type also has an angle, so only quarter turns count."""
    quarters = [round(angle / 90) % 4 for angle in angles]
    return 90.0 * max(range(4), key=quarters.count)


def _words(handle: Any, codes: list[int], printed: list[int], frame: _Frame, turn: float) -> list[Word]:
    rectangles = (raw.FS_RECTF * len(printed))()
    for at, rectangle in zip(printed, rectangles, strict=True):
        raw.FPDFText_GetLooseCharBox(handle, at, rectangle)
    boxes = frame.boxes(np.nan_to_num(np.frombuffer(rectangles, np.float32).reshape(-1, 4).astype(float)))
    heights = np.maximum(boxes[1:, 3] - boxes[1:, 1], 0.1)
    gaps, rises = (boxes[1:, 0] - boxes[:-1, 2]) / heights, np.abs(boxes[1:, 3] - boxes[:-1, 3]) / heights
    spaced = np.diff(printed) > 1
    starts = np.concatenate([[0], 1 + np.flatnonzero(spaced | (gaps > 0.06) | (gaps < -1.2) | (rises > 0.4))])
    extents = np.hstack([np.minimum.reduceat(boxes[:, :2], starts), np.maximum.reduceat(boxes[:, 2:], starts)])
    name, words = ctypes.create_string_buffer(128), list[Word]()
    width, height = frame.page.upright_size
    for (first, stop), extent in zip(pairwise([*starts.tolist(), len(printed)]), extents.tolist(), strict=True):
        at, box = printed[first], Box(*extent)
        text = _text(codes[at : printed[stop - 1] + 1])
        if not text or box.height <= 0 or not (0 <= box.centre <= width and 0 <= box.middle <= height):
            continue
        lead: Lead = "touch" if first and not spaced[first - 1] and rises[first - 1] < 0.8 else "jump"
        if at and codes[at - 1] not in (10, 13) and lead == "jump" and not raw.FPDFText_IsGenerated(handle, at - 1):
            lead = "space"
        raw.FPDFText_GetFontInfo(handle, at, name, len(name), None)
        sideways = round((math.degrees(raw.FPDFText_GetCharAngle(handle, at)) - turn) / 90) % 2 == 1
        last = words[-1] if words else None
        if sideways and last and last.sideways and _same_upright_line(last.box, box):
            last.text += f" {text}" if spaced[first - 1] else text
            last.box = around([last.box, box])
        else:
            words.append(
                Word(text, box, lead, name.value.decode(errors="replace"), sideways=sideways, order=len(words))
            )
    if sum(word.lead == "space" for word in words) < len(words) / 10:  # TeX, for one, writes no spaces.
        words = [replace(word, lead="unknown") if word.lead == "jump" else word for word in words]
    # Some programs make text bold by printing it twice.
    return list({(w.text, round(w.box.left / 2), round(w.box.top / 2)): w for w in words}.values())


def _same_upright_line(first: Box, second: Box) -> bool:
    return first.shared_width(second) > second.width / 2 and first.shared_height(second) > -second.width


def _text(codes: list[int]) -> str:
    text = "".join(chr(code) for code in codes if code <= 0x10FFFF)
    if text.isascii() and text.isprintable():
        return text
    text = text.translate(_PLAIN).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(char for char in text if char >= " ")


def _drawing(pdf_page: pdfium.PdfPage, frame: _Frame) -> tuple[Rules, float, bool]:
    strokes: list[tuple[float, ...]] = []
    pictured, drawn = 0.0, False
    count = raw.FPDFPage_CountObjects(pdf_page.raw)
    for handle, kind, matrix in _objects([raw.FPDFPage_GetObject(pdf_page.raw, at) for at in range(count)], None):
        drawn = True
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            pictured += abs(matrix.a * matrix.d - matrix.b * matrix.c)
        else:
            strokes += _strokes(handle, matrix)
    rules = Rules([], [])
    for x0, y0, x1, y1 in frame.points(np.reshape(strokes, (-1, 2))).reshape(-1, 4).tolist():
        if abs(y1 - y0) < 1 <= abs(x1 - x0):
            rules.level.append(Rule((y0 + y1) / 2, min(x0, x1), max(x0, x1)))
        elif abs(x1 - x0) < 1 <= abs(y1 - y0):
            rules.upright.append(Rule((x0 + x1) / 2, min(y0, y1), max(y0, y1)))
    return rules, pictured / max(frame.page.width * frame.page.height, 1), drawn


def _objects(handles: list[Any], outer: pdfium.PdfMatrix | None) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
    own = raw.FS_MATRIX()
    for handle in handles:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM):
            raw.FPDFPageObj_GetMatrix(handle, own)
            matrix = pdfium.PdfMatrix.from_raw(own)
            matrix = matrix.multiply(outer) if outer else matrix
            if kind == raw.FPDF_PAGEOBJ_FORM:
                inner = [raw.FPDFFormObj_GetObject(handle, at) for at in range(raw.FPDFFormObj_CountObjects(handle))]
                yield from _objects(inner, matrix)
            else:
                yield handle, kind, matrix


def _strokes(path: Any, matrix: pdfium.PdfMatrix) -> Iterator[tuple[float, ...]]:
    """The straight pieces of a path. A filled shape is a line only if it is thin; a wide one is shading."""
    count, fill, stroked = raw.FPDFPath_CountSegments(path), ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroked)
    x, y = ctypes.c_float(), ctypes.c_float()
    shapes: list[list[tuple[float, float]]] = []
    for at in range(count if count <= MAX_SEGMENTS else 0):
        segment = raw.FPDFPath_GetPathSegment(path, at)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not shapes or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            shapes.append([])
        shapes[-1].append(matrix.on_point(x.value, y.value))
    for points in (points for points in shapes if len(points) > 1):
        xs, ys = zip(*points, strict=True)
        left, low, right, high = min(xs), min(ys), max(xs), max(ys)
        if high - low <= min(THIN, right - left):
            yield left, (low + high) / 2, right, (low + high) / 2
        elif right - left <= THIN:
            yield (left + right) / 2, low, (left + right) / 2, high
        elif stroked.value:
            yield from ((*start, *end) for start, end in pairwise(points))


def _fields(pdf_page: pdfium.PdfPage, form: Any, frame: _Frame) -> Iterator[Word]:
    for at in range(raw.FPDFPage_GetAnnotCount(pdf_page.raw)):
        widget, rectangle = raw.FPDFPage_GetAnnot(pdf_page.raw, at), raw.FS_RECTF()
        try:
            shown = not raw.FPDFAnnot_GetFlags(widget) & raw.FPDF_ANNOT_FLAG_HIDDEN
            is_widget = raw.FPDFAnnot_GetSubtype(widget) == raw.FPDF_ANNOT_WIDGET
            if (
                is_widget
                and shown
                and (value := _field_value(form, widget))
                and raw.FPDFAnnot_GetRect(widget, rectangle)
            ):
                corners = np.array([[rectangle.left, rectangle.top, rectangle.right, rectangle.bottom]])
                yield Word(value, Box(*frame.boxes(corners)[0].tolist()), in_field=True)
        finally:
            raw.FPDFPage_CloseAnnot(widget)


def _field_value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☒" if raw.FPDFAnnot_IsChecked(form, widget) else "☐"
    if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    size = raw.FPDFAnnot_GetFormFieldValue(form, widget, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    raw.FPDFAnnot_GetFormFieldValue(form, widget, buffer, size)
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())
