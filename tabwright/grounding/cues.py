"""Where a text uses the words of a column's name or of its options. This chooses a place to cite, never a value."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import regex

from tabwright.core.json_schema import spaced
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.grounding.source import Source
from tabwright.grounding.words import FUNCTION_WORDS, keys, stem, stems

NEAR_WORDS = 4
"""How far from a value its label may stand."""
_CLAUSE_BREAK = regex.compile(r"[,;.!?|\n()，。；]")
# How schemas, labels and replies write a boolean.
_YES_NO = {"yes": True, "true": True, "y": True, "no": False, "false": False, "n": False}


@lru_cache(maxsize=4096)
def name_stems(name: str) -> frozenset[str]:
    """Return the stems of the words that say something in a column's name."""
    return frozenset(stem(key) for key in keys(spaced(name)) if key not in FUNCTION_WORDS and not key.isdigit())


def yes_no(column: Column) -> dict[bool, Any]:
    """Return the column's options for yes and for no, if it has no others."""
    answers = {_YES_NO.get(str(choice).lower()): choice for choice in column.choices}
    return {True: answers[True], False: answers[False]} if answers.keys() == {True, False} else {}


def as_yes_no(text: str) -> bool | None:
    return _YES_NO.get(text.strip(" .").lower())


def neighbours(source: Source, span: Span, step: int, most: int, avoid: Sequence[Span] = ()) -> list[int]:
    """Return the indexes of the words before (`step` -1) or after (1) the span in its clause, nearest first."""
    inside = source.word_range(span)
    at, edge = (inside.stop, span) if step > 0 else (inside.start - 1, span)
    found: list[int] = []
    while 0 <= at < len(source.words) and len(found) < most:
        word = source.words[at]
        between = source.text[edge.end : word.span.start] if step > 0 else source.text[word.span.end : edge.start]
        labels_next_value = step > 0 and source.text.startswith(":", word.span.end)
        if _CLAUSE_BREAK.search(between) or labels_next_value:
            break
        if any(word.span.overlaps(other) for other in avoid):
            break
        found.append(at)
        at, edge = at + step, word.span
    return found


def clause(source: Source, span: Span, avoid: Sequence[Span] = ()) -> Span:
    """Widen a span by the few words on each side that are in the same clause."""
    around = [source.words[at].span for step in (-1, 1) for at in neighbours(source, span, step, NEAR_WORDS, avoid)]
    return Span(min(part.start for part in [span, *around]), max(part.end for part in [span, *around]))


def label(source: Source, span: Span, column: Column, steps: Sequence[int] = (-1, 0, 1)) -> dict[str, int]:
    """Return the stems of the column's name that stand in or beside the span, each with its distance in words."""
    wanted = name_stems(column.name)
    found: dict[str, int] = {}
    for step in steps:
        indexes = neighbours(source, span, step, NEAR_WORDS) if step else source.word_range(span)
        for distance, at in enumerate(indexes):
            key = source.words[at].key
            if step and key[0].isdigit():
                break
            if stem(key) in wanted:
                found[stem(key)] = min(distance * abs(step), found.get(stem(key), distance))
    return found


def affinity(source: Source, span: Span, column: Column) -> float:
    """Rate from 0 to 1 how plainly the text labels the span with the column's name."""
    found = label(source, span, column)
    if not found:
        return 0
    return (1 + len(found) / len(name_stems(column.name))) / 2 / (1 + min(found.values()))


def name_mentions(source: Source, passages: Sequence[Span], column: Column) -> list[Span]:
    """Return the place of each word that shares a stem with the column's name."""
    wanted = name_stems(column.name)
    return [word.span for passage in passages for word in source.words_in(passage) if stem(word.key) in wanted]


def option_mentions(source: Source, passages: Sequence[Span], column: Column) -> list[tuple[Any, Span]]:
    """Return the options that the text spells out. "Very high" hides the "High" in it."""
    found = [
        (option, span)
        for option in (() if yes_no(column) else column.options)
        for span in phrase_mentions(source, passages, str(option))
    ]
    return [
        (option, span)
        for option, span in found
        if not any(other != span and other.contains(span) for _, other in found)
    ]


def phrase_mentions(source: Source, passages: Sequence[Span], name: str) -> Iterator[Span]:
    """Yield each place that has the stems of all the name's words, in order."""
    phrase = stems(spaced(name))
    for present in map(source.words_in, passages):
        found = tuple(stem(word.key) for word in present)
        for at in range(len(found) - len(phrase) + 1 if phrase else 0):
            if found[at : at + len(phrase)] == phrase:
                yield Span(present[at].span.start, present[at + len(phrase) - 1].span.end)
