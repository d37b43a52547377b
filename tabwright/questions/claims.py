"""What a question that is answered with yes or no may claim, and other programs made of two queries."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Any

from tabwright.questions.comparisons import Test
from tabwright.questions.conditions import Conditions
from tabwright.questions.forms import IN_FOCUS, Forms, extreme, head_of
from tabwright.questions.pieces import NOTHING, Piece, best, joined
from tabwright.questions.query import ROWS, Combined, Condition, Measure, Program, Query, changed

MOST_FIGURES = 40
Where = tuple[Condition, ...]
Draft = Callable[[Where], Program | None]
"""A program that waits for its conditions, which come in the order of the question."""
Drafts = Iterator[Piece[Draft]]


def narrowed(program: Program, where: Where) -> Program:
    return changed(program, lambda query: replace(query, where=query.where + where))


class Claims:
    def __init__(self, forms: Forms, conditions: Conditions) -> None:
        self.forms, self.conditions, self.linker = forms, conditions, forms.linker
        self.wording, self.cues = forms.wording, forms.cues
        self.figures = best(self._figures(), MOST_FIGURES)

    def yes_or_no(self) -> Drafts:
        yield from (*self._of_rows(), *self._of_values(), *self._of_figures(), *self._of_heads())
        for cue in self.conditions.comparators:
            yield from self._contrasts(replace(cue, score=cue.score + 0.5))

    def arithmetic(self) -> Drafts:
        for kind, operator in (("percent", "%"), ("fraction", "/")):
            for cue in (cue for cue in self.cues[kind] if cue.start <= self.wording.opening + 4):
                yield from joined(partial(_share, operator), cue, bonus=IN_FOCUS + 0.2)
        for kind, operator in (("difference", "-"), ("ratio", "/")):
            for cue in self.cues[kind]:
                yield from self._contrasts(Piece(Test(operator), cue.words, cue.score + IN_FOCUS))

    def _figures(self) -> Iterator[Piece[Query]]:
        yield from (Piece(Query("", measure.meaning), measure.words, measure.score) for measure in self.forms.measures)
        yield Piece(Query("", ROWS), 0, -0.2)
        for cue, column in product(self.cues["distinct"], self.linker.columns):
            query = Query("", Measure("distinct", column.meaning))
            yield from joined(query, cue, column, bonus=-0.3 * self.wording.gap(cue, column))
        for ranking in self.forms.rankings:
            end, measure = ranking.meaning
            if not measure.function and not end.limit and not end.offset:
                yield from joined(extreme(ranking.meaning), ranking)

    def _of_rows(self) -> Drafts:
        """That some, none, all or most of them meet the conditions."""
        keys, opening = self.wording.keys, lambda cue: not self.wording.content & (cue.words - 1)
        yield Piece(partial(_count, ">"), 0, 0.4)
        yield from (Piece(partial(_count, "="), cue.words, 1.6) for cue in self.cues["no"] if opening(cue))
        for cue in (cue for cue in self.cues["every"] if opening(cue) or keys[cue.start] == "always"):
            yield Piece(partial(_share, "="), cue.words, 1.4)
        for cue in self.cues["majority"] + [cue for cue in self.cues["most"] if keys[cue.start - 1] != "the"]:
            yield Piece(_majority, cue.words, 1.9)

    def _of_values(self) -> Drafts:
        """That a column's values all differ, or do not, or are all the same."""
        for column in self.linker.columns:
            every, different = (Query("", Measure(function, column.meaning)) for function in ("count", "distinct"))
            for kind, operator, other in (("distinct", "=", every), ("duplicate", "<", every), ("same", "=", 1)):
                for cue in self.cues[kind]:
                    bonus = -0.1 * self.wording.gap(cue, column)
                    yield from _draft(Combined(different, operator, other), column, cue, bonus=bonus)

    def _of_figures(self) -> Drafts:
        for test in (test for test in self.conditions.tests if test.meaning.operator != "between"):
            operator, value, implied = test.meaning
            for figure in self.figures:
                query = figure.meaning
                if query.kind == "number" and implied in (None, query.select.term):
                    bonus = 0.3 - 0.05 * self.wording.gap(figure, test)
                    bonus -= 0.6 * (not figure.words and not self.wording.precedes_noun(test))
                    bonus -= 1.2 * (self._is_of_some_row(figure) and query.select.function in ("sum", "avg"))
                    yield from _draft(Combined(query, operator, value), figure, test, bonus=bonus)
            for cue in self.cues["avg"] + self.cues["median"] if implied and implied.kind == "number" else ():
                yield from _draft(
                    Combined(Query("", Measure(cue.meaning, implied)), operator, value), cue, test, bonus=0.3
                )

    def _of_heads(self) -> Drafts:
        """Such as `Is the tallest plant hardy?`"""
        for ranking, stated in product(self.forms.rankings, self.conditions.all):
            (end, measure), condition = ranking.meaning, stated.meaning
            operator = f"{'!' * condition.negated}{condition.operator}"
            is_simple = operator in ("=", "!=", "<", ">", "<=", ">=") and not condition.otherwise and not end.limit
            is_own = measure.function and condition.term == measure.term
            if is_simple and not is_own and isinstance(condition.value, str | int | float):
                again = (p for p in self.linker.columns if p.meaning == condition.term)
                named = next((p for p in again if not p.words & (stated.words | ranking.words)), NOTHING)
                program = Combined(head_of(ranking.meaning, condition.term), operator, condition.value)
                yield from _draft(program, ranking, stated, named, bonus=0.5 - ("ever" in self.wording.keys))

    def _contrasts(self, cue: Piece[Test]) -> Drafts:
        """One figure for two kinds of row, or two figures for the same rows."""
        keys, (operator, _, implied) = self.wording.keys, cue.meaning
        totals = [Piece(Query("", Measure("sum", p.meaning)), p.words, p.score - 0.4) for p in self.linker.amounts]
        figures = self.figures + totals
        if implied and implied.kind == "number":
            figures = [
                Piece(Query("", Measure("avg", implied)), p.words, p.score) for p in [NOTHING, *self.cues["avg"]]
            ]

        def are_parted(one: Piece[Any], other: Piece[Any]) -> bool:
            is_between = (
                operator in "-/" or "than" in keys[one.end : other.start] or one.start < cue.start < other.start
            )
            return one.start < other.start and one.meaning != other.meaning and is_between

        for one, other in permutations([p for p in self.conditions.all if p.meaning.operator in ("=", "has")], 2):
            for figure in figures if one.meaning.term == other.meaning.term and are_parted(one, other) else ():
                left, right = (replace(figure.meaning, where=(side.meaning,)) for side in (one, other))
                if left.kind == "number":
                    yield from _draft(Combined(left, operator, right), cue, one, other, figure, bonus=0.4)
        for first, second in permutations([f for f in figures if f.meaning.terms and f.meaning.kind == "number"], 2):
            is_said = operator in "-/" or "than" in keys[first.end : second.start]
            if are_parted(first, second) and is_said and not self._is_of_some_row(first):
                yield from _draft(Combined(first.meaning, operator, second.meaning), cue, first, second, bonus=-0.4)

    def _is_of_some_row(self, figure: Piece[Any]) -> bool:
        """`Is there a trip with a total above 30?` asks about single rows."""
        return bool({"there", "any", "all", "every", "ever"} & set(self.wording.keys[: max(figure.start, 0)]))


def _draft(program: Program, *pieces: Piece[Any], bonus: float) -> list[Piece[Draft]]:
    return joined(partial(narrowed, program), *pieces, bonus=bonus)


def _count(operator: str, where: Where) -> Combined | None:
    return Combined(Query("", ROWS, where), operator, 0) if where else None


def _share(operator: str, where: Where) -> Combined | None:
    """The last condition is what is claimed, and those before it say of which rows."""
    return Combined(Query("", ROWS, where), operator, Query("", ROWS, where[:-1])) if where else None


def _majority(where: Where) -> Combined | None:
    return Combined(share, ">", 50) if (share := _share("%", where)) else None
