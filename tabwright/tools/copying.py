"""Copy the records of a matched table into rows."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from tabwright.checks.vocabulary import KNOWN, terms
from tabwright.core.extraction import Fault, Row
from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.tools.fields import Fields
from tabwright.tools.listings import Listing, is_limit, is_sum

_VALUE_OR_BLANK = regex.compile(r"(?i)\d|^([-–—]+|n/?a)$")


def copied_rows(fields: Fields, table: Table, listing: Listing) -> Iterator[Row]:
    text = fields.printed.source.text
    typed = [name for name in listing.columns if table.column(name).kind != "text"]
    for record in listing.records:
        places = {name: span for name, at in listing.columns.items() if (span := record[at])}
        first = next(filter(None, record), None)
        # One cell across the table is a heading within it.
        has_enough = len(set(places.values())) >= min(2, len(table.columns)) or (
            table.key and tuple(places) == table.key
        )
        if not first or not has_enough or is_sum(first.of(text)) or _is_specification(table, first, places, text):
            continue
        row = _row(fields, table, listing, places)
        stated = [name for name in typed if name in places]
        if not stated or any(name in row.cells or _VALUE_OR_BLANK.search(places[name].of(text)) for name in stated):
            yield row


def _is_specification(table: Table, first: Span, places: dict[str, Span], text: str) -> bool:
    """A row labelled Min or Max, unless that is someone's name."""
    is_name = any(span == first and "name" in terms(name) for name, span in places.items())
    label = first.of(text)
    return not is_name and set(terms(label)) <= KNOWN and all(is_limit(label, column) for column in table.columns)


def _row(fields: Fields, table: Table, listing: Listing, places: dict[str, Span]) -> Row:
    row = Row(table, sorted(set(places.values())))
    for name, span in places.items():
        column = table.column(name)
        cell = fields.cell(column, span, listing.readings.get(span) if column.kind == "text" else None, listing.tool)
        if cell and cell.value is None:
            cell = replace(cell, value=span.of(fields.printed.source.text))
            cell = cell.withheld(Fault.WRONG_VALUE, "it is not one of the column's options")
        if cell:
            row.add(cell)
    return row
