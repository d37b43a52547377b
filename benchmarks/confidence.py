"""Print how well confidence finds the errors of a set that it was not fitted to, and the weights that all sets give.

    python benchmarks/confidence.py DATA [--split NAME] [--model NAME] [--work DIR] [--weights]

Each set's documents of the split are rated with weights that were fitted to the other sets' train documents.
A model with no log probabilities is stood in for by the same cells without the signals that come from those.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

import numpy as np
from measuring import print_head, print_row
from stored_cells import SETS, Run, run_of

from tabwright.confidence.calibration import EMPTY, NO_PROBABILITY, NOT_DOUBTED, Calibration, Marked
from tabwright.datasets.reliability import LEAST_CERTAIN, SURE
from tabwright.store.collection_signals import USUALLY_FILLED

CELLS_EACH = 300
"""So that each set counts alike in a fit."""
FROM_PROBABILITIES = ("model unsure", "model unsure that it is stated", "empty unsure")


def queue_of(run: Run, has_probabilities: bool) -> list[Marked]:
    """Return the cells in a run's queue, with the signals that name no field."""
    queue = []
    for cell in (cell for cell in (*run.cells, *run.missing_rows) if cell.signals):
        signals = {name: value for name, value in cell.signals.items() if "." not in name}
        if not has_probabilities:
            signals = {name: value for name, value in signals.items() if name not in FROM_PROBABILITIES}
            if EMPTY not in signals:
                signals[NO_PROBABILITY] = 1
            elif "empty after a refusal" in signals:
                signals["empty unsure"] = 1
            elif "words uncited" in signals or signals.get("usually filled", 0) >= USUALLY_FILLED:
                signals[NOT_DOUBTED] = 1
            else:
                continue
        queue.append((signals, cell.is_right))
    return queue


def fitted(runs: list[Run]) -> Calibration:
    """Return the default calibration as these runs would make it."""
    queues = [queue_of(run, has_probabilities) for run in runs for has_probabilities in (True, False)]
    even = [queue[at * len(queue) // CELLS_EACH] for queue in queues for at in range(CELLS_EACH)]
    return Calibration(weights=Calibration(weights={}).refitted(even).weights)


def measures(run: Run, queue: list[Marked], calibration: Calibration) -> tuple[float, float, str]:
    """Return the errors in the first fifth and in a random one, as shares of a perfect order's, and the sure values."""
    confidence = np.array([calibration.confidence(signals) for signals, _ in queue])
    right = np.array([is_right for _, is_right in queue])
    fifth = round(LEAST_CERTAIN * len(queue))
    perfect = min(fifth, sum(not cell.is_right for cell in run.cells) + sum(run.lacking.values()))
    found = np.sum(~right[np.argsort(confidence, kind="stable")[:fifth]])
    sure = right[(confidence >= SURE) & [EMPTY not in signals for signals, _ in queue]]
    return found / perfect, (1 - right.mean()) * fifth / perfect, f"{sure.sum()} of {len(sure)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model")
    parser.add_argument("--work", type=Path, default=Path("evals/cells"))
    parser.add_argument("--weights", action="store_true")
    arguments = parser.parse_args()
    train, scored = (
        {
            name: run_of(arguments.data, f"{name}:{size}", split, arguments.work, arguments.model)
            for name, size in SETS.items()
        }
        for split in ("train", arguments.split)
    )
    print_head(
        *("Set", "Documents", "In the queue", "First fifth", "By chance", "Right at 0.9 or more"),
        *("First fifth, no probabilities", "Right at 0.9 or more"),
    )
    shares = []
    for name, run in scored.items():
        calibration = fitted([other for own, other in train.items() if own != name])
        (found, by_chance, sure), (found_without, _, sure_without) = (
            measures(run, queue_of(run, has_probabilities), calibration) for has_probabilities in (True, False)
        )
        shares.append((found, by_chance, found_without))
        sizes = len(run.lacking), len(queue_of(run, has_probabilities=True))
        print_row(f"`{name}`", *sizes, f"{found:.0%}", f"{by_chance:.0%}", sure, f"{found_without:.0%}", sure_without)
    means = [f"{mean(column):.0%}" for column in zip(*shares, strict=True)]
    print_row("Mean", "", "", *means[:2], "", means[2], "")
    if arguments.weights:
        print(json.dumps(fitted(list(train.values())).weights, indent=1))


if __name__ == "__main__":
    main()
