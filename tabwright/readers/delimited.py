"""Split a CSV file into records. Documents, labels, questions and tables all come through here."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tabwright.core import limits
from tabwright.core.decoding import CODE_FENCE, lines_of, open_text
from tabwright.core.errors import DocumentError

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES, SAMPLE_LINES = 20, 200
HEADLESS_WEIGHT = 0.5
"""A delimiter counts for this much if the first row that it splits is no header."""
MOST_ROWS_PER_ALIKE = 4
"""A delimiter must split more than one row in so many alike."""
_DECLARED = re.compile(r'(?i)"?sep=([^"\w])"?\s*')
IsHeader = Callable[[list[str]], bool]


class CsvRecord(NamedTuple):
    """One row of a CSV file, which may run over several lines."""

    line: int
    """The number of the line on which it begins, from 1."""
    cells: list[str]
    last_line: str
    unclosed: bool
    """Whether a quote in it runs to the end of the file."""


def lines_in(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of a file. A code fence around the whole file, as copied from Markdown, reads as empty lines."""
    is_fenced = False
    with open_text(path, encoding) as file:
        for number, line in enumerate(lines_of(file), 1):
            if line is None:
                raise DocumentError(f"line {number} has more than {limits.MAX_TEXT_BYTES:,} characters")
            is_fenced = is_fenced or (number == 1 and bool(CODE_FENCE.match(line)))
            yield "\n" if is_fenced and CODE_FENCE.match(line) else line


def records(lines: Iterable[str], delimiter: str) -> Iterator[CsvRecord]:
    """Split lines into records at a delimiter."""
    last, ended, start = "", False, 1

    def watched() -> Iterator[str]:
        nonlocal last, ended
        for last in lines:  # noqa: UP028
            yield last
        ended = True

    csv.field_size_limit(limits.MAX_TEXT_BYTES)
    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield CsvRecord(start, cells, last, ended)
            start = reader.line_num + 1
    except csv.Error:
        cause = f"a cell of more than {limits.MAX_TEXT_BYTES:,} characters, or a quote that is never closed"
        raise DocumentError(f"line {start} has {cause}") from None


def delimiter_of(lines: list[str], is_header: IsHeader, marks: str = DELIMITERS) -> str:
    """Return the mark that the first lines declare, or else the one that splits most of them alike."""
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        return declared.group(1)
    rows = {mark: [[cell.strip() for cell in record.cells] for record in records(lines, mark)] for mark in marks}

    def regularity(mark: str) -> tuple[float, bool, int]:
        widths = Counter(len(row) for row in rows[mark] if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        # Decimal commas split every row but the header.
        headed = any(map(is_header, [row for row in rows[mark] if len(row) == width][:1]))
        return (
            count * (1 if headed else HEADLESS_WEIGHT)
            if count > sum(map(any, rows[mark])) / MOST_ROWS_PER_ALIKE
            else 0,
            mark != ",",
            width,
        )

    best = max(marks, key=regularity)
    first = next((row for row in rows[best] if len(row) > 1), [])
    is_table = regularity(best)[0] and (is_header(first) or best != "," or len(first) > 2)
    return best if is_table or ";" not in marks else ";"  # One column, which a semicolon is least likely to split.


def first_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Return a sample of the first lines, no longer than the longest cell allowed.

    A fault below the first line is reported when its row is read.
    """
    lines, room = list[str](), limits.MAX_TEXT_BYTES
    try:
        for line in islice(lines_in(path, encoding), SAMPLE_LINES):
            if (room := room - len(line)) < 0 and lines:
                break
            lines.append(line)
    except DocumentError:
        if not lines:
            raise
    return lines


def from_header(path: Path, is_header: IsHeader, encoding: str | None = None) -> Iterator[CsvRecord]:
    """Yield the first line that is a header, then the records below it. A title may stand above."""
    lines = first_lines(path, encoding)
    for above, line in enumerate(lines[:HEADER_WITHIN_LINES]):
        if marks := "".join(mark for mark in DELIMITERS if is_header(next(records([line], mark)).cells)):
            found = records(
                islice(lines_in(path, encoding), above, None), delimiter_of(lines[above:], is_header, marks)
            )
            return (record._replace(line=record.line + above) for record in found)
    return iter(())
