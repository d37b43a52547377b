"""Find what a text says about each named thing, so that a small model reads about one at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import regex

from tabwright.checks.passages import joined
from tabwright.checks.rows import PRONOUNS
from tabwright.checks.source import Source
from tabwright.checks.words import FUNCTION_WORDS, keys
from tabwright.core.span import Span

_CLAUSE_START = regex.compile(r"(?r)[,;] (?:and |while |but |with )?| (?:and|while|but) ")
_ONLY_JOINS = regex.compile(r",? ?(?:and |or |& )?(?:the )?")


@dataclass
class Entity:
    kind: str
    name: str
    named_at: list[Span]
    """Where its full name stands. Empty if the model made it up."""
    passages: list[Span] = field(default_factory=list)
    mentions: list[Span] = field(default_factory=list)


def find_entities(source: Source, names: list[tuple[str, str]]) -> list[Entity]:
    """One entity for each distinct (kind, name), with the clauses that are about it."""
    everywhere = [Span(0, len(source.text))]
    distinct = {keys(name): (kind, name) for kind, name in reversed(names) if keys(name)}
    entities = [Entity(kind, name, source.find(name, everywhere)) for kind, name in reversed(distinct.values())]
    parts: dict[tuple[str, ...], list[Entity]] = {}
    for entity in entities:
        words = entity.name.split() if entity.named_at and entity.name[0].isupper() else []
        for cut in range(1, len(words)):
            for side in (words[:cut], words[cut:]):
                parts.setdefault(keys(" ".join(side)), []).append(entity)
    # "Moe" is Ida Moe, and so is "Ida", if no one else's name has that part.
    short = {part: owners[0] for part, owners in parts.items() if len(owners) == 1 and _can_name(part)}
    entities = [e for e in entities if keys(e.name) not in short or short[keys(e.name)].kind != e.kind]

    mentions = [(span, entity) for entity in entities for span in entity.named_at]
    for part, entity in short.items():
        spans = source.find(" ".join(part), everywhere)
        mentions += [(span, entity) for span in spans if _stands_alone(source.text, span)]
    mentions = _longest(mentions)
    for span, entity in mentions:
        entity.mentions.append(span)
    _share_out(source, mentions)
    return entities


def _can_name(part: tuple[str, ...]) -> bool:
    return any(key.isalpha() and len(key) > 1 and key not in FUNCTION_WORDS for key in part)


def _stands_alone(text: str, span: Span) -> bool:
    return not text[span.start].islower() and not regex.match(r" \p{Lu}", text[span.end : span.end + 2])


def _longest(mentions: list[tuple[Span, Entity]]) -> list[tuple[Span, Entity]]:
    kept: list[tuple[Span, Entity]] = []
    for span, entity in sorted(mentions, key=lambda mention: (mention[0].start, -mention[0].end)):
        if not kept or not kept[-1][0].overlaps(span):
            kept.append((span, entity))
    return kept


def _share_out(source: Source, mentions: list[tuple[Span, Entity]]) -> None:
    by_sentence = {key: list(group) for key, group in groupby(mentions, key=lambda m: source.sentence(m[0]).start)}
    sizes = Counter(entity.kind for entity in {id(entity): entity for _, entity in mentions}.values())
    owners: list[Entity] = []
    previous = Span(0, 0)
    for sentence in source.sentences:
        named = by_sentence.get(sentence.start, [])
        opening = source.words_in(sentence)[:1]
        continues = bool(opening) and opening[0].key in PRONOUNS
        # In a form or a list, the lines below a name belong to it as far as the next blank line.
        if continues or (not named and source.text.count("\n", previous.end, sentence.start) < 2):
            cut = named[0][0].start if named else sentence.end
            for entity in owners:
                entity.passages.append(Span(sentence.start, cut))
            rest = Span(cut, sentence.end)
        else:
            owners, rest = [], sentence
        for clause, inside in _clauses(source, rest, named):
            owners = _subjects(inside, sizes)
            for entity in owners:
                entity.passages.append(clause)
        previous = sentence
    for entity in {id(entity): entity for _, entity in mentions}.values():
        entity.passages = joined(source.text, entity.passages)


def _clauses(
    source: Source, sentence: Span, named: list[tuple[Span, Entity]]
) -> Iterator[tuple[Span, list[tuple[Span, Entity]]]]:
    start, inside = sentence.start, named[:1]
    for span, entity in named[1:]:
        gap = Span(inside[-1][0].end, span.start)
        cut = _CLAUSE_START.search(source.text, *gap)
        if cut and not _ONLY_JOINS.fullmatch(gap.of(source.text).lstrip()):
            yield Span(start, cut.start()), inside
            start, inside = cut.end(), []
        inside.append((span, entity))
    if inside:
        yield Span(start, sentence.end), inside


def _subjects(inside: list[tuple[Span, Entity]], sizes: Counter[str]) -> list[Entity]:
    """A clause that names a member and its group is about the member: the kind of which the text has more."""
    kind = max((entity.kind for _, entity in inside), key=sizes.__getitem__)
    return list({id(entity): entity for _, entity in inside if entity.kind == kind}.values())
