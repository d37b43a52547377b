"""Which numeric column the words around a number name, and which numbers stand in pairs."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from tabwright.checks import cues
from tabwright.checks.source import Source
from tabwright.checks.words import FUNCTION_WORDS, keys, stem, stems
from tabwright.core.schema import NUMERIC, Column, Table
from tabwright.core.span import Span

LONGEST_PHRASE = 5
_ORDINAL = regex.compile(r"(?:st|nd|rd|th)\b")
_JOINT = regex.compile(r" ?[-–/x×] ?| ?[-–]? ?(?:of|for|to|by|out of) ?[-–]? ?")


class Pair(NamedTuple):
    """Two numbers written as one figure: `90 x 14`, `310 to 204`, `31 of 40`."""

    first: Span
    second: Span

    @property
    def span(self) -> Span:
        return Span(self.first.start, self.second.end)


def numeric_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if column.kind in NUMERIC and not column.judged]


def named_column(source: Source, span: Span, table: Table) -> Column | None:
    """The one column whose name stands right beside the number."""
    columns, own = numeric_columns(table), cues.name_stems(table.name)
    if is_part_of_a_name(source, span, columns):
        return None
    if any(column.synonyms for column in columns):
        for phrase in reversed(phrases_after(source, span)):
            if called := [column for column in columns if stems(phrase) in map(stems, column.synonyms)]:
                return called[0]
    steps = (
        (-1,) if source.text[max(span.start - 12, 0) : span.start].rstrip(" $€£¥").endswith((":", "=", " of")) else (1,)
    )
    found = {column: cues.label(source, span, column, steps) for column in columns}
    near = {column: words.keys() for column, words in found.items() if 0 in words.values() and words.keys() - own}
    whole = [column for column in near if near[column] == cues.name_stems(column.name)]
    # Part of a name is enough if no other column has those words too.
    fitting = whole or [one for one in near if not any(near[one] <= near[other] for other in near if other is not one)]
    longest = [column for column in fitting if len(near[column]) == max(len(near[other]) for other in fitting)]
    return longest[0] if len(longest) == 1 else None


def phrases_after(source: Source, span: Span) -> list[str]:
    """The first word after a number, the first two, and so on."""
    following = [source.words[at].key for at in cues.neighbours(source, span, 1, LONGEST_PHRASE)]
    return [" ".join(following[: count + 1]) for count in range(len(following))]


def is_part_of_a_name(source: Source, span: Span, columns: Sequence[Column]) -> bool:
    """`two - year` is no value in a table with a column `2-year yield`, and nor is the `3` of `3rd`."""
    if _ORDINAL.match(source.text, span.end):
        return True
    inside = source.word_range(span)
    if len(inside) != 1 or inside.stop == len(source.words):
        return False
    number, following = source.words[inside.start], source.words[inside.stop]
    if source.text[number.span.end : following.span.start].strip() != "-" and number.span.end < following.span.start:
        return False
    written = stem(number.key), stem(following.key)[:1]
    return any(written == (one, two[:1]) for column in columns for one, two in pairwise(stems(column.name)))


def pairs_in(source: Source, passages: Sequence[Span]) -> Iterator[Pair]:
    taken = -1
    for first, second in pairwise(source.numbers_in(passages)):
        if first.span.start > taken and _JOINT.fullmatch(source.text, first.span.end, second.span.start):
            taken = second.span.start
            yield Pair(first.span, second.span)


def plain_columns(columns: Sequence[Column]) -> list[Column]:
    """Those with a name of one word. A text cannot leave out a qualifier and still be understood."""
    return [column for column in columns if len(cues.name_stems(column.name)) == 1]


def sibling_columns(source: Source, pair: Pair, columns: Sequence[Column]) -> list[Column]:
    """The two columns, alike but for their last word, whose subject is named after the pair, or abbreviated there."""
    after = [source.words[at].key for at in cues.neighbours(source, pair.span, 1, 5)]
    families: dict[tuple[str, ...], list[Column]] = {}
    for column in columns:
        families.setdefault(tuple(_content(column)[:-1]), []).append(column)
    for key in after:
        named = [
            family
            for subject, family in families.items()
            if len(family) == 2 and subject and (stem(key) == stem(subject[0]) or key == "".join(w[0] for w in subject))
        ]
        if len(named) == 1:
            return named[0]
    return []


def _content(column: Column) -> list[str]:
    return [key for key in keys(column.name.replace("_", " ")) if key not in FUNCTION_WORDS]
