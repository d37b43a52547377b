"""A document's text, indexed so that a quote can be found in it."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from rapidfuzz import fuzz

from tabwright.checks.dates import find_dates, is_american, puts_day_first
from tabwright.checks.numbers import Number, find_numbers, uses_decimal_comma
from tabwright.checks.passages import sentences, touching
from tabwright.checks.words import FUNCTION_WORDS, Word, keys, words
from tabwright.core.conventions import Conventions
from tabwright.core.span import Span

FUZZY_MIN_CHARACTERS = 14
FUZZY_MIN_SCORE = 88
# Small words of German, French, Spanish, Italian, Dutch and Portuguese.
_CONTINENTAL = keys(
    "der die das und ist mit von für ein eine den dem le la les et est des du pour une el los las y es del por con "
    "il di che della de het een van voor met os em uma para com"
)


class Source:
    def __init__(self, text: str, conventions: Conventions = Conventions()) -> None:  # noqa: B008
        self.text = text
        self.words = words(text)
        self.sentences = sentences(text)
        self._given = conventions

    @cached_property
    def numbers(self) -> list[Number]:
        return find_numbers(self.text)

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.decimal_comma, self.day_first)

    @cached_property
    def dates(self) -> list[Span]:
        return find_dates(self.text)

    @cached_property
    def decimal_comma(self) -> bool | None:
        given = self._given.decimal_comma
        return uses_decimal_comma(self.numbers) if given is None else given

    @cached_property
    def is_continental(self) -> bool:
        """Whether it is in a language whose writers mostly use a decimal comma."""
        counts = Counter(word.key for word in self.words if word.span.of(self.text).islower())
        return sum(counts[key] for key in _CONTINENTAL) > max(
            sum(counts[key] for key in FUNCTION_WORDS - {"a", "in"}), 1
        )

    @cached_property
    def day_first(self) -> bool | None:
        given = self._given.day_first
        shown = puts_day_first([span.of(self.text) for span in self.dates]) if given is None else given
        return False if shown is None and is_american(self.text) else shown

    def show(self, passages: Sequence[Span]) -> str:
        return "\n".join(span.of(self.text) for span in passages)

    def word_range(self, span: Span) -> range:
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
        units = touching(self.sentences, span) or [span]
        return Span(units[0].start, units[-1].end)

    def find(self, quote: str, passages: Sequence[Span]) -> list[Span]:
        """Every place that has the quote's words, whole and in order."""
        quote = quote.strip()
        wanted = words(quote)
        if not wanted:
            return self._find_symbols(quote, passages)
        lead, trail = quote[: wanted[0].span.start], quote[wanted[-1].span.end :]
        if trail == "." and (wanted[-1].span.length > 4 or wanted[-1].key[0].isdigit()):
            trail = ""  # The end of a sentence, not of "Inc."
        target = [word.key for word in wanted]
        found = []
        # By its rarest word, so that a quote costs the same in a document of any length.
        offset = min(range(len(target)), key=lambda at: len(self._places.get(target[at], ())))
        places = self._places.get(target[offset], [])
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
        """The place that a slightly misquoted phrase came from. Its numbers must be exact."""
        wanted = [word.key for word in words(quote)]
        needle = " ".join(wanted)
        if len(needle) < FUZZY_MIN_CHARACTERS:
            return None
        for passage in passages:
            window = _likeliest_window(self.words_in(passage), wanted)
            match = fuzz.partial_ratio_alignment(needle[:300], " ".join(word.key for word in window))
            ending = fuzz.partial_ratio_alignment(needle[-300:], " ".join(word.key for word in window))
            if not match or not ending:
                continue
            chosen = list(_covering(window, match.dest_start, ending.dest_end))
            found = [word.key for word in chosen]
            if fuzz.ratio(needle, " ".join(found)) >= FUZZY_MIN_SCORE and _numerals(found) == _numerals(wanted):
                return Span(chosen[0].span.start, chosen[-1].span.end)
        return None

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for at, word in enumerate(self.words):
            places[word.key].append(at)
        return dict(places)

    def _find_symbols(self, quote: str, passages: Sequence[Span]) -> list[Span]:
        found = []
        for passage in passages if quote else ():
            at = self.text.find(quote, *passage)
            while at >= 0:
                found.append(Span(at, at + len(quote)))
                at = self.text.find(quote, at + len(quote), passage.end)
        return found


def _likeliest_window(present: list[Word], wanted: list[str]) -> list[Word]:
    """Narrow the search in linear time: each shared word votes for where the quote would start."""
    if len(present) <= 4 * len(wanted) + 40:
        return present
    offsets = {key: offset for offset, key in reversed(list(enumerate(wanted)))}
    votes = Counter(at - offsets[word.key] for at, word in enumerate(present) if word.key in offsets)
    if not votes:
        return []
    start, slack = votes.most_common(1)[0][0], len(wanted) // 4 + 3
    return present[max(start - slack, 0) : start + len(wanted) + slack]


def _covering(window: list[Word], start: int, end: int) -> Iterator[Word]:
    at = 0
    for word in window:
        if at < end and at + len(word.key) > start:
            yield word
        at += len(word.key) + 1


def _numerals(found: list[str]) -> list[str]:
    return [key for key in found if key[:1].isdigit()]
