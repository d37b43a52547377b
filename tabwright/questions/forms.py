"""What a question may ask for, apart from its conditions: a figure, the head of a ranking, a list."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from tabwright.questions.comparisons import Test
from tabwright.questions.linking import Linker
from tabwright.questions.measures import STATISTICS, measures_in
from tabwright.questions.pieces import NOTHING, Piece, best, bits, joined
from tabwright.questions.query import ROWS, Combined, Condition, Measure, Program, Query, Term
from tabwright.questions.rankings import End, Ranking, ends_in, rankings_in
from tabwright.questions.terms import adds_up, is_key, is_year

MOST_TARGETS, MOST_FORMS, MANY_VALUES = 40, 150, 50
IN_FOCUS, AT_HEAD = 0.6, 0.25
_ONE_GROUP = {"by", "per", "a", "any", "single", "one", "each"}
Found = Iterator[Piece[Query]]


class Forms:
    """Its queries have no table yet."""

    def __init__(self, linker: Linker, stated: list[Piece[Condition]]) -> None:
        self.linker, self.wording, self.cues = linker, linker.wording, linker.wording.cues
        self.measures, self.ends = measures_in(linker), ends_in(linker)
        self.rankings = rankings_in(linker, self.ends, self.measures)
        # `Who sells more, Ada or Ben?` asks for one of the values that it offers.
        offers = (p for p in stated if p.meaning.operator == "in" and "or" in self.wording.keys[p.start : p.end])
        offered = [Piece(p.meaning.term, 0, 1.3) for p in offers if "," in self.wording.spelled(bits(0, p.start + 1))]
        targets = best([*self._named_targets(), *self._row_names(), *offered], MOST_TARGETS)
        self.targets = [
            t for t in targets if not self.wording.counts or (t.meaning.kind == "number" and not is_key(t.meaning))
        ]

    def asked_for(self, tests: list[Piece[Test]]) -> list[Piece[Program]]:
        ranked = (form for ranking in self.rankings for form in (*self._own_values(ranking), *self._heads(ranking)))
        found = [*self._figures(), *ranked, *self._lists(), *self._per_group(), *self._passing_groups(tests)]
        found = [
            replace(f, score=f.score - 1.2 * (self.wording.says_list and _is_one_figure(f.meaning))) for f in found
        ]
        return [*best(found, MOST_FORMS), *best(self._spreads(), 10)]

    def extreme_conditions(self) -> Iterator[Piece[Condition]]:
        """Such as `with the highest score`, and `in the town with the most shops`."""
        focus = self.wording.focus
        for ranking in self.rankings:
            end, measure = ranking.meaning
            if end.limit or end.offset or end.kind in ("top", "bottom") or ranking.words & focus:
                continue
            if measure.term and not measure.function:
                inner = replace(extreme(ranking.meaning), table=measure.term.table)
                yield from joined(Condition(measure.term, "=", inner), ranking, bonus=-0.9)
            for group in self._groups() if measure.function else ():
                term = group.meaning
                is_own = not measure.term or (measure.term.table == term.table and measure.term != term)
                is_own &= group not in self.linker.amounts or is_year(term)
                if (
                    self.wording.gap(group, ranking) < 1.1
                    and term.part != "item"
                    and not group.words & focus
                    and is_own
                ):
                    inner = replace(head_of(ranking.meaning, term), table=term.table)
                    yield from joined(Condition(term, "=", inner), group, ranking, bonus=-0.6)

    def _place(self, piece: Piece[Any]) -> float:
        """How well its place suits what is asked for."""
        focus = self.wording.focus
        if not focus or not piece.words:
            return IN_FOCUS * (piece.start == self.wording.opening >= 0)
        if piece.words & focus:
            return IN_FOCUS + AT_HEAD * bool(piece.words >> (focus.bit_length() - 1) & 1)
        return -0.4 if focus & self.wording.content else 0.3 * (self.wording.gap(Piece(None, focus), piece) < 1) - 0.2

    def _groups(self) -> list[Piece[Term]]:
        return [piece for piece in self.linker.columns if self.linker.repeats(piece.meaning)]

    def _named_targets(self) -> Iterator[Piece[Term]]:
        has_names = any(label.score > 0.55 for label in self.linker.labels)
        for piece in (p for p in self.linker.mentions if p.meaning.part != "size" or self.cues["count"]):
            # `Which plant` asks for its name, where it has one, and not for the plant id.
            cost = 0.6 * (has_names and self.linker.is_bare_key(piece)) + 0.2 * (piece.meaning.kind == "list")
            yield from joined(piece.meaning, piece, bonus=min(piece.score / 0.7, 1) * self._place(piece) - cost)

    def _row_names(self) -> Iterator[Piece[Term]]:
        wording, focus = self.wording, self.wording.focus
        asks_name = wording.opener in ("who", "whom", "whose") or focus & wording.mask(("name", "names"))
        is_taken = any(p.words & focus and p.score > 0.8 and not is_key(p.meaning) for p in self.linker.columns)
        asks_values = not focus & wording.content and focus & wording.mask(("value", "values"))
        asks_rows = (wording.opener in ("which", "name", "list") or wording.many) and not is_taken and not asks_values
        for label in self.linker.labels:
            named = next(
                (t for t in self.linker.tables if t.meaning == label.meaning.table and t.words & focus), NOTHING
            )
            bonus = 0.6 if asks_name else 0 if asks_rows else -0.5
            yield Piece(label.meaning, named.words, label.score + bonus + 0.8 * named.score)

    def _figures(self) -> Found:
        wording = self.wording
        for measure in self.measures:
            is_first = measure.start <= max(wording.focus.bit_length(), wording.opening + 1)
            bonus = IN_FOCUS * is_first + 0.15 if measure.meaning == ROWS else self._place(measure)
            yield from joined(Query("", measure.meaning), measure, bonus=bonus)
        for target in (t for t in self.targets if adds_up(t.meaning) and t.words & wording.focus):
            # `What was the revenue in May?` means all of it.
            if not wording.many or wording.opener == "what":
                bonus = -0.2 if target.words & wording.mask(("total",)) else -0.9
                yield from joined(Query("", Measure("sum", target.meaning)), target, bonus=bonus)

    def _own_values(self, ranking: Piece[Ranking]) -> Found:
        """Such as `the three highest prices`, `the total of those`, and `the most orders in one month`."""
        wording, (end, measure) = self.wording, ranking.meaning
        ordered = Query("", measure, order=measure, descending=end.descending, limit=end.limit or 1, offset=end.offset)
        if measure.function:
            for group in self._groups() if ranking.start < wording.focus.bit_length() else ():
                said = set(wording.keys[max(group.start - 3, 0) : group.start])
                if (
                    group.meaning != measure.term
                    and said & _ONE_GROUP
                    and "with" not in said
                    and not self._is_tacit(ranking)
                ):
                    yield from joined(replace(ordered, group=group.meaning), ranking, group, bonus=IN_FOCUS - 0.1)
            for group, cue in product(self._groups(), self.cues["count"] + self.cues["frequent"]):
                is_after = cue.end <= ranking.start < group.start <= ranking.end + 1
                is_amount = self.wording.counts and group in self.linker.amounts
                if measure == ROWS and is_after and not is_amount:
                    yield from joined(replace(ordered, group=group.meaning), ranking, group, cue, bonus=IN_FOCUS)
            return
        asks_thing = wording.opener in ("which", "who") and not wording.many
        own = ordered if end.limit or end.offset else extreme(ranking.meaning)
        own = replace(
            own, distinct=bool(own.limit and measure.term and is_year(measure.term) and wording.focus & ranking.words)
        )
        yield from joined(own, ranking, bonus=self._place(ranking) - 0.5 * asks_thing)
        for cue in self.cues["distinct"] if end.limit else ():
            yield from joined(replace(own, distinct=True), ranking, cue, bonus=self._place(ranking))
        for function in STATISTICS[:3] if end.limit and measure.kind == "number" else ():
            for cue, column in product(self.cues[function], [NOTHING, *self.linker.amounts]):
                inner = replace(ordered, select=Measure("", column.meaning or measure.term), then=function)
                if cue.start < ranking.start:
                    yield from joined(inner, ranking, cue, column, bonus=1 - 0.3 * wording.gap(cue, column))

    def _is_tacit(self, ranking: Piece[Ranking]) -> bool:
        """It adds up a column, and no word says so."""
        is_said = any(cue.words & ranking.words for cue in self.cues["sum"])
        return ranking.meaning.measure.function == "sum" and not is_said

    def _heads(self, ranking: Piece[Ranking]) -> Found:
        """Something else of the rows or groups that come first."""
        measure = ranking.meaning.measure
        # In `the highest toll amount`, what is ranked by is what is asked for, and no other noun is.
        is_asked = bool(measure.term and ranking.words & self.wording.focus) and self.wording.opener != "which"
        for target in self.targets:
            term, query = target.meaning, head_of(ranking.meaning, target.meaning)
            if term != measure.term and any(
                p.meaning == measure.term and p.words == target.words and p.score >= target.score - 1
                for p in self.linker.columns
                if p.words and ranking.meaning.end.term
            ):
                continue  # The same words name the column that is ranked by.
            if not measure.function and term.part != "item":
                yield from joined(query, ranking, target, bonus=-0.3 if term == measure.term else -0.8 * is_asked)
            elif measure.function and term != measure.term and term.kind != "list":
                yield from joined(query, ranking, target, bonus=-0.8 * is_asked - self._as_group(target, ranking))

    def _as_group(self, target: Piece[Term], ranking: Piece[Ranking]) -> float:
        """What speaks against grouping by it."""
        wording, term, (end, measure) = self.wording, target.meaning, ranking.meaning
        counting = [cue for cue in self.cues["count"] + self.cues["frequent"] if cue.words & ranking.words]
        is_number = term.kind == "number" and not term.part
        is_amount = is_number and term.profile.distinct > MANY_VALUES and not is_year(term) and not is_key(term)
        # `The town of the shop with the most sales` is one shop's, and not the town with the most.
        after = min(target.end, wording.focus.bit_length() or target.end)
        is_attribute = " ".join(wording.keys[after : after + 2]) in ("of the", "did the", "does the", "was the")
        return (
            0.6 * (not self.linker.repeats(term))
            + 0.4 * (is_amount and measure != ROWS)
            + 0.4 * (is_number and measure == ROWS and not counting and end.kind in ("top", "bottom", "high", "low"))
            + 0.5 * (self._is_tacit(ranking) and (is_attribute or "single" in wording.keys))
            + 1.0 * any(cue.meaning == "count" and cue.end == target.start for cue in counting)
        )

    def _lists(self) -> Found:
        sizes = [number for number in self.wording.numbers if isinstance(number.meaning, int) and number.meaning > 0]
        for target in self.targets:
            kind = target.meaning.kind
            query = Query("", Measure("", target.meaning), distinct=kind in ("category", "date", "boolean"))
            yield from joined(query, target, bonus=-0.1 * (query.distinct and not self.wording.many))
            for cue in self.cues["distinct"] if kind != "list" else ():
                yield from joined(replace(query, distinct=True), target, cue)
            for cue in self.cues["much"] + self.cues["count"] if kind == "number" else ():
                yield from joined(query, target, cue, bonus=-0.4)
            for end in (end for end in self.ends if end.meaning.kind == "first"):
                yield from joined(replace(query, distinct=False, limit=end.meaning.limit or 1), target, end)
            for cue in self.cues["alphabet"] if kind == "category" else ():
                for end in [Piece(End(False, "first")), *(end for end in self.ends if not end.meaning.term)]:
                    limit = end.meaning.limit or (1 if end.words else None)
                    descending = end.meaning.descending and end.meaning.kind == "time"
                    yield from joined(
                        replace(query, order=query.select, descending=descending, limit=limit), target, cue, end
                    )
            for size, cue in product(sizes, [NOTHING, *self.cues["distinct"]]):
                if size.end <= target.start <= size.end + 1:
                    yield from joined(replace(query, limit=int(size.meaning)), target, size, cue, bonus=-0.8)

    def _per_group(self) -> Found:
        for measure, group in product(self.measures, self._groups()):
            if group.meaning == measure.meaning.term or measure.meaning.other:
                continue
            listed, function = Query("", measure.meaning, group=group.meaning), measure.meaning.function
            for cue in self.wording.before(group, "each", 0.3):
                is_agent = self.wording.keys[cue.start] == "by" and (group.score < 0.9 or cue.start > measure.end)
                yield from joined(replace(listed, labelled=True), measure, cue, group, bonus=0.3 - 1.4 * is_agent)
                for average in self.cues["avg"] if function in ("count", "sum", "distinct") else ():
                    bonus = IN_FOCUS - 0.7 * (function == "sum")
                    yield from joined(replace(listed, then="avg"), average, measure, cue, group, bonus=bonus)

    def _passing_groups(self, tests: list[Piece[Test]]) -> Found:
        """Such as `the towns with more than three shops`."""
        wording = self.wording
        for test, group in product(tests, self._groups()):
            operator, value, implied = test.meaning
            if implied or operator == "between" or not test.words & wording.cued or group.start > test.start:
                continue
            measures = [m for m in self.measures if m.start > group.start and not m.meaning.other]
            for measure in measures + [Piece(ROWS, 0, -0.7)] * wording.precedes_noun(test):
                having = (measure.meaning, operator, value)
                query = Query("", Measure("", group.meaning), group=group.meaning, having=having)
                bonus = self._place(group) - 0.2 * wording.gap(measure, test) - 0.1
                yield from joined(query, group, measure, test, bonus=bonus) * (not wording.counts)
                for cue in wording.before(group, "count", 1.1):
                    yield from joined(replace(query, then="count"), cue, group, measure, test, bonus=bonus)

    def _spreads(self) -> Iterator[Piece[Program]]:
        """The highest value less the lowest."""
        pairs = [
            (high, low)
            for high, low in product(self.ends, self.ends)
            if high.meaning.descending > low.meaning.descending
        ]
        said = (joined(None, cue, *pair) for cue in self.cues["difference"] + self.cues["range"] for pair in pairs)
        cues = [*best((piece for found in said for piece in found), 2), *self.cues["range"]]
        implied = [Piece(term) for end in self.ends if (term := end.meaning.term) and term.kind == "number"]
        for cue, column in product(cues, [*self.linker.amounts, *implied]):
            highest, lowest = (Query("", Measure(function, column.meaning)) for function in ("max", "min"))
            bonus = IN_FOCUS - 0.1 * self.wording.gap(cue, column)
            yield from joined(Combined(highest, "-", lowest), cue, column, bonus=bonus)


def _is_one_figure(query: Query) -> bool:
    return bool(query.select.function and not query.group)


def extreme(ranking: Ranking) -> Query:
    return Query("", Measure("max" if ranking.end.descending else "min", ranking.measure.term))


def head_of(ranking: Ranking, term: Term) -> Query:
    end, measure = ranking
    query = Query("", Measure("", term), order=measure, descending=end.descending, limit=end.limit or 1)
    return replace(query, group=term if measure.function else None, offset=end.offset)
