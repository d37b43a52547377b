"""What the tagger answers for each token, and where each answer stands in its output."""

from collections import Counter
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from tabwright.core.fields import flat_tables, name_of
from tabwright.core.records import rows_at
from tabwright.core.schema import Table
from tabwright.extractors.samples import Sample, values_of

LINK_SIZE = 32
MENTION_STEPS, SENTENCE_STEPS = 9, 5
LONGEST_VALUE = 64
"""The most tokens that a value can have."""


class TagSlot(BaseModel, frozen=True):
    """One thing that the tagger marks: a column's value, or one option of a column with choices."""

    table: str
    column: str
    option: Any = None


class Heads(BaseModel):
    """The layout of the tagger's output for each token.

    It tells whether each slot's value starts here, whether it ends here, and what links it to a row's name.
    """

    slots: list[TagSlot]
    named_by: dict[str, str]
    """For each table with several rows in a document, the column that its other values are linked to."""

    @cached_property
    def fields(self) -> dict[tuple[str, str], list[int]]:
        """The positions of each field's slots, by its table and column."""
        found: dict[tuple[str, str], list[int]] = {}
        for at, slot in enumerate(self.slots):
            found.setdefault((slot.table, slot.column), []).append(at)
        return found

    @cached_property
    def repeated(self) -> list[int]:
        """The slots that a document may fill many times."""
        return [at for at, slot in enumerate(self.slots) if slot.table in self.named_by]

    @property
    def sizes(self) -> list[int]:
        """The width of each part of the output."""
        return [len(self.slots), len(self.slots), LINK_SIZE, LINK_SIZE, MENTION_STEPS, SENTENCE_STEPS]


def heads_for(root: Table, samples: list[Sample]) -> Heads:
    """Lay out the tagger's output for a schema. The samples show which tables have several rows in a document."""
    slots, named_by = [], {}
    for table in [root, *flat_tables(root)]:
        records = [[] if table.single else rows_at(sample.record, table) for sample in samples]
        if any(len(rows) > 1 for rows in records):
            filled = Counter(name for rows in records for row in rows for name in values_of(table, row))
            copied = [column for column in table.columns if column.is_copied]
            if not copied or len(table.key) > 1:
                continue
            named_by[table.name] = max(
                copied, key=lambda column: (column.name in table.key, filled[column.name], column.kind == "text")
            ).name
        for column in (column for column in table.columns if not column.is_composed):
            options = column.choices or [None]
            slots += [TagSlot(table=name_of(table), column=column.name, option=option) for option in options]
    return Heads(slots=slots, named_by=named_by)
