"""The conditions on rows that a question's words may state."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from tabwright.checks.words import stem
from tabwright.questions.comparisons import against_columns, against_numbers, comparators, tests_in
from tabwright.questions.linking import Linker
from tabwright.questions.periods import named_times, within_periods
from tabwright.questions.pieces import Piece, best, bits, joined, positions
from tabwright.questions.query import Condition, Query, Term
from tabwright.questions.terms import flag_of, name_words
from tabwright.questions.values import holds_text, named_values

MOST_CONDITIONS, MOST_ALTERNATIVES = 80, 12
COST = 0.25
"""What a condition must explain to be worth having."""
Found = Iterator[Piece[Condition]]


class Conditions:
    def __init__(self, linker: Linker) -> None:
        self.linker, self.wording = linker, linker.wording
        self.comparators = comparators(linker)
        self.tests = list(tests_in(self.wording, self.comparators))
        self._values = [*named_values(linker), *named_times(linker)]
        self._texts = [piece for piece in linker.columns if piece.meaning.kind == "category" and not piece.meaning.part]
        stated = [*self._of_values(), *self._of_parts(), *self._of_unknown_names()]
        stated += [*against_numbers(self.tests, linker), *against_columns(self.comparators, linker)]
        stated += [*within_periods(self.comparators, linker), *(c for p in linker.mentions for c in self._of_column(p))]
        stated = best(stated, MOST_CONDITIONS)
        stated += self._alternatives(stated)
        stated += [both for piece in stated for both in self._negated(piece)]
        self.all = best((replace(p, score=p.score - COST) for p in stated if p.score > COST), MOST_CONDITIONS)

    def _of_values(self) -> Found:
        for value in self._values:
            yield value
            for column in (piece for piece in self.linker.mentions if piece.meaning == value.meaning.term):
                if (gap := self.wording.gap(column, value)) < 2.5:
                    yield from joined(value.meaning, column, value, bonus=-0.2 * gap)

    def _of_parts(self) -> Found:
        """Such as `names that start with the letter B`."""
        wording, letter = self.wording, self.wording.mask(("letter",))
        for cue in (cue for kind in ("contains", "starts", "ends") for cue in wording.cues[kind]):
            following = positions(wording.content & ~letter & ~bits(0, cue.end))[:1]
            texts = [
                *wording.quotes,
                *wording.names,
                *(Piece(wording.spelled(1 << at), 1 << at, 0.6) for at in following),
            ]
            for text, column in product(texts, self._texts):
                if wording.gap(cue, text) < 2:
                    between = Piece(None, letter & bits(cue.end, text.start))
                    bonus = -0.15 * min(wording.gap(column, cue), wording.gap(text, column))
                    condition = Condition(column.meaning, cue.meaning, text.meaning)
                    yield from joined(condition, column, cue, between, text, bonus=bonus)

    def _of_unknown_names(self) -> Found:
        """A name that is no value may be a part of one. Beside a column, it is a value that no row has."""
        wording = self.wording
        known = [p.words for p in [*self._values, *self.linker.mentions, *self.linker.tables] if p.score > 0.7]
        for text in (t for t in [*wording.quotes, *wording.names] if all(t.words & ~words for words in known)):
            for term in self.linker.terms if len(text.meaning) > 2 else ():
                if term.kind == "category" and holds_text(term, text.meaning, self.linker):
                    is_prose = sum(map(len, term.profile.values)) > 60 * len(term.profile.values)
                    found = Piece(
                        Condition(term, "contains", text.meaning), text.words, 0.5 + 0.3 * text.words.bit_count()
                    )
                    # A long text mentions much that its row is not.
                    yield from [found] * (not is_prose or text in wording.quotes)
                    for column in (column for column in self._texts if column.meaning == term):
                        yield from joined(found.meaning, found, column, bonus=0.2 - 0.2 * wording.gap(column, text))
            is_named = wording.keys[text.start - 1] in ("named", "called", "titled")
            for column in [*self._texts, *self.linker.labels * is_named]:
                is_near = wording.gap(column, text) < (1 if text in wording.quotes else 0.6)
                if column.meaning.kind == "category" and is_near and column.score > 0.4:
                    yield from joined(Condition(column.meaning, "=", text.meaning), column, text, bonus=-0.9)

    def _of_column(self, column: Piece[Term]) -> Found:
        """That a row has it, or has none of it."""
        wording, term, own = self.wording, column.meaning, name_words(column.meaning.column)
        previous = wording.keys[column.start - 1]
        if flag := flag_of(term):
            # The last word of `fire damage` can stand for it, and the first cannot.
            is_part = column.words.bit_count() == 1 < sum(weight > 0.5 for _, weight in own)
            is_stray = is_part and wording.stems[column.start] == stem(own[0][0])
            yield from joined(Condition(flag, "=", True), column, bonus=-0.25 - 0.3 * is_stray)
        elif not term.part and term.profile.low == 0 and (column.score > 0.85 or column.words.bit_count() >= len(own)):
            if previous in ("with", "have", "has", "had", "a"):
                yield from joined(Condition(term, ">", 0), column, bonus=-0.5)
            for cue in wording.before(column, "present", 0.3):
                yield from joined(Condition(term, ">", 0), column, cue, bonus=-0.9 * bool(cue.words & wording.grammar))
            for cue in wording.before(column, "no", 0.6):
                yield from joined(Condition(term, "=", 0), column, cue)
        for cue in wording.before(column, "no", 0.6) if term.part == "size" else ():
            yield from joined(Condition(term, "=", 0), column, cue)
        for cue in wording.cues["missing"] if not term.part else ():
            yield from joined(Condition(term, "missing"), column, cue, bonus=-0.3 * wording.gap(cue, column))
        if term.profile.missing and not term.part and previous in ("a", "an", "no", "any"):
            yield from joined(Condition(term, "missing", negated=True), column, bonus=-0.55)

    def _alternatives(self, stated: list[Piece[Condition]]) -> list[Piece[Condition]]:
        """Conditions joined by `or`, and several values of one column, which no row can have at once."""
        keys, found = self.wording.keys, list[Piece[Condition]]()
        for _ in range(3):
            for first in [piece for piece in (*stated, *found) if not piece.meaning.otherwise]:
                one = first.meaning
                is_number = one.operator in ("=", "in") and one.term.kind == "number"
                bare = [Piece(Condition(one.term, "=", n.meaning), n.words, n.score) for n in self.wording.numbers]
                for second in (piece for piece in stated + bare * is_number if piece.start >= first.end):
                    link, other = keys[first.end : second.start], second.meaning
                    if len(link) > 2 or set(link) - {"or", "and", "the", "in", "a", "from"}:
                        continue
                    if one.term == other.term and (values := _values(one, other)):
                        found += joined(replace(one, operator="in", value=values), first, second)
                    elif "or" in link and not isinstance(other.value, Query) and one.term.table == other.term.table:
                        found += joined(replace(one, otherwise=other), first, second, bonus=0.1)
            found = best(found, MOST_ALTERNATIVES)
        return found

    def _negated(self, piece: Piece[Condition]) -> Found:
        condition = piece.meaning
        flipped = (
            replace(condition, value=False)
            if condition.value is True
            else replace(condition, negated=not condition.negated)
        )
        for cue in (cue for cue in self.wording.cues["no"] if 0 < cue.start < piece.end and not condition.otherwise):
            if (gap := 0 if piece.start < cue.start else self.wording.gap(cue, piece)) < 2:
                yield from joined(flipped, piece, cue, bonus=-0.3 * gap)


def _values(*conditions: Condition) -> tuple[Any, ...]:
    """Those that the conditions want their column to equal, if that is all that they do."""
    values = [value for one in conditions for value in (one.value if isinstance(one.value, tuple) else [one.value])]
    are_plain = all(one.operator in ("=", "in") for one in conditions) and not any(
        isinstance(v, Query | Term) for v in values
    )
    return tuple(values) if are_plain and len(set(values)) == len(values) else ()
