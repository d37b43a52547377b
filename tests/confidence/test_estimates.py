"""The statistics of an audit, on invented populations whose truth is known."""

import numpy as np
import pytest

from tabwright.confidence.estimates import Check, Population, exact_interval, precision_of, recall_of, spread_sample
from tabwright.confidence.promise import checks_needed, least_confidence

AUDITS, SIZE = 200, 5000


def population(telling):
    """Cells in order of confidence. If that is not `telling`, errors fall anywhere."""
    chance = np.random.default_rng(0)
    confidence = np.sort(chance.beta(1.5, 0.3, SIZE))
    return confidence, chance.random(SIZE) < (confidence if telling else 0.93)


def audits(confidence, right, checks):
    for seed in range(AUDITS):
        yield [Check(at, confidence[at], right[at], True) for at in spread_sample(SIZE, checks, [seed])]


@pytest.mark.parametrize("size", [1, 2, 7, 100, 129])
def test_a_sample_can_take_in_every_cell_once(size):
    assert sorted(spread_sample(size, 1000, [size])) == list(range(size))


def test_the_start_of_a_sample_is_spread_evenly():
    assert np.bincount(np.array(spread_sample(SIZE, 1000, [1])[:64]) * 4 // SIZE).tolist() == pytest.approx(
        [16] * 4, abs=1
    )


@pytest.mark.parametrize(("telling", "widest"), [(True, 0.9), (False, 1)])
def test_the_interval_holds_the_truth_and_is_narrower_where_confidence_tells(telling, widest):
    confidence, right = population(telling)
    found = [precision_of(checks, Population(SIZE, confidence.mean())) for checks in audits(confidence, right, 100)]
    plain = exact_interval(right.mean(), 100)
    assert np.mean([own.low <= right.mean() <= own.high for own in found]) >= 0.93
    assert np.mean([own.high - own.low for own in found]) <= widest * (plain.high - plain.low)


@pytest.mark.parametrize("telling", [True, False])
def test_a_promised_precision_holds(telling):
    confidence, right = population(telling)
    thresholds = [least_confidence(checks, 0.94) for checks in audits(confidence, right, 400)]
    kept = [right[confidence >= least] for least in thresholds if least is not None]
    assert sum(cells.mean() < 0.94 for cells in kept) <= 0.07 * AUDITS
    assert (sum(map(len, kept)) > 0.5 * SIZE * AUDITS) == telling


def test_a_precision_of_98_takes_149_checks_without_an_error():
    checks = [Check(at, 0.9, True, True) for at in range(149)]
    assert (least_confidence(checks[1:], 0.98), least_confidence(checks, 0.98)) == (None, 0)
    assert 149 <= checks_needed(checks[:20], 0.98, 1000) <= 157
    assert checks_needed([check._replace(is_right=check.rank % 10 > 0) for check in checks], 0.98, 10_000) is None


def test_recall_counts_misread_values_overlooked_cells_and_lacking_rows():
    values = [Check(at, 1, at < 80, at < 90) for at in range(100)]
    empty = [Check(at, 1, at > 1, at <= 1) for at in range(20)]
    whole = Population(1000, 1, empty_cells=500, documents=100)
    found = recall_of(values, empty, [0, 0, 0, 2], whole, row_width=2)
    assert found.mean == pytest.approx(800 / (800 + 100 + 50 + 50))
    assert found.low < found.mean < found.high
    assert recall_of(values, empty, [], whole, row_width=2) is None
