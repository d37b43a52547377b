"""Find where a text states each value of a table's rows, when the same number may stand in many places."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from tabwright.core.records import key_of, rows_at
from tabwright.core.schema import NUMERIC, Table
from tabwright.core.span import Span
from tabwright.extractors.samples import Sample, places_of_value, values_of
from tabwright.extractors.tagger.mentions import Mention, mentions
from tabwright.grounding.indexed import IndexedDocument
from tabwright.grounding.words import keys

UNLIKELY = 0.15
"""A place that scores less than this is not taken for a value's place."""
_TOKEN = re.compile(r"[^\W\d]+|\d+|[^\w\s]")
NEAR_THE_BEST = 0.7
"""A place must score at least this share of what the value's best place scores."""
CUE_SMOOTHING = 2
"""This is added to how often a cue occurs, so that a rare one counts for little."""
NAME_LENGTHS = (4, 3, 2, 1)
"""The numbers of words that are tried as a known name, the longest first."""
LAST_MENTIONED_ELSEWHERE, IN_THE_SENTENCE, SHORTLY_BEFORE = 0.7, 0.85, 0.5
"""How plainly a place is about a row, by where the row is mentioned.

It is the last one mentioned though the sentence names only others; it is in the sentence; or it is within `SHORTLY`
before that.
"""
SHORTLY = 250
"""A distance in characters."""
CHARACTERS_BEFORE, CHARACTERS_AFTER = 30, 50
CUE_WIDTHS = ((0, 1), (0, 2), (0, 3), (0, 4), (0, 6), (1, 1), (1, 3), (2, 1), (2, 2), (3, 1))
"""How many tokens each cue has before and after the value."""


@dataclass
class Aligned:
    """The places in one document that name the rows of one table, and that give their values."""

    names: list[Mention]
    mentions: list[Mention]
    values: dict[tuple[Span, str], set[Hashable]] = field(default_factory=dict)
    """For each place and column, the rows whose value it gives."""


def aligned(table: Table, named_by: str, samples: Sequence[Sample]) -> list[Aligned]:
    """Find, in each sample, the places of the table's labelled values. The column `named_by` names the rows."""
    known = _known_names(table, named_by, samples)
    results, offers = [], []
    for sample in samples:
        labels = [label for row in rows_at(sample.record, table) if named_by in (label := values_of(table, row))]
        result = _named(sample.indexed, table, named_by, [label[named_by] for label in labels], known)
        results.append(result)
        for label in labels:
            row = key_of(label[named_by])
            for name in label.keys() - {named_by}:
                places = places_of_value(sample.indexed, table.column(name), label[name])
                near = {span: owned for span in places if (owned := _ownership(sample.indexed, result, row, span))}
                offers.append((sample.indexed, result, row, name, near))

    # The words round a number tell its column: how often they do is counted over all the documents.
    everywhere = Counter(
        cue for s in samples for number in s.indexed.source.numbers for cue in _cues(s.indexed, number.span)
    )
    with_column: dict[str, Counter[str]] = defaultdict(Counter)
    for indexed, _, _, name, near in offers:
        for span in near:
            with_column[name].update(_cues(indexed, span))

    def fit(indexed: IndexedDocument, name: str, span: Span) -> float:
        if table.column(name).kind not in NUMERIC:
            return 1
        shares = sorted(
            min(with_column[name][cue] / (everywhere[cue] + CUE_SMOOTHING), 1) for cue in _cues(indexed, span)
        )
        return sum(shares[-2:]) / 2

    best: dict[tuple[int, Span], tuple[float, str]] = {}
    chosen = []
    for indexed, result, row, name, near in offers:
        scores = {span: fit(indexed, name, span) * owned for span, owned in near.items()}
        for span, score in scores.items():
            if score >= max(UNLIKELY, NEAR_THE_BEST * max(scores.values())):
                chosen.append((result, row, name, span))
                best[id(result), span] = max(best.get((id(result), span), (0, "")), (score, name))
    for result, row, name, span in chosen:
        if best[id(result), span][1] == name:
            result.values.setdefault((span, name), set()).add(row)
    return results


def _known_names(table: Table, named_by: str, samples: Sequence[Sample]) -> set[tuple[str, ...]]:
    """Return the names of all samples' rows. A name is one also in a document whose record has no row for it."""
    if not table.key or table.column(named_by).kind != "text":
        return set()
    rows = (row for sample in samples for row in rows_at(sample.record, table))
    return {keys(str(values_of(table, row).get(named_by, ""))) for row in rows} - {()}


def _named(
    indexed: IndexedDocument, table: Table, named_by: str, labelled: list[object], known: set[tuple[str, ...]]
) -> Aligned:
    """Find where a text gives the labelled names or other known ones, and where it mentions them."""
    names: list[Mention] = [
        (span, key_of(name)) for name in labelled for span in places_of_value(indexed, table.column(named_by), name)
    ]
    words = indexed.source.words
    squeezed = {"".join(name) for name in known}
    for at in (at for at, word in enumerate(words) if known and indexed.text[word.span.start].isupper()):
        for length in NAME_LENGTHS:
            run = words[at : at + length]
            span = Span(run[0].span.start, run[-1].span.end)
            if "".join(word.key for word in run) in squeezed and not any(span.overlaps(other) for other, _ in names):
                names.append((span, key_of(span.of(indexed.text))))
    return Aligned(names, mentions(indexed.source, names) if table.key else sorted(names, key=lambda name: name[0]))


def _ownership(indexed: IndexedDocument, result: Aligned, row: Hashable, span: Span) -> float:
    """Rate from 0 to 1 how plainly the text is about the row at this place."""
    sentence, at = indexed.source.sentence(span), bisect_right(result.mentions, span.start, key=lambda m: m[0].start)
    here = {owner for mention, owner in result.mentions if sentence.overlaps(mention)}
    if at and result.mentions[at - 1][1] == row:
        return 1 if row in here or not here else LAST_MENTIONED_ELSEWHERE
    if row in here:
        return IN_THE_SENTENCE
    return (
        SHORTLY_BEFORE
        if any(owner == row and 0 < sentence.start - mention.end < SHORTLY for mention, owner in result.mentions)
        else 0
    )


def _cues(indexed: IndexedDocument, span: Span) -> Iterator[str]:
    """Yield the words round a span in several widths, with every number written as 0."""
    before, after = (
        ["0" if token.isdigit() else token for token in _TOKEN.findall(part.lower())]
        for part in (
            indexed.text[max(span.start - CHARACTERS_BEFORE, 0) : span.start],
            indexed.text[span.end : span.end + CHARACTERS_AFTER],
        )
    )
    for left, right in CUE_WIDTHS:
        yield f"{' '.join(before[len(before) - left :])}_{' '.join(after[:right])}"
