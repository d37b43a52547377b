"""The kinds of line in a document, and the fields that a layout's rules are known to read right beside each.

A line that the samples lacked may correct a value, carry it on, or state one that the rules do not find.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import regex

from tabwright.core.extraction import Row
from tabwright.core.fields import Field, name_of
from tabwright.core.span import Span
from tabwright.extractors.samples import places_of_value
from tabwright.extractors.trust import held_out
from tabwright.grounding.indexed import IndexedDocument

CLEARED = 1
"""The score from which a kind of line is taken to leave a field's value as the rules read it."""
RIGHT, WRONG = 1, -1
RIGHT_BESIDE_A_REPEAT = 0.25
"""Where a line repeats the value, as a total less no deposit does, the rule may be right by chance."""
_LINE = regex.compile(r"[^\n]+")
_TOKEN = regex.compile(r"\p{L}+|\p{N}+(?:[.,:/-]\p{N}+)*|[\p{So}\0]")
_LETTERS_OR_SPACE, _DIGITS = regex.compile(r"[\p{L}\p{M}\s]+"), regex.compile(r"\p{N}+")
_IN_VALUE = "in "

Kind = str
"""The digests of two lines that follow each other, or a character other than a letter in a field's text."""
Scores = dict[Kind, dict[Field, float]]
"""By how much the right readings of each field outweigh the wrong ones, in documents with this kind of line."""


def kinds_of_line(text: str, read: Row) -> list[tuple[Kind, Span]]:
    """List the kinds of line in a text from which rules read these values, each with its place.

    A line counts together with its neighbour, since `Total: 9` means one thing above the total and another below it.
    """
    lines = [("", Span(0, 0)), *_digests(text, read), ("", Span(len(text), len(text)))]
    kinds = [
        (f"{upper}/{lower}", Span(upper_span.start, lower_span.end))
        for (upper, upper_span), (lower, lower_span) in pairwise(lines)
    ]
    return kinds + list(_characters_in_values(text, read))


def line_digests(kind: Kind) -> list[str]:
    """Return the digests of the lines that make up the kind."""
    return [] if kind.startswith(_IN_VALUE) else [digest for digest in kind.split("/") if digest]


def scores_of(indexed: IndexedDocument, read: Row, record: Any, asked: set[Field] | None) -> Scores:
    """Score each kind of line in one document by whether the rules read what its record has."""
    is_right = {
        (table, column): not (held.counts[1] or held.blanks[1])
        for table, columns in held_out(read.table, [(read, record)], [asked]).items()
        for column, held in columns.items()
        if sum(held.counts) + sum(held.blanks)
    }
    repeats, scores = _repeats(indexed, read), Scores()
    for kind, span in kinds_of_line(indexed.text, read):
        scores[kind] = {field: RIGHT if right else WRONG for field, right in is_right.items()}
        for field, places in repeats.items():
            if is_right.get(field) and any(map(span.overlaps, places)):
                scores[kind][field] = RIGHT_BESIDE_A_REPEAT
    return scores


def summed(documents: Iterable[Scores]) -> Scores:
    """Add up the scores of several documents."""
    totals: Scores = defaultdict(lambda: defaultdict(float))
    for scores in documents:
        for kind, by_field in scores.items():
            for field, score in by_field.items():
                totals[kind][field] += score
    return totals


def cleared_by_others(scores: Scores, totals: Scores) -> set[Field]:
    """Return the fields of one document for which the other documents in `totals` clear all its lines."""
    fields = {field for by_field in scores.values() for field in by_field}
    return {field for field in fields if all(totals[kind][field] - scores[kind][field] >= CLEARED for kind in scores)}


def _digests(text: str, read: Row) -> Iterator[tuple[str, Span]]:
    """Yield a digest of each line, in which all values that were read are alike, and so are all numbers."""
    masked = list(text)
    for span in (span for row in read.walk() for span in row.spans.values()):
        masked[span.start : span.end] = "\0" * span.length
    for line in _LINE.finditer("".join(masked)):
        if tokens := [token if not token[0].isnumeric() else "0" for token in _TOKEN.findall(line[0])]:
            shape = regex.sub(r"\0( \0)+", "\0", " ".join(tokens).casefold())
            yield hashlib.sha256(shape.encode(errors="replace")).hexdigest()[:10], Span(*line.span())


def _characters_in_values(text: str, read: Row) -> Iterator[tuple[Kind, Span]]:
    """Yield the digits and signs of each text value. A rule that reads to the end of a line takes a remark along."""
    for row in read.walk():
        for name, span in row.spans.items():
            if row.table.column(name).kind == "text":
                characters = _DIGITS.sub("0", _LETTERS_OR_SPACE.sub("", span.of(text)))
                for character in sorted(set(characters)):
                    yield f"{_IN_VALUE}{name_of(row.table)}.{name} {character!a}", span


def _repeats(indexed: IndexedDocument, read: Row) -> dict[Field, list[Span]]:
    """Find where the document's own values stand again, in words that no rule read."""
    taken = [span for row in read.walk() for span in row.spans.values()]
    return {
        ("", name): [
            place
            for place in places_of_value(indexed, read.table.column(name), cell.value)
            if not any(map(place.overlaps, taken))
        ]
        for name, cell in read.cells.items()
    }
