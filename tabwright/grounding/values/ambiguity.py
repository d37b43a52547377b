"""Settle `1,234` and `03/04/2027`: by the locale, then the document, then its collection."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import regex
from babel.numbers import get_currency_precision

from tabwright.core.conventions import Conventions, agreed
from tabwright.core.schema import Kind
from tabwright.grounding.values.currencies import currencies_meant
from tabwright.grounding.values.dates import dates_in, shows_day_first
from tabwright.grounding.values.numbers import Number, find_numbers, shows_decimal_comma, uses_decimal_comma
from tabwright.grounding.values.origin import Origin

MOST_DOCUMENTS, MOST_CHARACTERS = 200, 10_000
MILLS_WEIGHT, ROUND_WEIGHT = 3, 2
"""The votes that an amount gets if its currency has three decimals, or if the document's amounts are round.

Every other hint has one.
"""
_LIKE_A_TIME = regex.compile(r"(?:[0-2]?\d|3[01])\.[0-5]?\d")
_US_ADDRESS = regex.compile(r"\p{L},? [A-Z]{2},? +\d{5}(-\d{4})?\b")


def with_collection(given: Conventions, texts: Iterable[str]) -> Conventions:
    """Add to the `given` conventions what the beginnings of the first of these documents show."""
    if given.locale:
        return given
    shown = []
    for text in islice(texts, MOST_DOCUMENTS):
        head = text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS].rpartition("\n")[0]
        shown.append(Conventions(shown_decimal_comma(find_numbers(head)), shows_day_first(dates_in(head))))
    return replace(given, collection=agreed(shown))


def shown_decimal_comma(numbers: Sequence[Number]) -> bool | None:
    """Whether a document's numbers show a decimal comma beyond doubt.

    One like 9.30 does not count, as it may be a time, a day or a section in any language.
    """
    return uses_decimal_comma(
        [number for number in numbers if number.currency or not _LIKE_A_TIME.fullmatch(number.digits)]
    )


class Hints:
    """What a document's language, currency and lesser numbers say for a decimal comma."""

    def __init__(self, text: str, numbers: Sequence[Number], origin: Origin) -> None:
        self._origin = origin
        inline = (number for number in numbers if text[number.span.start - 1 : number.span.start] not in ("", "\n"))
        self._has_points = any(shows_decimal_comma(number) is False for number in inline)
        ambiguous = {number.digits for number in numbers if number.is_ambiguous}
        zeros = sum(digits.endswith("0") for digits in ambiguous)
        # Nobody pads most of their prices to three decimals.
        self._are_round = zeros > 1 and 2 * zeros >= len(ambiguous) and not self._has_points

    def decimal_comma(self, number: Number, kind: Kind) -> bool | None:
        """Whether a number with two meanings has a decimal comma. None if the hints are silent, or tie."""
        as_group = "." in number.digits
        currency = number.currency or (self._origin.currency if kind == "money" else None)
        is_scaled = abs(number.factor) != 1
        has_mills = any(get_currency_precision(code) == 3 for code in currencies_meant(currency or ""))
        is_amount = (currency or (kind == "money" and self._are_round)) and not is_scaled
        votes: list[tuple[bool | None, float]] = [
            (self._origin.by_language("decimal_comma", currency or self._origin.currency), 1),
            (self._origin.by_currency("decimal_comma", currency), 1),
            (False if self._has_points else None, 1),
            (
                as_group != has_mills if is_amount else None,
                MILLS_WEIGHT if has_mills else ROUND_WEIGHT if self._are_round else 1,
            ),
        ]
        if all(vote is None for vote, _ in votes):
            return None
        if kind in ("integer", "money") and not is_amount and not is_scaled:
            votes.append((as_group, 1))
        balance = sum(weight if vote else -weight for vote, weight in votes if vote is not None)
        return balance > 0 if balance else None


def hinted_day_first(origin: Origin) -> bool | None:
    """Whether a document's language, currency and addresses suggest that the day comes before the month."""
    in_dollars = "USD" in currencies_meant(origin.currency or "") or "$" in origin.text
    if in_dollars and _US_ADDRESS.search(origin.text):
        return False
    # Dollars are billed all over the world, so they say nothing of where a document is from.
    currency = None if in_dollars else origin.currency
    hints = {origin.by_language("day_first", currency), origin.by_currency("day_first", currency)} - {None}
    return hints.pop() if len(hints) == 1 else None
