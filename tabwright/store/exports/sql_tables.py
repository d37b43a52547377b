"""Make and alter our tables in a SQL copy, around the columns, indexes and views that the user has added."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import sqlalchemy as sql

from tabwright.core.errors import UsageError
from tabwright.core.schema import MONEY_DECIMALS, MONEY_DIGITS
from tabwright.store.exports.outgoing import key_of

Columns = dict[str, str]
"""The name of each column, with its Arrow type."""

_INDEX_PREFIX = "ix_tabwright_"
_SQL_TYPES: dict[str, sql.types.TypeEngine[Any]] = {
    "int": sql.BigInteger(),
    "double": sql.Double(),
    "decimal": sql.Numeric(MONEY_DIGITS, MONEY_DECIMALS),
    "bool": sql.Boolean(),
    "date": sql.Date(),
    "timestamp": sql.DateTime(),
}
_POSTGRES_DEPENDENTS = sql.text(
    """SELECT DISTINCT coalesce(pg_describe_object('pg_class'::regclass, rule.ev_class, 0),
                                pg_describe_object(classid, objid, objsubid)) AS described,
              rule.oid IS NOT NULL AS is_view, related.relname AS name
       FROM pg_depend
       LEFT JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
       LEFT JOIN pg_rewrite rule ON classid = 'pg_rewrite'::regclass AND rule.oid = objid
       LEFT JOIN pg_class related ON classid = 'pg_class'::regclass AND related.oid = objid
       WHERE refclassid = 'pg_class'::regclass AND refobjid = quote_ident(:table)::regclass AND deptype IN ('a', 'n')
         AND (CAST(:column AS text) IS NULL OR attname = CAST(:column AS text))
       ORDER BY 1"""
)


def sql_type(arrow_type: str) -> sql.types.TypeEngine[Any]:
    return next((kind for start, kind in _SQL_TYPES.items() if arrow_type.startswith(start)), sql.Text())


class Tables:
    """The tables of a copy, within its transaction. A change that would cost the user something is refused."""

    def __init__(self, target: sql.Connection, shown: str) -> None:
        self.target, self.shown = target, shown
        self.is_sqlite = target.dialect.name == "sqlite"

    def execute(self, template: str, *names: str) -> sql.CursorResult[Any]:
        """Run a statement in which each `{}` stands for a name."""
        quote = self.target.dialect.identifier_preparer.quote_identifier
        return self.target.exec_driver_sql(template.format(*map(quote, names)))

    def column_names(self, table: str) -> list[str]:
        """Name a table's columns. There are none if the copy has no such table."""
        inspector = sql.inspect(self.target)
        if table not in inspector.get_table_names():
            return []
        return list(self.execute("SELECT * FROM {} LIMIT 0", table).keys())

    def create(self, table: str, columns: Columns) -> None:
        definitions = (sql.Column(name, sql_type(kind)) for name, kind in columns.items())
        sql.Table(table, sql.MetaData(), *definitions).create(self.target)
        self._index(table)

    def rename(self, table: str, new_name: str) -> None:
        aside = f"_tabwright_{uuid4().hex}"  # SQLite takes a change of case for a name that is taken.
        self.execute("ALTER TABLE {} RENAME TO {}", table, aside)
        self.execute("ALTER TABLE {} RENAME TO {}", aside, new_name)

    def drop(self, table: str, ours: Columns) -> None:
        """Drop a table of ours that is no longer exported."""
        theirs = [f"column {name}" for name in self.column_names(table) if name not in ours]
        if self.is_sqlite:
            attached = "SELECT type, name FROM sqlite_master WHERE tbl_name = ? AND type != 'table' AND sql NOT NULL"
            found = self.target.exec_driver_sql(attached, (table,))
            theirs += [f"{kind} {name}" for kind, name in found if not _is_our_index(name, table)]
        else:
            theirs += [row.described for row in self._dependents(table) if not _is_our_index(row.name, table)]
        self._refuse(f"The table {table!r} is no longer exported", theirs)
        views = self._working_sqlite_views()
        self.execute("DROP TABLE {}", table)
        broken = sorted(views - self._working_sqlite_views())
        self._refuse(f"The table {table!r} is no longer exported", [f"view {name}" for name in broken])

    def alter(self, table: str, ours: Columns, wanted: Columns, earlier_names: Mapping[str, str]) -> set[str]:
        """Turn our columns of a table into the wanted ones, and name those that are now empty."""
        ours = dict(ours)
        renamed = {old: new for new, old in earlier_names.items() if new in wanted and new not in ours}
        theirs = {self._folded(name): name for name in self.column_names(table) if name not in ours}
        clashes = [f"column {theirs[self._folded(name)]}" for name in wanted if self._folded(name) in theirs]
        self._refuse(f"The table {table!r} gets a new column of a name that is taken", clashes)
        gone = [name for name in ours if name not in wanted]
        for name in gone:
            if name not in renamed:
                self._drop_column(table, name)
        for name in gone:
            if name in renamed:
                self.execute("ALTER TABLE {} RENAME COLUMN {} TO {}", table, name, renamed[name])
                ours[renamed[name]] = ours[name]
        emptied = {name: kind for name, kind in wanted.items() if ours.get(name) != kind}
        for name, kind in emptied.items():
            change = self._retype_column if name in ours else self._add_column
            change(table, name, sql_type(kind).compile(self.target.dialect))
        self._index(table)
        return set(emptied)

    def _add_column(self, table: str, column: str, kind: str) -> None:
        self.execute(f"ALTER TABLE {{}} ADD COLUMN {{}} {kind}", table, column)

    def _drop_column(self, table: str, column: str) -> None:
        change = f"The column {column!r} of {table!r} is no longer exported"
        if not self.is_sqlite:  # PostgreSQL would drop an index along with the column.
            self._refuse(change, [row.described for row in self._dependents(table, column)])
        try:
            self.execute("ALTER TABLE {} DROP COLUMN {}", table, column)
        except sql.exc.OperationalError as error:  # SQLite says "error in view totals after drop column: ...".
            user, is_used, _ = str(error.orig).removeprefix("error in ").partition(" after drop column")
            self._refuse(change, [user] if is_used else [])
            raise

    def _retype_column(self, table: str, column: str, kind: str) -> None:
        """Give a column another type, which empties it."""
        if self.is_sqlite:
            with self._sqlite_objects_aside(table):
                self._drop_column(table, column)
                self._add_column(table, column, kind)
        else:
            views = [row.described for row in self._dependents(table, column) if row.is_view]
            self._refuse(f"The column {column!r} of {table!r} has a new type", views)
            self.execute(f"ALTER TABLE {{}} ALTER COLUMN {{}} TYPE {kind} USING NULL", table, column)

    @contextmanager
    def _sqlite_objects_aside(self, table: str) -> Iterator[None]:
        """Drop a table's indexes and all views and triggers, and then make them again, as SQLite's manual advises."""
        query = """SELECT type, name, sql FROM sqlite_master
                   WHERE sql NOT NULL AND (type IN ('view', 'trigger') OR type = 'index' AND tbl_name = ?)
                   ORDER BY rowid"""
        objects = self.target.exec_driver_sql(query, (table,)).all()
        for kind, name, _ in objects:
            self.execute(f"DROP {kind} IF EXISTS {{}}", name)
        yield
        for _, _, definition in objects:
            self.target.exec_driver_sql(definition)

    def _index(self, table: str) -> None:
        """See that the rows of a document are found by an index."""
        document = key_of(table)[0]
        if self.is_sqlite:
            query = "SELECT 1 FROM pragma_index_list(?) AS list, pragma_index_info(list.name) AS info "
            query += "WHERE seqno = 0 AND info.name = ? AND NOT partial"
            is_indexed = bool(self.target.exec_driver_sql(query, (table, document)).all())
        else:
            is_indexed = any(_is_our_index(row.name, table) for row in self._dependents(table, document))
        if not is_indexed:
            self.execute("CREATE INDEX {} ON {} ({})", _INDEX_PREFIX + uuid4().hex, table, document)

    def _dependents(self, table: str, column: str | None = None) -> list[sql.Row[Any]]:
        """List what uses a table, or one column of it, in PostgreSQL."""
        return list(self.target.execute(_POSTGRES_DEPENDENTS, {"table": table, "column": column}))

    def _working_sqlite_views(self) -> set[str]:
        """Name the views that can be read, since SQLite lets a table go that a view needs."""
        working = set()
        for view in sql.inspect(self.target).get_view_names() if self.is_sqlite else ():
            try:
                self.execute("SELECT * FROM {} LIMIT 0", view).all()
            except sql.exc.OperationalError:
                continue
            working.add(view)
        return working

    def _folded(self, name: str) -> str:
        return name.lower() if self.is_sqlite else name

    def _refuse(self, change: str, theirs: list[str]) -> None:
        if theirs:
            raise UsageError(
                f"{change}, but your {' and '.join(theirs)} in {self.shown} would not survive that. "
                "The copy is unchanged; move or drop what is in the way, and export again."
            )


def _is_our_index(name: str | None, table: str) -> bool:
    """Tell whether an export made this index. Release 0.1.0 named it after its table and column."""
    return name is not None and (name.startswith(_INDEX_PREFIX) or name == f"ix_{table}_{key_of(table)[0]}")
