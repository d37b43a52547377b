"""The figures that a question may name: an average, a total, a count."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import Any

from tabwright.questions.linking import Linker
from tabwright.questions.pieces import NOTHING, Piece, best, joined
from tabwright.questions.query import ROWS, Measure
from tabwright.questions.terms import flag_of, is_key, is_year

MOST_MEASURES, FEW_VALUES = 40, 15
STATISTICS = ("avg", "sum", "median", "stddev", "variance")
Found = Iterator[Piece[Measure]]


def measures_in(linker: Linker) -> list[Piece[Measure]]:
    counts = (piece for cue in linker.wording.cues["count"] for piece in _counts(cue, linker))
    return best([*_statistics(linker), *counts], MOST_MEASURES)


def _statistics(linker: Linker) -> Found:
    wording, cues = linker.wording, linker.wording.cues
    for function in STATISTICS:
        for cue, column in product(cues[function], linker.amounts):
            stands_anywhere = wording.keys[cue.start] in ("on", "in") or cue.start > column.start
            cost = wording.gap(cue, column) * (0.05 if stands_anywhere else 0.3)
            cost += 0.7 * (function == "sum" and is_year(column.meaning))
            for count in [NOTHING, *cues["count"], *cues["much"]]:
                apart = 0.5 + 0.25 * wording.gap(count, column) if count.words else 0
                yield from joined(Measure(function, column.meaning), cue, column, count, bonus=-cost - apart)
    for cue, column in product(cues["fraction"] + cues["percent"] + cues["avg"], linker.columns):
        if flag := flag_of(column.meaning):
            yield from joined(Measure("avg", flag), cue, column, bonus=-0.2 * wording.gap(cue, column))
    for cue, column in product(cues["much"], linker.amounts):
        yield from joined(Measure("sum", column.meaning), cue, column, bonus=-0.3 - 0.05 * wording.gap(cue, column))
    for cue, (one, other) in product(cues["corr"], permutations(linker.amounts, 2)):
        if one.start < other.start:
            yield from joined(Measure("corr", one.meaning, other.meaning), cue, one, other)


def _counts(cue: Piece[Any], linker: Linker) -> Found:
    """`How many` counts rows or different values, or adds up a column that holds a count."""
    wording = linker.wording
    held = [p for p in linker.amounts if p.score > 0.5 and not p.meaning.part and not flag_of(p.meaning)]
    is_a_name = any(p.start == cue.start and p.score > 0.9 for p in held)
    is_held = any(cue.start <= p.start <= cue.end < p.end and wording.is_plural(p) for p in held)
    yield Piece(ROWS, cue.words, cue.score - (1.2 if is_a_name else 0.5 * is_held))
    for column in (p for p in linker.columns if p.start >= cue.end - 1 and wording.gap(cue, p) < 2.3):
        term = column.meaning
        for distinct in wording.cues["distinct"]:
            if (apart := wording.gap(distinct, column)) < 1.6:
                yield from joined(Measure("distinct", term), cue, distinct, column, bonus=0.1 - 0.3 * apart)
        if wording.gap(cue, column) > 0.3 or flag_of(term):
            continue
        is_calendar = wording.keys[column.start] in ("days", "months", "hours") and column.words.bit_count() == 1
        adds_up = column in held and not is_year(term) and not is_key(term)
        adds_up &= not is_calendar or wording.keys[column.start] in term.column.lower()
        if adds_up:
            yield from joined(Measure("sum", term), cue, column, bonus=-0.35 - 0.3 * (not wording.is_plural(column)))
        if wording.is_plural(column) and column.score > 0.75 and (not adds_up or term.profile.distinct < FEW_VALUES):
            yield from joined(Measure("distinct", term), cue, column, bonus=-0.45 - 0.3 * (not linker.repeats(term)))
    for distinct, label in product(wording.cues["distinct"], linker.labels):
        yield from joined(Measure("distinct", label.meaning), cue, distinct, label, bonus=-0.7)
