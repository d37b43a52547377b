"""Dates, numbers and codes, each with the words that label it: before it, to its left, or above it."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

import regex

from tabwright.checks.currencies import SIGNS, currency_codes, is_currency
from tabwright.checks.dates import read_date
from tabwright.checks.passages import touching
from tabwright.checks.sense import Form
from tabwright.checks.vocabulary import GENERAL, terms
from tabwright.core.layout import Line
from tabwright.core.span import Span
from tabwright.tools.printed import Printed

LONGEST_LABEL = 8
ABOVE, UNDER_OTHERS = 0.1, 0.2
_CODE = regex.compile(r"(?<![\w(/-])(?=[\w/-]*\d)[\p{L}\d]+(?:[-_/.][\p{L}\d]+)*(?![\w%]|[.,]\d)")
_GROUPS = regex.compile(r"(?: \d{2,6})+")
_AMOUNT = regex.compile(r"[\d.,]*[.,]\d{1,2}")
_TIME = regex.compile(r"(?:T|,? (?:at |um )?)\d{1,2}:\d\d.*")
_BREAK = regex.compile(r"(?r) [-–·•●|] |; |, (?=\p{L})")
_RANGE = regex.compile(r"(?i) ?([-–]|to|until|through|bis|au|al|tot|t/m) ?")
_UNIT = regex.compile(r" ?(\p{L}{1,3}?)(?:[xX](?=\d)|\b)")


@dataclass(frozen=True)
class Offer:
    """A value that the document prints, and what it prints to say what that is."""

    span: Span
    label: str
    doubt: float = 0
    """How loosely the label is tied to it."""
    reading: str | None = None
    """The value, where that is not the printed words themselves."""


def labelled_values(printed: Printed, form: Form) -> list[Offer]:
    offers: list[Offer] = []
    for line in printed.layout.lines:
        earlier: list[Offer] = []
        for span, reading in _values(printed, line, form):
            if earlier and _RANGE.fullmatch(printed.source.text, earlier[0].span.end, span.start):
                del offers[-len(earlier) :]
                offers += [Offer(first.span, f"{first.label} (start)", first.doubt) for first in earlier]
                offers += [Offer(span, f"{first.label} (end)", first.doubt) for first in earlier]
                earlier = []
                continue
            unit = _UNIT.match(printed.source.text, span.end, line.span.end) if form == "number" else None
            after = f" ({unit.group(1)})" if unit and unit.group(1).islower() | (unit.start(1) == span.end) else ""
            found = list(_labels(printed, line, span, form)) or [("", 0.0)]
            earlier = [Offer(span, label + after, doubt, reading) for label, doubt in found]
            offers += earlier
    return offers


def _values(printed: Printed, line: Line, form: Form) -> Iterator[tuple[Span, str | None]]:
    source, text = printed.source, printed.source.text
    dates = [date for date in touching(source.dates, line.span) if line.span.start <= date.start]
    if form == "date":
        yield from ((date, None) for date in dates if read_date(date.of(text), None))
    elif form == "currency":
        for match in regex.finditer(
            r"US\$|zł|\p{Sc}|(?<!\p{L})[A-Z]{3}(?!\p{L})", text, pos=line.span.start, endpos=line.span.end
        ):
            if match.group() in SIGNS or match.group() in currency_codes():
                yield Span(*match.span()), SIGNS.get(match.group())
    elif form == "code":
        for match in _CODE.finditer(text, *line.span):
            numbers_a_label = match.start() == line.span.start and regex.match(r"\S{1,5} \p{L}{3}", printed.text(line))
            if (
                not touching(dates, Span(*match.span()))
                and not _AMOUNT.fullmatch(match.group())
                and not numbers_a_label
            ):
                # The rest of an account number that is printed in groups.
                groups = _GROUPS.fullmatch(text, match.end(), line.span.end) if not dates else None
                yield Span(match.start(), groups.end() if groups else match.end()), None
                if groups:
                    return
    else:
        last = -1
        for number in source.numbers_in([line.span]):
            before, after = (
                text[max(number.span.start - 3, 0) : number.span.start],
                text[number.span.end : number.span.end + 2],
            )
            in_code = regex.search(r"\d[:/-]$|\p{L}[-/]$|\b[cm]?m$", before) or regex.match(r"[:/-]\d", after)
            whole = number.span.start >= last and number.span.end <= line.span.end
            if whole and number.sizes and not in_code and not touching(dates, number.span):
                last = number.span.end
                yield number.span, None


def without_time(text: str, span: Span) -> Span:
    time = _TIME.search(text, *span)
    return Span(span.start, time.start()) if time else span


def wording(text: str) -> str:
    """A label's own words: no figures, currencies or leaders."""
    text = regex.sub(r"\S*\d\S*|\p{Sc}|\.{2,}", " ", text)
    words = [word for word in text.split() if not is_currency(word.strip("():."))]
    return " ".join(words).strip(" :=-–/") if regex.search(r"[\p{L}#]", "".join(words)) else ""


def _labels(printed: Printed, line: Line, span: Span, form: Form) -> Iterator[tuple[str, float]]:
    before = printed.source.text[line.span.start : span.start]
    before = before[cut.end() :] if (cut := _BREAK.search(before)) else before
    near = wording(regex.split(r"\d\S* ", before)[-1])
    inline = near if set(terms(near)) - GENERAL - {"issue", "start"} else wording(before)
    if len(inline.split()) > LONGEST_LABEL:
        return
    # What follows other figures in its line is less likely the one that the line's neighbours label.
    later = 0.15 * bool(regex.search(r"\d", before))
    in_prose = 0.25 * (len(before.split()) > LONGEST_LABEL and not before.rstrip().endswith(":"))
    left = _left_label(printed, line)
    if (inline and not regex.fullmatch(r"\p{L}{1,3}", inline)) or terms(inline)[:1] == ("number",):
        yield inline, in_prose + later * (inline != near)
        if left and set(terms(inline)) <= GENERAL:
            yield f"{left} {inline}", ABOVE
        return
    if inline and form != "number":
        return
    above, between = _heading(printed, line)
    if form == "number" and "limit" in {*terms(left), *terms(above)} and line.cell:
        yield f"{left}, {above}", later
        return
    if left or inline:
        yield f"{left} {inline}".strip(), later
    if above and not left and len(between) > 1 and form == "number" and _adds_up(printed, between, span):
        yield f"{above} (total)", -ABOVE
    if above:
        has_own = bool(left) and ":" in printed.text(printed.beside(line, -1)[0])[-1:] + before
        yield (
            above,
            later + ABOVE + UNDER_OTHERS * any(not printed.is_limit(other) for other in between[:3]) + 0.4 * has_own,
        )
        if left and form == "number" and not has_own:
            yield f"{left}, {above}", later + ABOVE


def _left_label(printed: Printed, line: Line) -> str:
    """Past the other figures of its row, if it is a figure itself."""
    for other in printed.beside(line, -1):
        text = printed.text(other)
        if printed.is_figure(other) and printed.is_figure(line):
            continue
        if regex.search(r"\d\S*$", text) and not text.endswith(("%", "%)", ":")):
            break  # A value, or a label that has its own.
        if label := wording(regex.split(r"\d\S* (?=\p{L}{2})", text)[-1] if ":" in text[:-1] else text):
            return label if len(label.split()) <= 2 * LONGEST_LABEL else ""
    return ""


def _heading(printed: Printed, line: Line) -> tuple[str, list[Line]]:
    """The label above it, and the other figures that stand between."""
    between: list[Line] = []
    for other in islice(printed.stacked(line, -1), 30):
        text = printed.text(other)
        if not (printed.is_figure(other) and printed.is_figure(line)):
            is_label = not regex.search(r"\d{2}|:.", regex.sub(r"^\p{L}\d+\S* ", "", text))
            return wording(text) if is_label and len(text.split()) <= LONGEST_LABEL else "", between
        between.append(other)
    return "", []


def amount_at(printed: Printed, span: Span) -> Decimal:
    number = next(printed.source.numbers_in([span]), None)
    return (number and number.value(bool(printed.source.decimal_comma))) or Decimal(0)


def _adds_up(printed: Printed, parts: list[Line], total: Span) -> bool:
    return sum(amount_at(printed, part.span) for part in parts) == amount_at(printed, total) != 0
