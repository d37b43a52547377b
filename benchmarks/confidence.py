"""Print how well confidence finds the errors of a set that it was not fitted to, and the weights that all sets give.

    python benchmarks/confidence.py DATA SET:N ... [--weights]

The model reads the first N train documents of each set in DATA/breadth. Its replies are kept in the cache.
"""

import argparse
import json
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from measuring import print_head, print_row

import tabwright
from tabwright.confidence.calibration import Calibration, Marked
from tabwright.core.records import record_of
from tabwright.core.settings import load_settings
from tabwright.core.threads import in_parallel
from tabwright.datasets.cells import Labels
from tabwright.datasets.examples import Dataset
from tabwright.datasets.metrics import exact
from tabwright.datasets.reliability import marked_cells, rated_cells, reliability
from tabwright.datasets.summary import scored
from tabwright.runs.document_reader import DocumentReader
from tabwright.runs.runtime import Reporter, Runtime

CELLS_EACH = 200
"""So that each set counts alike in a fit."""
SHARES = ("errors_in_least_certain", "wrong_in_least_certain", "right_when_sure", "calibration_error")


class Cells(NamedTuple):
    marked: list[Marked]
    missing: int


def cells_of(folder: Path, count: int) -> Cells:
    dataset, marked, missing = Dataset(folder), [], 0
    split = dataset.split("train", count)
    labels = Labels(dataset.schema, split)
    with Runtime(load_settings(reuse_replies=True), Reporter()) as runtime, runtime.model().in_use():
        extractor = DocumentReader(runtime, dataset.schema, runtime.pipeline())
        found = in_parallel(lambda example: extractor(runtime.parsers.opened(example.document)).root, split.examples)
    for example, root in zip(split.examples, found, strict=True):
        pair = labels.paired(example.record, root and record_of(root))
        marked += marked_cells(*pair, rated_cells(root) if root else [])
        missing += sum(field.predicted is None for field in scored(*pair, {"exact": exact}).fields)
    return Cells(marked, missing)


def fitted(sets: list[Cells]) -> Calibration:
    """Return a calibration that is fitted to these sets, on the signals that name no field."""
    even = [cells.marked[at * len(cells.marked) // CELLS_EACH] for cells in sets for at in range(CELLS_EACH)]
    general = [({name: value for name, value in signals.items() if "." not in name}, right) for signals, right in even]
    return Calibration(weights={}).refitted(general)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--weights", action="store_true")
    arguments = parser.parse_intermixed_args()
    tabwright.lm(reuse_replies=True)  # One model for all the sets.
    wanted = (entry.split(":") for entry in arguments.sets)
    sets = {name: cells_of(arguments.data / "breadth" / name, int(count)) for name, count in wanted}
    print_head(
        *("Set", "Cells", "Of all errors, in the first fifth", "Of the queue's errors"),
        *("Right at 0.9 or more", "Calibration error"),
    )
    rows = []
    for name, cells in sets.items():
        found = reliability(
            cells.marked, fitted([other for other in sets.values() if other is not cells]), cells.missing
        )
        rows.append([found[share] for share in SHARES])
        print_row(f"`{name}`", found["cells"], *("" if share is None else f"{share:.0%}" for share in rows[-1]))
    print_row("Mean", "", *(f"{mean(s for s in column if s is not None):.0%}" for column in zip(*rows, strict=True)))
    if arguments.weights:
        print(json.dumps(fitted(list(sets.values())).weights, indent=1))


if __name__ == "__main__":
    main()
