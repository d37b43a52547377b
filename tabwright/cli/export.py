"""`tabwright export`"""

from typing import Annotated

from typer import Option

from tabwright import api
from tabwright.cli import output
from tabwright.cli.options import Db, Json, Overwrite, Verbose


def command(
    form: Annotated[
        str, Option("--format", metavar="FORMAT", help="parquet, csv, xlsx, jsonl, or dataset for reviewed documents.")
    ],
    out: Annotated[
        str, Option(metavar="PATH", help="A file or URL; for parquet and csv, a folder of one file per table.")
    ],
    db: Db = None,
    evidence: Annotated[bool, Option("--evidence", help="Add the tables _cells and _documents.")] = False,
    min_confidence: Annotated[float | None, Option(help="Leave less certain cells empty; from 0 to 1.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write the tables as Parquet, CSV, XLSX or JSONL."""
    files = api.export(db, format=form, out=out, evidence=evidence, min_confidence=min_confidence, overwrite=overwrite)
    stale = api.status(db)["stale"]
    output.print_warnings(output.errors, {"stale": stale})
    if as_json:
        output.print_json({"files": files} | ({"stale": stale} if stale else {}))
        return
    for file in files:
        output.say(output.results, f"Wrote {file}")
