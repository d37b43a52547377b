"""Fill each column that gives one name for one thing, from the column that quotes it."""

from pathlib import Path

import pyarrow

from tabwright.core.duck import Connection, quoted
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.schema import Column, Schema, Table
from tabwright.extractors.names import NameMatch, matched
from tabwright.readers.data import grids

_OF_COLUMN = "table_name = $table AND column_name = $column"
_DECIDED = f"""EXISTS (FROM _cells WHERE {_OF_COLUMN} AND producer = 'person'
                       AND (document, row_index) = (own._document, own._row))"""
MOST_CONFIDENCE = 0.9999


def canonical_columns(schema: Schema) -> list[tuple[Table, Column]]:
    """Return each column that gives one name for one thing, with its table."""
    return [(table, column) for table in schema.tables for column in table.columns if column.canonical_of]


def listed_names(column: Column) -> list[str]:
    """Return the user's names: those in the schema, or the first column of a CSV or XLSX file below its heading."""
    if not isinstance(column.names, str):
        return list(column.names)
    path = Path(column.names).expanduser()
    try:
        if path.suffix.lower() == ".xlsx":
            rows = next((list(rows) for _, rows in grids.sheets(path, lambda note: None)), [])
        else:
            rows = list(grids.csv_rows(path, grids.delimiter_of(path)))
    except (OSError, DocumentError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"The names for {column.canonical_of!r} in {path} cannot be read: {cause}.") from None
    if not (names := grids.first_column(rows)):
        raise UsageError(f"{path} has no names for {column.canonical_of!r} below its heading.")
    return names


def resolve_names(connection: Connection, schema: Schema) -> None:
    """Give every quoted name its one name anew. A person's decision on one cell holds for every cell with that name."""
    for table, column in canonical_columns(schema):
        source = table.column(str(column.canonical_of))
        rows, spelling, name = quoted(table.stored_name), quoted(source.stored_name), quoted(column.stored_name)
        place = {"table": table.stored_name, "column": column.stored_name}
        query = f"SELECT {spelling}, count(*) FROM {rows} WHERE {spelling} IS NOT NULL GROUP BY 1"
        counts = dict(connection.execute(query).fetchall())
        query = f"""SELECT {spelling}, mode({name}) FROM {rows} own WHERE {_DECIDED} AND {spelling} IS NOT NULL
                    GROUP BY 1 ORDER BY 1"""
        decided = dict(connection.execute(query, place).fetchall())
        pairs = connection.execute(f"SELECT DISTINCT {spelling}, {name} FROM {rows}").fetchall()
        in_use = {given for spelled, given in pairs if given and spelled not in decided}
        _store(connection, table, source, column, matched(counts, listed_names(column), in_use, decided))


def _store(connection: Connection, table: Table, source: Column, column: Column, found: dict[str, NameMatch]) -> None:
    """Write the names and their evidence. A proposal is a withheld cell, which puts it in the review queue."""
    names, sureness, rivals = zip(*found.values(), strict=True) if found else ((), (), ())
    texts = {"quoted": list(found), "name": names, "rival": rivals}
    arrays = {key: pyarrow.array(values, "string") for key, values in texts.items()}
    connection.register("_incoming", pyarrow.table(arrays | {"sureness": pyarrow.array(sureness, "double")}))
    place = {"table": table.stored_name, "column": column.stored_name}
    connection.execute(
        f"""UPDATE {quoted(table.stored_name)} own SET {quoted(column.stored_name)} =
            (SELECT found.name FROM _incoming found WHERE found.quoted = own.{quoted(source.stored_name)})
            WHERE NOT {_DECIDED}""",
        place,
    )
    connection.execute(f"DELETE FROM _cells WHERE {_OF_COLUMN} AND producer != 'person'", place)
    connection.execute(
        f"""INSERT INTO _cells BY NAME
            SELECT document, table_name, row_index, $column AS column_name, raw, span_start, span_end, page, box,
                   more_spans, if(is_rival, rival, name) AS value, if(is_rival, 'unsupported', 'derived') AS support,
                   'rule' AS producer, 'names' AS tool, if(sureness = 1, 'exact', 'fuzzy') AS method,
                   if(is_rival AND name IS NOT NULL, NULL, least(sureness, {MOST_CONFIDENCE})) AS confidence,
                   false AS calibrated, if(is_rival, 'conflict', NULL) AS fault, 'it may be ' || rival AS reason
            FROM _cells quote JOIN _incoming ON value = quoted, (VALUES (false), (true)) roles(is_rival)
            WHERE table_name = $table AND column_name = $source AND support != 'unsupported'
            AND if(is_rival, rival, name) IS NOT NULL
            AND NOT EXISTS (FROM _cells WHERE {_OF_COLUMN}
                            AND (document, row_index) = (quote.document, quote.row_index))""",
        place | {"source": source.stored_name},
    )
    connection.unregister("_incoming")
