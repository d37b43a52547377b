"""A document's text, indexed so that a quote can be found in it."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import regex
from rapidfuzz import fuzz

from tabwright.core.conventions import Conventions
from tabwright.core.span import Span
from tabwright.grounding.passages import sentences, touching
from tabwright.grounding.values.ambiguity import Hints, hinted_day_first, shown_decimal_comma
from tabwright.grounding.values.dates import Date, dates_in, shows_day_first
from tabwright.grounding.values.numbers import Number, find_numbers
from tabwright.grounding.values.origin import Origin
from tabwright.grounding.words import Word, words

FUZZY_MIN_CHARACTERS = 14
FUZZY_MIN_SCORE = 88
FUZZY_END_CHARACTERS = 300
"""A misquoted phrase is placed by so many characters at each of its ends."""
LONGEST_ABBREVIATION = 4
"""A full stop after a longer word ends a sentence, and is no part of the word."""
WINDOW_QUOTES, WINDOW_WORDS = 4, 40
"""A passage is searched whole if it is at most so many times as long as the quote, plus so many words."""
LEAST_SLACK, WORDS_PER_SLACK = 3, 4
"""A narrowed search takes in a few more words on each side, and another for every few words of the quote."""
_LETTER = r"[[\p{L}\p{M}]--[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_INSIDE_WORD = regex.compile(rf"(?V1)(?<={_LETTER}){_LETTER}|(?<=\d)\d")


class Source:
    """A text with its words, sentences, numbers and dates, and what they show of how it writes them."""

    def __init__(self, text: str, conventions: Conventions = Conventions()) -> None:  # noqa: B008
        self.text = text
        self.words = words(text)
        self.sentences = sentences(text)
        self.origin = Origin(text, conventions.locale)
        self.collection = conventions.collection or Conventions()
        self._given = conventions

    @cached_property
    def numbers(self) -> list[Number]:
        return find_numbers(self.text, self.origin)

    @cached_property
    def written_dates(self) -> list[Date]:
        return dates_in(self.text)

    @cached_property
    def dates(self) -> list[Span]:
        return [written.span for written in self.written_dates]

    @property
    def conventions(self) -> Conventions:
        return replace(self._given, decimal_comma=self.decimal_comma, day_first=self.day_first)

    @cached_property
    def decimal_comma(self) -> bool | None:
        """Whether decimals follow a comma, by the locale or else by the document's numbers. None if neither says."""
        given = self._given.decimal_comma
        return shown_decimal_comma(self.numbers) if given is None else given

    @cached_property
    def day_first(self) -> bool | None:
        """Whether the day precedes the month, by the locale or else by the document's dates. None if neither says."""
        given = self._given.day_first
        return shows_day_first(self.written_dates) if given is None else given

    @cached_property
    def year_first(self) -> bool | None:
        given = self._given.year_first
        # Europe's year-first locales write the year in full.
        return not self.text.isascii() and self.origin.languages[0] in ("ja", "ko", "zh") if given is None else given

    @property
    def has_locale(self) -> bool:
        """Whether the user has said how numbers and dates are written."""
        return self._given.locale is not None

    @cached_property
    def hints(self) -> Hints:
        return Hints(self.text, self.numbers, self.origin)

    @cached_property
    def hinted_day_first(self) -> bool | None:
        return hinted_day_first(self.origin)

    def show(self, passages: Sequence[Span]) -> str:
        """Return the text of the passages, with a line break between them."""
        return "\n".join(span.of(self.text) for span in passages)

    def word_range(self, span: Span) -> range:
        """Return the indexes of the words that overlap a span."""
        first = bisect_right(self.words, span.start, key=lambda word: word.span.end)
        return range(first, bisect_left(self.words, span.end, key=lambda word: word.span.start))

    def words_in(self, span: Span) -> list[Word]:
        indexes = self.word_range(span)
        return self.words[indexes.start : indexes.stop]

    def numbers_in(self, passages: Sequence[Span]) -> Iterator[Number]:
        for passage in passages:
            first, stop = (bisect_left(self.numbers, at, key=lambda number: number.span.start) for at in passage)
            yield from self.numbers[first:stop]

    def sentence(self, span: Span) -> Span:
        """Return the span of the whole sentences that a span touches."""
        units = touching(self.sentences, span) or [span]
        return Span(units[0].start, units[-1].end)

    def find(self, quote: str, passages: Sequence[Span]) -> list[Span]:
        """Find every place that has the quote's words, whole and in order.

        Failing that, find its characters wherever they neither begin nor end within a word or number.
        """
        quote = quote.strip()
        return self._find_words(quote, passages) or [
            span for span in self.find_characters(quote, passages) if self._is_bounded(span)
        ]

    def _find_words(self, quote: str, passages: Sequence[Span]) -> list[Span]:
        wanted = words(quote)
        if not wanted:
            return []
        lead, trail = quote[: wanted[0].span.start], quote[wanted[-1].span.end :]
        if trail == "." and (wanted[-1].span.length > LONGEST_ABBREVIATION or wanted[-1].key[0].isdigit()):
            trail = ""  # The end of a sentence, not of "Inc."
        target = [word.key for word in wanted]
        found = []
        # By its rarest word, so that a quote costs the same in a document of any length.
        offset = min(range(len(target)), key=lambda at: len(self.places.get(target[at], ())))
        places = self.places.get(target[offset], [])
        for passage in passages:
            inside = self.word_range(passage)
            first, stop = (bisect_left(places, at + offset) for at in (inside.start, inside.stop - len(target) + 1))
            for at in places[first:stop]:
                run = self.words[at - offset : at - offset + len(target)]
                if [word.key for word in run] == target:
                    start, end = run[0].span.start, run[-1].span.end
                    start -= len(lead) if self.text.endswith(lead, 0, start) else 0
                    found.append(Span(start, end + (len(trail) if self.text.startswith(trail, end) else 0)))
        return found

    def find_inexact(self, quote: str, passages: Sequence[Span]) -> Span | None:
        """Find the place that a slightly misquoted phrase came from. Its numbers must be exact."""
        wanted = [word.key for word in words(quote)]
        needle = " ".join(wanted)
        if len(needle) < FUZZY_MIN_CHARACTERS:
            return None
        for passage in passages:
            window = _likeliest_window(self.words_in(passage), wanted)
            match = fuzz.partial_ratio_alignment(needle[:FUZZY_END_CHARACTERS], " ".join(word.key for word in window))
            ending = fuzz.partial_ratio_alignment(needle[-FUZZY_END_CHARACTERS:], " ".join(word.key for word in window))
            if not match or not ending:
                continue
            chosen = list(_covering(window, match.dest_start, ending.dest_end))
            found = [word.key for word in chosen]
            if fuzz.ratio(needle, " ".join(found)) >= FUZZY_MIN_SCORE and _numerals(found) == _numerals(wanted):
                return Span(chosen[0].span.start, chosen[-1].span.end)
        return None

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """For each word's key, the indexes of the words that have it."""
        places = defaultdict(list)
        for at, word in enumerate(self.words):
            places[word.key].append(at)
        return dict(places)

    def find_characters(self, quote: str, passages: Sequence[Span]) -> list[Span]:
        """Find each place that has exactly the quote's characters, even within a word."""
        found = []
        for passage in passages if quote else ():
            at = self.text.find(quote, *passage)
            while at >= 0:
                found.append(Span(at, at + len(quote)))
                at = self.text.find(quote, at + len(quote), passage.end)
        return found

    def _is_bounded(self, span: Span) -> bool:
        """Whether neither end lies within a word or number. `12,13,14` is no number, and may be cut at its commas."""
        if any(_INSIDE_WORD.match(self.text, edge) for edge in span):
            return False
        cut = (word.span for word in self.words_in(span) if word.key[0].isdigit() and not span.contains(word.span))
        runs_on = regex.search(r"\d[-/:]\d", span.of(self.text))  # The date of `17,2026-03-04,5`.
        return bool(runs_on) or not any(Number(word, word.of(self.text)).sizes for word in cut)


def _likeliest_window(present: list[Word], wanted: list[str]) -> list[Word]:
    """Narrow the search in linear time: each shared word votes for where the quote would start."""
    if len(present) <= WINDOW_QUOTES * len(wanted) + WINDOW_WORDS:
        return present
    offsets = {key: offset for offset, key in reversed(list(enumerate(wanted)))}
    votes = Counter(at - offsets[word.key] for at, word in enumerate(present) if word.key in offsets)
    if not votes:
        return []
    start, slack = votes.most_common(1)[0][0], len(wanted) // WORDS_PER_SLACK + LEAST_SLACK
    return present[max(start - slack, 0) : start + len(wanted) + slack]


def _covering(window: list[Word], start: int, end: int) -> Iterator[Word]:
    at = 0
    for word in window:
        if at < end and at + len(word.key) > start:
            yield word
        at += len(word.key) + 1


def _numerals(found: list[str]) -> list[str]:
    return [key for key in found if key[:1].isdigit()]
