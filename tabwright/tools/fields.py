"""Rank the values that a document prints as answers for one field."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import regex

from tabwright.checks.constraints import constrained
from tabwright.checks.sense import Form, Sense, sense_of
from tabwright.checks.values import candidates
from tabwright.checks.vocabulary import GENERAL, KNOWN, PAPERS, terms
from tabwright.core.extraction import Cell, Claim
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.tools.captions import captioned_values
from tabwright.tools.labels import Offer, amount_at, labelled_values, without_time
from tabwright.tools.parties import letterhead
from tabwright.tools.printed import Printed

MOST_WEIGHED = 60
TOOL = "labels"


@dataclass(frozen=True)
class Ranked:
    score: float
    label: str
    cell: Cell


class Fields:
    def __init__(self, printed: Printed, checked: bool = True) -> None:
        self.printed, self.checked = printed, checked
        self._values: dict[Form, list[Offer]] = {}

    def ranked(self, column: Column) -> list[Ranked]:
        """The best place of each distinct value, the likeliest first."""
        sense, text = sense_of(column), self.printed.source.text
        offers = self._offers(sense)
        fits = {label: sense.fit(label, self.printed.paper) for label in {offer.label for offer in offers}}
        # A label that heads many values says little about any one.
        spread = Counter(label for label, _ in {(offer.label, offer.span.of(text)) for offer in offers})
        scored = []
        for offer in offers:
            fit, crowding = fits[offer.label], 0.1 * min(spread[offer.label] - 1, 2) * bool(offer.label)
            scored.append((fit - offer.doubt - crowding + self._prior(sense, column, offer, fit), offer))
        best: dict[object, list[Ranked]] = defaultdict(list)
        for score, offer in sorted(scored, key=lambda pair: -pair[0])[:MOST_WEIGHED]:
            if cell := self._cell(column, offer):
                best[str(cell.value).casefold()].append(Ranked(score - 0.3 * bool(cell.fault), offer.label, cell))
        found = [replace(places[0], score=places[0].score + _agreement(places)) for places in best.values()]
        return sorted(found, key=lambda ranked: -ranked.score)

    def values(self, form: Form) -> list[Offer]:
        if form not in self._values:
            self._values[form] = labelled_values(self.printed, form)
        return self._values[form]

    def cell(self, column: Column, span: Span, reading: str | None, tool: str) -> Cell | None:
        cell = _cell_at(self.printed, column, span, reading)
        return cell and replace(constrained(column, cell) if self.checked else cell, tool=tool)

    def _offers(self, sense: Sense) -> list[Offer]:
        if sense.form in ("party", "address", "text"):
            return [*captioned_values(self.printed, sense), *letterhead(self.printed, sense)]
        return self.values(sense.form)

    def _prior(self, sense: Sense, column: Column, offer: Offer, fit: float) -> float:
        text = self.printed.source.text
        share, written = offer.span.start / len(text), offer.span.of(text)
        if sense.form == "currency":
            beside_amount = regex.search(r"\d[.,]\d", text[max(offer.span.start - 8, 0) : offer.span.end + 10])
            return 0.6 - fit + offer.doubt if beside_amount and fit < 0.6 else 0
        if sense.form == "date" and all(name <= {"date", "issue"} for name in sense.names):
            # A paper's own date often stands without a label.
            is_other = set(terms(offer.label)) & (KNOWN - sense.terms - GENERAL - {"document", self.printed.paper})
            return (0 if is_other else max(0.45 - fit + offer.doubt, 0)) - 0.1 * share
        if sense.form == "code":
            # At the top, a bare "No." is the paper's own.
            is_own = terms(offer.label) == ("number",) and sense.names[0] & PAPERS and self._is_at_top(offer)
            loose = "number" not in terms(offer.label) and len(set(terms(offer.label)) - KNOWN - sense.terms) > 1
            return 0.35 * bool(is_own) - 0.1 * share - 0.3 * (len(written) < 3) - 0.2 * loose
        if sense.form != "number":
            return -0.1 * share
        if (
            text.startswith(("%", " %"), offer.span.end)
            and "rate" not in sense.terms
            and "%" not in f"{column.unit}{column.description}"
        ):
            return -1
        if column.kind != "money":
            return -0.1 * share
        has_cents = bool(regex.search(r"[.,]\d\d\)?-?$", written))
        settled = "pay" in sense.terms and self._amount(offer) in self._paid_less_change
        return 0.05 * share - 0.35 * (not has_cents and self._prints_cents) + 0.5 * settled

    def _is_at_top(self, offer: Offer) -> bool:
        return any(line.span.contains(offer.span) for line in self.printed.head[:6])

    @cached_property
    def _prints_cents(self) -> bool:
        return any(regex.search(r"[.,]\d\d$", number.digits) for number in self.printed.source.numbers)

    @cached_property
    def _paid_less_change(self) -> set[Decimal]:
        paid, change = (
            {self._amount(offer) for offer in self.values("number") if term in terms(offer.label) and offer.doubt < 0.1}
            for term in ("paid", "change")
        )
        return {given - back for given in sorted(paid)[-5:] for back in sorted(change)[:5] if given > back}

    def _amount(self, offer: Offer) -> Decimal:
        return abs(amount_at(self.printed, offer.span))

    def _cell(self, column: Column, offer: Offer) -> Cell | None:
        source, span = self.printed.source, offer.span
        if column.kind == "text" and sense_of(column).form == "date":
            span = without_time(source.text, span)
        return self.cell(column, span, offer.reading, TOOL)


def _agreement(places: list[Ranked]) -> float:
    """The same value under a second label that fits."""
    others = {place.cell.span for place in places if place.score > 0.3} - {places[0].cell.span}
    return 0.05 * min(len(others), 2)


def _cell_at(printed: Printed, column: Column, span: Span, reading: str | None) -> Cell | None:
    """The typed value of the words at one place."""
    source = printed.source
    if reading:
        return Cell(column.name, reading, span, "derived", "read", "rule")
    if column.kind == "text" and not column.judged and not column.pattern:
        return Cell(column.name, " ".join(span.of(source.text).split()), span, producer="rule")
    cells = candidates(source, column, Claim(span.of(source.text)), [span])
    return replace(cells[0], producer="rule") if cells else None
