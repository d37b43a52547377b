"""Print what a program learned from a few hundred labels scores, and its speed, beside the model with the same labels.

    python benchmarks/tagger.py DATA SET ... [--work DIR]

A SET is in DATA/breadth. The model recalls its nearest examples from the memory. An interrupted run goes on.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

from measuring import exact, once, print_head, print_row

import tabwright
from tabwright.datasets.examples import Dataset

ANY_PRECISION = 0.001


def scored(folder: Path, **settings: Any) -> dict[str, Any]:
    dataset, began = Dataset(folder), time.monotonic()
    test = dataset.split("test").examples
    texts = [example.document.text for example in test]
    result = tabwright.extract(texts=texts, schema=folder / "schema.json", db=":memory:", audit=0, **settings)
    seconds = time.monotonic() - began
    return {"f1": exact(dataset, test, result.records()) / 100, "seconds": seconds, "calls": result.model_calls}


def measure(folder: Path, work: Path) -> None:
    program, home = work / "program", work / "home"
    learning = once(work / "learn.json", partial(tabwright.learn, folder, out=program, against_model=True))
    once(work / "memory.json", partial(tabwright.memory_add, folder, home=home))
    runs = {
        "the model": {"home": home},
        "the learned program, then the model": {"home": home, "program": program},
        "the same, at any precision": {"memory": False, "program": program, "target_precision": ANY_PRECISION},
    }
    found = {name: once(work / f"{name}.json", partial(scored, folder, **options)) for name, options in runs.items()}
    for name, run in found.items():
        speed = found["the model"]["seconds"] / run["seconds"]
        print_row(f"`{folder.name}`", learning["examples"], name, f"{run['f1']:.2f}", run["calls"], f"{speed:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--work", type=Path, default=Path("evals/tagger"))
    arguments = parser.parse_intermixed_args()
    tabwright.lm()  # One model for all the runs.
    print_head("Set", "Labels", "Read by", "F1", "Model calls", "Times the model's speed")
    for name in arguments.sets:
        measure(arguments.data / "breadth" / name, arguments.work / name)


if __name__ == "__main__":
    main()
