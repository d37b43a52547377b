"""The command `tabwright export`, which writes the tables to files or to a copy."""

from typing import Annotated, Any

from typer import Option

from tabwright import api
from tabwright.cli import output
from tabwright.cli.options import Db, Json, Overwrite, Verbose
from tabwright.review import audit_lines


def command(
    form: Annotated[
        str | None,
        Option("--format", metavar="FORMAT", help="parquet, csv, xlsx, jsonl, or dataset for reviewed documents."),
    ] = None,
    out: Annotated[
        str | None, Option(metavar="PATH", help="A file or URL; for parquet and csv, a folder of one file per table.")
    ] = None,
    to: Annotated[
        str | None,
        Option(metavar="URL", help="Bring a copy up to date: postgresql://, NAME.sqlite, or a folder for Parquet."),
    ] = None,
    db: Db = None,
    evidence: Annotated[bool, Option("--evidence", help="Add the tables _cells and _documents.")] = False,
    min_confidence: Annotated[float | None, Option(help="Leave less certain cells empty; from 0 to 1.")] = None,
    precision: Annotated[
        float | None, Option(help="Keep the most cells for which the audit shows this precision, such as 0.98.")
    ] = None,
    made_by: Annotated[bool, Option("--made-by", help="Add the model and the program of each row.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write the tables as Parquet, CSV, XLSX or JSONL."""
    files = api.export(
        db,
        format=form,
        out=out,
        evidence=evidence,
        min_confidence=min_confidence,
        overwrite=overwrite,
        to=to,
        made_by=made_by,
        precision=precision,
    )
    promise = _promised(db, precision) if precision else {}
    stale = api.status(db)["stale"]
    output.print_warnings(output.errors, {"stale": stale})
    if as_json:
        output.print_json((files if to else {"files": files}) | ({"stale": stale} if stale else {}) | promise)
        return
    if promise:
        output.say(output.results, audit_lines.promise(promise))
    if to:
        counts = ", ".join(f"{files[name]:,} {name}" for name in ("written", "removed", "unchanged"))
        output.say(output.results, f"{files['to']} is up to date. Documents: {counts}")
    for file in () if to else files:
        output.say(output.results, f"Wrote {file}")


def _promised(db: Db, precision: float) -> dict[str, Any]:
    """Return how many of the values an export with this precision has."""
    from tabwright.core.settings import load_settings
    from tabwright.store.audit_findings import promise_of, values_kept
    from tabwright.store.database import reading
    from tabwright.store.meta import stored_schema

    with reading(load_settings(db=db).db) as connection:
        schema = stored_schema(connection)
        assert schema
        kept, values = values_kept(connection, promise_of(connection, schema, precision))
    return {"precision": precision, "kept": kept, "values": values}
