"""The orders that a question may name: which end, how many, and by what."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from tabwright.questions.linking import Linker
from tabwright.questions.measures import STATISTICS
from tabwright.questions.pieces import NOTHING, Piece, best, bits, joined
from tabwright.questions.query import ROWS, Measure, Term
from tabwright.questions.terms import flag_of, is_year
from tabwright.questions.wording import Wording, english

MOST_ENDS, MOST_RANKINGS = 40, 80
_COMPARATIVES = ("more", "less", "fewer", "higher", "lower", "greater", "larger", "smaller")
_BY_FREQUENCY = {"commonest": 1, "rarest": 1, "most": 0.15, "fewest": 0.15}


class End(NamedTuple):
    """Such as `the three highest`. Its `term` is the column that a word such as `oldest` implies."""

    descending: bool
    kind: str
    limit: int | None = None
    offset: int = 0
    term: Term | None = None


class Ranking(NamedTuple):
    end: End
    measure: Measure


Found = Iterator[Piece[Ranking]]


def ends_in(linker: Linker) -> list[Piece[End]]:
    cues = linker.wording.cues
    sure = [
        Piece(End(kind in ("high", "most", "commonest"), kind), cue.words, cue.score)
        for kind in ("high", "low", *_BY_FREQUENCY)
        for cue in cues[kind]
    ]
    sure += [*_of_dimensions(linker), *_of_columns(linker)]
    if not linker.wording.yes_no and "than" not in linker.wording.keys:  # `Who sells more, Ada or Ben?`
        bare = (cue for cue in cues["compare"] if linker.wording.keys[cue.start] in _COMPARATIVES)
        sure += [
            Piece(End(cue.meaning == ">", "most" if cue.meaning == ">" else "fewest"), cue.words, 0.7) for cue in bare
        ]
    vague = [Piece(End(kind == "top", kind), c.words, 0.8) for kind in ("top", "bottom", "first") for c in cues[kind]]
    pairs = ((weak, strong) for weak, strong in product(vague, sure) if weak.start < strong.start)
    both = [end for weak, strong in pairs for end in joined(strong.meaning, weak, strong)]
    return best((piece for end in [*sure, *vague, *both] for piece in _counted(end, linker.wording)), MOST_ENDS)


def rankings_in(linker: Linker, ends: list[Piece[End]], measures: list[Piece[Measure]]) -> list[Piece[Ranking]]:
    found: list[Piece[Ranking]] = []
    for end in ends:
        if end.meaning.term:
            found += _by_implied(end, end.meaning.term, linker)
            continue
        if end.meaning.kind not in ("commonest", "rarest", "first"):
            found += _by_columns(end, linker)
            for measure in (m for m in measures if not m.meaning.other and linker.wording.keys[m.start] != "how"):
                found += joined(
                    Ranking(end.meaning, measure.meaning), end, measure, bonus=-_distance(end, measure, linker)
                )
        found += _by_counts(end, linker)
    return best(found, MOST_RANKINGS)


def _of_dimensions(linker: Linker) -> Iterator[Piece[End]]:
    for dimension in english()["dimensions"]:
        kind = "time" if dimension.get("dates") else "size"
        for cue in linker.wording.cues[f"extreme {dimension['names']}"]:
            yield Piece(End(cue.meaning, kind), cue.words, 0.9)
            may_mean_rows = linker.wording.keys[cue.start] in ("first", "last")
            for column in linker.of_dimension(dimension):
                doubt = may_mean_rows * (0.5 + 0.6 * ("birth" in column.meaning.column.lower()))
                yield Piece(End(cue.meaning, kind, term=column.meaning), cue.words, cue.score + column.score - doubt)


def _of_columns(linker: Linker) -> Iterator[Piece[End]]:
    """Such as `the windiest`, for a column named wind."""
    wording = linker.wording
    for column in (p for p in linker.amounts if p.words.bit_count() == 1 and p.words & wording.content):
        if wording.keys[column.start].endswith("est") and "est" not in column.meaning.column.lower():
            yield Piece(End(True, "size", term=column.meaning), column.words, 1 + column.score)


def _counted(end: Piece[End], wording: Wording) -> Iterator[Piece[End]]:
    yield end
    for number in (n for n in wording.numbers if isinstance(n.meaning, int) and 0 < n.meaning <= 1000):
        is_next = end.start <= number.end and number.start <= end.end
        opens = wording.keys[number.start - 1] in ("the", "which", "what", "me") or number.start == wording.opening + 1
        if is_next or (opens and number.start < end.start):
            yield from joined(end.meaning._replace(limit=int(number.meaning)), end, number)
    for ordinal in (ordinal for ordinal in wording.ordinals if ordinal.end == end.start and ordinal.meaning > 1):
        yield from joined(end.meaning._replace(offset=ordinal.meaning - 1), end, ordinal)


def _by_implied(end: Piece[End], term: Term, linker: Linker) -> Found:
    ranking = Ranking(end.meaning, Measure("", term))
    yield from joined(ranking, end)
    for column in (column for column in linker.columns if column.meaning == term):
        yield from joined(ranking, end, column, bonus=-0.4 - _distance(end, column, linker))
    for function in STATISTICS[:3] if term.kind == "number" else ():
        for cue in linker.wording.cues[function]:
            yield from joined(Ranking(end.meaning, Measure(function, term)), end, cue, bonus=-0.2)


def _by_columns(piece: Piece[End], linker: Linker) -> Found:
    """By each row's value, or by each group's total, which `the most points` suggests."""
    wording, end = linker.wording, piece.meaning
    for column in [*linker.amounts, *(column for column in linker.columns if column.meaning.kind == "date")]:
        term, cost = column.meaning, _distance(piece, column, linker)
        is_time = term.kind == "date" or is_year(term)
        cost += 0.6 * (is_time != (end.kind == "time") and (term.kind == "date" or end.kind == "time"))
        is_rank = end.kind in ("top", "bottom") and "rank" in term.column.lower()
        turned = end._replace(descending=end.descending != is_rank)
        yield from joined(Ranking(turned, Measure("", term)), piece, column, bonus=-cost)
        if not is_time and not term.part and end.kind != "time":
            bonus = 0.05 if end.kind in ("most", "fewest") else -0.1 if wording.is_plural(column) else -0.3
            yield from joined(Ranking(end, Measure("sum", term)), piece, column, bonus=bonus - cost)
        for cue in (cue for cue in wording.cues["count"] if term.kind == "number" and wording.gap(cue, column) < 0.5):
            bonus = -0.3 - _distance(piece, cue, linker)
            yield from joined(Ranking(end, Measure("", term)), piece, cue, column, bonus=bonus)


def _by_counts(piece: Piece[End], linker: Linker) -> Found:
    wording, end = linker.wording, piece.meaning
    for cue in wording.cues["frequent"]:
        yield from joined(Ranking(end, ROWS), piece, cue, bonus=0.2 - 0.3 * _distance(piece, cue, linker))
    if end.kind not in ("size", "time", "first"):
        has_amount = any(p.start == piece.end and p.score > 0.4 and not flag_of(p.meaning) for p in linker.amounts)
        yield from joined(Ranking(end, ROWS), piece, bonus=_BY_FREQUENCY.get(end.kind, -0.5) - 0.3 * has_amount)
    following = [p for p in linker.columns if p.start >= piece.end and wording.gap(piece, p) < 1.1]
    for cue, column in product([NOTHING, *wording.cues["distinct"]], following):
        if end.kind in ("most", "fewest") and column.meaning.kind == "category":
            ranking = Ranking(end, Measure("distinct", column.meaning))
            yield from joined(ranking, piece, cue, column, bonus=0 if cue.words else -0.9)


def _distance(end: Piece[Any], measure: Piece[Any], linker: Linker) -> float:
    """What a ranking is by may stand far off, after a word that says so."""
    wording = linker.wording
    before = [key for key in wording.keys[: max(measure.start, 0)] if key not in ("the", "their", "its")][-2:]
    if before[-1:] == ["by"] or before in (["terms", "of"], ["based", "on"]):
        return -0.1
    if end.start < measure.start < end.end:
        return 0.3
    crossed = bits(end.end, measure.start) & wording.boundaries
    nearer = [p for p in linker.amounts if end.end <= p.start and p.end <= measure.start]
    has_rival = any(p.score > measure.score or (p.start == end.end and p.score > 0.6 and crossed) for p in nearer)
    return 0.25 * wording.gap(end, measure) + 0.1 * crossed.bit_count() + 0.5 * has_rival
