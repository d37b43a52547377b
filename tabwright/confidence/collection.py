"""How a document's cells fit those of the other documents. This needs no probability from the model."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

from tabwright.core.extraction import Signals
from tabwright.core.fields import Field
from tabwright.core.span import Span
from tabwright.grounding.words import keys, words

FEWEST_VALUES = 5
"""A column has a usual length and form once it has so many values."""
MOST_LENGTH_DOUBT = 2
FORM_RUNS = 2
"""A value's form is its first so many runs of capitals, small letters and digits."""
LONGEST_PHRASE, SHORTEST_PHRASE = 4, 3
"""A phrase that is looked for in other documents has at most so many words, and at least so many letters."""
USUALLY_CITED = 0.5
"""Uncited words are worth a look if a column cites them in this share of the documents that have them."""
Phrase = tuple[str, ...]


class Value(NamedTuple):
    """A stored value, with the place of the words that it cites."""

    field: Field
    text: str
    span: Span | None


class Filled(NamedTuple):
    """A document's text and its stored values."""

    text: str
    values: Sequence[Value]

    def cited(self) -> set[tuple[Field, Phrase]]:
        """Return each field with each phrase that it cites."""
        return {(value.field, keys(value.span.of(self.text))) for value in self.values if value.span}


class Uncited(NamedTuple):
    """Words that no cell cites, and the share of the documents with these words in which a column does."""

    share: float
    span: Span


class Usage:
    """What the columns usually hold, as a sample of documents shows it. The `open_fields` are those with no options."""

    def __init__(self, sample: Sequence[Filled], open_fields: Collection[Field]) -> None:
        values: dict[Field, list[str]] = defaultdict(list)
        for value in (value for document in sample for value in document.values if value.field in open_fields):
            values[value.field].append(value.text)
        values = {field: texts for field, texts in values.items() if len(texts) >= FEWEST_VALUES}
        self._lengths = {field: median(map(_log_length, texts)) for field, texts in values.items()}
        self._forms = {field: Counter(map(_form, texts)) for field, texts in values.items()}

        self._citing: dict[Phrase, Counter[Field]] = defaultdict(Counter)
        for field, phrase in (pair for document in sample for pair in document.cited()):
            if len(phrase) <= LONGEST_PHRASE and sum(map(str.isalpha, "".join(phrase))) >= SHORTEST_PHRASE:
                self._citing[phrase][field] += 1
        self._having = Counter(phrase for document in sample for phrase in dict(self._phrases_in(document.text)))

    def signals(self, value: Value) -> Signals:
        """Return how far a value is from its column's usual length and form."""
        if value.field not in self._lengths:
            return {}
        forms = self._forms[value.field]
        return {
            "unusual length": min(abs(_log_length(value.text) - self._lengths[value.field]), MOST_LENGTH_DOUBT),
            "unusual form": 1 - forms[_form(value.text)] / forms.total(),
        }

    def uncited(self, document: Filled) -> dict[Field, Uncited]:
        """Return, for each field that has any, the likeliest words which it cites in other documents but not here."""
        cited = {phrase for _, phrase in document.cited()}
        taken = bytearray(len(document.text))
        for start, end in (value.span for value in document.values if value.span):
            taken[start:end] = b"\1" * (end - start)
        found: dict[Field, Uncited] = {}
        for phrase, span in self._phrases_in(document.text):
            if phrase not in cited and not any(taken[span.start : span.end]):
                [(field, count)] = self._citing[phrase].most_common(1)
                words_here = Uncited(count / max(self._having[phrase], count + 1), span)
                if words_here.share >= USUALLY_CITED:
                    found[field] = max(found.get(field, words_here), words_here)
        return found

    def _phrases_in(self, text: str) -> Iterator[tuple[Phrase, Span]]:
        """Yield each place at which the text has a phrase that some cell cites."""
        found = words(text)
        spelled = [word.key for word in found]
        for start in range(len(found)):
            for end in range(start + 1, min(start + LONGEST_PHRASE, len(found)) + 1):
                if (phrase := tuple(spelled[start:end])) in self._citing:
                    yield phrase, Span(found[start].span.start, found[end - 1].span.end)


def _log_length(text: str) -> float:
    return math.log(len(text) + 1)


def _form(text: str) -> tuple[tuple[bool, bool], ...]:
    kinds = ((character.isdigit(), character.isupper()) for character in re.findall(r"[^\W_]", text))
    return tuple(kind for kind, _ in groupby(kinds))[:FORM_RUNS]
