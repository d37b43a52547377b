"""Give a pipeline demonstrations made from labels. This takes no model call."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import dspy

from tabwright.modules.labelled import LabelledText
from tabwright.modules.pipeline import Pipeline

MOST_EXAMPLES, MOST_DEMOS = 200, 8


def taught(start: Pipeline, examples: Iterable[LabelledText], room: int) -> Pipeline:
    """`room` is the most characters of demonstrations."""
    pipeline: Pipeline = start.deepcopy()
    offered = [example.demonstration() for example in islice(examples, MOST_EXAMPLES)]
    pipeline.extract.read_record.demos = _varied(offered, "record", room) or start.extract.read_record.demos
    return pipeline


def _varied(offered: Sequence[dspy.Example | None], output: str, room: int) -> list[dspy.Example]:
    """As many as fit, each time the one whose answer shows most that the others have not."""
    left = [(demo, set(_traits(demo[output])), len(json.dumps([demo.text, demo[output]]))) for demo in offered if demo]
    common = Counter(trait for _, traits, _ in left for trait in traits)
    shown: Counter[str] = Counter()
    chosen: list[dspy.Example] = []
    while len(chosen) < MOST_DEMOS and (left := [own for own in left if own[2] <= room]):
        best = max(left, key=lambda own: sum(common[trait] ** 0.5 / 2 ** shown[trait] for trait in own[1]))
        left.remove(best)
        chosen.append(best[0])
        shown.update(best[1])
        room -= best[2]
    return chosen


def _traits(answer: object, field: str = "") -> Iterator[str]:
    if isinstance(answer, dict):
        for name, value in answer.items():
            yield from _traits(value, f"{field}.{name}")
    elif isinstance(answer, list):
        for value in answer:
            yield from _traits(value, field)
    else:
        yield f"{field} is {'empty' if answer is None else 'filled'}" if field else str(answer)
