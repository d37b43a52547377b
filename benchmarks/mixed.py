"""Print how many documents of a shuffled mix reach their schema, and how well twenty joined PDFs are split.

python benchmarks/mixed.py DATA [routing] [splitting] [--split train]
"""

import argparse
import random
import tempfile
from itertools import accumulate
from pathlib import Path

import pypdfium2 as pdfium
from measuring import exact, print_head, print_row

import tabwright
from tabwright.core.settings import load_settings
from tabwright.datasets.examples import Dataset
from tabwright.readers.sources import read_file
from tabwright.runs.mixed import Splitter
from tabwright.runs.runtime import Reporter, Runtime

SETS, OTHER, EACH = ("bookings", "drug_events", "hotel_reviews_es", "product_offers", "recipes"), "seminars", 10
PDFS = {"zugferd": 6, "invoice2data": 3, "material_certificates": 5, "deepform": 3, "breadth/ndas": 3}
MOST_PAGES = 4
SETTINGS = {"reuse_replies": True, "memory": False, "learn": False}


def routing(data: Path, split: str) -> None:
    datasets = {name: Dataset(data / "breadth" / name) for name in (*SETS, OTHER)}
    examples = {name: dataset.split(split, EACH).examples for name, dataset in datasets.items()}
    rows = [
        {"id": example.document.id, "text": example.document.text} for of_set in examples.values() for example in of_set
    ]
    random.Random(0).shuffle(rows)
    result = tabwright.extract(rows, schema=[datasets[name].schema.source for name in SETS], db=":memory:", **SETTINGS)
    kinds = result.to_arrow("_documents").select(["id", "kind"]).to_pydict()
    kind_of, records = dict(zip(*kinds.values(), strict=True)), dict(zip(kinds["id"], result.records(), strict=True))
    print_head("Set", "At the right schema", "F1 in the mix", "F1 alone")
    for name, of_set in examples.items():
        schema = datasets[name].schema.source
        right = sum(kind_of[example.document.id] == (schema["title"] if name in SETS else "") for example in of_set)
        if name == OTHER:
            print_row(f"`{name}`, for which there is none", f"{right} of {len(of_set)}", "", "")
            continue
        alone = tabwright.extract(
            texts=[example.document.text for example in of_set], schema=schema, db=":memory:", **SETTINGS
        )
        sides = ([records[example.document.id] for example in of_set], alone.records())
        print_row(
            f"`{name}`",
            f"{right} of {len(of_set)}",
            *(f"{exact(datasets[name], of_set, side) / 100:.2f}" for side in sides),
        )


def splitting(data: Path, split: str) -> None:
    parts = []
    for name, count in PDFS.items():
        opened = (pdfium.PdfDocument(example.document.file) for example in Dataset(data / name).split(split).examples)
        parts += [pdf for pdf in opened if len(pdf) <= MOST_PAGES][:count]
    random.Random(0).shuffle(parts)
    joined = pdfium.PdfDocument.new()
    for part in parts:
        joined.import_pages(part)
    with tempfile.TemporaryDirectory() as folder, Runtime(load_settings(**SETTINGS), Reporter()) as runtime:
        joined.save(file := Path(folder, "joined.pdf"))
        found = {
            document.pages[0] - 1
            for document in Splitter(runtime, {}, True)(iter([read_file(file, file.name)]))
            if document.pages
        } - {0}
    true = set(accumulate(map(len, parts[:-1])))
    print_head("PDFs", "Pages", "True borders found", "Borders that are none")
    print_row(len(parts), len(joined), f"{len(found & true)} of {len(true)}", len(found - true))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["routing", "splitting"])
    parser.add_argument("--split", default="test")
    arguments = parser.parse_intermixed_args()
    tabwright.lm(**SETTINGS)  # One model for all the runs.
    for name in arguments.parts:
        {"routing": routing, "splitting": splitting}[name](arguments.data, arguments.split)
