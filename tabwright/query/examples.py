"""The worked examples that ship with Tabwright, recalled by the shape of a question and not by its subject."""

import math
import tomllib
from collections import Counter
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from tabwright.core.answer import AnswerType, Engine
from tabwright.grounding.words import FUNCTION_WORDS, keys, stem

OTHER_TYPE_WEIGHT = 0.4
"""The factor on the likeness of an example that has another type of answer."""


class WorkedExample(NamedTuple):
    """A question with the type of its answer, and its code for each engine."""

    question: str
    type: str
    code: dict[str, str]


def similar_examples(
    question: str, wanted: AnswerType | None, engine: Engine, subject: Collection[str], count: int
) -> list[WorkedExample]:
    """Return the likest examples, the likest last. `subject` has the stems of the tables' names and values."""
    asked = _features(
        ["_" if stem(key) in subject and stem(key) not in shape_words() else key for key in keys(question)]
    )
    known, weights = _library()

    def likeness(example: WorkedExample) -> float:
        features = known[example.question][1]
        shared = sum(weights[feature] for feature in features & asked) / math.sqrt(
            sum(weights[feature] for feature in features)
        )
        return shared * (1 if wanted in (None, example.type) else OTHER_TYPE_WEIGHT)

    ranked = sorted((example for example, _ in known.values() if engine in example.code), key=likeness)
    return ranked[max(len(ranked) - count, 0) :]


@cache
def shape_words() -> frozenset[str]:
    """Return the stems that questions have whatever their subject."""
    counts = Counter(word for _, features in _library()[0].values() for word in features)
    return frozenset({word for word, count in counts.items() if count > 1} | set(map(stem, FUNCTION_WORDS)))


def _features(words: list[str]) -> set[str]:
    """Return a question's stems and their pairs, with one mark for any number."""
    marks = ["^", *("0" if stem(word)[0].isdigit() else stem(word) for word in words), "$"]
    return {*marks, *(" ".join(pair) for pair in pairwise(marks))}


@cache
def _library() -> tuple[dict[str, tuple[WorkedExample, set[str]]], dict[str, float]]:
    """Read the examples with their features, and weigh each feature by its rarity. Braces mark a question's subject."""
    known = {}
    for kind, entries in tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8")).items():
        for marked, *code in entries:
            parts = marked.replace("}", "{").split("{")
            words = [word for at, part in enumerate(parts) for word in (["_"] if at % 2 else keys(part))]
            known["".join(parts)] = (
                WorkedExample("".join(parts), kind, dict(zip(("sql", "pandas"), code, strict=False))),
                _features(words),
            )
    counts = Counter(feature for _, features in known.values() for feature in features)
    return known, {feature: math.log(1 + len(known) / count) for feature, count in counts.items()}
