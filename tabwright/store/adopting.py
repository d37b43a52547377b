"""Make a database's tables those of a schema."""

from dataclasses import asdict
from pathlib import Path

from tabwright.core.duck import Connection, as_dicts, quoted, table_names
from tabwright.core.errors import UsageError
from tabwright.core.schema import MONEY_DECIMALS, MONEY_DIGITS, Kind, Schema
from tabwright.store.altering import Alteration
from tabwright.store.meta import set_meta, stored_schema
from tabwright.store.replay import replay
from tabwright.store.writer import insert

SQL_TYPES: dict[Kind, str] = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "number": "DOUBLE",
    "money": f"DECIMAL({MONEY_DIGITS},{MONEY_DECIMALS})",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "TIMESTAMP",
}


def alteration(connection: Connection, schema: Schema) -> Alteration | None:
    """None unless the schema renames, retypes or drops a stored column."""
    old = stored_schema(connection)
    return found if old and (found := Alteration(old, schema)).is_needed else None


def is_used(connection: Connection) -> bool:
    return any(connection.execute(f"FROM {name} LIMIT 1").fetchall() for name in ("_cells", "_corrections"))


def check_schema(connection: Connection, schema: Schema, path: Path) -> list[str]:
    """Returns what it would do to the stored values, in words."""
    if not (found := alteration(connection, schema)) or not is_used(connection):
        return []
    if lost := found.unrelated:
        raise UsageError(
            f"{path} holds the column {lost[1].name!r} of {lost[0].name!r}, and this schema drops too much of it; "
            "set --db to a new file, mark renamed columns with x-renamed-from, or drop a few at a time."
        )
    return list(found.changes())


def adopt_schema(connection: Connection, schema: Schema, ask: str | None, path: Path) -> list[str]:
    """Creates, extends or alters the user's tables. Returns what that did to the stored values, in words."""
    changes, old = check_schema(connection, schema, path), stored_schema(connection)
    ours = {table.stored_name.lower() for table in old.tables} if old else set()
    for table in (table for table in schema.tables if table.stored_name.lower() in table_names(connection) - ours):
        raise UsageError(
            f"{path} has a table {table.stored_name!r} that Tabwright did not make; set --db to a new file."
        )
    if found := alteration(connection, schema):
        found.apply(connection)
    for table in schema.tables:
        columns = [(column.stored_name, SQL_TYPES[column.kind]) for column in table.columns]
        columns += [("_document", "VARCHAR"), ("_row", "INTEGER")]
        columns += [("_parent_row", "INTEGER")] * bool(schema.parent(table))
        name, definitions = quoted(table.stored_name), [f"{quoted(column)} {kind}" for column, kind in columns]
        connection.execute(f"CREATE TABLE IF NOT EXISTS {name} ({', '.join(definitions)})")
        for definition in definitions if old else ():
            connection.execute(f"ALTER TABLE {name} ADD COLUMN IF NOT EXISTS {definition}")
    set_meta(connection, "schema", schema.source)
    set_meta(connection, "layout", asdict(schema.root))
    if ask is not None or not old or old.source != schema.source:
        set_meta(connection, "ask", ask)
    _return_corrections(connection, schema)
    return changes


def _return_corrections(connection: Connection, schema: Schema) -> None:
    """Those that were set aside, whose column is there again and can hold their value as it is."""
    kinds = {(t.stored_name, c.stored_name): SQL_TYPES[c.kind] for t in schema.tables for c in t.columns}
    kinds |= {(table.stored_name, None): "VARCHAR" for table in schema.tables}  # type: ignore[misc]
    [(last,)] = connection.execute("SELECT coalesce(max(id), 0) FROM _corrections").fetchall()
    documents = set()
    for own in as_dicts(connection, "SELECT rowid, * FROM _dropped_corrections ORDER BY rowid"):
        place = own.pop("rowid")
        if (kind := kinds.get((own["table_name"], own["column_name"]))) and _fits(connection, own["value"], kind):
            last += 1
            insert(connection, "_corrections", [own | {"id": last, "step": last, "replaced": "null", "settles": None}])
            connection.execute("DELETE FROM _dropped_corrections WHERE rowid = ?", [place])
            documents.add(own["document"])
    stored = connection.execute("SELECT id FROM _documents WHERE list_contains(?::VARCHAR[], id)", [list(documents)])
    replay(connection, schema, [name for (name,) in stored.fetchall()])


def _fits(connection: Connection, value: str | None, kind: str) -> bool:
    # DuckDB would round 2.5 to make an integer of it.
    is_whole = "AND try_cast($1 AS DOUBLE) = try_cast($1 AS BIGINT)" if kind == "BIGINT" else ""
    query = f"SELECT try_cast($1::VARCHAR AS {kind}) IS NOT NULL {is_whole}"
    return value is None or bool(connection.execute(query, [value]).fetchall()[0][0])
