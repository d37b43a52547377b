"""Join what is asked for with the conditions into whole queries, and rank them by the words that they explain."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from tabwright.core.answer import AnswerType
from tabwright.core.catalog import Catalog
from tabwright.core.conventions import Conventions
from tabwright.core.errors import TabwrightError
from tabwright.questions.claims import Claims, Draft, Where, narrowed
from tabwright.questions.conditions import Conditions
from tabwright.questions.forms import Forms
from tabwright.questions.linking import Embed, Linker
from tabwright.questions.measures import STATISTICS
from tabwright.questions.pieces import NOTHING, Piece, best, joined
from tabwright.questions.query import (
    ROWS,
    Condition,
    Program,
    Query,
    ancestors,
    changed,
    children,
    queries_in,
    terms_of,
)
from tabwright.questions.wording import Wording

VERSION = 1
"""Raised with any change to the readings that a question gets, so that saved answers are not reused."""
MOST_WORDS, MOST_DRAFTS, MOST_READINGS, BEAM = 80, 200, 30, 5
IGNORING = 0.8
"""What a reading loses for each word that it must not pass over, and does."""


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
    """The best first. Words are compared by meaning only if their spelling leaves some unexplained."""
    wording = Wording(question[: 50 * MOST_WORDS], conventions)
    if not 0 < len(wording.keys) <= MOST_WORDS:
        return []
    found = _Reader(Linker(wording, catalog, None)).readings()
    if embed and (not found or found[0].unused or found[0].ignored):
        with suppress(TabwrightError):  # Offline, with no embedding model, the spelling is all there is.
            return _Reader(Linker(wording, catalog, embed)).readings()
    return found


class _Reader:
    def __init__(self, linker: Linker) -> None:
        self.linker, self.wording, self.catalog = linker, linker.wording, linker.catalog
        self.conditions = Conditions(linker)
        self.forms = Forms(linker, self.conditions.all)
        self.stated = self.conditions.all + best(self.forms.extreme_conditions(), 10)
        self.binding = self.wording.binding()
        self._chosen: dict[int, list[Piece[Where]]] = {}

    def readings(self) -> list[Reading]:
        whole: list[Piece[Program]] = []
        for draft in sorted(self._drafts(), key=lambda draft: -draft.score)[:MOST_DRAFTS]:
            for where in self._wheres(draft.words):
                if program := draft.meaning(where.meaning):
                    lost = IGNORING * len(self._ignored(draft.words | where.words))
                    whole += joined(program, draft, where, bonus=-lost)
        found: dict[Program, Piece[Program]] = {}
        placed = [one for piece in best(whole, 4 * MOST_READINGS) for one in self._placed(piece)]
        for piece in sorted(placed, key=lambda piece: -piece.score):
            found.setdefault(piece.meaning, piece)
        readings = [reading for piece in list(found.values())[:MOST_READINGS] for reading in self._typed(piece)]
        return sorted(readings, key=lambda reading: -reading.score)

    def _drafts(self) -> Iterator[Piece[Draft]]:
        claims = Claims(self.forms, self.conditions)
        if self.wording.yes_no:
            yield from claims.yes_or_no()
            return
        yield from claims.arithmetic()
        for form in self.forms.asked_for(self.conditions.tests):
            yield from joined(partial(self._filtered, form.meaning), form)

    def _filtered(self, program: Program, where: Where) -> Program | None:
        if isinstance(program, Query):
            is_whole_column = program.is_lookup and not where and self.catalog[program.terms[0].table].rows > 1
            is_given = any(
                c.operator == "=" and not c.negated and c.term in (program.group, program.select.term) for c in where
            )
            if is_given or (is_whole_column and not self.wording.many):
                return None
        return narrowed(program, where)

    def _ignored(self, used: int) -> list[int]:
        return [words for words in self.binding if not words & used]

    def _wheres(self, used: int) -> list[Piece[Where]]:
        """The best sets of conditions that the other words give, and the empty one."""
        if used not in self._chosen:
            empty: Piece[tuple[Piece[Condition], ...]] = Piece(())
            beam = [empty]
            for piece in (piece for piece in self.stated if not piece.words & used):
                gain = IGNORING * sum(bool(words & piece.words) for words in self.binding)
                for kept in [kept for kept in beam if not any(_clash(piece.meaning, p.meaning) for p in kept.meaning)]:
                    beam += joined((*kept.meaning, piece), kept, piece, bonus=gain)
                beam = [
                    *sorted((kept for kept in beam if kept.meaning), key=lambda kept: -kept.score)[: 4 * BEAM],
                    empty,
                ]
            ordered = (sorted(kept.meaning, key=lambda piece: piece.start) for kept in [*beam[:BEAM], empty])
            self._chosen[used] = [joined(tuple(piece.meaning for piece in pieces), *pieces)[0] for pieces in ordered]
        return self._chosen[used]

    def _placed(self, piece: Piece[Program]) -> Iterator[Piece[Program]]:
        """On each table whose rows it can be about. A join costs a little, and naming a table pays."""
        queries = [query for query in queries_in(piece.meaning) if not query.table]
        shown = {term.table for query in queries for term in query.terms}
        tested = {term.table for query in queries for condition in query.where for term in terms_of(condition)}
        measures = [measure for query in queries for measure in query.measures]
        # Joined to its children, a row would count once for each of them.
        summed = {measure.term.table for measure in measures if measure.term and measure.function in STATISTICS}
        summed |= {q.select.term.table for q in queries if q.then in STATISTICS and q.select.term}
        for table in self.catalog:
            above, below = set(ancestors(table, self.catalog)), set(children(table, self.catalog))
            is_needless = shown and table not in shown and ROWS not in measures
            if shown - above or tested - above - below or summed - {table} or is_needless or _mixes(queries, below):
                continue
            involved, words, score = shown | tested | {table}, piece.words, piece.score
            for name in sorted(involved):
                free = [t for t in self.linker.tables if t.meaning == name and not t.words & words]
                named, focus = max(free, key=lambda t: t.score, default=NOTHING), self.wording.focus
                is_counted = name == table and ROWS in measures and (not focus or named.words & focus or shown)
                words, score = words | named.words, score + named.score * (0.9 if is_counted else 0.6)
            score += IGNORING * (len(self._ignored(piece.words)) - len(self._ignored(words)))
            score -= 0.15 * (len(involved) - 1) + 0.1 * len(tested & below)
            yield Piece(changed(piece.meaning, partial(replace, table=table)), words, score)

    def _typed(self, piece: Piece[Program]) -> Iterator[Reading]:
        program, wording = piece.meaning, self.wording
        unused = wording.runs(wording.content & ~piece.words)
        ignored = self._ignored(piece.words) or self._unfounded(program, piece.words, unused)
        one: AnswerType = (
            "number" if program.kind == "number" else "boolean" if program.kind == "boolean" else "category"
        )
        many: AnswerType = "list[number]" if one == "number" else "list[category]"
        reading = Reading(
            program, one, piece.score, tuple(map(wording.spelled, unused)), tuple(map(wording.spelled, ignored))
        )
        if not isinstance(program, Query) or program.then:
            yield reading
        elif program.labelled or program.having or (program.limit or 0) > 1 or program.kind == "list":
            yield replace(reading, type=many)
        elif program.is_lookup:
            # Several rows may fit a question that expects one.
            yield from [reading] * (not wording.many)
            yield replace(reading, type=many, score=piece.score - 0.95 * (not wording.many))
        else:
            yield reading

    def _unfounded(self, program: Program, used: int, unused: list[int]) -> list[int]:
        """Any noun may name the rows. But it cannot be all that is asked of them, or all that picks them."""
        wording, focus = self.wording, self.wording.focus
        if not isinstance(program, Query) or program.select.function == "distinct":
            return []
        if program.select == ROWS:
            return [] if program.where or program.group else [run for run in unused if not run & focus]
        is_named = any(piece.meaning == program.select.term and piece.words & used for piece in self.linker.mentions)
        is_label = any(label.meaning == program.select.term for label in self.linker.labels)
        names_rows = "of" not in wording.keys[focus.bit_length() : focus.bit_length() + 1] and program.order != ROWS
        if focus & used or (names_rows and (is_label or not is_named)):
            return []
        return [run for run in unused if run & focus]


def _clash(one: Condition, other: Condition) -> bool:
    are_exact = {one.operator, other.operator} <= {"=", "in"}
    are_alike = one.operator == other.operator and one.operator not in ("has", "contains")
    return one.term == other.term and (
        one == other or ((are_exact or are_alike) and not one.negated and not other.negated)
    )


def _mixes(queries: list[Query], below: set[str]) -> bool:
    """A test of a child's rows cannot involve another table's columns."""
    tables = [{term.table for term in terms_of(condition)} for query in queries for condition in query.where]
    return any(len(one) > 1 and one & below for one in tables)
