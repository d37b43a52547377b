"""Make the rows of a table in a SQL copy equal the database's.

A row is changed in place, so that it keeps its values in the columns that the user has added.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, TypeVar

import pyarrow
import sqlalchemy as sql

from tabwright.store.exports.outgoing import key_of
from tabwright.store.exports.sql_tables import Columns, Tables, sql_type

DOCUMENTS_AT_ONCE = 500
_SQLITE_ROW_IDS = ("_rowid_", "rowid", "oid")

Row = tuple[Any, ...]
"""The values of our columns, as the database's driver takes and gives them."""
Item = TypeVar("Item")


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    left = iter(items)
    while batch := list(islice(left, DOCUMENTS_AT_ONCE)):
        yield batch


class CopiedRows:
    """The rows of one table of a copy. Those that belong to no document of ours are left alone."""

    def __init__(self, tables: Tables, name: str, columns: Columns, emptied: Collection[str]) -> None:
        """`emptied` names the columns that are new or retyped, and so say nothing of which row is which."""
        self._target, names, key = tables.target, list(columns), key_of(name)
        dialect = self._target.dialect
        self._converters = [sql_type(kind).dialect_impl(dialect).bind_processor(dialect) for kind in columns.values()]
        # The columns have no types, so that whatever the copy holds can be read. SQLAlchemy makes a parameter's name
        # of a column's key, so that is ours.
        self._keys = [f"c{at}" for at in range(len(names))]
        self._table = sql.Table(name, sql.MetaData(), *(sql.Column(n, key=f"c{at}") for at, n in enumerate(names)))
        self._document_at = names.index(key[0])
        self._document = self._table.c[self._document_at]
        numbers = ["row_index"] if "row_index" in key else ["_row", "_parent_row"]
        self._number_at = names.index(numbers[0]) if numbers[0] in key else None
        filled = [column for column in names if column not in emptied]
        likenesses = (filled, [column for column in filled if column not in numbers], key)
        self._likenesses = [itemgetter(*map(names.index, likeness)) for likeness in likenesses]
        if tables.is_sqlite:
            taken = [column.lower() for column in tables.column_names(name)]
            self._address: sql.ColumnClause[Any] = sql.column(
                next(alias for alias in _SQLITE_ROW_IDS if alias not in taken)
            )
        else:
            tables.execute("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", name)  # Another's update would move a row.
            self._address = sql.column("ctid")

    def delete_documents(self, ids: Iterable[str]) -> None:
        for batch in in_batches(ids):
            self._target.execute(self._table.delete().where(self._document.in_(batch)))

    def update(self, batches: pyarrow.RecordBatchReader, ids: Iterable[str]) -> set[str]:
        """Give these documents the rows of `batches`, and name those whose rows in the copy were different."""
        changed = set()
        for batch in in_batches(self._by_document(batches, ids)):
            wanted, found = dict(batch), defaultdict[str, dict[Any, Row]](dict)
            query = sql.select(self._address, *self._table.c).where(self._document.in_(wanted))
            for address, *row in self._target.execute(query.order_by(self._address)):
                found[row[self._document_at]][address] = tuple(row)
            deleted, updated, inserted = list[Any](), list[tuple[Any, Row, Row]](), list[Row]()
            for document, rows in wanted.items():
                left = found[document]
                pairs, new = self._paired(left, rows)
                different = [(address, old, row) for address, old, row in pairs if old != row]
                if left or different or new:
                    changed.add(document)
                    deleted += left
                    updated += different
                    inserted += new
            self._write(deleted, updated, inserted)
        return changed

    def _by_document(self, batches: pyarrow.RecordBatchReader, ids: Iterable[str]) -> Iterator[tuple[str, list[Row]]]:
        """Give each document with its rows, of which it may have none."""
        without_rows = set(ids)
        for document, rows in groupby(self._rows(batches), itemgetter(self._document_at)):
            without_rows.discard(document)
            yield document, list(rows)
        yield from ((document, []) for document in without_rows)

    def _rows(self, batches: pyarrow.RecordBatchReader) -> Iterator[Row]:
        for batch in batches:
            columns = zip(self._converters, (column.to_pylist() for column in batch.columns), strict=True)
            yield from zip(*(map(convert, values) if convert else values for convert, values in columns), strict=True)

    def _paired(self, left: dict[Any, Row], rows: list[Row]) -> tuple[list[tuple[Any, Row, Row]], list[Row]]:
        """Pair a document's rows with those in the copy, which are taken out of `left`. The rest are new.

        Equal rows are paired first, then those that have only moved, and last those with the same key.
        """
        pairs = []
        for likeness in self._likenesses:
            addresses, unpaired = defaultdict[Any, deque[Any]](deque), []
            for address, old in left.items():
                addresses[likeness(old)].append(address)
            for row in rows:
                if alike := addresses.get(likeness(row)):
                    address = alike.popleft()
                    pairs.append((address, left.pop(address), row))
                else:
                    unpaired.append(row)
            rows = unpaired
        return pairs, rows

    def _write(self, deleted: list[Any], updated: list[tuple[Any, Row, Row]], inserted: list[Row]) -> None:
        is_the_row = self._address == sql.bindparam("address")
        if deleted:
            self._target.execute(self._table.delete().where(is_the_row), [{"address": at} for at in deleted])
        if updated:
            changes = [self._named(row) | {"address": self._freed(address, old, row)} for address, old, row in updated]
            self._target.execute(self._table.update().where(is_the_row), changes)
        if inserted:
            self._target.execute(self._table.insert(), list(map(self._named, inserted)))

    def _freed(self, address: Any, old: Row, new: Row) -> Any:
        """Take its number from a row that moves, as a unique index may forbid two of one number. Return its address."""
        at = self._number_at
        if at is None or old[at] == new[at]:
            return address
        parked = self._table.update().where(self._address == sql.bindparam("address")).returning(self._address)
        return self._target.execute(parked, {"address": address, self._keys[at]: -1 - new[at]}).scalar_one()

    def _named(self, row: Row) -> dict[str, Any]:
        return dict(zip(self._keys, row, strict=True))
