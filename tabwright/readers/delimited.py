"""Split a CSV file into records. Documents, labels, questions and tables all come through here."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tabwright.core import limits
from tabwright.core.decoding import lines_of, open_text
from tabwright.core.errors import DocumentError

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 20


class Record(NamedTuple):
    line: int
    """Where it begins, from 1."""
    cells: list[str]
    last_line: str
    unclosed: bool
    """Whether a quote in it runs to the end of the file."""


def lines_in(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(lines_of(file), 1):
            if line is None:
                raise DocumentError(f"line {number} has more than {limits.MAX_TEXT_BYTES:,} characters")
            yield line


def records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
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
            yield Record(start, cells, last, ended)
            start = reader.line_num + 1
    except csv.Error:
        cause = f"a cell of more than {limits.MAX_TEXT_BYTES:,} characters, or a quote that is never closed"
        raise DocumentError(f"line {start} has {cause}") from None


def from_header(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Record]:
    """The first line that is a header under some delimiter, then the records below it. A title may stand above."""
    for above, line in enumerate(islice(lines_in(path), HEADER_WITHIN_LINES)):
        for cells, delimiter in splits_of(line):
            if is_header(cells):
                found = records(islice(lines_in(path), above, None), delimiter)
                return (record._replace(line=record.line + above) for record in found)
    return iter(())


def splits_of(line: str) -> list[tuple[list[str], str]]:
    """Its cells under each delimiter, the most cells first."""
    splits = [(record.cells, mark) for mark in DELIMITERS for record in records([line], mark)]
    return sorted(splits, key=lambda split: -len(split[0]))
