"""Which documents a run has to work on, and under which ids."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from tabwright.core.document import Document
from tabwright.readers.parsers import Parsers
from tabwright.store.writer import Stored, stall_mark

SAMPLE_SIZE = 12
BATCH_DOCUMENTS = 16
BATCH_CHARACTERS = 4000
UNREAD = 1000
"""What a file that is not yet read counts for."""

Item = TypeVar("Item")


@dataclass
class Plan:
    ids: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)
    pending: set[str] = field(default_factory=set)


def identified(documents: Iterable[Document], stored: dict[str, Stored]) -> Iterator[Document]:
    """Two documents never share an id: the later one's is qualified by its file."""
    taken: set[str] = set()
    for document in documents:
        name, copy = document.id, 1
        while name in taken or _is_anothers(stored.get(name), document):
            name = f"{document.source}#{document.id}" + (f"#{copy}" if copy > 1 else "")
            copy += 1
        taken.add(name)
        yield replace(document, id=name)


def without_stalling(document: Document, stored: dict[str, Stored], cause: str) -> Document:
    """A file that ran past this deadline before fails at once."""
    earlier = stored.get(document.id)
    if not earlier or not document.file:
        return document
    stalled = replace(document, error=cause, stalled=True)
    return stalled if earlier.recipe == stall_mark(stalled) else document


def _is_anothers(earlier: Stored | None, document: Document) -> bool:
    # The same id and text in another file is the same document, moved.
    return earlier is not None and earlier.source != document.source and earlier.digest != document.digest


def make_plan(documents: Iterable[Document], stored: dict[str, Stored], recipe: str) -> Plan:
    plan = Plan()
    for document in documents:
        plan.ids.add(document.id)
        plan.sources.add(document.source)
        earlier = stored.get(document.id)
        if not earlier or (earlier.digest, earlier.recipe) != (document.digest, recipe):
            plan.pending.add(document.id)
    return plan


def sample(documents: Iterable[Document], parsers: Parsers) -> list[str]:
    """Texts from all over the collection, the same ones every time."""
    chance = random.Random(0)
    chosen: list[Document] = []
    for count, document in enumerate(document for document in documents if not document.error):
        if count < SAMPLE_SIZE:
            chosen.append(document)
        elif (place := chance.randint(0, count)) < SAMPLE_SIZE:
            chosen[place] = document
    return [text for document in chosen if (text := parsers.opened(document).text)]


def batches(items: Iterable[Item], document_of: Callable[[Item], Document]) -> Iterator[list[Item]]:
    """Small enough that an interrupted run loses little."""
    batch: list[Item] = []
    for item in items:
        batch.append(item)
        size = sum(len(document_of(member).text) or UNREAD for member in batch)
        if len(batch) == BATCH_DOCUMENTS or size >= BATCH_CHARACTERS:
            yield batch
            batch = []
    if batch:
        yield batch
