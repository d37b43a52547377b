"""Join what is asked for with the conditions into whole queries, and rank them by the words that they explain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import Any

from tabwright.core.answer import AnswerType
from tabwright.core.catalog import Catalog
from tabwright.core.conventions import Conventions
from tabwright.questions.conditions import Conditions
from tabwright.questions.forms import IN_FOCUS, ROWS, FormFinder
from tabwright.questions.linking import Embed, Linker
from tabwright.questions.pieces import NOTHING, Piece, best, joined
from tabwright.questions.query import (
    Combined,
    Condition,
    Measure,
    Program,
    Query,
    ancestors,
    children,
    queries_in,
    terms_of,
)
from tabwright.questions.wording import Wording

VERSION = 1
"""Raised with any change to the readings that a question gets, so that saved answers are not reused."""
MOST_READINGS, BEAM, MOST_WORDS = 30, 5, 80
IGNORING = 0.8
"""What a reading loses for each word that it must not pass over, and does."""
_BINDING = ("high", "low", "most", "fewest", "commonest", "rarest", "avg", "median", "stddev", "variance", "corr", "no",
            "difference", "ratio", "percent", "majority", "duplicate", "missing", "starts", "ends", "beyond")  # fmt: skip
Where = tuple[Condition, ...]
Build = Callable[[Where], Program | None]
"""A program that waits for its conditions, which come in the order of the question."""
Drafts = Iterator[Piece[Build]]


@dataclass(frozen=True)
class Reading:
    program: Program
    type: AnswerType
    score: float
    unused: tuple[str, ...]
    """Phrases that it gives no meaning."""
    ignored: tuple[str, ...]
    """Those without which it answers another question."""


def readings_of(question: str, catalog: Catalog, conventions: Conventions, embed: Embed | None = None) -> list[Reading]:
    wording = Wording(question, conventions)
    if not 0 < len(wording.keys) <= MOST_WORDS:
        return []
    by_spelling = _Reader(FormFinder(Conditions(Linker(wording, catalog, None)))).readings()
    if not embed or (by_spelling and not by_spelling[0].unused and not by_spelling[0].ignored):
        return by_spelling
    return _Reader(FormFinder(Conditions(Linker(wording, catalog, embed)))).readings()


class _Reader:
    def __init__(self, finder: FormFinder) -> None:
        self.finder, self.conditions, self.linker, self.wording = (
            finder,
            finder.conditions,
            finder.linker,
            finder.wording,
        )
        self.cues, self.catalog = finder.cues, finder.linker.catalog
        self.stated = self.conditions.all + finder.extreme_conditions()
        self._chosen: dict[int, list[Piece[Where]]] = {}
        self.binding = self._binding()

    def readings(self) -> list[Reading]:
        drafts = sorted(self._yes_no() if self.wording.yes_no else self._open(), key=lambda draft: -draft.score)
        whole: list[Piece[Program]] = []
        for draft in drafts[:200]:
            for where in self._wheres(draft.words):
                if program := draft.meaning(where.meaning):
                    whole += joined(
                        program, draft, where, bonus=-IGNORING * len(self._ignored(draft.words | where.words))
                    )
        found: dict[Program, Reading] = {}
        placed = [one for piece in best(whole, 4 * MOST_READINGS) for one in self._placed(piece)]
        for piece in sorted(placed, key=lambda piece: -piece.score):
            found.setdefault(piece.meaning, self._reading(piece))
        return list(found.values())[:MOST_READINGS]

    def _binding(self) -> list[int]:
        wording = self.wording
        kinds = [kind for kind in self.cues if kind in _BINDING or kind.startswith(("compare", "extreme"))]
        found = [cue.words for kind in kinds for cue in self.cues[kind] if cue.meaning != "="]
        found += [piece.words for piece in (*wording.quotes, *wording.numbers) if wording.spelled(piece.words) != "one"]
        found += [
            name.words
            for name in wording.names
            if wording.keys[name.start - 1] != "the" and not wording.spelled(name.words).isupper()
        ]
        return list(dict.fromkeys(found))

    def _ignored(self, used: int) -> list[int]:
        return [words for words in self.binding if not words & used]

    def _wheres(self, used: int) -> list[Piece[Where]]:
        """The best sets of conditions that the other words give, and the empty one."""
        if used not in self._chosen:
            beam: list[Piece[tuple[Piece[Condition], ...]]] = [Piece(())]
            for piece in (piece for piece in self.stated if not piece.words & used):
                gain = IGNORING * sum(bool(words & piece.words) for words in self.binding)
                grown = [
                    longer
                    for kept in beam
                    if not any(_clash(piece.meaning, other.meaning) for other in kept.meaning)
                    for longer in joined((*kept.meaning, piece), kept, piece, bonus=gain)
                ]
                ranked = sorted(beam + grown, key=lambda kept: -kept.score)
                beam = ranked[: 4 * BEAM] + [kept for kept in ranked[4 * BEAM :] if not kept.meaning]
            self._chosen[used] = [
                Piece(
                    tuple(p.meaning for p in sorted(kept.meaning, key=lambda p: p.start)),
                    kept.words,
                    sum(p.score for p in kept.meaning),
                )
                for at, kept in enumerate(beam)
                if at < BEAM or not kept.meaning
            ]
        return self._chosen[used]

    def _open(self) -> Drafts:
        for form in [*self.finder.forms(), *best(self.finder.spreads(), 10)]:
            yield Piece(lambda where, form=form: self._filtered(form.meaning, where), form.words, form.score)  # type: ignore[misc]
        for kind, operator in (("percent", "%"), ("fraction", "/")):
            for cue in (cue for cue in self.cues[kind] if cue.start <= self.wording.opening + 4):
                yield Piece(
                    lambda where, operator=operator: _share(where, operator), cue.words, cue.score + IN_FOCUS + 0.2
                )  # type: ignore[misc]
        for kind, operator in (("difference", "-"), ("ratio", "/")):
            for cue in self.cues[kind]:
                yield from self._contrasts(Piece(operator, cue.words, cue.score + IN_FOCUS))

    def _filtered(self, program: Program, where: Where) -> Program | None:
        if isinstance(program, Query):
            is_lookup = not program.select.function and not program.order and not program.limit and not program.having
            if is_lookup and not where and not self.wording.many and self.catalog[program.terms[0].table].rows > 1:
                return None
            if any(
                c.operator == "=" and c.term in (program.group, program.select.term) and not c.negated for c in where
            ):
                return None
        return _with(program, where)

    def _yes_no(self) -> Drafts:
        wording, finder = self.wording, self.finder
        yield Piece(lambda where: Combined(Query("", ROWS, where), ">", 0) if where else None, 0, 0.4)
        for cue in (cue for cue in self.cues["no"] if not wording.content & (cue.words - 1)):
            yield Piece(lambda where: Combined(Query("", ROWS, where), "=", 0) if where else None, cue.words, 1.6)
        for cue in (
            cue
            for cue in self.cues["every"]
            if not wording.content & (cue.words - 1) or wording.keys[cue.start] == "always"
        ):
            yield Piece(lambda where: _share(where, "="), cue.words, 1.4)
        for cue in self.cues["majority"] + [cue for cue in self.cues["most"] if wording.keys[cue.start - 1] != "the"]:
            yield Piece(lambda where: (share := _share(where, "%")) and Combined(share, ">", 50), cue.words, 1.9)
        for column in finder.mentions:
            values, different = (Query("", Measure(function, column.meaning)) for function in ("count", "distinct"))
            for kind, program in (
                ("distinct", Combined(different, "=", values)),
                ("duplicate", Combined(different, "<", values)),
                ("same", Combined(different, "=", 1)),
            ):
                for cue in self.cues[kind]:
                    yield from self._draft(program, column, cue, bonus=-0.1 * wording.gap(cue, column))
        for figure, test in product(self._figures(), self.conditions.tests):
            (operator, value), implied = test.meaning
            query, term = figure.meaning, figure.meaning.select.term
            if operator != "between" and query.kind == "number" and implied in (None, term):
                is_rows = query.select == ROWS and not figure.words
                is_counted = (
                    wording.keys[test.end : test.end + 1] not in ([], ["in"])
                    and (wording.content | wording.light) >> test.end & 1
                )
                bonus = 0.3 - 0.05 * wording.gap(figure, test) - 0.6 * (is_rows and not is_counted)
                bonus -= 1.2 * (self._of_some_row(figure) and query.select.function in ("sum", "avg"))
                yield from self._draft(Combined(query, operator, value), figure, test, bonus=bonus)
        for function, cue, test in (
            (f, c, t) for f in ("avg", "median") for c in self.cues[f] for t in self.conditions.tests
        ):
            (operator, value), implied = test.meaning
            if implied and implied.kind == "number":
                yield from self._draft(
                    Combined(Query("", Measure(function, implied)), operator, value), cue, test, bonus=0.3
                )
        for ranking, stated in product(finder.rankings, self.conditions.all):
            (end, measure), condition = ranking.meaning, stated.meaning
            if (
                condition.otherwise
                or isinstance(condition.value, tuple | Query)
                or condition.operator not in ("=", "<", ">", "<=", ">=")
                or end.count
                or not isinstance(condition.value, str | int | float)
                or (measure.function and condition.term == measure.term)
            ):
                continue
            query = Query(
                "",
                Measure("", condition.term),
                (),
                condition.term if measure.function else None,
                None,
                measure,
                end.descending,
                1,
                end.offset,
            )
            operator = "!=" if condition.negated and condition.operator == "=" else condition.operator
            if not condition.negated or operator == "!=":
                named = max(
                    (
                        m
                        for m in finder.mentions
                        if m.meaning == condition.term and not m.words & (stated.words | ranking.words)
                    ),
                    key=lambda m: m.score,
                    default=NOTHING,
                )
                yield from self._draft(Combined(query, operator, condition.value), ranking, stated, named, bonus=0.5)
        for cue in self.conditions.comparisons:
            yield from self._contrasts(Piece(cue.meaning[0], cue.words, cue.score + 0.5), cue.meaning[1])

    def _of_some_row(self, figure: Piece[Any]) -> bool:
        """`Is there a trip with a total above 30?` asks about single rows."""
        return bool({"there", "any", "all", "every"} & set(self.wording.keys[: max(figure.start, 0)]))

    def _figures(self) -> list[Piece[Query]]:
        figures = [Piece(Query("", m.meaning), m.words, m.score) for m in self.finder.measures]
        figures += [Piece(Query("", ROWS), 0, -0.2)]
        for cue, column in product(self.cues["distinct"], self.finder.mentions):
            figures += joined(
                Query("", Measure("distinct", column.meaning)), cue, column, bonus=-0.3 * self.wording.gap(cue, column)
            )
        for ranking in self.finder.rankings:
            end, measure = ranking.meaning
            if measure.term and not measure.function and not end.count and not end.offset:
                figures.append(
                    Piece(
                        Query("", Measure("max" if end.descending else "min", measure.term)),
                        ranking.words,
                        ranking.score,
                    )
                )
        return best(figures, 40)

    def _contrasts(self, cue: Piece[str], implied: Any = None) -> Drafts:
        """One figure for two kinds of row, or two figures for the same rows."""
        figures = self._figures()
        figures += [Piece(Query("", Measure("sum", p.meaning)), p.words, p.score - 0.4) for p in self.finder.numeric]
        if implied and implied.kind == "number":
            figures = [
                Piece(Query("", Measure("avg", implied)), p.words, p.score) for p in [NOTHING, *self.cues["avg"]]
            ]
        sides = [piece for piece in self.conditions.all if piece.meaning.operator in ("=", "has")]
        for one, other in permutations(sides, 2):
            is_parted = (
                cue.meaning in "-/"
                or "than" in self.wording.keys[one.end : other.start]
                or one.start < cue.start < other.start
            )
            if (
                one.meaning.term == other.meaning.term
                and one.meaning != other.meaning
                and one.start < other.start
                and is_parted
            ):
                for figure in figures:
                    left, right = (replace(figure.meaning, where=(side.meaning,)) for side in (one, other))
                    yield from self._draft(Combined(left, cue.meaning, right), cue, one, other, figure, bonus=0.4)
        for first, second in permutations(
            [f for f in figures if f.meaning.select.term and f.meaning.kind == "number"], 2
        ):
            is_parted = cue.meaning in "-/" or "than" in self.wording.keys[first.end : second.start]
            if (
                first.start < second.start
                and first.meaning != second.meaning
                and is_parted
                and not self._of_some_row(first)
            ):
                yield from self._draft(
                    Combined(first.meaning, cue.meaning, second.meaning), cue, first, second, bonus=-0.4
                )

    def _draft(self, program: Program, *pieces: Piece[Any], bonus: float = 0) -> list[Piece[Build]]:
        return joined(lambda where: _with(program, where), *pieces, bonus=bonus)

    def _placed(self, piece: Piece[Program]) -> Iterator[Piece[Program]]:
        """On each table whose rows it can be about. A join costs a little, and naming the table pays."""
        queries = [query for query in queries_in(piece.meaning) if not query.table]
        shown = {term.table for query in queries for term in query.terms}
        tested = {term.table for query in queries for condition in query.where for term in terms_of(condition)}
        measures = [m for q in queries for m in (q.select, q.order, q.having and q.having[0]) if m]
        summed = {
            m.term.table for m in measures if m.term and m.function in ("sum", "avg", "median", "stddev", "variance")
        }
        for table in self.catalog:
            above, below = ancestors(table, self.catalog), children(table, self.catalog)
            if not shown <= set(above) or not tested <= {*above, *below} or summed - {table}:
                continue
            if shown and table not in shown and ROWS not in measures:
                continue
            involved, words, score = shown | tested | {table}, piece.words, piece.score
            for name in involved:
                free = [t for t in self.linker.tables if t.meaning == name and not t.words & words]
                named = max(free, key=lambda t: t.score, default=NOTHING)
                is_counted = (
                    name == table
                    and ROWS in measures
                    and (not self.wording.focus or named.words & self.wording.focus or shown)
                )
                words, score = words | named.words, score + named.score * (0.9 if is_counted else 0.6)
            score += IGNORING * (len(self._ignored(piece.words)) - len(self._ignored(words)))
            yield Piece(
                _on(piece.meaning, table), words, score - 0.15 * (len(involved) - 1) - 0.1 * len(tested & set(below))
            )

    def _reading(self, piece: Piece[Program]) -> Reading:
        program, wording = piece.meaning, self.wording
        is_list = (
            isinstance(program, Query)
            and not program.then
            and (
                program.labelled
                or (program.limit or 0) > 1
                or (not program.limit and not program.select.function and (wording.many or bool(program.having)))
            )
        )
        kind = program.kind if program.kind in ("number", "boolean") else "category"
        answer_type: Any = (
            f"list[{'number' if kind == 'number' else 'category'}]" if is_list or program.kind == "list" else kind
        )
        unused = wording.runs(wording.content & ~piece.words)
        ignored = self._ignored(piece.words) or self._unfounded(program, piece.words, unused)
        return Reading(
            program, answer_type, piece.score, tuple(map(wording.spelled, unused)), tuple(map(wording.spelled, ignored))
        )

    def _unfounded(self, program: Program, used: int, unused: list[int]) -> list[int]:
        """Any noun may name the rows. But it cannot be all that is asked of them, or all that picks them."""
        wording, focus = self.wording, self.wording.focus
        if not isinstance(program, Query):
            return []
        if program.select == ROWS:
            return [] if program.where or program.group else [run for run in unused if not run & focus]
        if not focus & wording.content or focus & used:
            return []
        is_label = (
            any(label.meaning == program.select.term for label in self.linker.labels()) and not program.select.function
        )
        names_rows = "of" not in wording.keys[focus.bit_length() : focus.bit_length() + 1] and program.order != ROWS
        is_implied = program.select.term and not any(
            p.meaning == program.select.term and p.words & used for p in self.linker.mentions
        )
        return (
            []
            if (is_label and names_rows)
            or (is_implied and not is_label and names_rows)
            or program.select.function == "distinct"
            else [run for run in unused if run & focus]
        )


def _clash(one: Condition, other: Condition) -> bool:
    is_exact = {one.operator, other.operator} <= {"=", "in"} and not one.negated and not other.negated
    is_exact |= one.operator == other.operator and one.operator not in ("has", "contains") and not one.negated
    return one.term == other.term and (is_exact or one == other)


def _share(where: Where, operator: str) -> Combined | None:
    """The last condition is what is claimed, and those before it say of which rows."""
    return Combined(Query("", ROWS, where), operator, Query("", ROWS, where[:-1])) if where else None


def _changed(program: Any, change: Callable[[Query], Query]) -> Any:
    if isinstance(program, Combined):
        return Combined(_changed(program.left, change), program.operator, _changed(program.right, change))
    return change(program) if isinstance(program, Query) else program


def _with(program: Program, where: Where) -> Program:
    changed: Program = _changed(program, lambda query: replace(query, where=query.where + where))
    return changed


def _on(program: Program, table: str) -> Program:
    changed: Program = _changed(program, lambda query: replace(query, table=table))
    return changed
