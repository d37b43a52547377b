"""The decisions of a review, gathered by the row that they were made on."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from tabwright.core.records import key_of
from tabwright.core.schema import Schema, Table
from tabwright.core.span import Span
from tabwright.store.decisions.corrections import Correction
from tabwright.store.decisions.editing import Values
from tabwright.store.decisions.row_places import spans_in


@dataclass(eq=False)
class ReviewedRow:
    """One row, with the decisions on it in the order in which they were made."""

    table: Table
    decisions: list[Correction] = field(default_factory=list)
    spans: set[Span] = field(default_factory=set)
    """Where it stood in the text. Empty if that was not stored, or if the text is another now."""
    pointed: set[Span] = field(default_factory=set)
    """The words that the person cited for its values."""
    parent: "ReviewedRow | None" = None
    """Its parent row, which may have no decisions."""

    @property
    def is_added(self) -> bool:
        """Whether the person added it."""
        return bool(self.decisions) and self.decisions[0].action == "add_row"

    @property
    def is_removed(self) -> bool:
        """Whether the person removed it."""
        return bool(self.decisions) and self.decisions[-1].action == "remove_row"

    @property
    def is_unwanted(self) -> bool:
        """Whether the person removed it, or a row above it."""
        return self.is_removed or bool(self.parent and self.parent.is_unwanted)

    @property
    def twins(self) -> int:
        """How many rows had its values before it was first changed, itself among them."""
        return self.decisions[0].twins

    @cached_property
    def key(self) -> set[str]:
        """The stored names of its table's key columns."""
        return {self.table.column(name).stored_name for name in self.table.key}

    @cached_property
    def decided(self) -> Values:
        """The person's last word on each column that they decided."""
        return {decision.column_name: decision.value for decision in self.decisions if decision.column_name}

    @cached_property
    def known_values(self) -> dict[str, set[str | None]]:
        """For each column, the values that it has had. A new run may read what the person typed, so that counts too."""
        extracted = {column.stored_name for column in self.table.columns if not column.canonical_of}
        known: dict[str, set[str | None]] = defaultdict(set)
        for decision in self.decisions:
            for name in extracted.intersection(decision.row_values or ()):
                before = decision.row_values[name]
                known[name] |= {key_of(before), key_of(decision.value if name == decision.column_name else before)}
        return {name: values for name, values in known.items() if values != {None} or name in self.decided}

    @property
    def is_vouched_for(self) -> bool:
        """Whether the person decided on each value that it had, apart from its key."""
        return self.known_values.keys() <= self.decided.keys() | self.key

    def takes(self, decision: Correction, spans: Collection[Span]) -> bool:
        """Whether the next decision with this row's number is on this row, given the spans stored with it.

        A number serves again once its row is removed, and is out of date if its decision was set aside for a while.
        """
        if self.is_removed or decision.action == "add_row":
            return False
        if self.table.single or not self.spans or not spans:
            return True
        return any(span.overlaps(other) for span in self.spans | self.pointed for other in spans)


def reviewed_rows(
    schema: Schema, decisions: Iterable[Correction], text: str, settled: Collection[int]
) -> list[ReviewedRow]:
    """Gather decisions by their row. Those whose ids are `settled` are left out, with what they had overruled.

    `text` is empty if the decisions were made on other content than the document has now.
    """
    rows: list[ReviewedRow] = []
    by_number: dict[tuple[str, int | None], ReviewedRow] = {}
    for decision in decisions:
        table, number = decision.place(schema)[0], (decision.table_name, decision.row_index)
        spans = spans_in(text, decision.quotes("row")) or []
        if number not in by_number or not by_number[number].takes(decision, spans):
            by_number[number] = ReviewedRow(table)
        row = by_number[number]
        if not row.decisions:
            rows.append(row)
            if parent := schema.parent(table):
                row.parent = by_number.setdefault((parent.stored_name, decision.parent_row), ReviewedRow(parent))
        row.decisions.append(decision)
        row.spans.update(spans)
        if text and decision.span and (cited := decision.citation(text)):
            row.pointed.add(cited.span)
    for row in rows:
        # None stands for the row as a whole.
        given_up = {decision.column_name for decision in row.decisions if decision.id in settled}
        row.decisions = [kept for kept in row.decisions if not given_up & {None, kept.column_name}]
    return [row for row in rows if row.decisions]
