"""Turn a cell's signals into the chance that it is right: a logistic model, fitted to labels or to a review."""

import math
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from tabwright.core.extraction import Signals
from tabwright.core.files import write_files
from tabwright.core.saved import in_program, read_saved

FORMAT_VERSION = 1
FILE = "calibration.json"
FEWEST_CELLS = 30
CONFIDENCE_DECIMALS, WEIGHT_DECIMALS = 4, 3
HIGHEST_CONFIDENCE = 0.9999
"""A confidence of 1 is kept for what a person has decided."""
EMPTY = "empty"
"""The signal of a cell without a value. Its confidence is then the chance that it is rightly empty."""
NOT_DOUBTED = "empty without the model's doubt"
NO_PROBABILITY = "model gave no probability"
HIGHEST_UNSUPPORTED = 0.89
"""Until it is calibrated, a model's value gets no more than this unless something else bears it out.

A model is as sure of a value that its user would put in another field, or cut shorter, as of a right one.
"""
_SUPPORT = ("named in the text", "rules hold", "extractors agree", "stated twice")
# In log-odds. These are fitted to the default model's cells on seven unrelated sets, by benchmarks/confidence.py.
_MEASURED = {
    "always": 3,
    "by model": -0.7,
    "model unsure": -0.9,
    "model unsure that it is stated": -0.5,
    NO_PROBABILITY: -0.5,
    "in a row": -0.3,
    "many words": -0.4,
    "set off": 0.5,
    "match judged": -1.1,
    "named in the text": 1.6,
    "shares its words": -0.8,
    "unusual form": -0.7,
    "unusual length": -1.3,
    EMPTY: 2.4,
    "empty unsure": -0.4,
    "empty after a refusal": -2.2,
    NOT_DOUBTED: -1.2,
    "usually filled": -0.4,
    "words uncited": -2.9,
    "no row": -2.7,
}
# Those cells had too few of these signals, so their weights are a judgement.
_JUDGED = {
    "questioned": -0.3,
    "tagger unsure": -2.5,
    "rule unsure": -1.5,
    "wrong on held-out records": -1.5,
    "OCR unsure": -1.5,
    "long in a scan": -0.7,
    "letters like digits": -1,
    "ends in mid-phrase": -1,
    "stated twice": 0.7,
    "match fuzzy": -1,
    "match joined": -0.5,
    "match converted": -1,
    "match computed": -1.5,
    "match read": -1,
    "no evidence": -3,
    "rival value": -1.2,
    "earlier value refused": -0.5,
    "extractors differ": -1.5,
    "extractors agree": 1,
    "rules hold": 1.5,
}
Marked = tuple[Signals, bool]
"""A cell's signals, and whether it was right."""


class Calibration(BaseModel):
    """The weight of each signal, in log-odds."""

    format_version: int = FORMAT_VERSION
    cells: int = 0
    """How many cells it was fitted to."""
    weights: dict[str, float] = _MEASURED | _JUDGED

    def confidence(self, signals: Signals) -> float:
        """Return the chance that a cell with these signals is right."""
        odds = sum(self.weights.get(name, 0) * value for name, value in signals.items())
        is_unsupported = not self.cells and "by model" in signals and signals.keys().isdisjoint(_SUPPORT)
        highest = HIGHEST_UNSUPPORTED if is_unsupported else HIGHEST_CONFIDENCE
        return min(round(0.5 + math.tanh(odds / 2) / 2, CONFIDENCE_DECIMALS), highest)

    def refitted(self, marked: Sequence[Marked]) -> "Calibration":
        """Return the calibration fitted to these cells as well, or this one if they are too few.

        Each weight has a normal prior around its present value, so that a few cells move it only a little.
        """
        if len(marked) < FEWEST_CELLS:
            return self
        import numpy as np
        from scipy import optimize, sparse, special

        names = sorted({name for signals, _ in marked for name in signals})
        place = {name: at for at, name in enumerate(names)}
        entries = [
            (value, row, place[name]) for row, (signals, _) in enumerate(marked) for name, value in signals.items()
        ]
        values, rows, columns = np.array(entries).reshape(-1, 3).T
        cells = sparse.csr_array((values, (rows.astype(int), columns.astype(int))), (len(marked), len(names)))
        right = np.array([is_right for _, is_right in marked], dtype=float)
        prior = np.array([self.weights.get(name, 0.0) for name in names])

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            odds, moved = cells @ weights, weights - prior
            misfit = np.sum(np.logaddexp(0, odds) - right * odds)
            return misfit + moved @ moved / 2, cells.T @ (special.expit(odds) - right) + moved

        found = optimize.minimize(loss, prior, jac=True, method="L-BFGS-B").x.round(WEIGHT_DECIMALS).tolist()
        weights = self.weights | dict(zip(names, found, strict=True))
        return Calibration(cells=self.cells + len(marked), weights=weights)

    def save(self, folder: Path) -> None:
        write_files({folder / FILE: f"{self.model_dump_json(indent=1)}\n".encode()})


def read_calibration(program: Path | None) -> Calibration:
    """Read a program's calibration, or return the default one if it has none."""
    path = program and in_program(program, FILE)
    return read_saved(path, Calibration, FORMAT_VERSION) if path and path.exists() else Calibration()
