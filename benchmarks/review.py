"""Print what a review teaches, and how fast its page is. Finished rows are kept.

python benchmarks/review.py DATA [--work DIR] [--runs RUN ...]
"""

import argparse
import json
import shutil
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
from measuring import TABWRIGHT, once, print_head, print_row, write_lines

import tabwright
from tabwright.core.json_schema import parse_schema
from tabwright.core.records import as_text, value_at, value_of
from tabwright.core.settings import load_settings
from tabwright.datasets.examples import Dataset
from tabwright.review.decisions import Decision
from tabwright.review.places import Place
from tabwright.review.service import ReviewService
from tabwright.store import adopting, database

SETS, TEST, REVIEWED = ("sroie", "e2e"), 50, 20
SIZES, LOADS = (1000, 1_000_000), 9


def evaluated(data: Path, work: Path, dataset: str, run: str, **options: Any) -> dict[str, Any]:
    settings = {"limit": TEST, "out": work / "evals", "reuse_replies": True, "home": work / "no-memory"} | options
    return once(work / f"{dataset}-{run}.json", partial(tabwright.eval, data / dataset, **settings))


def reviewed(dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Extract the first train documents, and type in their labels wherever a cell differs."""
    shutil.rmtree(folder, ignore_errors=True)
    examples, [table] = dataset.split("train", REVIEWED).examples, dataset.schema.tables
    texts = [{"id": e.document.id, "text": e.document.text} for e in examples if not e.document.file]
    sources = [write_lines(folder / "texts.jsonl", texts)] if texts else [e.document.file for e in examples]
    paths = {"db": folder / "review.duckdb", "home": folder / "home"}
    tabwright.extract(sources, schema=dataset.schema.source, reuse_replies=True, **paths)
    decisions = 0
    with closing(ReviewService(load_settings(**paths))) as service:
        for example in examples:
            name = str(example.document.file.resolve()) if example.document.file else example.document.id
            label = example.record if table.single else value_at(example.record, table.path)[0]
            for column in table.columns:
                place, right = Place(name, table.stored_name, 0, column.stored_name), value_of(label, column)
                seen, typed = service.details(place)["value"], as_text(right) or ""
                if seen or typed:
                    service.decide(Decision(**vars(place), action="correct", value=typed, seen=seen))
                    decisions += 1
    tabwright.export(paths["db"], format="dataset", out=folder / "dataset")
    tabwright.memory_add(folder / "dataset", home=paths["home"])
    return {"decisions": decisions, **tabwright.learn(folder / "dataset", out=folder / "program")}


def teaching(data: Path, work: Path) -> None:
    print_head("Set", "Decisions", "Through", "Exact F1 before", "After", "Change")
    for name in SETS:
        folder = work / f"{name}-review"
        before = evaluated(data, work, name, "uncalibrated")
        review = once(work / f"{name}-review.json", partial(reviewed, Dataset(data / name), folder))
        ways = {"memory": {"home": folder / "home"}} | (
            {"learn": {"program": folder / "program"}} if review["extractors"] else {}
        )
        for way, options in ways.items():
            after = evaluated(data, work, name, way, compare=before["run"], **options)
            gain = (100 * after["comparison"]["difference"][part] for part in ("mean", "low", "high"))
            scores = (f"{100 * run['f1']:.1f}" for run in (before, after))
            print_row(name, review["decisions"], way, *scores, "{:+.1f} ({:.1f} to {:.1f})".format(*gain))


def invented(db: Path, rows: int) -> None:
    """Write a database with one row and three cells for each document, under ids in no order."""
    db.unlink(missing_ok=True)
    schema = parse_schema({"type": "object", "properties": {name: {"type": "string"} for name in "abc"}})
    with database.writing(db) as connection:
        adopting.adopt_schema(connection, schema, None, db)
    with duckdb.connect(db) as connection:
        connection.execute(
            f"""INSERT INTO _documents (id, source, status, text, digest, run)
                SELECT md5(n::VARCHAR)[:12], 'notes', 'done', 'Parcel ' || n, '', 1
                FROM range({rows:d}) numbers(n);
                INSERT INTO record SELECT text, text, text, id, 0 FROM _documents;
                INSERT INTO _cells BY NAME
                SELECT id AS document, 'record' AS table_name, 0 AS row_index, unnest(['a', 'b', 'c']) AS column_name,
                       text AS value, 0 AS span_start, 6 AS span_end, 'quoted' AS support, 'rule' AS producer,
                       hash(id) % 1000 / 1000 AS confidence FROM _documents"""
        )


def paging(work: Path) -> dict[str, Any]:
    """Time paging in Chromium, from the key until the page is drawn with the source of its first cell."""
    from playwright.sync_api import sync_playwright

    times: dict[str, list[float]] = {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def timed(action: Any) -> float:
            began = time.monotonic()
            action()
            page.wait_for_function("() => document.body.ariaBusy == 'false'")
            seconds = time.monotonic() - began
            if not page.locator("#passage").count():
                raise SystemExit(f"The page shows no source: {page.locator('#message').inner_text()}")
            return seconds

        for rows in SIZES:
            invented(work / "pages.duckdb", rows)
            command = [*TABWRIGHT, "review", "--db", work / "pages.duckdb", "--json"]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
                try:
                    url, press = json.loads(server.stdout.readline())["url"], page.keyboard.press
                    for name, action in (
                        ("Opening, at the queue", partial(page.goto, url)),
                        ("Next page of the table", partial(press, "PageDown")),
                        ("Sorting the table", partial(press, "Alt+ArrowDown")),
                    ):
                        times.setdefault(name, []).append(median(timed(action) for _ in range(LOADS)))
                        if name.startswith("Opening"):
                            timed(partial(press, "Control+ArrowLeft"))
                finally:
                    server.terminate()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choices = ["teaching", "paging"]
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("evals/review"))
    parser.add_argument("--runs", nargs="+", choices=choices, default=choices)
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work.absolute()
    work.mkdir(parents=True, exist_ok=True)

    if "teaching" in arguments.runs:
        teaching(data, work)
    if "paging" in arguments.runs:
        print_head("Milliseconds", *(f"{rows:,} rows" for rows in SIZES), "Ratio")
        for name, (small, large) in once(work / "paging.json", partial(paging, work)).items():
            print_row(name, f"{1000 * small:.0f}", f"{1000 * large:.0f}", f"{large / small:.1f}")


if __name__ == "__main__":
    main()
