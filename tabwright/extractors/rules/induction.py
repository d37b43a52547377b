"""Choose, of all the rules that the samples propose for a field, the few that read it best."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import regex

from tabwright.core.records import key_of
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.extractors.rules.fields import END, FieldRule
from tabwright.extractors.rules.proposals import IsFixed, proposals
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.pieces import Pieces

MOST_PLACES = 8
MOST_TRIED = 150
MOST_RULES = 4
FIXED_SHARE = 0.15
PENALTY = 2
"""How many right values one wrong value outweighs."""
_LABEL = regex.compile(r"\p{L}.*:")


@dataclass(eq=False)
class Case:
    """One field of one document or row. It remembers its work, since every fold asks again."""

    indexed: IndexedDocument
    pieces: Pieces
    column: Column
    values: list[str | None]
    places: list[Span]
    separators: tuple[str, ...] = ()
    usual_separators: tuple[str, ...] = ()
    not_separators: tuple[str, ...] = ()
    _proposed: set[FieldRule] | None = None
    _verdicts: dict[FieldRule, bool | None] = field(default_factory=dict)

    def proposed(self, is_fixed: IsFixed) -> set[FieldRule]:
        if self._proposed is None:
            places = {*self.places[: MOST_PLACES // 2], *self.places[-MOST_PLACES // 2 :]}
            found = (proposals(self.indexed, self.pieces, self.column, place, is_fixed) for place in places)
            self._proposed = {rule for rules in found for rule in rules}
        return self._proposed

    def verdict(self, rule: FieldRule) -> bool | None:
        """None if the rule gives nothing."""
        if rule not in self._verdicts:
            cells = rule.cells(self.indexed, self.pieces, self.column)
            self._verdicts[rule] = [key_of(cell.value) for cell in cells] == self.values if cells else None
        return self._verdicts[rule]


def fixed_in(texts: Sequence[str]) -> IsFixed:
    least = max(2, FIXED_SHARE * len(texts))
    return cache(lambda words: sum(words in text for text in texts) >= least)


def induce(cases: Sequence[Case], is_fixed: IsFixed) -> list[FieldRule]:
    """Each rule takes the documents in which those before it find nothing."""
    within = {separator for case in cases for separator in case.not_separators}
    usual = {separator for case in cases for separator in case.usual_separators} - within
    separators = tuple(sorted(usual.union(*(case.separators for case in cases))))
    chosen: list[FieldRule] = []
    while cases and len(chosen) < MOST_RULES:
        tried = [rule.model_copy(update={"separators": separators}) for rule in _candidates(cases, is_fixed)]
        counts = {rule: Counter(case.verdict(rule) for case in cases) for rule in tried}
        useful = [rule for rule in tried if counts[rule][True] >= max(2, counts[rule][False])]
        if not useful:
            break
        chosen.append(max(useful, key=lambda rule: (counts[rule][True] - PENALTY * counts[rule][False], -_cost(rule))))
        cases = [case for case in cases if case.verdict(chosen[-1]) is None]
    return chosen


def _candidates(cases: Sequence[Case], is_fixed: IsFixed) -> list[FieldRule]:
    votes = Counter(rule for case in cases for rule in case.proposed(is_fixed))
    # One place may be followed by this label in one document, by that in another, and by none in a third.
    stops: dict[FieldRule, set[str]] = defaultdict(set)
    shared: Counter[FieldRule] = Counter()
    for rule, count in votes.items():
        if not rule.last and not rule.lines and rule.nth is None:
            base = rule.model_copy(update={"until": ()})
            stops[base] |= {stop for stop in rule.until or (END,) if stop == END or _LABEL.fullmatch(stop)}
            shared[base] += count
    bases = (base for base in _likeliest(shared, 20) if len(stops[base]) > 1)
    merged = [base.model_copy(update={"until": tuple(sorted(stops[base]))}) for base in bases]
    return list(dict.fromkeys(_likeliest(votes, MOST_TRIED) + merged))


def _likeliest(votes: Counter[FieldRule], most: int) -> list[FieldRule]:
    seconded = (rule for rule, count in votes.items() if count > 1)
    return sorted(seconded, key=lambda rule: (-votes[rule], _cost(rule), repr(rule)))[:most]


def _cost(rule: FieldRule) -> float:
    """Of rules that read the samples equally well, the one beside its own label is likeliest to read others."""
    way = {"after": 0, "before": 3, "below": rule.steps, "cell": 1.5, "piece": abs(rule.steps) + 0.7 * (rule.steps < 0)}
    anchor = {"whole": 0, "start": 0.1, "within": 0.5}[rule.match] - min(len(rule.anchor), 20) / 50
    cut = 0.6 * bool(rule.past) + 0.3 * bool(rule.until) - 0.1 * rule.last + 0.05 * (rule.nth is not None)
    cut += 0.1 * abs(rule.nth or 0) - sum(stop.endswith(":") for stop in rule.until[:2]) / 20
    return way[rule.place] + anchor + cut + 0.5 * abs(rule.occurrence) - 0.3 * rule.anchor.endswith(":")
