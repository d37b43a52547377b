"""Scores of one document. The soft ones follow Wu, Zhang and Li, "Text-to-Table" (ACL 2022)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import prod
from typing import Any

from tabwright.core.records import comparable
from tabwright.datasets.cells import ScoredCell, Tables

Similarity = Callable[[str, str], float]
"""A function that says how alike a predicted and a labelled text are, from 0 to 1."""
ALL = ""


@dataclass(frozen=True)
class Difference:
    """A cell's label beside its predicted value. They may be equal, and either may be missing."""

    table: str
    row: str
    column: str
    label: str | None
    predicted: str | None

    @property
    def right(self) -> bool:
        return None not in (self.label, self.predicted) and comparable(str(self.label)) == comparable(
            str(self.predicted)
        )


def exact(predicted: str, label: str) -> float:
    """Return 1 if two texts are the same in their comparable form, and 0 otherwise."""
    return float(comparable(predicted) == comparable(label))


@lru_cache(maxsize=200_000)
def chrf(predicted: str, label: str) -> float:
    """Return the F-score of the character n-grams that two texts share, from 0 to 1."""
    return float(_chrf_scorer().sentence_score(predicted, [label]).score / 100)


@cache
def _chrf_scorer() -> Any:
    from sacrebleu.metrics.chrf import CHRF

    return CHRF()


def f_score(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def best_matches(
    predicted: Sequence[tuple[str, ...]], gold: Sequence[tuple[str, ...]], similarity: Similarity
) -> tuple[list[float], list[float]]:
    """Return each item's best similarity to any of the other side.

    An item's similarity is the product of its parts'.
    """
    if similarity is exact:
        mine, theirs = ([tuple(map(comparable, item)) for item in side] for side in (predicted, gold))
        shared = set(mine) & set(theirs)
        return [float(item in shared) for item in mine], [float(item in shared) for item in theirs]
    grid = [
        [prod(1.0 if a == b else similarity(a, b) if a and b else 0.0 for a, b in zip(p, g, strict=True)) for g in gold]
        for p in predicted
    ]
    by_label = [max((row[at] for row in grid), default=0.0) for at in range(len(gold))]
    return [max(row, default=0.0) for row in grid], by_label


def cell_scores(gold: Tables, predicted: Tables, similarity: Similarity) -> dict[str, dict[str, float]]:
    """Return precision, recall and F1 for each table that has labelled cells, and under `ALL` for all cells."""
    matches = {name: best_matches(predicted.get(name, []), gold.get(name, []), similarity) for name in gold | predicted}
    scores = {name: _scores(*matches[name]) for name in gold}
    for name, cells in gold.items():
        for part in ("row", "column") if any(cell.row for cell in cells) else ("column",):
            sides = (sorted({(getattr(cell, part),) for cell in side}) for side in (predicted.get(name, []), cells))
            scores[name][f"{part}_header_f1"] = _scores(*best_matches(next(sides), next(sides), similarity))["f1"]
    scores[ALL] = _scores(*([score for pair in matches.values() for score in pair[side]] for side in (0, 1)))
    return scores


def _scores(by_prediction: list[float], by_label: list[float]) -> dict[str, float]:
    if not by_prediction and not by_label:
        return dict.fromkeys(("precision", "recall", "f1"), 1.0)
    precision, recall = (sum(side) / len(side) if side else 0.0 for side in (by_prediction, by_label))
    return {"precision": precision, "recall": recall, "f1": f_score(precision, recall)}


def differences(gold: Tables, predicted: Tables) -> list[Difference]:
    """Pair labels with predictions for every field that either side fills, right or wrong."""
    found = []
    for table in gold | predicted:
        open_labels: list[ScoredCell] = list(gold.get(table, []))
        right = {(cell.place, comparable(cell.value)) for cell in open_labels}
        # Right values claim their labels first, since a list has many values in one place.
        for cell in sorted(predicted.get(table, []), key=lambda c: (c.place, comparable(c.value)) not in right):
            rivals = [label for label in open_labels if label.place == cell.place]
            label = max(rivals, key=lambda rival: exact(cell.value, rival.value), default=None)
            if label:
                open_labels.remove(label)
            found.append(Difference(table, *(label or cell)[:2], label.value if label else None, cell.value))
        found += [Difference(table, label.row, label.column, label.value, None) for label in open_labels]
    return found


def field_scores(fields: Sequence[Difference]) -> dict[str, float]:
    """Return the accuracy, precision, recall and F1 of fields, as the AID-Agent paper counts them.

    A wrong value is a false positive, and only an empty one is a false negative.
    """
    if not fields:
        return dict.fromkeys(("accuracy", "precision", "recall", "f1"), 1.0)
    right = sum(field.right for field in fields)
    empty = sum(field.predicted is None for field in fields)
    precision, recall = (right / (len(fields) - empty), right / (right + empty)) if right else (0.0, 0.0)
    return {"accuracy": right / len(fields), "precision": precision, "recall": recall, "f1": f_score(precision, recall)}
