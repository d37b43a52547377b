"""The XML inside a PDF, such as a Factur-X invoice or an XFA form's entries, as far as its pages do not show it."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from lxml import etree

from tabwright.core import limits
from tabwright.readers.markup import local_name, parsed_xml

LONGEST_VALUE = 2000
"""A longer one is an encoded file."""
JOINED_WORD_COUNTS = (2, 6)
"""So many words in a row are also matched without their spaces, as the groups of an account number are."""
_XFA_DATA = "{http://www.xfa.org/schema/xfa-data/1.0/}data"
_DATE = re.compile(r"((?:19|20)\d\d)-?(\d\d)-?(\d\d)")


def embedded_xml(pdf: pdfium.PdfDocument) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each attached XML file, and of an XFA form's entries."""
    for at in range(pdf.count_attachments()):
        attachment = pdf.get_attachment(at)
        if attachment.get_name().lower().endswith(".xml"):
            yield attachment.get_name(), bytes(attachment.get_data())
    for at in range(raw.FPDF_GetXFAPacketCount(pdf.raw)):
        name, size = ctypes.create_string_buffer(64), ctypes.c_ulong()
        raw.FPDF_GetXFAPacketName(pdf.raw, at, name, len(name))
        if name.value in (b"datasets", b"") and raw.FPDF_GetXFAPacketContent(pdf.raw, at, None, 0, size):
            content = ctypes.create_string_buffer(size.value)
            raw.FPDF_GetXFAPacketContent(pdf.raw, at, content, size.value, size)
            yield "XFA form", content.raw


def unprinted_data(xml: bytes, printed: str) -> str:
    """Return a line for each group of values, under the XML's own names. A value that is printed is not given twice."""
    limits.check(len(xml), limits.MAX_TEXT_BYTES, "bytes")
    root = parsed_xml(xml.strip())
    root = next(root.iter(_XFA_DATA), root)
    values, pages = list(_values(root, ())), _Printed(printed)
    missing = [entry for entry in values if entry[2] not in pages]
    if 2 * len(missing) > len(values):  # The pages are only a cover, so the data must make sense alone.
        missing = values
    else:  # What is left of a printed document is mostly codes for programs.
        missing = [entry for entry in missing if not entry[1].endswith("Code") and not entry[2].startswith("urn:")]
    return "\n".join(
        " ".join(group) + ": " * bool(group) + "; ".join(f"{name} = {value}" for _, name, value in members)
        for group, members in groupby(missing, key=lambda entry: entry[0])
    )


def _values(parent: etree._Element, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """Yield each value with its group and its name.

    The group is named by the numbered elements around the value and the two nearest ones.
    """
    totals, seen = Counter(child.tag for child in parent), Counter[object]()
    for child in parent:
        seen[child.tag] += 1
        name, value = local_name(child), " ".join("".join(map(str, child.itertext())).split())
        if len(child) and "xhtml" not in str(child[0].tag):
            yield from _values(child, (*path, f"{name} {seen[child.tag]}" if totals[child.tag] > 1 else name))
        elif 0 < len(value) <= LONGEST_VALUE:
            group = tuple(step for at, step in enumerate(path) if " " in step or at >= len(path) - 2)
            day = _day(value) if "date" in name.lower() else None
            yield group, name, day.isoformat() if day else value


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if _DATE.fullmatch(text) else None
    except ValueError:
        return None


class _Printed:
    """The pages' text, searched without regard to spacing or to the spelling of numbers and dates."""

    def __init__(self, text: str) -> None:
        words = re.findall(r"\w+", text.casefold())
        self._words = set(words) | {
            "".join(words[at : at + count]) for count in JOINED_WORD_COUNTS for at in range(len(words))
        }
        self._numbers = {_digits(number) for number in re.findall(r"\d+(?:[.,']\d+)*", text)}
        self._dates = {tuple(map(int, parts)) for parts in re.findall(r"(\d{1,4})[./-](\d\d?)[./-](\d{1,4})", text)}

    def __contains__(self, value: str) -> bool:
        if "-" in value and (day := _day(value)):
            orders = [(day.day, day.month), *[(day.month, day.day)] * (day.day > 12)]
            spellings = {(*order, year) for order in orders for year in (day.year, day.year % 100)}
            return not self._dates.isdisjoint({(day.year, day.month, day.day), *spellings})
        if re.fullmatch(r"-?\d+(\.\d+)?", value):
            return _digits(value) in self._numbers
        return all(word in self._words for word in re.findall(r"\w+", value.casefold()))


def _digits(number: str) -> str:
    """Return a number's digits, which are the same for 1,250.50 and 1250,5, and for 19 and 19.00."""
    return re.sub(r"\D", "", re.sub(r"(?<=\d)([.,]\d*[1-9])0+$|[.,](?:0{1,2}|0{4,})$", r"\1", number))
