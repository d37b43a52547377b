"""What the database knows of the files that its documents came from, and whole documents copied or removed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow

from tabwright.core.duck import Connection, quoted, table_names
from tabwright.core.schema import Schema
from tabwright.store.writer import delete_documents, insert, owner_columns


class Finished(NamedTuple):
    stamp: str
    documents: int


def finished_sources(connection: Connection, recipe: str) -> dict[str, Finished]:
    """Those of which every document is still there, and done by this recipe."""
    if "_sources" not in table_names(connection):
        return {}
    query = """SELECT source, stamp, documents FROM _sources JOIN
               (SELECT source, count(*) AS documents FROM _documents
                GROUP BY source HAVING bool_and(recipe IS NOT DISTINCT FROM ?))
               USING (source, documents)"""
    return {source: Finished(*rest) for source, *rest in connection.execute(query, [recipe]).fetchall()}


def save_sources(connection: Connection, sources: Iterable[tuple[str, str | None, int]]) -> None:
    records = [{"source": source, "stamp": stamp, "documents": count} for source, stamp, count in sources]
    connection.register("_read", pyarrow.table({"source": pyarrow.array([r["source"] for r in records], "string")}))
    connection.execute(
        "DELETE FROM _sources WHERE source IN (FROM _read) OR source NOT IN (SELECT source FROM _documents)"
    )
    insert(connection, "_sources", [record for record in records if record["stamp"]])


def move_documents(connection: Connection, sources: Mapping[str, str]) -> None:
    if sources:
        connection.register("_moved", pyarrow.table({"id": list(sources), "source": list(sources.values())}))
        connection.execute("UPDATE _documents SET source = _moved.source FROM _moved WHERE _documents.id = _moved.id")


def copy_documents(
    connection: Connection, schema: Schema, twins: Sequence[tuple[str, str, str]], run: int
) -> dict[str, str]:
    """Each twin is an id, its source, and the id of a document with the same content. Returns each copy's status."""
    if not twins:
        return {}
    connection.register(
        "_twins", pyarrow.table(list(map(list, zip(*twins, strict=True))), names=["_id", "_source", "_of"])
    )
    # A failed twin leaves the earlier rows, like any failure.
    connection.execute(
        """CREATE TEMP TABLE _pairs AS FROM _twins WHERE _of IN (SELECT id FROM _documents WHERE status != 'failed')"""
    )
    owners = owner_columns(schema)
    for at, (table, column) in enumerate(owners.items()):
        changes = f"_id AS {column}" + (f", _source AS source, {run:d} AS run" if table == "_documents" else "")
        joined = f"{quoted(table)} own JOIN _pairs ON own.{column} = _of"
        connection.execute(
            f"CREATE TEMP TABLE _copy_{at} AS SELECT own.* REPLACE ({changes}) FROM {joined} ORDER BY _id, own.rowid"
        )
    delete_documents(connection, schema, [name for (name,) in connection.execute("SELECT _id FROM _pairs").fetchall()])
    for at, table in enumerate(owners):
        connection.execute(f"INSERT INTO {quoted(table)} FROM _copy_{at}")
    return dict(connection.execute("SELECT id, status FROM _copy_0").fetchall())
