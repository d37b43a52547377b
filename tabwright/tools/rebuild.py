"""Rebuild a table from its headings and the coordinates below them, where a record takes several lines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import regex

from tabwright.checks.sense import sense_of
from tabwright.checks.vocabulary import GENERAL, terms
from tabwright.core.layout import Box, Line, around
from tabwright.core.schema import NUMERIC, Table
from tabwright.core.span import Span
from tabwright.tools.listings import FITS, Listing, grid_listings, heading_fit, is_sum, match
from tabwright.tools.printed import Printed, spanning

TOOL = "rebuild"
LONGEST_SILENCE = 80
INTRODUCTION = 400
Record = list[list[Line]]


@dataclass
class Heading:
    box: Box
    lines: list[str]


def best_listings(printed: Printed, table: Table) -> list[Listing]:
    """The one whose headings fit best, and those elsewhere that have the same."""
    text = printed.source.text
    found = [match(listing, table, text) for grid in printed.layout.grids for listing in grid_listings(printed, grid)]
    found += rebuilt(printed, table)
    needed = min(max(2, math.ceil(len(table.columns) / 3)), len(table.columns))
    found = [listing for listing in found if len(listing.columns) >= needed and _extent(listing).length]

    # Two headings such as Symbol and Value also stand over tables of other things.
    found = [one for one in found if len(one.columns) >= min(3, len(table.columns)) or _is_about(printed, one, table)]

    def merit(listing: Listing) -> tuple[float, bool, bool]:
        return round(listing.fit + len(listing.columns), 1), listing.drawn, listing.tool == TOOL

    def shape(listing: Listing) -> dict[str, str]:
        return {name: listing.headings[at].casefold() for name, at in listing.columns.items()}

    kept: list[Listing] = []
    for listing in sorted(found, key=merit, reverse=True):
        if not kept or (
            shape(listing) == shape(kept[0]) and not any(_extent(listing).overlaps(_extent(k)) for k in kept)
        ):
            kept.append(listing)
    return sorted(kept, key=_extent)


def subject_of(table: Table) -> set[str]:
    return set(terms(table.name)) - GENERAL


def _is_about(printed: Printed, listing: Listing, table: Table) -> bool:
    start = _extent(listing).start
    return bool(subject_of(table) & set(terms(printed.source.text[max(start - INTRODUCTION, 0) : start])))


def _extent(listing: Listing) -> Span:
    spans = [span for record in listing.records for at in listing.columns.values() if (span := record[at])]
    return Span(min(spans).start, max(spans).end) if spans else Span(0, 0)


def rebuilt(printed: Printed, table: Table) -> Iterator[Listing]:
    at = 0
    while at < len(printed.rows):
        row, at = printed.rows[at], at + 1
        texts = [printed.text(line) for line in row]
        if len(row) < 2 or not _is_heading_row(printed, row):
            continue
        if sum(any(heading_fit(column, text) >= FITS for text in texts) for column in table.columns) < 2:
            continue
        headings, start = _headings(printed, at - 1)
        named = [
            max([" ".join(h.lines).replace("- ", ""), *h.lines], key=lambda text: _best_fit(table, text))
            for h in headings
        ]
        listing = match(Listing(named, [], tool=TOOL), table, printed.source.text)
        figures = [place for name, place in listing.columns.items() if table.column(name).kind in NUMERIC]
        records, end = _records(printed, headings, figures, start) if figures else ([], at)
        edges = [heading.box.left for heading in headings[1:]] + [math.inf]
        for record in records:
            cells = [_cell_lines(printed, *cell) for cell in zip(headings, named, record, edges, strict=True)]
            listing.records.append([spanning(lines) if lines else None for lines in cells])
            listing.readings |= {spanning(lines): words for lines in cells if (words := printed.scattered(lines))}
        if records:
            at = end
            yield listing


def priced_lines(printed: Printed, table: Table) -> Iterator[Listing]:
    """A till receipt has no headings: each item is words with an amount at the right, down to the first sum."""
    name = next((c for c in table.columns if c.kind == "text" and heading_fit(c, "Description") >= FITS), None)
    price = max(
        (c for c in table.columns if c.kind == "money"), key=lambda c: sense_of(c).fit("Line total"), default=None
    )
    records: list[list[Span | None]] = []
    for row in printed.rows if name and price else ():
        amounts = [
            line for line in row[1:] if printed.is_figure(line) and regex.search(r"\d[.,]\d\d\b", printed.text(line))
        ]
        words = [line for line in row if regex.search(r"\p{L}{3}", printed.text(line)) and line not in amounts]
        if name and price and amounts and words:
            found = set(terms(printed.text(words[0])))
            if "total" in found and records:
                yield Listing(["", ""], records, {name.name: 0, price.name: 1}, tool=TOOL)
            if "total" in found:
                return
            if not found & {"tax", "discount", "rounded"}:
                records.append([words[0].span, amounts[-1].span])


def _best_fit(table: Table, heading: str) -> float:
    return max(heading_fit(column, heading) for column in table.columns)


def _is_heading_row(printed: Printed, row: list[Line]) -> bool:
    return all(not regex.search(r"\d\d|\d[.,]\d|:", text := printed.text(line)) and len(text) < 45 for line in row)


def _headings(printed: Printed, at: int) -> tuple[list[Heading], int]:
    """Those of the row and of the rows that touch it, and the number of the first row below them."""
    rows = printed.rows

    def joins(other: int, inner: int) -> bool:
        if not 0 <= other < len(rows) or abs(other - at) > 3 or rows[other][0].page != rows[at][0].page:
            return False
        close = rows[other][0].box.shared_height(rows[inner][0].box) > -0.5 * rows[at][0].box.height
        aligned = all(sum(line.box.shared_width(own.box) > 0 for own in rows[at]) <= 1 for line in rows[other])
        return close and aligned and _is_heading_row(printed, rows[other])

    first = last = at
    while joins(first - 1, first):
        first -= 1
    while joins(last + 1, last):
        last += 1
    below = next((row for row in rows[last + 1 : last + 6] if sum(map(printed.is_figure, row)) > 1), [])
    headings: list[Heading] = []
    for line in (line for row in rows[first : last + 1] for line in row):
        for box, text in _apart(printed, line, below):
            if home := next((heading for heading in headings if heading.box.shared_width(box) > 0), None):
                home.box, home.lines = around([home.box, box]), [*home.lines, text]
            else:
                headings.append(Heading(box, [text]))
    return sorted(headings, key=lambda heading: heading.box.left), last + 1


def _apart(printed: Printed, line: Line, below: list[Line]) -> list[tuple[Box, str]]:
    """Headings that nearly touch are told apart by the figures under them."""
    under = [other.box for other in below if other.box.shared_width(line.box) > 0 and printed.is_figure(other)]
    if len(under) < 2:
        return [(line.box, printed.text(line))]
    parts: dict[Box, Span] = {}
    for word in regex.finditer(r"\S+", printed.source.text, pos=line.span.start, endpos=line.span.end):
        home = max(under, key=line.box_of(Span(*word.span())).shared_width)
        parts[home] = Span(parts[home].start if home in parts else word.start(), word.end())
    return [(line.box_of(span), span.of(printed.source.text)) for span in parts.values()]


def _records(printed: Printed, headings: list[Heading], figures: list[int], start: int) -> tuple[list[Record], int]:
    """A record begins at each row whose figures line up with those of the first."""
    records: list[Record] = []
    model: dict[int, Box] = {}
    end, is_open, strict = start, False, False
    for at, row in enumerate(islice(printed.rows, start, None), start):
        cells: Record = [[] for _ in headings]
        for line in row:
            cells[_home(printed, line, headings)].append(line)
        filled = {
            place: cells[place][-1].box for place in figures if cells[place] and printed.is_figure(cells[place][-1])
        }
        worded = [line for line in row if not printed.is_figure(line)]
        sums_up = worded and len(worded) < len(row) and is_sum(printed.text(worded[0]))
        is_tax_table = records and len(row) > 2 and _is_heading_row(printed, row) and _is_about_tax(printed, row)
        if at - end > LONGEST_SILENCE or sums_up or is_tax_table:
            break
        aligned = [place for place, box in filled.items() if place not in model or _lines_up(box, model[place])]
        enough = len(model) if strict else min(len(figures), 2)
        if len(aligned) >= enough and not any(":" in printed.text(cells[place][0]) for place in filled):
            records.append(cells)
            model, end, is_open, strict = filled | model, at + 1, True, False
        elif len(row) > 2 and _is_heading_row(printed, row):
            if not records:
                break
            is_open, strict = False, True  # Another table, or this one's head on a new page.
        elif is_open and row[0].page == printed.rows[end - 1][0].page:
            for lines, more in zip(records[-1], cells, strict=True):
                lines += more
    return records, end


def _is_about_tax(printed: Printed, row: list[Line]) -> bool:
    found = [set(terms(printed.text(line))) for line in row]
    return sum("tax" in heading for heading in found) > 1 and not any("item" in heading for heading in found)


def _home(printed: Printed, line: Line, headings: list[Heading]) -> int:
    """Words begin under their heading and may run on; a figure may be set to either side."""
    box = (
        line.box
        if printed.is_figure(line)
        else line.box._replace(right=min(line.box.right, line.box.left + 6 * line.box.height))
    )
    return max(range(len(headings)), key=lambda at: headings[at].box.shared_width(box))


def _lines_up(box: Box, other: Box) -> bool:
    return min(abs(box.left - other.left), abs(box.right - other.right), abs(box.centre - other.centre)) < box.height


def _cell_lines(printed: Printed, heading: Heading, name: str, lines: list[Line], edge: float) -> list[Line]:
    """The first line and those that it wraps into. `edge` is where the next column begins."""
    place = heading.lines.index(name) if name in heading.lines else 0
    if 0 < place < len(lines) and not printed.is_figure(lines[place]):
        lines = lines[place:]  # Headings one above the other head lines one above the other.
    for count, (last, line) in enumerate(pairwise(lines), 1):
        first_word = line.box_of(Span(line.span.start, line.span.start + 1))
        wraps = last.box.right + first_word.width > edge - 4 * last.box.height
        follows = wraps and line.box.top - last.box.bottom < 0.5 * last.box.height
        same_row = printed.row_number(line) == printed.row_number(last)
        if printed.is_figure(last) or not (follows or same_row) or ":" in printed.text(line):
            return lines[:count]
    return lines
