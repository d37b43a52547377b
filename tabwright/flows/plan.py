"""Which documents a run has to work on, and under which ids."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from tabwright.core.document import Document
from tabwright.store.writer import Stored

SAMPLE_SIZE = 12
BATCH_DOCUMENTS = 16
BATCH_CHARACTERS = 4000


@dataclass
class Plan:
    ids: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)
    pending: set[str] = field(default_factory=set)
    needs_model: bool = False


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
            plan.needs_model |= not document.error
    return plan


def sample(documents: Iterable[Document]) -> list[str]:
    """Texts from all over the collection, the same ones every time."""
    chance = random.Random(0)
    chosen: list[str] = []
    for count, document in enumerate(document for document in documents if not document.error):
        if count < SAMPLE_SIZE:
            chosen.append(document.text)
        elif (place := chance.randint(0, count)) < SAMPLE_SIZE:
            chosen[place] = document.text
    return chosen


def batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Small enough that an interrupted run loses little."""
    batch: list[Document] = []
    for document in documents:
        batch.append(document)
        if len(batch) == BATCH_DOCUMENTS or sum(len(member.text) for member in batch) >= BATCH_CHARACTERS:
            yield batch
            batch = []
    if batch:
        yield batch
