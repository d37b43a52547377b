"""Compare the memory's index with exact search at 100,000 entries.

    python benchmarks/retrieval.py DATA [--work DIR]

The entries are distinct runs of four words from the train texts of `e2e` and `rotowire` in DATA, and the queries such
runs from their test texts.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np

from tabwright.core.settings import Settings
from tabwright.datasets.examples import Dataset
from tabwright.llm.embedder import embed
from tabwright.memory.index import Index

ENTRIES, QUERIES, WORDS, TOP = 100_000, 500, 4, 5


def vectors(data: Path, split: str, count: int, work: Path) -> np.ndarray:
    saved = work / f"vectors-{split}.npy"
    if not saved.exists():
        texts = [
            e.document.text.lower().split()
            for n in ("e2e", "rotowire")
            for e in Dataset(data / n).split(split).examples
        ]
        runs = sorted({" ".join(words[at : at + WORDS]) for words in texts for at in range(len(words) - WORDS)})
        np.save(saved, embed(Settings().embedder, random.Random(0).sample(runs, count)))
    return np.load(saved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/benchmarks"))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    entries = vectors(arguments.data, "train", ENTRIES, arguments.work)
    queries = vectors(arguments.data, "test", QUERIES, arguments.work)
    index = Index(entries, arguments.work / "retrieval.hnsw")

    began = time.perf_counter()
    found = [{at for at, _ in index.nearest(query, TOP)} for query in queries]
    middle = time.perf_counter()
    exact = [set(np.argpartition(entries @ query, -TOP)[-TOP:].tolist()) for query in queries]
    ratio = (time.perf_counter() - middle) / (middle - began)
    recall = np.mean([len(mine & true) / TOP for mine, true in zip(found, exact, strict=True)])
    print(f"recall@{TOP} {recall:.3f} at {ENTRIES:,} entries; {ratio:.1f} times as fast as exact search")


if __name__ == "__main__":
    main()
