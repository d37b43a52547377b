"""The tables and rows that a copy should hold, read from the open database."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pyarrow

from tabwright.core.duck import Connection, quoted
from tabwright.core.schema import Schema
from tabwright.store.beside import columns_beside, with_columns
from tabwright.store.reader import PAGE, current, current_cells

_DOCUMENTS = """(SELECT id, source, status, error, CASE WHEN stale THEN '' ELSE text END AS text,
                        kind, parent, first_page, last_page, duplicate_of FROM _documents)"""
_LISTS_AS_JSON = "to_json(box)::VARCHAR AS box, to_json(more_spans)::VARCHAR AS more_spans"
_EVIDENCE_KEYS = {"_cells": ("document", "table_name", "row_index", "column_name"), "_documents": ("id",)}


def key_of(table: str) -> tuple[str, ...]:
    """Name the columns that tell the rows of a copied table apart. The first holds the document's id."""
    return _EVIDENCE_KEYS.get(table, ("_document", "_row"))


@dataclass(frozen=True)
class OutgoingTable:
    """A table that is to be copied."""

    rows: str
    """Its rows, as a FROM clause."""
    renamed_from: str | None = None
    earlier_columns: Mapping[str, str] = field(default_factory=dict)
    """The earlier name of each column that the schema marks as renamed."""


@dataclass(frozen=True)
class Snapshot:
    """What is to be copied, while the database is held open."""

    connection: Connection
    tables: dict[str, OutgoingTable]

    @property
    def origin(self) -> str:
        """A text that tells this database from any other."""
        return str(self.connection.execute("SELECT min(started) FROM _runs").fetchall()[0][0])

    def versions(self) -> dict[str, str]:
        """Give each document's id with a digest of all its rows."""
        parts = (
            f"SELECT {key_of(name)[0]} AS id, md5_number({at} || to_json(_row_values)) AS part "
            f"FROM {table.rows} _row_values"
            for at, (name, table) in enumerate(self.tables.items())
        )
        query = f"SELECT id, bit_xor(part)::VARCHAR FROM ({' UNION ALL '.join(parts)}) GROUP BY id"
        return dict(self.connection.execute(query).fetchall())

    def layout(self, table: str) -> pyarrow.Schema:
        """Give the names and types of a table's columns."""
        return self.rows(table, []).schema

    def rows(self, table: str, ids: Collection[str]) -> pyarrow.RecordBatchReader:
        """Read a table's rows of these documents, one document after another."""
        query = f"FROM {self.rows_in_sql(table, ids)} ORDER BY {', '.join(map(quoted, key_of(table)))}"
        return self.connection.sql(query).to_arrow_reader(PAGE)

    def rows_in_sql(self, table: str, ids: Collection[str]) -> str:
        """Make a FROM clause for a table's rows of these documents. It holds until the next one is made."""
        self.connection.register("_outgoing", pyarrow.table({"id": pyarrow.array(ids, "string")}))
        return f"(FROM {self.tables[table].rows} WHERE {key_of(table)[0]} IN (FROM _outgoing))"


def snapshot_of(connection: Connection, schema: Schema, evidence: bool, made_by: bool) -> Snapshot:
    """Gather the user's tables and, with `evidence`, `_cells` and `_documents`."""
    tables = {
        table.stored_name: OutgoingTable(
            with_columns(current(connection, table), columns_beside(connection, table, made_by)),
            table.renamed_from,
            {column.stored_name: column.renamed_from for column in table.columns if column.renamed_from},
        )
        for table in schema.tables
    }
    if evidence:
        cells = f"(SELECT * REPLACE ({_LISTS_AS_JSON}) FROM {current_cells(connection)})"
        tables |= {"_cells": OutgoingTable(cells), "_documents": OutgoingTable(_DOCUMENTS)}
    return Snapshot(connection, tables)


def counts(versions: Collection[str], stored: Collection[str], changed: set[str]) -> dict[str, int]:
    """Count what an export did, from the database's documents, the copy's earlier ones, and those that differed."""
    written = len(changed.intersection(versions))
    return {"written": written, "removed": len(set(stored).difference(versions)), "unchanged": len(versions) - written}
