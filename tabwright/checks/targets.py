"""The cells that are still missing or in doubt once the cheap steps are done."""

from collections.abc import Iterator
from dataclasses import dataclass

from tabwright.checks.cross import broken_rules, holds, rules_of
from tabwright.core.extraction import Cell, Fault, Row
from tabwright.core.layout import Layout
from tabwright.core.schema import Column
from tabwright.core.span import Span

# OCR that is less sure than this of a line has often misread a character of it.
LEGIBLE = 0.8


@dataclass
class Target:
    row: Row
    column: Column
    reason: str
    at: Span | None = None
    """The words that gave a doubtful or refused value."""

    @property
    def field(self) -> tuple[str, str]:
        return self.row.table.stored_name, self.column.stored_name

    def objection(self, cell: Cell) -> str | None:
        """Why the cell cannot be the answer."""
        if cell.fault or cell.value is None:
            return cell.reason or "it is not one of the column's options"
        rules = (rule for rule in rules_of(self.row.table) if self.column.name in rule.fields)
        broken = next((rule for rule in rules if holds(rule, self.row, {cell.column: cell.value}) is False), None)
        return f"it breaks the rule {broken.text}" if broken else None


def open_targets(root: Row, layout: Layout | None, missing: bool, checked: bool) -> list[Target]:
    """`missing` adds those of the document's own fields that have no value."""
    targets = [
        Target(found.row, found.row.table.column(found.target), found.cause, found.row.spans.get(found.target))
        for found in (broken_rules(root) if checked else ())
    ]
    targets += _misread(root, layout) if layout else ()
    for column in root.table.columns if missing else ():
        if column.name not in root.cells and not column.summary:
            refused = [cell for cell in root.withheld if cell.column == column.name]
            reason = f"{refused[-1].value!r} was refused: {refused[-1].reason}" if refused else "no value was found"
            targets.append(Target(root, column, reason))
    return list({(id(target.row), target.column.name): target for target in reversed(targets)}.values())[::-1]


def _misread(root: Row, layout: Layout) -> Iterator[Target]:
    def confidences(cell: Cell) -> list[float]:
        lines = layout.lines_in(cell.span) if cell.span else []
        return [line.confidence for line in lines if line.confidence is not None]

    for row in root.walk():
        for cell in row.cells.values():
            if min(confidences(cell), default=1) < LEGIBLE:
                yield Target(row, row.table.column(cell.column), f"OCR is unsure of {cell.value!r}", cell.span)
        for cell in row.withheld:
            unreadable = cell.fault in (Fault.WRONG_TYPE, Fault.BREAKS_RULE) and confidences(cell)
            if unreadable and cell.column not in row.cells:
                yield Target(
                    row, row.table.column(cell.column), f"{cell.value!r} was refused: {cell.reason}", cell.span
                )
