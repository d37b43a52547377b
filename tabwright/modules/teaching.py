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


def demonstrations(table: Table, examples: Iterable[tuple[str, Any]], room: int) -> list[dspy.Example]:
    """Of texts with their records, as many as fit in `room` characters.

    They are the same for every document, so a model reads them once for a run.
    """
    given = tuple((text, json.dumps(record, default=str)) for text, record in islice(examples, MOST_EXAMPLES))
    return list(_chosen(table, given, room)) if given else []


def size_of(demo: dspy.Example) -> int:
    return len(demo.get("text") or "") + len(json.dumps(demo.get("record"), ensure_ascii=False, default=str))


@lru_cache(maxsize=32)
def _chosen(table: Table, examples: Sequence[tuple[str, str]], room: int) -> Sequence[dspy.Example]:
    """In the examples' order. Where not all fit, each time the one whose answer shows most that the others have not."""
    offered = [
        demo for text, record in examples if (demo := LabelledText(table, text, json.loads(record)).demonstration())
    ]
    traits, sizes = [set(_traits(demo.record)) for demo in offered], list(map(size_of, offered))
    common, shown = Counter(trait for own in traits for trait in own), Counter[str]()
    left, chosen = list(range(len(offered))), list[int]()
    while len(chosen) < MOST_DEMOS and (left := [at for at in left if sizes[at] <= room]):
        best = max(
            left, key=lambda at: sum(common[own] ** 0.5 / 2 ** shown[own] for own in sorted(traits[at])) / sizes[at]
        )
        left.remove(best)
        chosen.append(best)
        shown.update(traits[best])
        room -= sizes[best]
    return [offered[at] for at in sorted(chosen)]


def _traits(answer: object, field: str = "") -> Iterator[str]:
    if isinstance(answer, dict):
        for name, value in answer.items():
            yield from _traits(value, f"{field}.{name}")
    elif isinstance(answer, list):
        for value in answer:
            yield from _traits(value, field)
    else:
        yield f"{field} is {'empty' if answer is None else 'filled'}" if field else str(answer)
