"""Find the cell values that a question names, and the columns that it may be about."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tabwright.core.catalog import Catalog, DataTable, Profile
from tabwright.core.duck import quoted, scratch
from tabwright.core.errors import TabwrightError
from tabwright.core.json_schema import spaced
from tabwright.grounding.words import FUNCTION_WORDS, keys, stems, words
from tabwright.query.examples import shape_words

LONGEST_PHRASE, MOST_MENTIONS, FEW_VALUES = 12, 6, 30
LOOSE_UP_TO_ROWS = 1_000_000
"""In a larger table, a rare value must be typed with its accents and punctuation."""
LONGEST_RARE_VALUE, MOST_RARE_VALUES = 300, 50
SHORTEST_TELLING_WORD = 3
OUTRANKED_BY = 0.5
"""A mention is dropped if another with all of its words scores more than this above it."""
MATCHED_WORD_SCORE, DESCRIBED_WORD_SCORE = 1 / 4, 1 / 8
"""What a word of the question adds to a column's score, where the column's name or its description has it."""
SCANS_AT_ONCE = 2
_scanning = threading.Semaphore(SCANS_AT_ONCE)  # Each scan has its own memory, and many questions run at once.
Embed = Callable[[Sequence[str]], np.ndarray]
FEW_VALUES_SCORE = 0.5
"""What a mention gains if its column has at most `FEW_VALUES` values."""
TELLING_WORDS_BEYOND_CHANCE = 2
"""The number of telling words from which a value is not taken to be in the question by chance."""


class Mention(NamedTuple):
    """A value of a column that the question seems to name, with the stems that they share."""

    table: str
    column: str
    value: str
    words: frozenset[str]
    is_sure: bool
    """Whether the question has the whole value, and hardly by chance."""


def name_stems(catalog: Catalog) -> set[str]:
    """Return the stems in the names of all tables and columns."""
    names = [*catalog, *(column.name for table in catalog.values() for column in table.columns)]
    return {word for name in names for word in stems(spaced(name))}


def mentions_in(question: str, catalog: Catalog) -> list[Mention]:
    """Find the values that a question names, the best first. Words that name a column name no value."""
    found, asked = words(question), stems(question)
    runs = {
        (at, end): question[found[at].span.start : found[end].span.end]
        for at in range(len(found))
        for end in range(at, min(at + LONGEST_PHRASE, len(found)))
    }
    phrases = {asked[at : end + 1]: (at, text) for (at, end), text in runs.items()}
    common = name_stems(catalog) | shape_words()
    scored: list[tuple[float, Mention]] = []
    for table, column in (
        (t, c) for t in catalog.values() for c in t.columns if c.name[0] != "_" and c.derived is None
    ):
        is_few = column.distinct <= FEW_VALUES
        for value in dict.fromkeys([*column.values, *rare_values(table, column, list(runs.values()))]):
            value_stems = stems(value)
            shared = frozenset(value_stems).intersection(asked)
            at, written = phrases.get(value_stems, (0, ""))
            is_name = bool(written) and (f"'{written}'" in question or (at > 0 and written == value != value.lower()))
            telling = [word for word in shared - common if len(word) >= SHORTEST_TELLING_WORD and not word.isdigit()]
            # Among many values, some are ordinary words by chance.
            is_chance = not is_few and len(telling) < TELLING_WORDS_BEYOND_CHANCE and not value[:1].isupper()
            if written and (is_name or (telling and not is_chance)):
                is_sure = is_name or (keys(written) == keys(value) and (len(telling) > 1 or is_few))
                strength = len(value_stems) + is_name + is_few * FEW_VALUES_SCORE
                scored.append((strength, Mention(table.name, column.name, value, shared, is_sure)))
            elif telling and 2 * len(shared) >= len(value_stems) and (is_few or len(telling) > 1):
                scored.append((len(shared) / len(value_stems), Mention(table.name, column.name, value, shared, False)))
    best: list[tuple[float, Mention]] = []
    for score, mention in sorted(scored, key=lambda pair: -pair[0]):
        if not any(mention.words <= other.words and score < top - OUTRANKED_BY for top, other in best):
            best.append((score, mention))
    return [mention for _, mention in best[:MOST_MENTIONS]]


def rare_values(table: DataTable, column: Profile, phrases: Sequence[str], within: bool = False) -> list[str]:
    """Search a column for values that its profile lacks and that equal a phrase, or with `within` hold one."""
    if not (column.is_text or column.kind == "list") or column.distinct <= len(column.values):
        return []
    loose = r"regexp_replace(lower(strip_accents({})), '[^\pL\pN]', '', 'g')"
    form = (loose if table.rows <= LOOSE_UP_TO_ROWS and not within else "lower({})").format
    value = f"unnest({quoted(column.name)})" if column.kind == "list" else quoted(column.name)
    wanted = f"SELECT {form('w')} FROM unnest($1::VARCHAR[]) AS phrases(w)"
    is_equal = f"length(v) < {LONGEST_RARE_VALUE} AND {form('v')} IN ({wanted})"
    test = f"contains({form('v')}, ({wanted}))" if within else is_equal
    with _scanning, scratch() as connection:
        values = f"SELECT {value} AS v FROM ({table.select_for(quoted(column.name))})"
        query = f"SELECT DISTINCT v FROM ({values}) WHERE {test} ORDER BY v LIMIT {MOST_RARE_VALUES}"
        return [value for (value,) in connection.execute(query, [list(phrases)]).fetchall()]


def column_scores(question: str, catalog: Catalog, embed: Embed | None = None) -> dict[tuple[str, str], float]:
    """Score each column by how much of its name the question has, and with `embed` by how alike they mean."""
    asked = set(stems(spaced(question))) - FUNCTION_WORDS
    columns = {(table.name, column.name): column for table in catalog.values() for column in table.columns}
    scores = {}
    for place, column in columns.items():
        name, about = (set(stems(text)) - FUNCTION_WORDS for text in (spaced(column.name), column.description))
        hits = sum(
            word in asked
            or any(len(word) >= SHORTEST_TELLING_WORD and asked_word.startswith(word) for asked_word in asked)
            for word in name
        )
        described = 0 if column.derived else len(about & asked)
        scores[place] = hits / max(len(name), 1) + hits * MATCHED_WORD_SCORE + described * DESCRIBED_WORD_SCORE
    with suppress(TabwrightError):  # Without the embedding model, spelling decides alone.
        if embed:
            vectors = embed([question, *(f"{spaced(column.name)} {column.description}" for column in columns.values())])
            scores = {place: scores[place] + like for place, like in zip(scores, vectors[1:] @ vectors[0], strict=True)}
    return scores
