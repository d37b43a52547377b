"""What held-out records show of an extractor, field by field."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable
from statistics import NormalDist
from typing import Any

import pydantic

from tabwright.core.extraction import Row
from tabwright.core.fields import ROWS, Field, flat_tables, name_of
from tabwright.core.records import key_of, rows_at
from tabwright.core.schema import Table
from tabwright.extractors.samples import same, values_of

FEWEST_VALUES = 6
LEAST_TARGET = 0.5
"""The least share of the target that holds however poor the model is, so that no mostly wrong extractor is trusted."""
CONFIDENCE = 0.9
"""The probability that an extractor's true precision is no lower than the bound by which it is trusted."""
SURENESS_LEVELS = 50
"""Sureness is rounded down to one of so many steps between 0 and 1."""


def lower_bound(right: int, count: int, confidence: float = CONFIDENCE) -> float:
    """Return the lower end of the one-sided Wilson score interval of a share, or 0 for too few values."""
    if count < FEWEST_VALUES:
        return 0
    z = NormalDist().inv_cdf(confidence)
    return (right + z * z / 2 - z * math.sqrt(right * (count - right) / count + z * z / 4)) / (count + z * z)


class HeldOut(pydantic.BaseModel):
    """How an extractor did on one field, in documents that it had not learned from."""

    values: list[tuple[float, int, int]] = []
    """From the surest down: the extractor's sureness, and how many values were right and wrong at it."""
    blanks: tuple[int, int] = (0, 0)
    """How often it was right, and wrong, to give no value."""
    confidence: float = pydantic.Field(default=0.5, gt=0, lt=1)
    """The confidence of the bound. Format 1 has none: it used the observed share, which is the bound at one half."""
    of_model: float = pydantic.Field(default=1, ge=0, le=1)
    """The share of the same records that the model had right, if it was measured. The target is a share of that."""
    blanks_of_model: float = pydantic.Field(default=1, ge=0, le=1)

    def least_sureness(self, target: float) -> float | None:
        """Return the lowest sureness from which the values, taken together, meet the target. None if none does."""
        right = count = 0
        least = None
        for sureness, good, bad in self.values:
            right, count = right + good, count + good + bad
            if lower_bound(right, count, self.confidence) >= target * max(self.of_model, LEAST_TARGET):
                least = sureness
        return 0 if self.values and least == self.values[-1][0] else least

    def trusts_blanks(self, target: float) -> bool:
        """Whether the extractor meets the target where it gives no value."""
        least = target * max(self.blanks_of_model, LEAST_TARGET)
        return lower_bound(self.blanks[0], sum(self.blanks), self.confidence) >= least

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of right and of wrong values."""
        return sum(good for _, good, _ in self.values), sum(bad for _, _, bad in self.values)


Trust = dict[str, dict[str, HeldOut]]
"""An extractor's held-out results by table and column. Under `ROWS`, they count the rows found and missed."""


def without_blanks(trust: Trust, keep: Callable[[HeldOut], bool] = lambda held: False) -> Trust:
    """Return the same trust in values but none in blanks, so that a field without a value stays open.

    The fields for which `keep` is true are left as they are.
    """
    return {
        table: {
            name: held if keep(held) else held.model_copy(update={"blanks": (0, 0)}) for name, held in columns.items()
        }
        for table, columns in trust.items()
    }


def without_fields(trust: Trust, fields: Container[Field]) -> Trust:
    """Return the same trust, but none in these fields."""
    return {
        table: {name: held for name, held in columns.items() if (table, name) not in fields}
        for table, columns in trust.items()
    }


def measure_against(trust: Trust, model: Trust) -> None:
    """Make each target a share of what the model reached on the same held-out records."""
    for table, columns in trust.items():
        for name, held in columns.items():
            of_model = model.get(table, {}).get(name, HeldOut())
            held.of_model, held.blanks_of_model = (
                tally[0] / sum(tally) if sum(tally) else 1 for tally in (of_model.counts, of_model.blanks)
            )


def held_out(root: Table, trials: Iterable[tuple[Row, Any]], asked: Iterable[set[Field] | None] = ()) -> Trust:
    """Count, field by field, how often an extractor was right in documents that it had not seen.

    Each trial is what was read from such a document, and that document's record. `asked` has, for each trial, the
    only fields that count.
    """
    values: dict[Field, Counter[tuple[float, bool]]] = defaultdict(Counter)
    blanks: dict[Field, Counter[bool]] = defaultdict(Counter)

    only: set[Field] | None = None

    def counts(table: str, column: str) -> bool:
        return only is None or (table, column) in only

    def compare(row: Row, label: dict[str, Any]) -> None:
        for column in (column for column in row.table.columns if counts(name_of(row.table), column.name)):
            field, cell = (name_of(row.table), column.name), row.cells.get(column.name)
            if cell:
                rounded = int(cell.sureness * SURENESS_LEVELS) / SURENESS_LEVELS
                values[field][rounded, same(cell, label.get(column.name))] += 1
            else:
                blanks[field][column.name not in label] += 1

    limits = iter(asked)
    for read, record in trials:
        only = next(limits, None)
        compare(read, values_of(root, record))
        for table in flat_tables(root):
            rows, labels = read.rows_of(table), [values_of(table, row) for row in rows_at(record, table)]
            if not rows:
                blanks[table.name, ROWS][not labels] += counts(table.name, ROWS)
                continue
            for row, label in paired(table, rows, labels):
                if row:
                    compare(row, label)
                if label and counts(table.name, ROWS):
                    values[table.name, ROWS][1, row is not None] += 1

    trust: Trust = defaultdict(dict)
    for field in sorted(values.keys() | blanks.keys()):
        levels = sorted({sureness for sureness, _ in values[field]}, reverse=True)
        trust[field[0]][field[1]] = HeldOut(
            values=[(level, values[field][level, True], values[field][level, False]) for level in levels],
            blanks=(blanks[field][True], blanks[field][False]),
            confidence=CONFIDENCE,
        )
    return dict(trust)


def paired(table: Table, rows: list[Row], labels: list[dict[str, Any]]) -> list[tuple[Row | None, dict[str, Any]]]:
    """Pair rows with labels by key, or else by the most values in common.

    A row without a label gets an empty one, and a label without a row gets None.
    """
    if len(rows) == len(labels) == 1:
        return [(rows[0], labels[0])]
    left = [({(name, key_of(value)) for name, value in label.items()}, label) for label in labels]
    pairs: list[tuple[Row | None, dict[str, Any]]] = []
    for row in rows:
        values = {(name, key_of(cell.value)) for name, cell in row.cells.items()}
        key = {item for item in values if item[0] in table.key}
        best = max(left, key=lambda other: len(values & other[0]) * (key <= other[0]), default=None)
        if best and values & best[0] and key <= best[0]:
            left.remove(best)
            pairs.append((row, best[1]))
        else:
            pairs.append((row, {}))
    return pairs + [(None, label) for _, label in left]
