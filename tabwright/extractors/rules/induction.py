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
MOST_MERGED = 20
"""For so many of the likeliest rules, a variant is tried that stops at any of the labels seen after the value."""

# The parts of a rule's cost. One step from the anchor costs 1.
BEFORE_COST, CELL_COST, BACKWARD_COST = 3, 1.5, 0.7
MATCH_COSTS = {"whole": 0, "start": 0.1, "within": 0.5}
OCCURRENCE_COST, PAST_COST, UNTIL_COST = 0.5, 0.6, 0.3
NTH_COST, NTH_STEP_COST = 0.05, 0.1
LABEL_BONUS, LAST_BONUS = 0.3, 0.1
LONG_ANCHOR, ANCHOR_CHARACTERS_PER_COST = 20, 50
"""A longer anchor lowers the cost, up to the length of a long one."""
LABEL_STOPS_PER_COST = 20
"""Each label at which the value stops lowers the cost by one part in so many."""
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
        """Return the rules that lead to the first few and the last few places of the value."""
        if self._proposed is None:
            places = {*self.places[: MOST_PLACES // 2], *self.places[-MOST_PLACES // 2 :]}
            found = (proposals(self.indexed, self.pieces, self.column, place, is_fixed) for place in places)
            self._proposed = {rule for rules in found for rule in rules}
        return self._proposed

    def verdict(self, rule: FieldRule) -> bool | None:
        """Whether the rule reads the right values. None if it gives nothing."""
        if rule not in self._verdicts:
            cells = rule.cells(self.indexed, self.pieces, self.column)
            self._verdicts[rule] = [key_of(cell.value) for cell in cells] == self.values if cells else None
        return self._verdicts[rule]


def fixed_in(texts: Sequence[str]) -> IsFixed:
    """Return a test of whether words occur in enough of these texts to be part of their template."""
    least = max(2, FIXED_SHARE * len(texts))
    return cache(lambda words: sum(words in text for text in texts) >= least)


def induce(cases: Sequence[Case], is_fixed: IsFixed) -> list[FieldRule]:
    """Choose the rules for one field, in order. Each takes the documents in which those before it find nothing."""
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
    bases = (base for base in _likeliest(shared, MOST_MERGED) if len(stops[base]) > 1)
    merged = [base.model_copy(update={"until": tuple(sorted(stops[base]))}) for base in bases]
    return list(dict.fromkeys(_likeliest(votes, MOST_TRIED) + merged))


def _likeliest(votes: Counter[FieldRule], most: int) -> list[FieldRule]:
    seconded = (rule for rule, count in votes.items() if count > 1)
    return sorted(seconded, key=lambda rule: (-votes[rule], _cost(rule), repr(rule)))[:most]


def _cost(rule: FieldRule) -> float:
    """Rate how unlikely a rule is to read other documents, to choose among rules that read the samples equally well.

    A rule that finds the value beside its own label costs least.
    """
    way = {
        "after": 0,
        "before": BEFORE_COST,
        "below": rule.steps,
        "cell": CELL_COST,
        "piece": abs(rule.steps) + BACKWARD_COST * (rule.steps < 0),
    }
    anchor = MATCH_COSTS[rule.match] - min(len(rule.anchor), LONG_ANCHOR) / ANCHOR_CHARACTERS_PER_COST
    cut = PAST_COST * bool(rule.past) + UNTIL_COST * bool(rule.until) - LAST_BONUS * rule.last
    cut += NTH_COST * (rule.nth is not None)
    cut += (
        NTH_STEP_COST * abs(rule.nth or 0) - sum(stop.endswith(":") for stop in rule.until[:2]) / LABEL_STOPS_PER_COST
    )
    occurrence = OCCURRENCE_COST * abs(rule.occurrence)
    return way[rule.place] + anchor + cut + occurrence - LABEL_BONUS * rule.anchor.endswith(":")
