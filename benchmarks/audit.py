"""Print how often an audit's intervals hold the truth, their width, and how often `--precision` keeps its promise.

    python benchmarks/audit.py DATA [SET[:N] ...] [--model NAME] [--split NAME] [--work DIR]

Each set is extracted once. Its stored cells are then audited 1,000 times with other seeds, and the labels answer each
check. An audit of 100 checks has 75 values, 20 empty cells and 5 documents, or more values where a kind is lacking.
The plain sample has as many values, and Clopper and Pearson's interval with the same allowance for a small pile.
The promise is tried with 100 values, for precisions from just above the set's own to 0.1 above it; the worst is shown.
"""

import argparse
from itertools import cycle, islice
from pathlib import Path
from statistics import mean

import numpy as np
from measuring import print_head, print_row
from stored_cells import SETS, Run, run_of

from tabwright.confidence.calibration import Calibration
from tabwright.confidence.estimates import Check, Population, exact_interval, precision_of, recall_of, spread_sample
from tabwright.confidence.promise import least_confidence
from tabwright.store.audits import DOCUMENT, EMPTY, TURNS, VALUE

AUDITS, CHECKS, VALUES_FOR_PROMISE = 1000, 100, 100
ABOVE = (0.005, 0.02, 0.05, 0.1)


def ranked(run: Run, is_empty: bool) -> list[Check]:
    """Return the values or the empty cells in the order over which an audit spreads its sample."""
    cells = [cell for cell in run.cells if (cell.value is None) == is_empty]
    calibration = Calibration()
    rated = [(cell.field, calibration.confidence(cell.signals) if cell.signals else 1, cell) for cell in cells]
    rated.sort(key=lambda entry: entry[:2])
    return [Check(rank, chance, cell.is_right, cell.is_stated) for rank, (_, chance, cell) in enumerate(rated)]


def drawn(population: list, count: int, seed: list[int]) -> list:
    return [population[rank] for rank in spread_sample(len(population), count, seed)]


def intervals(run: Run) -> list[str]:
    values, empty = ranked(run, is_empty=False), ranked(run, is_empty=True)
    documents = list(run.lacking.values()) if run.row_width else []
    whole = Population(len(values), mean(check.confidence for check in values), len(empty), len(documents))
    right = sum(check.is_right for check in values)
    precision = right / len(values)
    recall = right / (sum(check.is_stated for check in values + empty) + sum(documents))
    present = {VALUE: values, EMPTY: empty, DOCUMENT: documents}
    turns = list(islice(cycle(kind for kind in TURNS if present[kind]), CHECKS))
    precisions, recalls, plain = [], [], []
    for seed in range(AUDITS):
        checks = [drawn(own, turns.count(kind), [seed, at]) for at, (kind, own) in enumerate(present.items())]
        precisions.append(precision_of(checks[0], whole))
        recalls.append(recall_of(*checks, whole, run.row_width))
        size = len(checks[0])
        sample = np.random.default_rng(seed).choice([check.is_right for check in values], size, replace=False)
        plain.append(exact_interval(sample.mean(), size / (1 - size / len(values))))
    return [
        f"{len(values):,}",
        f"{precision:.2f}",
        f"{mean(own.low <= precision <= own.high for own in precisions):.1%}",
        *(f"{mean(own.high - own.low for own in found):.3f}" for found in (precisions, plain)),
        f"{mean(own.low <= recall <= own.high for own in recalls):.1%}",
    ]


def promises(run: Run) -> list[str]:
    """Return how often the worst promise is kept, and the share of values that 0.05 more precision leaves."""
    values = ranked(run, is_empty=False)
    confidence, right = np.array([(check.confidence, check.is_right) for check in values]).T
    samples = [drawn(values, VALUES_FOR_PROMISE, [seed]) for seed in range(AUDITS)]
    held, shares = [], {}
    for more in ABOVE:
        target = right.mean() + more
        thresholds = (least_confidence(checks, target) for checks in samples)
        kept = [right[confidence >= least] for least in thresholds if least is not None]
        held.append(1 - sum(cells.mean() < target for cells in kept) / AUDITS)
        shares[more] = sum(map(len, kept)) / AUDITS / len(values)
    return [f"{min(held):.1%}", f"{shares[0.05]:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=[f"{name}:{size}" for name, size in SETS.items()])
    parser.add_argument("--model")
    parser.add_argument("--split", default="test")
    parser.add_argument("--work", type=Path, default=Path("evals/cells"))
    arguments = parser.parse_intermixed_args()
    print_head(
        *("Set", "Values", "Precision", "Interval holds it", "Width", "A plain sample's", "Recall's holds it"),
        *("Promise kept", "Values kept at 0.05 more"),
    )
    for wanted in arguments.sets:
        run = run_of(arguments.data, wanted, arguments.split, arguments.work, arguments.model)
        print_row(f"`{wanted.partition(':')[0]}`", *intervals(run), *promises(run))


if __name__ == "__main__":
    main()
