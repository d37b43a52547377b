"""Where a text seems to come from, going by its language and its currency."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import regex
from babel import Locale

from tabwright.core.conventions import conventions_of
from tabwright.grounding.values.currencies import CURRENCY_LIKE, currencies_meant, home_locales, is_used_in
from tabwright.grounding.values.locales import language_odds, main_locale, official_locales

Convention = Literal["decimal_comma", "day_first"]
SAMPLE_CHARACTERS = 50_000
TELLING = 0.3
"""Below these odds of its likeliest language, a text has too few words to tell."""
FEWEST_LETTERS = 16
"""A text with fewer letters does not tell its language: a name and a label fit some language well by chance."""
SURE = 0.75
"""The share of the odds that the languages which agree must have."""
MOST_TIMES_LESS_LIKELY = 4
"""A text may be in any language that is at most so many times less likely than the likeliest."""
NEGLIGIBLE_ODDS = 0.01
_BESIDE_NUMBER = regex.compile(rf"(?<=\d\s?)(?:{CURRENCY_LIKE})|(?:{CURRENCY_LIKE})(?=\s?\d)")


class Origin:
    """The likely language and currency of a text, and the conventions that go with them.

    Nothing is worked out before it is asked for, as most values need none of it.
    """

    def __init__(self, text: str, locale: str | None = None) -> None:
        self.text = text[:SAMPLE_CHARACTERS]
        self.locale = Locale.parse(locale) if locale else None

    @cached_property
    def languages(self) -> list[str]:
        """The languages that the text may be in, the likeliest first. There are many for a text of few words."""
        best = max(self._odds.values())
        likely = [language for language, odds in self._odds.items() if odds >= best / MOST_TIMES_LESS_LIKELY]
        return [self.locale.language] if self.locale and self.locale.language in likely else likely

    @cached_property
    def currency(self) -> str | None:
        """The commonest currency beside the text's numbers, as it is written."""
        written = Counter(word for word in _BESIDE_NUMBER.findall(self.text) if currencies_meant(word))
        # Codes such as CUP and PEN are words too.
        return max(written, key=lambda word: (not word.isalpha(), written[word]), default=None)

    def by_language(self, convention: Convention, currency: str | None) -> bool | None:
        """Whether writers of the text's language follow a convention, or None if that is unclear.

        If any of them pay in the currency, only those count.
        """
        if not self._tells_language:
            return None
        shares = {True: 0.0, False: 0.0, None: 0.0}
        for language, odds in self._odds.items():
            if odds > NEGLIGIBLE_ODDS:
                locales = official_locales(language)
                paying = [locale for locale in locales if currency and is_used_in(currency, locale)]
                shares[_usual(convention, paying or locales, main_locale(language))] += odds
        return next((answer for answer in (True, False) if shares[answer] >= SURE), None)

    def by_currency(self, convention: Convention, currency: str | None) -> bool | None:
        """Whether a convention is followed where the currency is at home, or None if that is unclear."""
        if not currency:
            return None
        codes = currencies_meant(currency)
        if len(codes) == 1 and currency != "$":
            return _usual(convention, home_locales(min(codes)), None)
        is_local = any(is_used_in(currency, locale) for locale in official_locales(self.languages[0]))
        return self.by_language(convention, currency) if is_local else None

    @cached_property
    def _tells_language(self) -> bool:
        letters = len(regex.sub(r"\P{L}", "", self.text).encode())
        return letters >= FEWEST_LETTERS and max(self._odds.values()) >= TELLING

    @cached_property
    def _odds(self) -> dict[str, float]:
        return language_odds(self.text)


def _usual(convention: Convention, locales: Sequence[Locale], main: Locale | None) -> bool | None:
    """Return what two thirds of the locales do, unless the main one among them differs."""
    answers: dict[str, bool] = {str(locale): getattr(conventions_of(str(locale)), convention) for locale in locales}
    for answer, count in Counter(answers.values()).most_common(1):
        if 3 * count >= 2 * len(answers) and answers.get(str(main), answer) == answer:
            return answer
    return None
