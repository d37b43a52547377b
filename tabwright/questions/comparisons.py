"""Conditions on numbers: against a stated number, another column, or the average."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product
from typing import Any, NamedTuple

from tabwright.questions.linking import Linker
from tabwright.questions.pieces import NOTHING, Piece, joined
from tabwright.questions.query import Condition, Measure, Query, Term
from tabwright.questions.terms import YEARS, flag_of, is_key, is_year, name_words
from tabwright.questions.wording import Wording, english

Found = Iterator[Piece[Condition]]


class Test(NamedTuple):
    """Such as `more than 5`. `implied` is the column that a word such as `older` implies."""

    operator: str
    value: Any = None
    implied: Term | None = None

    @property
    def is_of_years(self) -> bool:
        values = self.value if isinstance(self.value, tuple) else [self.value]
        return all(isinstance(one, int) and one in YEARS for one in values)


def comparators(linker: Linker) -> list[Piece[Test]]:
    """Tests that have no value yet."""
    cues = linker.wording.cues
    found = [Piece(Test(cue.meaning), cue.words, cue.score) for cue in cues["compare"]]
    for dimension in english()["dimensions"]:
        for cue in cues[f"compare {dimension['names']}"]:
            found += joined(Test(cue.meaning), cue, bonus=-0.2 - 0.1 * bool(dimension.get("dates")))
            for column in linker.of_dimension(dimension):
                found += joined(Test(cue.meaning, implied=column.meaning), cue, column)
    return found


def tests_in(wording: Wording, cues: list[Piece[Test]]) -> Iterator[Piece[Test]]:
    for number in wording.numbers:
        sign = next((cue for cue in wording.cues["percent"] if cue.start == number.end), NOTHING)
        number = replace(number, words=number.words | sign.words)
        if wording.keys[number.start] != "one":
            yield from joined(Test("=", number.meaning), number, bonus=-0.2)
        for cue in cues:
            trails = wording.keys[cue.start] in ("or", "and")
            if (cue.start >= number.end) == trails and (gap := wording.gap(cue, number) - 0.4 * trails) < 2.6:
                yield from joined(cue.meaning._replace(value=number.meaning), cue, number, bonus=-0.3 * gap)
    for low, high in permutations(wording.numbers, 2):
        link = wording.keys[low.end : high.start]
        if low.end <= high.start and len(link) <= 2 and (not link or {"and", "to"} & set(link)):
            for opening in wording.before(low, "between", 1.5) or [NOTHING] * ("and" not in link):
                yield from joined(Test("between", tuple(sorted((low.meaning, high.meaning)))), opening, low, high)
    for kind, operator in (("positive", ">"), ("negative", "<")):
        yield from (Piece(Test(operator, 0), cue.words, 0.9) for cue in wording.cues[kind])


def against_numbers(tests: list[Piece[Test]], linker: Linker) -> Found:
    for ordinal in linker.wording.ordinals:
        yield from _of_named_columns(Piece(Test("=", ordinal.meaning), ordinal.words, 0.8), linker)
    for test in tests:
        yield from _of_named_columns(test, linker)
        yield from _of_unnamed_columns(test, linker)


def against_columns(cues: list[Piece[Test]], linker: Linker) -> Found:
    wording = linker.wording
    for cue, (left, right) in product(cues, permutations(linker.amounts, 2)):
        is_parted = left.start < right.start and "than" in wording.keys[cue.end : right.start]
        is_parted &= not any(cue.end <= number.start < right.start for number in wording.numbers)
        if is_parted and left.meaning != right.meaning and not cue.meaning.implied:
            gap = wording.gap(left, cue) + wording.gap(cue, right) - (left.start > cue.start) * left.words.bit_count()
            condition = Condition(left.meaning, cue.meaning.operator, right.meaning)
            yield from joined(condition, left, cue, right, bonus=-0.3 - 0.2 * gap)
    for cue, function in product(cues, ("avg", "median")):
        columns = [Piece(cue.meaning.implied)] if cue.meaning.implied else linker.amounts
        for middle, column in product(wording.cues[function], columns):
            term = column.meaning
            if middle.start >= cue.end and wording.gap(cue, middle) < 1.6 and term.kind == "number":
                condition = Condition(term, cue.meaning.operator, Query(term.table, Measure(function, term)))
                yield from joined(condition, column, cue, middle, bonus=-0.1 * wording.gap(column, cue))


def _of_named_columns(test: Piece[Test], linker: Linker) -> Found:
    operator, value, implied = test.meaning
    is_bare = operator == "=" and not test.words & linker.wording.cued
    for column in (column for column in linker.columns if column.meaning.kind == "number"):
        term, gap = column.meaning, linker.wording.gap(column, test)
        fit = 0.3 * (implied == term) - 0.8 * (implied not in (None, term)) - _misfit(term, test.meaning)
        fit -= 1.2 * (operator != "=" and linker.is_bare_key(column)) + 0.5 * (gap > 1 and column.score < 0.7)
        if not is_bare or gap < 1.3:
            yield from joined(Condition(term, operator, value), column, test, bonus=fit - 0.3 * gap)
        if not is_bare:  # The column's words may be needed for what is asked.
            yield from joined(Condition(term, operator, value), test, bonus=fit - 0.7 + 0.1 * (column.score - gap))


def _of_unnamed_columns(test: Piece[Test], linker: Linker) -> Found:
    """As in `older than 60`, `women over 60`, `in 2019` and `order 4711`."""
    operator, value, implied = test.meaning
    if implied and implied.kind != "date":
        yield from joined(Condition(implied, operator, value), test)
    if test.meaning.is_of_years:
        for column in linker.dates(test):
            bonus = 0.1 * (implied == column.meaning)
            yield from joined(
                Condition(replace(column.meaning, part="year"), operator, value), test, column, bonus=bonus
            )
    is_of_age = test.words & linker.wording.mask(("over", "under", "above", "below"))
    for term in (term for term in linker.terms if term.kind == "number"):
        condition, is_within = Condition(term, operator, value), not _misfit(term, test.meaning._replace(operator="="))
        if is_year(term) and test.meaning.is_of_years:
            yield from joined(condition, test, bonus=0.1 - _misfit(term, test.meaning))
        elif is_of_age and is_within and "age" in dict(name_words(term.column)):
            yield from joined(condition, test, bonus=-0.9)
        elif operator == "=" and is_within and is_key(term):
            yield Piece(condition, test.words, 0.5)


def _misfit(term: Term, test: Test) -> float:
    """More than 0 where the number lies outside what the column holds."""
    if term.part:
        return float(term.part == "year" and not test.is_of_years)
    low, high = float(term.profile.low or 0), float(term.profile.high or 0)
    value = test.value[0] if isinstance(test.value, tuple) else test.value
    reach = 0 if test.operator == "=" else max(high - low, abs(high) / 10)
    return 0 if low - reach <= value <= high + reach else 2 if flag_of(term) else 0.5
