"""How well confidence tells right cells from wrong ones."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tabwright.confidence.calibration import EMPTY, Calibration, Marked
from tabwright.core.extraction import Row, Signals
from tabwright.core.records import comparable, plain, written
from tabwright.datasets.cells import ScoredCell, Tables

LEAST_CERTAIN, SURE, BINS, POINTS = 0.2, 0.9, 10, 20
Rated = tuple[str, str, str, Signals]
"""A cell's table, column, value and signals. In place of its value, an empty cell has its row's key."""


def rated_cells(root: Row) -> list[Rated]:
    """List the cells of a record with their signals, including the withheld ones that are marked as empty."""
    rated = []
    for row in root.walk():
        values = {name: written(plain(cell.value)) for name, cell in row.cells.items()}
        rated += [(row.table.name, name, values[name], cell.signals) for name, cell in row.cells.items()]
        if row is root or (row in root.children and row.table.key):
            key = " ".join(values.get(name, "") for name in row.table.key)
            rated += [
                (row.table.name, cell.column, key, cell.signals) for cell in row.withheld if EMPTY in cell.signals
            ]
    return rated


def marked_cells(gold: Tables, predicted: Tables, rated: Sequence[Rated]) -> Iterator[Marked]:
    """Yield the signals of each scored cell, and whether the cell is right.

    `predicted` and `rated` are both in the record's order, which pairs equal values.
    """
    waiting: dict[tuple[str, str], deque[Signals]] = defaultdict(deque)
    for table, column, value, signals in rated:
        if EMPTY in signals:
            places = {ScoredCell(row, column, "").place for row in (value, "")}
            yield signals, not any(entry.place in places for entry in gold.get(table, ()))
        else:
            waiting[column, value].append(signals)
    for table, entries in predicted.items():
        right = {(entry.place, comparable(entry.value)) for entry in gold.get(table, ())}
        for entry in (entry for entry in entries if waiting[entry.column, entry.value]):
            yield waiting[entry.column, entry.value].popleft(), (entry.place, comparable(entry.value)) in right


def reliability(marked: Sequence[Marked], calibration: Calibration, missing: int = 0) -> dict[str, Any] | None:
    """Measure how well confidence predicts which cells are right, or return None if there are no cells.

    `missing` is how many labelled values were not extracted, whether the review queue has their cells or not.
    """
    if not marked:
        return None
    confidence = np.array([calibration.confidence(signals) for signals, _ in marked])
    right = np.array([is_right for _, is_right in marked], dtype=float)
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    # Cells of equal confidence share their errors, so that their order decides nothing.
    levels, level, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    wrong = np.repeat(np.bincount(level, 1 - right) / counts, counts)
    ascending, total = np.repeat(levels, counts), len(marked)
    kept = sorted({max(round(total * step / POINTS), 1) for step in range(1, POINTS + 1)})
    unqueued = max(missing - sum(EMPTY in signals and not is_right for signals, is_right in marked), 0)
    first, sure = wrong[: round(LEAST_CERTAIN * total)].sum(), right[confidence >= SURE]
    return {
        "errors_in_least_certain": float(first / (wrong.sum() + unqueued)) if wrong.any() or unqueued else None,
        "right_when_sure": float(sure.mean()) if len(sure) else None,
        "cells": total,
        "wrong": int(total - right.sum()),
        "calibrated": bool(calibration.cells),
        "calibration_error": float(np.abs(np.bincount(bins, right - confidence)).sum() / total),
        "wrong_in_least_certain": float(wrong[: round(LEAST_CERTAIN * total)].sum() / wrong.sum())
        if wrong.any()
        else None,
        "curve": [
            {"coverage": n / total, "precision": float(1 - wrong[-n:].mean()), "confidence": float(ascending[-n])}
            for n in kept
        ],
    }
