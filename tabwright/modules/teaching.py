"""Demonstrations made from labels. This takes no model call."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import dspy

from tabwright.core.schema import Table
from tabwright.modules.labelled import LabelledText

MOST_EXAMPLES, MOST_DEMOS = 200, 24
CACHED_CHOICES = 32


def demonstrations(table: Table, examples: Iterable[tuple[str, Any]], room: int) -> list[dspy.Example]:
    """Turn texts with their records into as many demonstrations as fit in `room` characters.

    They are the same for every document, so a model reads them once for a run.
    """
    given = tuple((text, json.dumps(record, default=str)) for text, record in islice(examples, MOST_EXAMPLES))
    return list(_chosen(table, given, room)) if given else []


def size_of(demo: dspy.Example) -> int:
    """Return how many characters a demonstration's text and record have."""
    return len(demo.get("text") or "") + len(json.dumps(demo.get("record"), ensure_ascii=False, default=str))


@lru_cache(maxsize=CACHED_CHOICES)
def _chosen(table: Table, examples: Sequence[tuple[str, str]], room: int) -> Sequence[dspy.Example]:
    """Choose demonstrations, and return them in the examples' order.

    Where not all fit, each turn takes the one whose answer shows most that those already chosen do not.
    """
    offered = [
        demo for text, record in examples if (demo := LabelledText(table, text, json.loads(record)).demonstration())
    ]
    traits, sizes = [set(_traits(demo.record)) for demo in offered], list(map(size_of, offered))
    common, shown = Counter(trait for of_demo in traits for trait in of_demo), Counter[str]()
    left, chosen = list(range(len(offered))), list[int]()
    while len(chosen) < MOST_DEMOS and (left := [at for at in left if sizes[at] <= room]):
        best = max(
            left,
            key=lambda at: sum(common[trait] ** 0.5 / 2 ** shown[trait] for trait in sorted(traits[at])) / sizes[at],
        )
        left.remove(best)
        chosen.append(best)
        shown.update(traits[best])
        room -= sizes[best]
    return [offered[at] for at in sorted(chosen)]


def _traits(answer: object, field: str = "") -> Iterator[str]:
    """Yield what an answer shows: for each field, whether it is filled or empty."""
    if isinstance(answer, dict):
        for name, value in answer.items():
            yield from _traits(value, f"{field}.{name}")
    elif isinstance(answer, list):
        for value in answer:
            yield from _traits(value, field)
    else:
        yield f"{field} is {'empty' if answer is None else 'filled'}" if field else str(answer)
