"""What a question may ask for, apart from its conditions: a figure, a ranking, a list."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product
from typing import Any, NamedTuple

from tabwright.questions.conditions import Conditions
from tabwright.questions.linking import flag_of, is_key, is_year
from tabwright.questions.pieces import NOTHING, Piece, best, bits, joined
from tabwright.questions.query import Combined, Condition, Measure, Program, Query, Term
from tabwright.questions.wording import english

ROWS = Measure("count")
MOST_PARTS, MOST_FORMS = 40, 150
IN_FOCUS, AT_HEAD = 0.6, 0.25
_STATISTICS = ("avg", "sum", "median", "stddev", "variance")
Forms = Iterator[Piece[Query]]


class End(NamedTuple):
    """Such as `the three highest`."""

    descending: bool
    kind: str
    count: int | None = None
    offset: int = 0
    term: Term | None = None


class Ranking(NamedTuple):
    end: End
    measure: Measure


class FormFinder:
    """Its queries have no table yet."""

    def __init__(self, conditions: Conditions) -> None:
        self.conditions, self.linker, self.wording = conditions, conditions.linker, conditions.wording
        self.cues = self.wording.cues
        self.mentions = [piece for piece in self.linker.mentions if piece.meaning.kind != "list"]
        self.numeric = [piece for piece in conditions.numeric if self._is_amount(piece)]
        self._counting = sum({cue.words for cue in self.cues["count"] + self.cues["frequent"]})
        self.measures = best(self._measures(), MOST_PARTS)
        self.ends = best(self._ends(), MOST_PARTS)
        self.rankings = best(self._rankings(), 2 * MOST_PARTS)
        self.targets = best(self._targets(), MOST_PARTS)

    def forms(self) -> list[Piece[Query]]:
        found = [*self._figures(), *self._ranked(), *self._lists(), *self._of_groups()]
        return best(found, MOST_FORMS)

    def extreme_conditions(self) -> list[Piece[Condition]]:
        """Such as `with the highest score`, and `in the town with the most shops`."""
        found: list[Piece[Condition]] = []
        for ranking in self.rankings:
            end, measure = ranking.meaning
            if end.count or end.offset or end.kind in ("top", "bottom") or ranking.words & self.wording.focus:
                continue
            if measure.term and not measure.function:
                inner = Query(measure.term.table, Measure("max" if end.descending else "min", measure.term))
                found += joined(Condition(measure.term, "=", inner), ranking, bonus=-0.9)
            for group in (piece for piece in self.mentions if measure.function and _repeats(piece.meaning, self)):
                inner = Query(
                    group.meaning.table, Measure("", group.meaning), (), group.meaning, None, measure, end.descending, 1
                )
                if (
                    self.wording.gap(group, ranking) < 1.1
                    and group.meaning.part != "item"
                    and not group.words & self.wording.focus
                ):
                    found += joined(Condition(group.meaning, "=", inner), group, ranking, bonus=-0.6)
        return best(found, 10)

    def asked(self, piece: Piece[Any]) -> float:
        """How well its place suits what is asked for."""
        focus = self.wording.focus
        if not focus or not piece.words:
            return IN_FOCUS * (piece.start == self.wording.opening >= 0)
        if not piece.words & focus:
            is_vague = not focus & self.wording.content
            return 0.3 * (self.wording.gap(Piece(None, focus), piece) < 1) - 0.2 if is_vague else -0.4
        return IN_FOCUS + AT_HEAD * bool(piece.words >> (focus.bit_length() - 1) & 1)

    def _is_amount(self, column: Piece[Term]) -> bool:
        return not is_key(column.meaning) or bool(column.words & self.wording.mask(("id", "ids")))

    def _counted_column(self, cue: Piece[Any]) -> bool:
        """In `the number of floors`, a column of floors holds the number, and there are no rows to count."""
        following = (p for p in self.numeric if p.score > 0.5 and not p.meaning.part and not flag_of(p.meaning))
        return any(
            cue.start <= p.start <= cue.end < p.end and self.wording.keys[p.end - 1].endswith("s") for p in following
        )

    def _measures(self) -> Iterator[Piece[Measure]]:
        wording = self.wording
        flags = [Piece(flag, p.words, p.score) for p in self.mentions if (flag := flag_of(p.meaning))]
        for function in _STATISTICS:
            for cue, column in product(self.cues[function], self.numeric):
                is_loose = wording.keys[cue.start] in ("on", "in") or cue.start > column.start
                gap = wording.gap(cue, column) * (0.05 if is_loose else 0.3)
                odd = 0.7 * (function == "sum" and (is_year(column.meaning.profile) or column.meaning.part == "year"))
                for count in [NOTHING, *self.cues["count"], *self.cues["much"]]:
                    near = -0.5 - 0.25 * wording.gap(count, column) if count.words else 0
                    yield from joined(Measure(function, column.meaning), cue, column, count, bonus=near - gap - odd)
        for cue, flag in product(self.cues["fraction"] + self.cues["percent"] + self.cues["avg"], flags):
            yield from joined(Measure("avg", flag.meaning), cue, flag, bonus=-0.2 * wording.gap(cue, flag))
        for cue in self.cues["count"]:
            yield Piece(ROWS, cue.words, cue.score - 0.5 * self._counted_column(cue))
            for column in (p for p in self.mentions if p.start >= cue.end - 1 and wording.gap(cue, p) < 2.3):
                term, gap = column.meaning, wording.gap(cue, column)
                for distinct in self.cues["distinct"]:
                    if (apart := wording.gap(distinct, column)) < 1.6:
                        yield from joined(Measure("distinct", term), cue, distinct, column, bonus=0.1 - 0.3 * apart)
                is_amount = term.kind == "number" and not term.part and not is_year(term.profile) and not flag_of(term)
                is_plural = wording.keys[column.end - 1].endswith("s")
                if gap < 0.3 and is_amount and not is_key(term) and column.score > 0.5:
                    yield from joined(Measure("sum", term), cue, column, bonus=-0.35 - 0.3 * (not is_plural))
                if (
                    gap < 0.3
                    and is_plural
                    and column.score > 0.75
                    and not flag_of(term)
                    and (not is_amount or is_key(term) or term.profile.distinct < 15)
                ):
                    yield from joined(
                        Measure("distinct", term), cue, column, bonus=-0.45 - 0.3 * (not _repeats(term, self))
                    )
            for distinct, label in product(self.cues["distinct"], self.linker.labels()):
                yield from joined(Measure("distinct", label.meaning), cue, distinct, label, bonus=-0.7)
        for cue, column in product(self.cues["much"], self.numeric):
            yield from joined(Measure("sum", column.meaning), cue, column, bonus=-0.3 - 0.05 * wording.gap(cue, column))
        for cue, (one, other) in product(self.cues["corr"], permutations(self.numeric, 2)):
            if one.start < other.start:
                yield from joined(Measure("corr", one.meaning, other.meaning), cue, one, other)

    def _ends(self) -> Iterator[Piece[End]]:
        sure: list[Piece[End]] = []
        for kind in ("high", "low", "most", "fewest", "commonest", "rarest"):
            sure += [Piece(End(kind in ("high", "most", "commonest"), kind), c.words, c.score) for c in self.cues[kind]]
        for dimension in english()["dimensions"]:
            for cue in self.cues[f"extreme {dimension['names']}"]:
                columns = list(self.linker.of_dimension(dimension))
                if self.wording.keys[cue.start] in ("first", "last"):  # These may be about the order of the rows.
                    columns = [
                        replace(column, score=column.score - 0.5 - 0.6 * ("birth" in column.meaning.column.lower()))
                        for column in columns
                    ]
                kind = "time" if dimension.get("dates") else "size"
                sure.append(Piece(End(cue.meaning, kind), cue.words, 0.9))
                sure += [Piece(End(cue.meaning, kind, term=c.meaning), cue.words, cue.score + c.score) for c in columns]
        vague = [
            Piece(End(kind == "top", kind), cue.words, 0.8) for kind in ("top", "bottom") for cue in self.cues[kind]
        ]
        vague += [Piece(End(False, "first"), cue.words, 0.7) for cue in self.cues["first"]]
        both = [
            end
            for weak, strong in product(vague, sure)
            for end in joined(strong.meaning, weak, strong)
            if weak.start < strong.start
        ]
        for end in [*sure, *vague, *both]:
            yield end
            for number in self.wording.numbers:
                inside = end.start < number.start < end.end
                is_count = isinstance(number.meaning, int) and 0 < number.meaning <= 1000
                is_next = inside or number.start == end.end or number.end == end.start
                follows = (
                    self.wording.keys[number.start - 1] in ("the", "which", "what", "me")
                    or number.start == self.wording.opening + 1
                )
                if is_count and (is_next or (follows and number.start < end.start)):
                    yield from joined(end.meaning._replace(count=int(number.meaning)), end, number)
            for ordinal in (o for o in self.wording.ordinals if o.end == end.start and o.meaning > 1):
                yield from joined(end.meaning._replace(offset=ordinal.meaning - 1), end, ordinal)

    def _rankings(self) -> Iterator[Piece[Ranking]]:
        wording = self.wording
        ordered = [
            piece for piece in self.mentions if piece.meaning.kind in ("number", "date") and self._is_amount(piece)
        ]
        for piece in self.ends:
            end = piece.meaning
            if end.term:
                yield Piece(Ranking(end, Measure("", end.term)), piece.words, piece.score)
                for column in (column for column in ordered if column.meaning == end.term):
                    yield from joined(
                        Ranking(end, Measure("", end.term)), piece, column, bonus=-0.4 - self._distance(piece, column)
                    )
                for function in _STATISTICS[:3] if end.term.kind == "number" else ():
                    for cue in self.cues[function]:
                        yield from joined(Ranking(end, Measure(function, end.term)), piece, cue, bonus=-0.2)
                continue
            counts = end.kind in ("most", "fewest")
            for column in ordered if end.kind not in ("commonest", "rarest", "first") else ():
                term, distance = column.meaning, self._distance(piece, column)
                is_time = term.kind == "date" or term.part == "year" or is_year(term.profile)
                distance += 0.6 * (is_time != (end.kind == "time") and (term.kind == "date" or end.kind == "time"))
                is_rank = end.kind in ("top", "bottom") and "rank" in term.column.lower()
                turned = end._replace(descending=not end.descending) if is_rank else end
                yield from joined(Ranking(turned, Measure("", term)), piece, column, bonus=-distance)
                if term.kind == "number" and not is_time and not term.part:
                    is_many = counts or wording.keys[column.end - 1].endswith("s")
                    yield from joined(
                        Ranking(end, Measure("sum", term)),
                        piece,
                        column,
                        bonus=0.05 * counts - 0.1 * (not counts) - 0.2 * (not is_many) - distance,
                    )
                for cue in (
                    cue for cue in self.cues["count"] if term.kind == "number" and wording.gap(cue, column) < 0.5
                ):
                    yield from joined(
                        Ranking(end, Measure("", term)), piece, cue, column, bonus=-0.3 - self._distance(piece, cue)
                    )
            for measure in self.measures if end.kind not in ("commonest", "rarest", "first") else ():
                if not measure.meaning.other and wording.keys[measure.start] != "how":
                    yield from joined(
                        Ranking(end, measure.meaning), piece, measure, bonus=-self._distance(piece, measure)
                    )
            for cue in self.cues["frequent"]:
                yield from joined(Ranking(end, ROWS), piece, cue, bonus=0.2 - 0.3 * self._distance(piece, cue))
            if end.kind not in ("size", "time", "first"):
                yield Piece(
                    Ranking(end, ROWS),
                    piece.words,
                    piece.score + {"commonest": 1, "rarest": 1, "most": 0.15, "fewest": 0.15}.get(end.kind, -0.5),
                )
            for distinct, column in product([NOTHING, *self.cues["distinct"]], self.mentions if counts else ()):
                if column.start >= piece.end and column.meaning.kind == "category" and wording.gap(piece, column) < 1.1:
                    yield from joined(
                        Ranking(end, Measure("distinct", column.meaning)),
                        piece,
                        distinct,
                        column,
                        bonus=0 if distinct.words else -0.9,
                    )

    def _distance(self, end: Piece[Any], measure: Piece[Any]) -> float:
        """What a ranking is by may stand far off, after a word that says so."""
        before = [key for key in self.wording.keys[: max(measure.start, 0)] if key not in ("the", "their", "its")][-2:]
        if before[-1:] == ["by"] or before in (["terms", "of"], ["based", "on"]):
            return -0.1
        if end.start < measure.start < end.end:
            return 0.3
        crossed = bits(end.end, measure.start) & self.wording.boundaries
        is_nearer = any(end.end <= p.start and p.end <= measure.start and p.score > measure.score for p in self.numeric)
        return 0.25 * self.wording.gap(end, measure) + 0.1 * crossed.bit_count() + 0.5 * is_nearer

    def _targets(self) -> Iterator[Piece[Term]]:
        wording = self.wording
        for piece in self.linker.mentions:
            if piece.meaning.part != "size" or self.cues["count"]:
                sure = min(piece.score / 0.7, 1)
                yield replace(
                    piece, score=piece.score + sure * self.asked(piece) - 0.2 * (piece.meaning.kind == "list")
                )
        asks_name = wording.keys[wording.opening] in ("who", "whom", "whose") or wording.focus & wording.mask(
            ("name", "names")
        )
        asks_rows = wording.keys[wording.opening] in ("which", "name", "list") or wording.many
        for label in self.linker.labels():
            named = next(
                (t for t in self.linker.tables if t.meaning == label.meaning.table and t.words & wording.focus), NOTHING
            )
            is_taken = any(p.words & wording.focus and p.score > 0.8 and not is_key(p.meaning) for p in self.mentions)
            is_vague = (
                wording.focus
                and not wording.focus & wording.content
                and wording.focus & wording.mask(("value", "values"))
            )
            bonus = 0.6 if asks_name else 0 if asks_rows and not is_taken and not is_vague else -0.5
            yield Piece(label.meaning, named.words, label.score + bonus + 0.8 * named.score)

    def _figures(self) -> Forms:
        for measure in self.measures:
            counts_rows = measure.meaning == ROWS
            is_first = measure.start <= max(self.wording.focus.bit_length(), self.wording.opening + 1)
            bonus = IN_FOCUS * is_first + 0.15 if counts_rows else self.asked(measure)
            yield Piece(Query("", measure.meaning), measure.words, measure.score + bonus)
        for target in (t for t in self.targets if t.meaning.kind == "number" and t.words & self.wording.focus):
            # `What was the revenue in May?` means all of it.
            if not self.wording.many or self.wording.keys[self.wording.opening] == "what":
                is_total = bool(target.words & self.wording.mask(("total",)))
                yield Piece(
                    Query("", Measure("sum", target.meaning)), target.words, target.score - 0.9 + 0.7 * is_total
                )

    def _ranked(self) -> Forms:
        for ranking in self.rankings:
            end, measure = ranking.meaning
            base = Query("", measure, order=measure, descending=end.descending, limit=end.count or 1, offset=end.offset)
            if measure.term and not measure.function:
                extreme = Query("", Measure("max" if end.descending else "min", measure.term))
                own = base if end.count or end.offset else extreme
                asks_thing = self.wording.keys[self.wording.opening] in ("which", "who") and not self.wording.many
                yield Piece(own, ranking.words, ranking.score + self.asked(ranking) - 0.5 * asks_thing)
                for cue in self.cues["distinct"] if end.count else ():
                    yield from joined(replace(own, distinct=True), ranking, cue, bonus=self.asked(ranking))
                for function in _STATISTICS[:3] if end.count else ():
                    for cue, column in product(self.cues[function], [NOTHING, *self.numeric]):
                        inner = replace(base, select=Measure("", column.meaning or measure.term), then=function)
                        if cue.start < ranking.start:
                            yield from joined(
                                inner, ranking, cue, column, bonus=IN_FOCUS - 0.3 * self.wording.gap(cue, column)
                            )
            for target in (
                t
                for t in self.targets
                if not self.wording.counts or (t.meaning.kind == "number" and not is_key(t.meaning))
            ):
                term = target.meaning
                # In `the highest toll amount`, what is ranked by is what is asked for, and no other noun is.
                is_asked = (
                    bool(measure.term and ranking.words & self.wording.focus)
                    and self.wording.keys[self.wording.opening] != "which"
                )
                if not measure.function and term != measure.term and term.part != "item":
                    yield from joined(replace(base, select=Measure("", term)), ranking, target, bonus=-0.8 * is_asked)
                elif not measure.function and term == measure.term:
                    yield from joined(base, ranking, target, bonus=-0.3)
                elif measure.function and term != measure.term and term.kind != "list":
                    grouped = replace(base, select=Measure("", term), group=term)
                    bonus = -0.6 * (not _repeats(term, self)) - 0.4 * (
                        term.kind == "number"
                        and measure != ROWS
                        and term.profile.distinct > 50
                        and not is_year(term.profile)
                        and not is_key(term)
                    )
                    bonus -= 0.8 * is_asked + 0.5 * (measure.function == "sum" and self._is_attribute(target, ranking))
                    bonus -= 1.0 * any(
                        ranking.words & cue.words and cue.end == target.start for cue in self.cues["count"]
                    )
                    bonus -= 0.4 * (
                        term.kind == "number"
                        and not term.part
                        and end.kind in ("top", "bottom", "high", "low")
                        and measure == ROWS
                        and not ranking.words & self._counting
                    )
                    yield from joined(grouped, ranking, target, bonus=bonus)
            for group in self.mentions if measure.function and ranking.start < self.wording.focus.bit_length() else ():
                said = self.wording.keys[max(group.start - 3, 0) : group.start]
                if (
                    group.meaning != measure.term
                    and _repeats(group.meaning, self)
                    and {"by", "per", "a", "any", "single", "one", "each"} & set(said)
                ):
                    yield from joined(replace(base, group=group.meaning), ranking, group, bonus=IN_FOCUS - 0.1)

    def _is_attribute(self, target: Piece[Term], ranking: Piece[Ranking]) -> bool:
        """`The town of the shop with the most sales` is one shop's, and not the town with the most."""
        end = min(target.end, self.wording.focus.bit_length() or target.end)
        following = self.wording.keys[end : end + 2]
        is_total = any(cue.words & ranking.words for cue in self.cues["sum"])
        return (
            following[1:] == ["the"]
            and following[0] in ("of", "did", "does", "is", "was")
            and not is_total
            and (following[0] != "is" or ranking.start > target.end + 2)
        )

    def _lists(self) -> Forms:
        wording = self.wording
        for target in self.targets:
            if wording.counts and (target.meaning.kind != "number" or is_key(target.meaning)):
                continue
            query = Query(
                "", Measure("", target.meaning), distinct=target.meaning.kind in ("category", "date", "boolean")
            )
            yield Piece(query, target.words, target.score - 0.1 * query.distinct * (not wording.many))
            for cue in self.cues["distinct"]:
                yield from joined(replace(query, distinct=True), target, cue)
            for cue in self.cues["much"] + self.cues["count"] if target.meaning.kind == "number" else ():
                yield from joined(query, target, cue, bonus=-0.4)
            for end in (end for end in self.ends if end.meaning.kind == "first"):
                yield from joined(replace(query, distinct=False, limit=end.meaning.count or 1), target, end)
            for number in (
                n
                for n in wording.numbers
                if isinstance(n.meaning, int) and 0 < n.meaning and n.end <= target.start <= n.end + 1
            ):
                for cue in [NOTHING, *self.cues["distinct"]]:
                    yield from joined(replace(query, limit=int(number.meaning)), target, number, cue, bonus=-0.8)

    def _of_groups(self) -> Forms:
        """A figure for each group, or the groups whose figure passes a test."""
        wording = self.wording
        groups = [piece for piece in self.mentions if _repeats(piece.meaning, self)]
        for measure, group in product(self.measures, groups):
            for cue in (
                wording.before(group, "each", 0.3)
                if group.meaning != measure.meaning.term and not measure.meaning.other
                else ()
            ):
                listed = Query("", measure.meaning, group=group.meaning, labelled=True)
                yield from joined(
                    listed,
                    measure,
                    cue,
                    group,
                    bonus=IN_FOCUS
                    - 1.4 * (wording.keys[cue.start] == "by" and (group.score < 0.9 or cue.start > measure.end))
                    - 0.3,
                )
                for average in (
                    a for a in self.cues["avg"] if measure.meaning.function in ("count", "sum", "distinct")
                ):
                    yield from joined(
                        replace(listed, labelled=False, then="avg"),
                        average,
                        measure,
                        cue,
                        group,
                        bonus=IN_FOCUS - 0.7 * (measure.meaning.function == "sum"),
                    )
        for test, group in product(self.conditions.tests, groups):
            (operator, value), implied = test.meaning
            if implied or operator == "between" or not test.words & wording.cued or group.start > test.start:
                continue
            for measure in [
                Piece(ROWS, 0, -0.7),
                *(m for m in self.measures if m.start > group.start and not m.meaning.other),
            ]:
                query = Query(
                    "", Measure("", group.meaning), group=group.meaning, having=(measure.meaning, operator, value)
                )
                bonus = self.asked(group) - 0.2 * wording.gap(measure, test) - 0.1
                if not measure.words and not bits(test.end, test.end + 1) & (wording.content | wording.light):
                    continue
                yield from joined(query, group, measure, test, bonus=bonus)
                for cue in wording.before(group, "count", 1.1):
                    yield from joined(replace(query, then="count"), cue, group, measure, test, bonus=bonus)

    def spreads(self) -> Iterator[Piece[Program]]:
        """The highest value less the lowest."""
        pairs = [
            joined(None, cue, high, low)
            for cue in self.cues["difference"] + self.cues["range"]
            for high, low in product(self.ends, self.ends)
            if high.meaning.descending > low.meaning.descending
        ]
        cues = [*best((piece for pair in pairs for piece in pair), 2), *self.cues["range"]]
        implied = [
            Piece(end.meaning.term) for end in self.ends if end.meaning.term and end.meaning.term.kind == "number"
        ]
        for cue, column in product(cues, [*self.numeric, *implied]):
            highest, lowest = (Query("", Measure(function, column.meaning)) for function in ("max", "min"))
            yield from joined(
                Combined(highest, "-", lowest), cue, column, bonus=IN_FOCUS - 0.1 * self.wording.gap(cue, column)
            )


def _repeats(term: Term, finder: FormFinder) -> bool:
    return (
        bool(term.part)
        or term.profile.distinct < 0.9 * finder.linker.catalog[term.table].rows
        or len(finder.linker.catalog) > 1
    )
