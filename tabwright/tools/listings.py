"""A document's tables as headings and records, whichever way round they are printed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

import regex
from rapidfuzz import fuzz

from tabwright.checks.sense import sense_of
from tabwright.checks.vocabulary import terms
from tabwright.core.layout import Grid
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.tools.printed import Printed

FITS = 0.3
MOST_HEAD_ROWS = 4
_SUMS = frozenset(
    {"total", "amount", "part", "net", "gross", "pay", "due", "tax", "rounded", "line", "invoice", "with"}
)


@dataclass
class Listing:
    headings: list[str]
    records: list[list[Span | None]]
    columns: dict[str, int] = field(default_factory=dict)
    """For each field that has been matched, its place among the headings."""
    fit: float = 0
    tool: str = "table"
    drawn: bool = False
    readings: dict[Span, str] = field(default_factory=dict)
    """The words of those cells whose lines have other cells between them in the text."""


def cell_texts(row: list[Span | None], text: str) -> list[str]:
    return [span.of(text) if span else "" for span in row]


def is_sum(label: str) -> bool:
    found = set(terms(label))
    return "total" in found and len(found - _SUMS) <= (len(found) > 2)


def is_limit(heading: str, column: Column) -> bool:
    """A specification's minimum or maximum, for a field that asks for no such thing."""
    return "limit" in terms(heading) and "limit" not in sense_of(column).terms


def heading_fit(column: Column, heading: str) -> float:
    """A short name such as `Mn` or `S` must be there to the letter."""
    if is_limit(heading, column):
        return 0
    words = regex.findall(r"\p{L}+", heading)
    for name in (name for name in (*column.path[-1:], *column.synonyms) if len(name) <= 3):
        if words[:1] and words[0].casefold() == name.casefold() and not regex.search(r"/", heading):
            return (1.5 if words[0] == name else 1.3) - 0.2 * (len(words) - 1)
    sense = sense_of(column)
    if len(column.name) <= 3 and column.kind != "text":
        described = set(sense.described) - {"weight"}
        return (
            0.8
            if described
            and all(_is_among(term, terms(heading)) for term in described)
            and len(words) <= len(described) + 1
            else 0
        )
    found, fit = set(terms(heading)), sense.fit(heading)
    if sense.names[0] == {"name"} and "item" in found and "number" not in found:
        return max(fit, 0.8)
    if "line" in sense.names[0] and sense.names[0] & {"amount", "total"}:
        is_amount = found & {"amount", "total"} or found in ({"net"}, {"gross"})
        return max(fit, (0.5 + 0.1 * ("total" in found)) * ("tax" not in found)) if is_amount else 0
    return fit


def _is_among(term: str, found: tuple[str, ...]) -> bool:
    """OCR may drop a letter of a long word."""
    return any(term == other or (len(term) > 5 and fuzz.ratio(term, other) >= 85) for other in found)


def match(listing: Listing, table: Table, text: str) -> Listing:
    """Give each field the heading that names it, each heading once."""
    pairs = [
        (fit, -at, column.name)
        for column in table.columns
        for at, heading in enumerate(listing.headings)
        if (fit := heading_fit(column, heading)) >= FITS and could_hold(listing, at, column, text)
    ]
    for fit, back, name in sorted(pairs, reverse=True):
        if name not in listing.columns and -back not in listing.columns.values():
            listing.columns[name] = -back
            listing.fit += min(fit, 1)
    # Of two headings S, one has lost a letter, if the schema's Si has none.
    open_names = {column.name for column in table.columns if len(column.name) <= 3} - listing.columns.keys()
    for _, back, name in pairs:
        longer = [other for other in open_names if other.startswith(name) and other not in listing.columns]
        if -back not in listing.columns.values() and len(longer) == 1:
            listing.columns[longer[0]] = -back
    return listing


def could_hold(listing: Listing, at: int, column: Column, text: str) -> bool:
    """Whether the cells under a heading could be of the field's type."""
    cells = [span.of(text) for record in listing.records[:50] if (span := record[at])]
    needs = r"\d" if column.kind not in ("text", "boolean") else r"\p{L}" if "name" in terms(column.name) else "."
    return 2 * sum(bool(regex.search(needs, cell)) for cell in cells) >= len(cells)


def free_headings(listing: Listing, column: Column, text: str) -> dict[str, int]:
    """Those that no field has yet, and that this one could have."""
    return {
        heading: at
        for at, heading in enumerate(listing.headings)
        if heading and at not in listing.columns.values() and not is_limit(heading, column)
        if any(record[at] for record in listing.records) and could_hold(listing, at, column, text)
    }


def grid_listings(printed: Printed, grid: Grid) -> Iterator[Listing]:
    matrix, text = grid.matrix(), printed.source.text
    yield from _under_each_head(matrix, text, grid.ruled)
    if len(matrix) <= 40 and len(matrix[0]) > 2:
        for block in _blocks(matrix, text):
            turned = [list(column) for column in zip(*block, strict=True)]
            yield Listing(cell_texts(turned[0], text), turned[1:], drawn=True)


def head_depth(matrix: list[list[Span | None]], text: str) -> int:
    """How many of the first rows are words, and so may be headings."""

    def is_head(row: list[Span | None]) -> bool:
        cells = [span.of(text) for span in row if span]
        return sum(bool(regex.search(r"\p{L}|%", cell)) for cell in cells) > 0.8 * len(cells)

    return max(len(list(takewhile(is_head, matrix[: min(MOST_HEAD_ROWS, len(matrix) - 1)]))), 1)


def _under_each_head(matrix: list[list[Span | None]], text: str, drawn: bool) -> Iterator[Listing]:
    for last in range(head_depth(matrix, text)):
        own = cell_texts(matrix[last], text)
        records = [row for row in matrix[last + 1 :] if cell_texts(row, text) != own]
        yield Listing(own, records, drawn=drawn)
        if last:
            stacks = (dict.fromkeys(filter(None, column)) for column in zip(*matrix[: last + 1], strict=True))
            yield Listing([" ".join(span.of(text) for span in stack) for stack in stacks], records, drawn=drawn)


def _blocks(matrix: list[list[Span | None]], text: str) -> list[list[list[Span | None]]]:
    """A table that is too wide for the page goes on below, with its row labels again."""
    blocks: list[list[list[Span | None]]] = [[]]
    for row in (row for row in matrix if row[0]):
        if row[0] and any(earlier[0] and earlier[0].of(text) == row[0].of(text) for earlier in blocks[-1]):
            blocks.append([])
        blocks[-1].append(row)
    return [block for block in blocks if len(block) > 1]
