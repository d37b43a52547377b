"""The conditions on rows that a question's words may state."""

import calendar
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import permutations, product
from typing import Any

from tabwright.checks.dates import find_dates, read_date
from tabwright.checks.words import stem
from tabwright.questions.linking import Linker, flag_of, is_key, is_year, name_words
from tabwright.questions.pieces import NOTHING, Piece, best, bits, joined
from tabwright.questions.query import Condition, Measure, Query, Term
from tabwright.questions.values import holds_text, named_values
from tabwright.questions.wording import english

MOST_CONDITIONS = 80
COST = 0.25
"""What a condition must explain to be worth having."""
Found = Iterator[Piece[Condition]]
Test = tuple[str, Any]
_MONTHS = [name.lower() for name in calendar.month_name[1:]]
_HAVING = ("with", "have", "has", "had", "a")
_DAYS = [name.lower() for name in calendar.day_name]


class Conditions:
    def __init__(self, linker: Linker) -> None:
        self.linker, self.wording = linker, linker.wording
        self.mentions = linker.mentions
        self.numeric = [piece for piece in self.mentions if piece.meaning.kind == "number"]
        self.comparisons = self._comparisons()
        self.values = [*named_values(linker), *self._calendar_values()]
        self.tests = list(self._tests())
        """Such as `more than 5`, with the column that its words imply, if they do."""
        stated = [*self._of_values(), *self._of_numbers(), *self._of_dates(), *self._of_texts(), *self._of_columns()]
        stated = best(stated, MOST_CONDITIONS)
        stated += self._alternatives(stated)
        negated = [both for piece in stated for both in self._negated(piece)]
        self.all = best((replace(p, score=p.score - COST) for p in stated + negated if p.score > COST), MOST_CONDITIONS)

    def _comparisons(self) -> list[Piece[tuple[str, Term | None]]]:
        cues = self.wording.cues
        found: list[Piece[tuple[str, Term | None]]] = [
            Piece((c.meaning, None), c.words, c.score) for c in cues["compare"]
        ]
        for dimension in english()["dimensions"]:
            for cue in cues[f"compare {dimension['names']}"]:
                found.append(
                    Piece((cue.meaning, None), cue.words, cue.score - 0.2 - 0.1 * bool(dimension.get("dates")))
                )
                for column in self.linker.of_dimension(dimension):
                    found += joined((cue.meaning, column.meaning), cue, column)
        return found

    def _tests(self) -> Iterator[Piece[tuple[Test, Term | None]]]:
        wording = self.wording
        for number in wording.numbers:
            number = self._with_percent(number)
            if not wording.keys[number.start] == "one":
                yield Piece((("=", number.meaning), None), number.words, number.score - 0.2)
            for cue in self.comparisons:
                trails = wording.keys[cue.start] in ("or", "and")
                if (cue.start >= number.end) == trails and (gap := wording.gap(cue, number) - 0.4 * trails) < 2.6:
                    yield from joined(((cue.meaning[0], number.meaning), cue.meaning[1]), cue, number, bonus=-0.3 * gap)
        for low, high in permutations(wording.numbers, 2):
            if (
                0 <= high.start - low.end <= 2
                and {"and", "to"} & set(wording.keys[low.end : high.start])
                or (high.start == low.end)
            ):
                for cue in wording.before(low, "between", 1.5) or [NOTHING] * (
                    "and" not in wording.keys[low.end : high.start]
                ):
                    bounds = tuple(sorted((low.meaning, high.meaning)))
                    yield from joined((("between", bounds), None), cue, low, high)
        for kind, operator in (("positive", ">"), ("negative", "<")):
            yield from (Piece(((operator, 0), None), cue.words, 0.9) for cue in wording.cues[kind])

    def _with_percent(self, number: Piece[float]) -> Piece[float]:
        sign = next((cue for cue in self.wording.cues["percent"] if cue.start == number.end), NOTHING)
        return replace(number, words=number.words | sign.words)

    def _of_values(self) -> Found:
        for value in self.values:
            yield value
            for column in (piece for piece in self.mentions if _same_column(piece.meaning, value.meaning.term)):
                if (gap := self.wording.gap(column, value)) < 2.5:
                    yield from joined(value.meaning, column, value, bonus=-0.2 * gap)

    def _of_numbers(self) -> Found:
        wording = self.wording
        ordinals = [Piece((("=", piece.meaning), None), piece.words, 0.8) for piece in wording.ordinals]
        for test in [*self.tests, *ordinals]:
            (operator, value), implied = test.meaning
            if implied:
                term = replace(implied, part="year") if implied.kind == "date" else implied
                if implied.kind != "date" or _is_year(value):
                    yield Piece(Condition(term, operator, value), test.words, test.score)
            for column in self.numeric:
                term, gap = column.meaning, wording.gap(column, test)
                fit = _fit(term, operator, value) + 0.3 * (implied == term) - 0.8 * (implied not in (None, term))
                is_bare = operator == "=" and not test.words & wording.cued
                fit -= 1.2 * (is_key(term) and operator != "=" and not column.words & wording.mask(("id", "ids")))
                fit -= 1.5 * (bool(flag_of(term)) and value not in (0, 1)) + 0.5 * (gap > 1 and column.score < 0.7)
                if not is_bare or gap < 1.3:
                    yield from joined(Condition(term, operator, value), column, test, bonus=fit - 0.3 * gap)
                if not is_bare:  # The column's words may be needed for what is asked.
                    yield from joined(
                        Condition(term, operator, value), test, bonus=fit - 0.7 - 0.1 * gap + 0.1 * column.score
                    )
            if test.words & wording.mask(("over", "under", "above", "below")) and not implied:  # `Women over 60`
                ages = (
                    term
                    for term in self.linker.terms
                    if term.kind == "number" and "age" in dict(name_words(term.column))
                )
                yield from (
                    Piece(Condition(term, operator, value), test.words, test.score - 0.9)
                    for term in ages
                    if not _fit(term, "=", value)
                )
            if _is_year(value):
                yield from self._on_dates(test, lambda term: Condition(replace(term, part="year"), operator, value))
                for term in (term for term in self.linker.terms if is_year(term.profile)):
                    yield from joined(Condition(term, operator, value), test, bonus=0.1 + _fit(term, operator, value))
            elif operator == "=" and value == int(value) and test not in ordinals:
                keys = (term for term in self.linker.terms if term.kind == "number" and is_key(term))
                yield from (
                    Piece(Condition(term, "=", value), test.words, 0.5) for term in keys if not _fit(term, "=", value)
                )

    def _on_dates(self, stated: Piece[Any], condition: Any) -> Found:
        for at, term in enumerate(term for term in self.linker.terms if term.kind == "date"):
            yield from joined(
                condition(term),
                stated,
                bonus=-0.02 * at - 0.2 * term.profile.missing / max(self.linker.catalog[term.table].rows, 1),
            )
            for column in (piece for piece in self.mentions if piece.meaning == term):
                yield from joined(condition(term), stated, column, bonus=-0.25 * self.wording.gap(column, stated))

    def _calendar_values(self) -> Found:
        wording = self.wording
        for at, key in enumerate(wording.keys):
            word, key = Piece(None, 1 << at, 1.1), key.removesuffix("s") if key.endswith(("days", "ends")) else key
            if key in _MONTHS and (key not in ("may", "march") or wording.spelled(1 << at).istitle()):
                yield from self._on_dates(word, lambda t, k=key: Condition(replace(t, part="month"), "=", k.title()))
                for term in self.linker.terms:
                    if term.kind == "number" and {"month", "mo"} & set(dict(name_words(term.column))):
                        yield Piece(Condition(term, "=", _MONTHS.index(key) + 1), word.words, 1.15)
            elif key in _DAYS or key == "weekend":
                test = ("in", ("Saturday", "Sunday")) if key == "weekend" else ("=", key.title())
                yield from self._on_dates(word, lambda t, test=test: Condition(replace(t, part="weekday"), *test))

    def _periods(self) -> list[Piece[tuple[date, date]]]:
        wording, found = self.wording, []
        for span in find_dates(wording.text):
            if len(readings := read_date(span.of(wording.text), wording.conventions.day_first)) == 1:
                mask = wording.covering(span)
                found.append(Piece((readings[0].date(), readings[0].date()), mask, 1.4 * mask.bit_count()))
        for year in (number for number in wording.numbers if _is_year(number.meaning) and number.start):
            if (month := wording.keys[year.start - 1]) in _MONTHS:
                first = date(int(year.meaning), _MONTHS.index(month) + 1, 1)
                last = first.replace(day=calendar.monthrange(first.year, first.month)[1])
                found.append(Piece((first, last), year.words | year.words >> 1, 2.4))
        return found

    def _of_dates(self) -> Found:
        periods = self._periods()
        tests: list[Piece[Test]] = []
        for period in periods:
            first, last = period.meaning
            tests += joined(("=", first) if first == last else ("between", (first, last)), period)
            for cue in (
                cue for cue in self.comparisons if cue.end <= period.start and self.wording.gap(cue, period) < 1
            ):
                operator = cue.meaning[0]
                tests += joined((operator, last if operator in (">", "<=") else first), cue, period) * (
                    not cue.meaning[1]
                )
            for later, cue in product(periods, self.wording.before(period, "between")):
                if later.start >= period.end:
                    tests += joined(("between", (first, later.meaning[1])), cue, period, later)
        for test in tests:
            yield from self._on_dates(
                test, lambda t, test=test: Condition(t if t.profile.whole else replace(t, part="date"), *test.meaning)
            )

    def _of_texts(self) -> Found:
        """A text that is a part of a value, or no value at all."""
        wording = self.wording
        columns = [
            piece for piece in self.mentions if piece.meaning.kind in ("category", "list") and not piece.meaning.part
        ]
        texts = [*wording.quotes, *wording.names]
        for kind in ("contains", "starts", "ends"):
            for cue in wording.cues[kind]:
                following = next(
                    (
                        at
                        for at in range(cue.end, len(wording.keys))
                        if wording.content >> at & 1 and wording.keys[at] != "letter"
                    ),
                    None,
                )
                bare = [Piece(wording.spelled(1 << following), 1 << following, 0.6)] if following else []
                for text, column in product(texts + bare, columns):
                    if column.meaning.kind == "category" and wording.gap(cue, text) < 2:
                        letter = Piece(None, wording.mask(("letter",)) & bits(cue.end, text.start))
                        bonus = -0.15 * min(wording.gap(column, cue), wording.gap(text, column))
                        yield from joined(
                            Condition(column.meaning, kind, text.meaning), column, cue, letter, text, bonus=bonus
                        )
        explained = [piece.words for piece in [*self.values, *self.mentions, *self.linker.tables] if piece.score > 0.7]
        for text in (text for text in texts if not any(words & text.words == text.words for words in explained)):
            size = 0.3 * text.words.bit_count()
            for term in self.linker.terms if len(text.meaning) > 2 else ():
                if term.kind == "category" and holds_text(term, text.meaning, self.linker):
                    is_prose = sum(map(len, term.profile.values)) > 60 * len(term.profile.values)
                    found = Piece(Condition(term, "contains", text.meaning), text.words, 0.5 + size - 0.4 * is_prose)
                    yield found
                    for column in (column for column in columns if column.meaning == term):
                        yield from joined(found.meaning, found, column, bonus=0.2 - 0.2 * wording.gap(column, text))
            is_named = wording.keys[text.start - 1] in ("named", "called", "titled")
            for column in [*columns, *self.linker.labels() * is_named]:
                if (
                    column.meaning.kind == "category"
                    and wording.gap(column, text) < (1 if text in wording.quotes else 0.6)
                    and column.score > 0.4
                ):
                    yield from joined(Condition(column.meaning, "=", text.meaning), column, text, bonus=-0.9)

    def _of_columns(self) -> Found:
        """Flags, missing values, and comparisons with another column or with an average."""
        wording = self.wording
        for column in self.mentions:
            term = column.meaning
            if flag := flag_of(term):
                is_partial = column.words.bit_count() < sum(weight > 0.5 for _, weight in name_words(term.column))
                # The last word of `work accident` can stand for it, and the first cannot.
                is_stray = (
                    is_partial
                    and column.words.bit_count() == 1
                    and wording.stems[column.start] == stem(name_words(term.column)[0][0])
                )
                yield Piece(Condition(flag, "=", True), column.words, column.score - 0.25 - 0.3 * is_stray)
            elif (
                term.kind == "number"
                and not term.part
                and term.profile.low == 0
                and (column.score > 0.85 or column.words.bit_count() >= len(name_words(term.column)))
            ):
                for cue in wording.before(column, "present", 0.3) or [Piece(None, 0, -0.5)] * (
                    wording.keys[column.start - 1] in _HAVING
                ):
                    yield from joined(
                        Condition(term, ">", 0), column, cue, bonus=-0.9 * bool(cue.words & wording.grammar)
                    )
                for cue in wording.before(column, "no", 0.6):
                    yield from joined(Condition(term, "=", 0), column, cue)
            for cue in wording.cues["missing"] if not term.part else ():
                yield from joined(Condition(term, "missing"), column, cue, bonus=-0.3 * wording.gap(cue, column))
            if term.profile.missing and not term.part and wording.keys[column.start - 1] in ("a", "an", "no", "any"):
                yield Piece(Condition(term, "missing", negated=True), column.words, column.score - 0.55)
        for cue in (cue for cue in self.comparisons if not cue.meaning[1]):
            for left in self.numeric:
                for right in self.numeric:
                    if (
                        left.start < right.start >= cue.end
                        and left.meaning != right.meaning
                        and "than" in wording.keys[cue.end : right.start]
                    ):
                        gap = (
                            wording.gap(left, cue)
                            + wording.gap(cue, right)
                            - (left.start > cue.start) * left.words.bit_count()
                        )
                        yield from joined(
                            Condition(left.meaning, cue.meaning[0], right.meaning),
                            left,
                            cue,
                            right,
                            bonus=-0.3 - 0.2 * gap,
                        )
        for cue, function in product(self.comparisons, ("avg", "median")):
            columns = [Piece(cue.meaning[1])] if cue.meaning[1] else self.numeric
            for middle, column in product(wording.cues[function], columns):
                if middle.start >= cue.end and wording.gap(cue, middle) < 1.6 and column.meaning.kind == "number":
                    inner = Query(column.meaning.table, Measure(function, column.meaning))
                    gap = wording.gap(column, cue)
                    yield from joined(
                        Condition(column.meaning, cue.meaning[0], inner), column, cue, middle, bonus=-0.1 * gap
                    )

    def _alternatives(self, stated: list[Piece[Condition]]) -> list[Piece[Condition]]:
        """Conditions joined by `or`, and several values of one column, which no row can have at once."""
        found: list[Piece[Condition]] = []
        for _ in range(3):
            for first, second in product([*stated, *found], stated):
                between = self.wording.keys[first.end : second.start]
                if (
                    second.start < first.end
                    or len(between) > 2
                    or set(between) - {"or", "and", "the", "in", "a", "from"}
                ):
                    continue
                one, other = first.meaning, second.meaning
                if one.term == other.term and {one.operator, other.operator} <= {"=", "in"} and not one.otherwise:
                    values = [v for c in (one, other) for v in (c.value if isinstance(c.value, tuple) else [c.value])]
                    if len(set(values)) == len(values) and all(
                        isinstance(value, str | int | float) for value in values
                    ):
                        found += joined(replace(one, operator="in", value=tuple(values)), first, second)  # type: ignore[arg-type]
                elif (
                    "or" in between
                    and not one.otherwise
                    and not isinstance(other.value, Query)
                    and one.term.table == other.term.table
                ):
                    found += joined(replace(one, otherwise=other), first, second, bonus=0.1)
            for first, number in product([*stated, *found], self.wording.numbers):
                one = first.meaning
                if (
                    one.operator in ("=", "in")
                    and one.term.kind == "number"
                    and self.wording.keys[first.end : number.start] in (["or"], ["and"])
                ):
                    values = [*(one.value if isinstance(one.value, tuple) else [one.value]), number.meaning]
                    found += joined(replace(one, operator="in", value=tuple(values)), first, number)  # type: ignore[arg-type]
            found = best(found, 12)
        return found

    def _negated(self, piece: Piece[Condition]) -> Found:
        condition = piece.meaning
        for cue in self.wording.cues["no"] if not condition.otherwise else ():
            is_inside = piece.start < cue.start < piece.end
            gap = 0 if is_inside else self.wording.gap(cue, piece)
            if (is_inside or cue.end <= piece.start) and gap < 2 and cue.start:
                flipped = (
                    replace(condition, value=False)
                    if condition.value is True
                    else replace(condition, negated=not condition.negated)
                )
                yield from joined(flipped, piece, cue, bonus=-0.3 * gap)


def _same_column(one: Term, other: Term) -> bool:
    return (one.table, one.column, one.part) == (other.table, other.column, other.part)


def _is_year(value: Any) -> bool:
    return all(isinstance(one, int) and 1400 <= one <= 2200 for one in (value if isinstance(value, tuple) else [value]))


def _fit(term: Term, operator: str, value: Any) -> float:
    """Less than 0 where the number lies outside what the column holds."""
    if term.part:
        return -1.0 * (term.part == "year" and not _is_year(value))
    low, high, value = (
        float(term.profile.low or 0),
        float(term.profile.high or 0),
        value[0] if operator == "between" else value,
    )
    reach = 0 if operator == "=" else max(high - low, abs(high) / 10)
    return 0 if low - reach <= value <= high + reach else -0.5
