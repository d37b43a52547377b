"""How well confidence tells right cells from wrong ones."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tabwright.confidence.calibration import Calibration, Marked
from tabwright.core.extraction import Row, Signals
from tabwright.core.records import comparable, plain, written
from tabwright.datasets.cells import Tables

LEAST_CERTAIN, BINS, POINTS = 0.2, 10, 20
Rated = tuple[str, str, str, Signals]
"""A cell's table, column, value and signals."""


def rated_cells(root: Row) -> list[Rated]:
    cells = ((row, cell) for row in root.walk() for cell in row.cells.values())
    return [(row.table.name, cell.column, written(plain(cell.value)), cell.signals) for row, cell in cells]


def marked_cells(gold: Tables, predicted: Tables, rated: Sequence[Rated]) -> Iterator[Marked]:
    """Of the cells that are scored. Both lists are in the record's order, which pairs equal values."""
    waiting: dict[tuple[str, str], deque[Signals]] = defaultdict(deque)
    for _, column, value, signals in rated:
        waiting[column, value].append(signals)
    for table, entries in predicted.items():
        right = {(entry.place, comparable(entry.value)) for entry in gold.get(table, ())}
        for entry in (entry for entry in entries if waiting[entry.column, entry.value]):
            yield waiting[entry.column, entry.value].popleft(), (entry.place, comparable(entry.value)) in right


def reliability(marked: Sequence[Marked], calibration: Calibration) -> dict[str, Any] | None:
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
    return {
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
