"""The rules that would lead to one place of one document."""

from collections.abc import Callable, Iterator
from typing import Any

import regex

from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.extractors.rules.fields import MOST_LINES, FieldRule, units
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.pieces import Match, Pieces, occurrences, trimmed

REACH = 3
LONGEST_ANCHOR = 60
"""The most characters of the words that a rule starts from, or stops at on a later line."""
FURTHEST_UNIT = 3
"""The largest index, from either end, by which a rule picks a number, date or word of a place."""
OPENING_TOKENS, ENDING_TOKENS, TOKEN_REACH = 4, 5, 80
"""Anchors are made of so many tokens at the start or the end of a span, within so many characters."""
_TOKEN = regex.compile(r"[\p{L}\p{M}]+|\d+|\S")
_SEPARATOR = regex.compile(r"\s*[^\w\s]+\s*$")
_OPENING = regex.compile(r"\s*[^\w\s]+ ?")

IsFixed = Callable[[str], bool]
"""Whether the template prints these words."""
Parts = dict[str, Any]


def proposals(
    indexed: IndexedDocument, pieces: Pieces, column: Column, span: Span, is_fixed: IsFixed
) -> Iterator[FieldRule]:
    """Yield each rule that may lead to the value at this span."""
    if not pieces.spans:
        return
    for way, region in _ways(pieces, span, is_fixed):
        for cut in _cuts(indexed, column, region, span, is_fixed):
            yield FieldRule.model_construct(**way, **cut)


def _ways(pieces: Pieces, span: Span, is_fixed: IsFixed) -> Iterator[tuple[Parts, Span]]:
    """Yield each way from an anchor to a place that holds the span, as parts of a rule, with that place."""
    text, at = pieces.text, pieces.index(span.start)
    value_piece = pieces.spans[at]

    def anchored(anchor: Span, **rest: Any) -> Iterator[Parts]:
        words, piece = anchor.of(text), pieces.spans[pieces.index(anchor.start)]
        if len(words) > LONGEST_ANCHOR or not any(map(str.isalpha, words)) or not is_fixed(words):
            return
        match: Match = "whole" if anchor == piece else "start" if anchor.start == piece.start else "within"
        found = pieces.find(words, match)
        if anchor in found:
            for occurrence in {found.index(anchor), found.index(anchor) - len(found)} & {0, 1, 2, -1}:
                yield {"anchor": words, "match": match, "occurrence": occurrence, **rest}

    before = Span(value_piece.start, max(span.start, value_piece.start))
    for anchor in {*_openings(text, before), *_endings(text, before)}:
        yield from ((way, Span(anchor.end, value_piece.end)) for way in anchored(anchor, place="after"))
    for anchor in _openings(text, Span(span.end, value_piece.end)) if span.end < value_piece.end else ():
        yield from ((way, Span(value_piece.start, anchor.start)) for way in anchored(anchor, place="before"))
    for other in range(max(at - REACH, 0), min(at + REACH, len(pieces.spans))):
        for anchor in _labels(text, pieces.spans[other]):
            if other != at:
                yield from ((way, value_piece) for way in anchored(anchor, place="piece", steps=at - other))
    for steps in (1, 2):
        over = pieces.stacked(span, -steps)
        for anchor in _labels(text, over) if over else ():
            if (under := pieces.stacked(anchor, steps)) and under.contains(span):
                yield from ((way, under) for way in anchored(anchor, place="below", steps=steps))
    if at <= REACH:
        yield {"place": "piece", "steps": at}, value_piece
    cells = pieces.cells(span.start)
    for number in (number for number, cell in enumerate(cells) if cell.contains(span) and len(cells) > 1):
        for steps in (number, number - len(cells)):
            if pieces.line(span.start).contains(pieces.spans[0]):
                yield {"place": "cell", "steps": steps}, cells[number]
            for label in [cell for cell in cells[:number] if cell.length][:1]:
                for anchor in _labels(text, label):
                    yield from ((way, cells[number]) for way in anchored(anchor, place="cell", steps=steps))


def _cuts(indexed: IndexedDocument, column: Column, region: Span, span: Span, is_fixed: IsFixed) -> Iterator[Parts]:
    """Yield each way to cut the span out of its region, as parts of a rule."""
    text, region = indexed.text, trimmed(indexed.text, region)
    found = units(indexed, column, region)
    if span in found:
        yield from (
            {"nth": nth}
            for nth in (found.index(span), found.index(span) - len(found))
            if -FURTHEST_UNIT <= nth <= FURTHEST_UNIT
        )
    if column.kind != "text" and column.is_copied:
        return
    start: Parts = {}
    if span.start > region.start:
        separator = _SEPARATOR.search(text, region.start, span.start)
        if not separator:
            return
        start = {"past": (separator.group(), len(occurrences(text, separator.group(), Span(region.start, span.start))))}
    if span.end == region.end:
        yield start
    elif span.end < region.end:
        rest = Span(span.end, region.end)
        marks = [mark.group()] if (mark := _OPENING.match(text, *rest)) else []
        for stop in marks + [words for opening in _openings(text, rest) if is_fixed(words := opening.of(text))]:
            yield from (start | {"until": (stop,), "last": last} for last in (False, True))
    elif text.count("\n", *span) < MOST_LINES:
        for opening in _openings(text, Span(span.end, min(span.end + LONGEST_ANCHOR, len(text)))):
            if is_fixed(opening.of(text)):
                yield start | {"until": (opening.of(text),), "lines": True}


def _labels(text: str, piece: Span) -> set[Span]:
    return {piece, *_openings(text, piece), *_endings(text, piece)[:2]} if piece.length else set()


def _openings(text: str, span: Span) -> list[Span]:
    tokens = list(_TOKEN.finditer(text, span.start, min(span.end, span.start + TOKEN_REACH)))[:OPENING_TOKENS]
    return [Span(tokens[0].start(), token.end()) for token in tokens]


def _endings(text: str, span: Span) -> list[Span]:
    tokens = list(_TOKEN.finditer(text, max(span.start, span.end - TOKEN_REACH), span.end))[-ENDING_TOKENS:]
    return [Span(token.start(), tokens[-1].end()) for token in reversed(tokens)]
