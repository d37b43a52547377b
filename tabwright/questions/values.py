"""Find the cell values that a question names."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import regex
from rapidfuzz import fuzz
from rapidfuzz.distance import Prefix

from tabwright.checks.words import keys, stem
from tabwright.core.duck import quoted, scratch
from tabwright.questions.linking import Linker
from tabwright.questions.pieces import Piece, best, bits, positions
from tabwright.questions.query import Condition, Term
from tabwright.questions.spelling import are_synonyms
from tabwright.questions.wording import Wording, listed_words

_NAMING = ("named", "called", "is", "with", "of", "for", "by", "from", "does", "did")
LONGEST_PHRASE, MOST_VALUES, FEW_VALUES = 10, 30, 40
MOST_COMPARED, SAME_MEANING = 250, 0.68
LOOSE_UP_TO_ROWS = 1_000_000
"""In a larger table, a rare value must be typed with its accents and punctuation."""
_scanning = threading.Semaphore(2)  # Each scan has its own memory, and many questions run at once.
_SEARCH = "regexp_replace(lower(strip_accents(v)), '[^\\pL\\pN]', '', 'g')"


def named_values(linker: Linker) -> list[Piece[Condition]]:
    found, names = list[Piece[Condition]](), 0
    for piece in (*linker.mentions, *linker.tables):
        names |= piece.words * (piece.score > 0.65)
    terms = [term for term in linker.terms if term.kind in ("category", "list")]
    for term in terms:
        values = list(dict.fromkeys([*term.profile.values, *_looked_up(term, linker)]))
        found += _merged(term, list(_mentions(term, values, linker.wording, names)))
    for piece in found:
        names |= piece.words * (piece.score > 0.9)
    return best([*found, *_by_meaning(terms, linker, names)], MOST_VALUES)


def _by_meaning(terms: list[Term], linker: Linker, explained: int) -> Iterator[Piece[Condition]]:
    """`French` for France. Like words are as near, so only adjectives of names are tried, and short lists of values."""
    wording = linker.wording
    names = [n for n in wording.names if not n.words & explained and regex.search("(an|ish|ese|ch|i|ss)$", n.meaning)]
    values = [
        (term, value)
        for term in terms
        if term.profile.kind == "category"
        for value in term.profile.values
        if len(value) < 20
    ]
    if names and linker.embed and (values := [(t, v) for t, v in values if t.profile.distinct <= MOST_COMPARED]):
        similarities = linker.embed([name.meaning for name in names]) @ linker.embed([value for _, value in values]).T
        for name, row in zip(names, similarities, strict=True):
            if row.max() >= SAME_MEANING:
                term, value = values[int(row.argmax())]
                yield Piece(Condition(term, "=", value), name.words, 1.0)


def holds_text(term: Term, text: str, linker: Linker) -> bool:
    if any(text.lower() in value.lower() for value in term.profile.values):
        return True
    if term.profile.distinct <= len(term.profile.values):
        return False
    with _scanning, scratch() as connection:
        query = f"SELECT 1 FROM {_column(term, linker)} WHERE contains(lower(v), ?) LIMIT 1"
        return bool(connection.execute(query, [text.lower()]).fetchall())


def _column(term: Term, linker: Linker) -> str:
    value = f"unnest({quoted(term.column)})" if term.kind == "list" else quoted(term.column)
    return f"(SELECT {value} AS v FROM ({linker.catalog[term.table].select}))"


def _looked_up(term: Term, linker: Linker) -> tuple[str, ...]:
    """The profile keeps only the common values; the table has the rest."""
    wording, count = linker.wording, len(linker.wording.keys)
    if term.profile.distinct <= len(term.profile.values):
        return ()
    spans = [bits(at, end) for at in range(count) for end in range(at + 1, min(at + LONGEST_PHRASE, count) + 1)]
    phrases = [wording.spelled(mask) for mask in spans if mask & (wording.content | wording.quoted)]
    phrases += [quote.meaning for quote in wording.quotes]
    if linker.catalog[term.table].rows > LOOSE_UP_TO_ROWS:
        return _found(_column(term, linker), "lower(v)", tuple(phrase.lower() for phrase in phrases))
    return _found(_column(term, linker), _SEARCH, tuple(regex.sub(r"\W", "", "".join(keys(text))) for text in phrases))


@lru_cache(maxsize=256)
def _found(column: str, form: str, wanted: tuple[str, ...]) -> tuple[str, ...]:
    query = f"""SELECT DISTINCT v FROM {column}
                WHERE length(v) <= ? AND {form} IN (SELECT unnest(?::VARCHAR[])) ORDER BY v LIMIT 50"""
    with _scanning, scratch() as connection:
        longest = 2 * max(map(len, wanted), default=0) + 10
        return tuple(value for (value,) in connection.execute(query, [longest, list(wanted)]).fetchall())


@lru_cache(maxsize=100_000)
def _stems(value: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    own = keys(value)
    return own, tuple(map(stem, own))


def _mentions(term: Term, values: list[str], wording: Wording, names: int) -> Iterator[tuple[str, int, float]]:
    """`names` are the words that name a column or table, and so hardly a part of a value."""
    capitals, present = sum(name.words for name in wording.names), set(wording.stems)
    for value in values:
        own, stems = _stems(value)
        for at in range(len(wording.keys)) if stems and stems[0] in present else ():
            mask = bits(at, at + len(own))
            is_here = tuple(wording.stems[at : at + len(own)]) == stems
            if is_here and (score := _whole(term, value, mask, wording, bool(mask & capitals))):
                yield value, mask, score - 0.1 * (tuple(wording.keys[at : at + len(own)]) != own)
        if term.kind == "category" and own and (term.profile.distinct <= FEW_VALUES or capitals):
            yield from (
                (value, mask, score) for mask, score in _loose(term, value, wording, capitals) if not mask & names
            )


def _whole(term: Term, value: str, mask: int, wording: Wording, is_capitalized: bool) -> float:
    quote = next((quote for quote in wording.quotes if quote.words & mask), None)
    size = max((mask & ~wording.grammar).bit_count(), 1)
    if quote:
        return (1.2 * size + 0.6 + 0.3 * (quote.meaning == value)) if quote.words == mask else 0
    as_written = wording.spelled(mask) == value and not value.islower() and mask > 1 and value != "I"
    if not mask & wording.content and not as_written:
        is_small_word = mask & wording.grammar == mask or value.lower() in ("no", "none", "all", "true", "false")
        is_few = term.profile.distinct <= FEW_VALUES and not mask & wording.cued
        after_article = wording.keys[positions(mask)[0] - 1] in ("a", "the")
        return 0 if is_small_word else (0.7 if is_few and not after_article else 0.25) * size
    if regex.fullmatch(r"\d+", value) and not value.startswith("0") and len(value) < 4:
        return 0.4
    # Among many values, some are ordinary words by chance.
    by_chance = term.profile.distinct > FEW_VALUES and size == 1 and not is_capitalized and value.isalpha()
    if by_chance:
        return 0.2 if term.profile.kind != "category" and wording.keys[positions(mask)[0] - 1] not in _NAMING else 0.75
    return (
        1.15 * size
        + 0.1 * as_written
        - 0.2 * (wording.spelled(mask).lower() != value.lower() and not value[0].isalnum())
    )


def _loose(term: Term, value: str, wording: Wording, capitals: int) -> Iterator[tuple[int, float]]:
    """A synonym, a misspelling, an adjective of a name, an initial, or a part of a longer value."""
    own, stems = _stems(value)
    few = term.profile.distinct <= FEW_VALUES
    usable = wording.content & ~wording.quoted & (-1 if few else capitals)
    for at in positions(usable) if len(own) == 1 else ():
        key, is_name = wording.keys[at], bool(capitals >> at & 1)
        if stem(key) == stems[0] or not key.isalpha():
            continue
        if (key == f"{own[0]}s" and len(key) > 2) or (
            are_synonyms(key, own[0]) and (len(own[0]) > 1 or term.profile.distinct <= 3)
        ):
            yield 1 << at, 1.05
        elif len(key) > 4 and len(key) != len(own[0]) and fuzz.ratio(key, own[0]) >= 88:  # Iceland is not Ireland.
            yield 1 << at, 0.8
        elif is_name and Prefix.similarity(key, own[0]) >= max(len(own[0]) - 2, 4):
            yield 1 << at, 0.75
        elif few and len(own[0]) > 3 and key.startswith(own[0]) and len(key) > len(own[0]) + 2:
            yield 1 << at, 0.65
        elif few and len(own[0]) == 3 and value[0].isupper() and key.startswith(own[0]):
            yield 1 << at, 0.7 if is_name else 0.3
    if 1 < len(own) <= LONGEST_PHRASE:
        telling = [one for key, one in zip(own, stems, strict=True) if key not in listed_words("grammar")]
        for run in wording.runs(
            sum(1 << at for at in positions(usable) if wording.stems[at] in telling and not wording.keys[at].isdigit())
        ):
            if run.bit_count() < len(own):
                share = run.bit_count() / max(len(telling), 1)
                yield run, (0.8 if run & capitals else 0.5) * run.bit_count() - 0.3 * (1 - min(share, 1))


def _merged(term: Term, found: list[tuple[str, int, float]]) -> Iterator[Piece[Condition]]:
    """Values that the same words name equally well, as `Oslo` and `OSLO`, are one condition."""
    for mask in dict.fromkeys(mask for _, mask, _ in found):
        rivals = [(value, score) for value, words, score in found if words == mask]
        top = max(score for _, score in rivals)
        values = tuple(dict.fromkeys(value for value, score in rivals if score > top - 0.15))
        condition = Condition(term, "has" if term.kind == "list" else "=", values[0])
        if len(values) > 1 and term.kind != "list":
            alike = len({keys(value) for value in values}) == 1
            condition, top = replace(condition, operator="in", value=values), top - 0.3 * (not alike)
        yield Piece(condition, mask, top)
