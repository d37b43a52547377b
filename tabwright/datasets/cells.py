"""Lay a label and a prediction out as the cells that metrics compare."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from tabwright.core.document import Document
from tabwright.core.records import comparable, letters_and_digits, rows_at, value_of, written
from tabwright.core.schema import Schema, Table
from tabwright.datasets.examples import Example, Split


class ScoredCell(NamedTuple):
    """One value with the headers of its row and column, as the metrics compare it."""

    row: str
    """The row's header: its key, after those of the rows above it. Empty where a document has one row."""
    column: str
    value: str

    @property
    def place(self) -> tuple[str, str]:
        """The row and column in the form in which they are compared."""
        return comparable(self.row), comparable(self.column)


Tables = dict[str, list[ScoredCell]]
_LAYOUT = TypeAdapter(Table)


class Labels:
    """Pairs the labels of a split with predictions. A column that no label covers is left out of both."""

    def __init__(self, schema: Schema, split: Split) -> None:
        self._labelled = split.schema
        self._single = single_row_tables(split.schema, (example.record for example in split.examples))
        covered = {(table.name, column.name) for table in split.schema.tables for column in table.columns}
        left = [(t, c) for t in schema.tables for c in t.columns if (t.name, c.name) not in covered]
        self.unscored = [c.name if t.single else t.name if t.plain_list else f"{t.name}.{c.name}" for t, c in left]
        self._unscored = {letters_and_digits(column.name) for _, column in left}
        self._unscored -= {letters_and_digits(name) for _, name in covered}

    @property
    def scoring(self) -> dict[str, Any]:
        """Everything that `paired` needs to know about these labels, as JSON."""
        return {"layout": asdict(self._labelled.root), "single": self._single, "unscored": sorted(self._unscored)}

    @classmethod
    def from_scoring(cls, scoring: dict[str, Any] | None, schema: Schema | None, label: Any) -> "Labels":
        """Rebuild the labels from their `scoring`. Without it, the one `label` is treated as the whole split."""
        if scoring:
            schema = Schema(_LAYOUT.validate_python(scoring["layout"]), {})
        assert schema
        labels = cls(schema, Split([Example(Document("", "", ""), label)], [], schema))
        if scoring:
            labels._single, labels._unscored = scoring["single"], set(scoring["unscored"])
        return labels

    def paired(self, label: Any, prediction: Any, inferred: Schema | None = None) -> tuple[Tables, Tables]:
        """Return the cells of a label and those of a prediction, each by table.

        `inferred` is the prediction's schema, if that is not the dataset's.
        """
        gold, predicted = laid_out(self._labelled, label, inferred or self._labelled, prediction, self._single)
        kept = {
            name: [entry for entry in entries if letters_and_digits(entry.column) not in self._unscored]
            for name, entries in predicted.items()
        }
        return gold, {name: entries for name, entries in kept.items() if entries}


def single_row_tables(schema: Schema, records: Iterable[Any]) -> list[str]:
    """Name the tables for which no label has two rows.

    As in the Text-to-Table paper, their cells have no row header.
    """
    lists = [table for table in schema.root.children if not table.plain_list]
    records = list(records)
    return [table.name for table in lists if all(len(rows_at(record, table)) < 2 for record in records)]


def laid_out(
    schema: Schema, label: Any, predicted_schema: Schema, prediction: Any, single: list[str]
) -> tuple[Tables, Tables]:
    """Return the distinct cells of a label and of a prediction, both under the names of the labelled tables.

    The cells of the tables in `single` get no row header.
    """
    gold: Tables = defaultdict(list)
    for name, entry in _entries(schema.root, label, label, "", single):
        gold[name].append(entry)
    names = {table.name: table.name for table in predicted_schema.tables}
    if predicted_schema.root != schema.root:
        names = _counterparts(schema, gold, predicted_schema, prediction)
        label = None
    predicted: Tables = defaultdict(list)
    headless = [predicted_name for predicted_name, name in names.items() if name in single or name == schema.root.name]
    for name, entry in _entries(predicted_schema.root, prediction, label, "", headless):
        predicted[names[name]].append(entry)
    return _distinct(gold), _distinct(predicted)


def _distinct(tables: Tables) -> Tables:
    return {name: list({(e.place, comparable(e.value)): e for e in cells}.values()) for name, cells in tables.items()}


def _counterparts(schema: Schema, gold: Tables, predicted_schema: Schema, prediction: Any) -> dict[str, str]:
    """Map each inferred table to the labelled one of its name, or else to the one that shares most with it."""
    words: dict[str, set[str]] = defaultdict(set)
    for name, entry in _entries(predicted_schema.root, prediction, None, "", []):
        words[name] |= set(map(comparable, entry))

    def likeness(inferred: str, other: str) -> tuple[bool, int]:
        shared = words[inferred] & {comparable(part) for entry in gold.get(other, ()) for part in entry if part}
        return comparable(inferred).removesuffix("s") == comparable(other).removesuffix("s"), len(shared)

    return {
        table.name: max((likeness(table.name, other.name), other.name) for other in schema.tables)[1]
        for table in predicted_schema.tables
    }


def _entries(table: Table, row: Any, label: Any, header: str, single: list[str]) -> Iterator[tuple[str, ScoredCell]]:
    """Yield each cell of a row and of the rows below it, with its table's name.

    `label` is the labelled row that `row` stands for, by which rows without a key are numbered.
    """
    in_header = table.key if table.name not in single and len(table.columns) > len(table.key) else ()
    for name, value in _values(table, row).items():
        if name not in in_header:
            yield table.name, ScoredCell(header, name, value)
    for child in table.children:
        rows, labels = rows_at(row, child), rows_at(label, child)
        for inner, number in zip(rows, _matched(child, rows, labels), strict=True):
            if child.name in single or child.plain_list:
                row_header = ""
            else:
                row_header = " ".join(_values(child, inner).get(name, "") for name in child.key) or f"row {number + 1}"
            twin = labels[number] if number < len(labels) else None
            yield from _entries(child, inner, twin, f"{header} {row_header}".strip(), single)


def _values(table: Table, row: Any) -> dict[str, str]:
    values = {column.name: value_of(row, column) for column in table.columns}
    return {name: written(value) for name, value in values.items() if value is not None and str(value).strip()}


def _matched(table: Table, rows: list[Any], labels: list[Any]) -> list[int]:
    """Return for each row the number of the label that it shares most cells with.

    Each label is used once, and the rows that are left over get the numbers after the last label's.
    """
    numbers = list(range(len(labels), len(labels) + len(rows)))
    if rows == labels:
        return list(range(len(rows)))
    if rows and labels and not table.plain_list:
        from scipy.optimize import linear_sum_assignment

        mine, theirs = (
            [{(name, comparable(value)) for name, value in _values(table, row).items()} for row in side]
            for side in (rows, labels)
        )
        for at, number in zip(*linear_sum_assignment([[-len(a & b) for b in theirs] for a in mine]), strict=True):
            numbers[at] = int(number)
    return numbers
