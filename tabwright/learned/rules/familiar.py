"""Tell whether a document has text, besides the values that rules read, that a layout's samples lacked."""

import hashlib
from collections import Counter
from collections.abc import Iterable

import regex

from tabwright.core.extraction import Row
from tabwright.core.records import rows_at
from tabwright.core.schema import Table
from tabwright.core.span import Span
from tabwright.learned.samples import Sample, flat_tables, values_of

MOST_LINES = 1000
_LINE = regex.compile(r"[^\n]+")
_TOKEN = regex.compile(r"\p{L}+|\p{N}+(?:[.,:/-]\p{N}+)*|[\p{So}\0]")


def unread_lines(text: str, read: Row) -> dict[Span, str]:
    """A digest of each line, in which all values that were read are alike, and so are all numbers."""
    masked = list(text)
    for span in (span for row in read.walk() for span in row.spans.values()):
        masked[span.start : span.end] = "\0" * span.length
    digests = {}
    for line in _LINE.finditer("".join(masked)):
        if tokens := [token if not token[0].isnumeric() else "0" for token in _TOKEN.findall(line[0])]:
            shape = regex.sub(r"\0( \0)+", "\0", " ".join(tokens).casefold())
            digests[Span(*line.span())] = hashlib.sha256(shape.encode(errors="replace")).hexdigest()[:10]
    return digests


def familiar_lines(root: Table, readings: Iterable[tuple[Sample, Row]]) -> list[str]:
    """The commonest lines of the samples in which the rules missed no value."""
    complete = (unread_lines(own.indexed.text, read) for own, read in readings if _misses_nothing(root, own, read))
    counts = Counter(line for lines in complete for line in sorted(set(lines.values())))
    return sorted(line for line, _ in counts.most_common(MOST_LINES))


def _misses_nothing(root: Table, sample: Sample, read: Row) -> bool:
    rows = [(table, row) for table in flat_tables(root) for row in rows_at(sample.record, table)]
    stated = Counter(
        (table.name, name) for table, row in [(root, sample.record), *rows] for name in values_of(table, row)
    )
    return stated <= Counter((row.table.name, name) for row in read.walk() for name in row.cells)
