"""The statistics of an audit: which cells to check, and the precision and recall that the checks show."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

RISK = 0.05
"""The chance that an interval misses the truth."""
FEWEST_FOR_PREDICTION = 30
"""From so many checks on, the confidences of the unchecked cells correct the estimate."""
DOUBTED_ERRORS = 1
"""This many errors are taken to fall anywhere, so that two which happen to be neighbours narrow no interval."""
JEFFREYS = 0.5
"""The count with which each outcome starts, before any check."""
DRAWS = 4000


class Check(NamedTuple):
    """A cell that a person checked."""

    rank: int
    """Its place among the cells from which it was drawn, in order of column and then of confidence."""
    confidence: float
    is_right: bool
    is_stated: bool
    """Whether the document has a value for the cell, be it the stored one or another."""


class Population(NamedTuple):
    """What the checks were drawn from."""

    values: int
    mean_confidence: float = 0
    empty_cells: int = 0
    documents: int = 0
    """The number of documents that may lack rows. It is 0 where the schema has no list."""


class Estimate(NamedTuple):
    """A share with its 95% interval."""

    mean: float
    low: float
    high: float


def spread_sample(size: int, count: int, seed: Sequence[int]) -> list[int]:
    """Draw `count` of the numbers below `size`, each with the same chance.

    However early the list is cut, what is left is spread evenly, so that half an audit is a stratified sample too.
    """
    from scipy.stats import qmc

    if not (count := min(count, size)):
        return []
    chance = np.random.default_rng(seed)
    # With twice as many points as numbers, none is missed. The turn makes their chances exactly equal.
    points = qmc.Sobol(1, rng=chance, bits=52).random_base2(math.ceil(math.log2(2 * count)))[:, 0]
    numbers = ((points * size).astype(int) + chance.integers(size)) % size
    return list(dict.fromkeys(numbers.tolist()))[:count]


def precision_of(checks: Sequence[Check], population: Population) -> Estimate | None:
    """Estimate the share of the values that are right, or return None if none is checked.

    The mean is that of prediction-powered inference (Angelopoulos, Duchi and Zrnic 2023). The interval is Clopper and
    Pearson's, for the plain random sample that would be as telling (Korn and Graubard 1998).
    """
    if not checks:
        return None
    right, confidence = np.array([(check.is_right, check.confidence) for check in sorted(checks)], dtype=float).T
    if len(checks) >= population.values:
        return Estimate(*[float(right.mean())] * 3)
    weight = 0.0
    if len(checks) >= FEWEST_FOR_PREDICTION and np.ptp(confidence):
        weight = float(np.clip(np.cov(right, confidence, ddof=0)[0, 1] / confidence.var(), 0, 1))
    mean = float(np.clip(right.mean() + weight * (population.mean_confidence - confidence.mean()), 0, 1))
    # In a sample that is spread over an order, only the differences between neighbours are chance.
    unexplained = np.sum(np.diff(right - weight * confidence) ** 2) / 2
    gain = max((len(checks) * right.var() + DOUBTED_ERRORS) / (unexplained + DOUBTED_ERRORS), 1)
    return exact_interval(mean, gain * len(checks) / (1 - len(checks) / population.values))


def exact_interval(share: float, checks: float) -> Estimate:
    """Return Clopper and Pearson's interval for the share that a plain random sample found."""
    right, wrong = share * checks, (1 - share) * checks
    low = betaincinv(right, wrong + 1, RISK / 2) if right else 0
    high = betaincinv(right + 1, wrong, 1 - RISK / 2) if wrong else 1
    return Estimate(share, float(low), float(high))


def recall_of(
    values: Sequence[Check], empty: Sequence[Check], lacking: Sequence[int], population: Population, row_width: int
) -> Estimate | None:
    """Estimate the share of the stated values that the tables have right, or return None if a kind of check is missing.

    `lacking` has, for each checked document, the number of values in the rows that it lacked, and a row has
    `row_width` cells. The interval comes from filling in the unchecked cells and documents many times by chance.
    """
    sampled = (values, population.values), (empty, population.empty_cells), (lacking, population.documents)
    if not values or any(size and not checks for checks, size in sampled):
        return None
    chance = np.random.default_rng(0)

    def drawn(counts: Sequence[int], size: int) -> np.ndarray:
        """Return many draws of how often the population has each outcome, given its count among the checks."""
        shares = chance.dirichlet(np.add(counts, JEFFREYS), DRAWS)
        totals: np.ndarray = counts + chance.multinomial(size - sum(counts), shares)
        return totals

    def lacking_values(one_more: int) -> np.ndarray:
        """Return many draws of all the values in missing rows, if a further document were to lack `one_more`."""
        amounts, counts = np.unique([*lacking, one_more], return_counts=True)
        unchecked = chance.multinomial(population.documents - len(lacking), chance.dirichlet(counts, DRAWS))
        totals: np.ndarray = sum(lacking) + unchecked @ amounts
        return totals

    right, misread = (sum(check.is_stated and check.is_right == side for check in values) for side in (True, False))
    overlooked = sum(check.is_stated for check in empty)
    per_value, per_empty, per_document = (size / max(len(checks), 1) for checks, size in sampled)
    stated = (right + misread) * per_value + overlooked * per_empty + sum(lacking) * per_document
    mean = right * per_value / max(stated, 1)

    rights, misreads, _ = drawn([right, misread, len(values) - right - misread], population.values).T
    in_rows = rights + misreads + drawn([overlooked, len(empty) - overlooked], population.empty_cells)[:, 0]
    # Few documents are checked, so each end allows for one that is worse, or better, than any of them.
    worst = max(lacking, default=0) + row_width
    low = np.quantile(rights / np.maximum(in_rows + lacking_values(worst), 1), RISK / 2)
    high = np.quantile(rights / np.maximum(in_rows + lacking_values(0), 1), 1 - RISK / 2)
    return Estimate(mean, min(float(low), mean), max(float(high), mean))


def checks_to_halve(checked: int, size: int) -> int:
    """Return how many more of `size` values must be checked to make an interval half as wide."""
    return math.ceil(4 * checked * size / (size + 3 * checked)) - checked if checked else 0
