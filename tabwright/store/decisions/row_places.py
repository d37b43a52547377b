"""Where the rows of a stored document stand in its text."""

from collections import defaultdict
from collections.abc import Iterable

from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.store.decisions.editing import Editor

Quotes = list[tuple[int, str]]
"""Stretches of a text, each as its start and its words. The words show later whether the text is still the same."""


def spans_in(text: str, quotes: Quotes | None) -> list[Span] | None:
    """Return the spans of the quotes, or None if they are unknown or any is no longer at its place."""
    if quotes is None or not all(text.startswith(words, start) for start, words in quotes):
        return None
    return [Span(start, start + len(words)) for start, words in quotes]


class TableRows:
    """The rows that one document has in one table at this moment, with the places that their cells cite."""

    def __init__(self, editor: Editor, table: Table) -> None:
        self._text = editor.stored.text
        self.values = editor.rows(table)
        self.parents = editor.parent_rows(table)
        self.spans: dict[int, dict[str, Span]] = defaultdict(dict)
        self.decided: dict[int, set[str]] = defaultdict(set)
        """For each row, the columns whose cell is a person's."""
        self._rows_by_position: dict[int, set[int]] = defaultdict(set)
        for cell in editor.cells(table):
            row, column = cell["row_index"], cell["column_name"]
            if cell["producer"] == "person":
                self.decided[row].add(column)
            if cell["span_start"] is not None:
                self.spans[row][column] = Span(cell["span_start"], cell["span_end"])
                for position in range(cell["span_start"], cell["span_end"]):
                    self._rows_by_position[position].add(row)

    def citing(self, spans: Iterable[Span]) -> set[int]:
        """Return the rows that cite any part of these spans."""
        return {row for span in spans for position in range(*span) for row in self._rows_by_position.get(position, ())}

    def place(self, row: int) -> Quotes:
        """Return the words that this row alone cites. A heading that several rows cite tells none of them apart."""
        return [(span.start, span.of(self._text)) for span in self.spans[row].values() if self.citing([span]) == {row}]

    def all_places(self) -> Quotes:
        """Return the words that any row cites."""
        return [(span.start, span.of(self._text)) for spans in self.spans.values() for span in spans.values()]
