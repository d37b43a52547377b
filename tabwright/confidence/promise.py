"""The least confidence from which an audit shows values to have a given precision.

Each confidence is a hypothesis, and they are tested from the highest down until one fails, which costs no more risk
than one test (Angelopoulos et al. 2021, "Learn then Test"). One early error would end that, so the tests begin anew at
twice, four times, ... the first one's number of checks, and these beginnings share the risk.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from tabwright.confidence.estimates import RISK, Check

GROWTH = 1.05
"""The step in which larger audits are tried, to find the one that would do."""


class _Levels(NamedTuple):
    """The checks' confidences from the highest down, with the number of checks and errors at each and above."""

    confidence: np.ndarray
    checks: np.ndarray
    errors: np.ndarray


def least_confidence(checks: Sequence[Check], precision: float) -> float | None:
    """Return the lowest confidence from which the precision holds but for `RISK`, or None if there is none."""
    return _lowest_passed(_levels(checks), precision) if checks else None


def checks_needed(checks: Sequence[Check], precision: float, most: int) -> int | None:
    """Return about how many checks like these would show the precision, or None if `most` would not."""
    levels = _levels(checks or [Check(0, 0, is_right=True, is_stated=True)])
    count = max(len(checks), 1)
    while count < most:
        count = min(math.ceil(count * GROWTH), most)
        scale = count / levels.checks[-1]
        if (
            _lowest_passed(_Levels(levels.confidence, levels.checks * scale, levels.errors * scale), precision)
            is not None
        ):
            return count
    return None


def _levels(checks: Sequence[Check]) -> _Levels:
    negated, level = np.unique([-check.confidence for check in checks], return_inverse=True)
    errors = np.bincount(level, [not check.is_right for check in checks])
    # All the checks together stand for all the values, also for those that are less certain than any of them.
    return _Levels(np.append(-negated[:-1], 0), np.bincount(level).cumsum(), errors.cumsum())


def _lowest_passed(levels: _Levels, precision: float) -> float | None:
    def fewest(beginnings: int) -> int:
        """Return the number of checks without an error that show the precision."""
        return max(math.ceil(math.log(RISK / beginnings) / math.log(precision)), 1)

    beginnings = 1
    while fewest(beginnings + 1) * 2**beginnings <= levels.checks[-1]:
        beginnings += 1
    right = levels.checks - levels.errors
    passes = np.append(betaincinv(right, levels.errors + 1, RISK / beginnings) >= precision, False)
    starts = np.searchsorted(levels.checks, [fewest(beginnings) * 2**doubled for doubled in range(beginnings)])
    ends = [start + passes[start:].argmin() for start in starts if passes[start]]
    return float(levels.confidence[max(ends) - 1]) if ends else None
