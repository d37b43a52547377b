"""Where a text refers to each row: by its whole name, or by a part that only it has."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from tabwright.core.span import Span
from tabwright.extractors.tagger.heads import LINK_SIZE, MENTION_STEPS, SENTENCE_STEPS
from tabwright.extractors.tagger.tokens import Tokens
from tabwright.grounding.source import Source
from tabwright.grounding.words import FUNCTION_WORDS

MENTIONS_AFTER, SENTENCES_AFTER = 4, 2
"""Of the steps that are told apart, so many are mentions after a value, and so many its sentence and later ones."""
PENALTY_PER_MENTION, PENALTY_PER_SENTENCE = 0.7, 1.0
"""What the prior takes off for each mention, and each sentence, that lies between a value and a name."""

Mention = tuple[Span, Hashable]


def mentions(source: Source, names: Sequence[Mention]) -> list[Mention]:
    """Return each mention of a row, in the order of the text.

    `Leeds` stands for the Rhinos where the text once says `Leeds Rhinos`.
    """
    words, text = source.words, source.text
    owners: dict[str, set[Hashable]] = defaultdict(set)
    named = {at: row for span, row in names for at in source.word_range(span)}

    def is_capital(at: int) -> bool:
        return text[words[at].span.start].isupper() and words[at].key not in FUNCTION_WORDS

    def follows(at: int) -> bool:
        return at > 0 and text[words[at - 1].span.end : words[at].span.start] in (" ", "-", ".", ". ", "'")

    for at, row in named.items():
        owners[words[at].key].add(row)
        while at and text[words[at - 1].span.end : words[at].span.start] == " " and is_capital(at - 1):
            at -= 1
            if at not in named:
                owners[words[at].key].add(row)
    found: list[Mention] = []
    last = -2
    for at, word in enumerate(words):
        rows = {named[at]} if at in named else owners.get(word.key, set()) if is_capital(at) else set()
        if len(rows) == 1:
            [row] = rows
            joins = last == at - 1 and found[-1][1] == row and follows(at)
            found.append((Span(found.pop()[0].start, word.span.end) if joins else word.span, row))
            last = at
    return found


def link_scores(parts: Sequence[Any], tokens: Tokens, values: np.ndarray, named: np.ndarray) -> Any:
    """Score how well each value's token fits each mention's, and return that with a prior that needs no training.

    `parts` are the tagger's output, in NumPy or in PyTorch.
    """
    asks, answers, by_mention, by_sentence = parts[2:]
    steps = np.arange(len(named))[None] - np.searchsorted(named, values, side="right")[:, None]
    steps = np.clip(steps + MENTION_STEPS - MENTIONS_AFTER, 0, MENTION_STEPS - 1)
    apart = tokens.sentences[named][None] - tokens.sentences[values][:, None]
    apart = np.clip(apart + SENTENCE_STEPS - SENTENCES_AFTER, 0, SENTENCE_STEPS - 1)
    each = values[:, None]
    likeness = asks[values] @ answers[named].T / LINK_SIZE**0.5
    # Before any training, the last mention in the same sentence is the best guess.
    last_mention, same_sentence = MENTION_STEPS - MENTIONS_AFTER - 1, SENTENCE_STEPS - SENTENCES_AFTER
    prior = -PENALTY_PER_MENTION * abs(steps - last_mention) - PENALTY_PER_SENTENCE * abs(apart - same_sentence)
    return likeness + by_mention[each, steps] + by_sentence[each, apart], prior.astype(np.float32)
