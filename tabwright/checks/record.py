"""One document's rows while they are being found. Every value comes in through `accept` or `revise`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tabwright.checks.cross import holds, rules_of, withhold_broken
from tabwright.checks.ground import as_stated, ground, ground_claim
from tabwright.checks.rows import absorb, check_rows
from tabwright.checks.source import Source
from tabwright.core.extraction import Candidate, Cell, Extraction, Fault, Finding, Pattern, Row
from tabwright.core.schema import Table
from tabwright.core.span import Span

Settle = Callable[[Row, Cell], Cell]
"""Gives a cell whose words were found, but whose option only a model can tell, its value."""


@dataclass(eq=False)
class Record:
    """When not `checked` it takes values as they are stated, which serves only to measure what the checks are worth."""

    source: Source
    root: Row
    checked: bool = True
    is_read: bool = False
    """Whether any part of the document has been read."""
    problems: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    fixes: list[Pattern] = field(default_factory=list)
    reviewed: set[tuple[Row, str]] = field(default_factory=set)
    """The fields that the critique has looked at."""
    model: Any = None
    """The user's Pydantic class, whose validators are checks too."""

    @classmethod
    def empty(cls, source: Source, table: Table, checked: bool = True) -> "Record":
        return cls(source, Row(table, [Span(0, len(source.text))]), checked)

    def accept(self, candidates: Iterable[Candidate], settle: Settle) -> None:
        """Finds each value in the document, types and checks it, and merges the rows with those so far."""
        for candidate in candidates:
            self.is_read = True
            found = (ground if self.checked else as_stated)(self.source, candidate)
            for row in found.walk():
                for cell in [cell for cell in row.cells.values() if cell.value is None]:
                    del row.cells[cell.column]
                    row.add(settle(row, cell))
            absorb(self.source, self.root, found)
        if self.checked:
            check_rows(self.source, self.root)

    def revise(self, findings: Sequence[Finding], settle: Settle) -> bool:
        """Whether a cell changed. A value gives way to the finding's own, or to none; never to one that fails."""
        self.findings += findings
        changed = False
        for finding in findings:
            row, name, standing = finding.row, finding.target, finding.row.cells.get(finding.target)
            cell = finding.suggestion and ground_claim(self.source, row, name, finding.suggestion, finding.passages)
            if cell and not cell.fault and cell.value is None:
                cell = settle(row, cell)
            if cell:
                self.put(finding, cell)
            elif standing:
                row.withhold(name, finding.fault, finding.cause)
            changed |= row.cells.get(name) != standing
        if changed and self.checked:
            check_rows(self.source, self.root)
        return changed

    def put(self, finding: Finding, cell: Cell) -> bool:
        """Whether the cell passes, as the answer to a finding."""
        row, standing = finding.row, finding.row.cells.get(cell.column)
        for rule in rules_of(row.table) if self.checked and not cell.fault else ():
            if cell.column in rule.fields and holds(rule, row, {cell.column: cell.value}) is False:
                cell = cell.withheld(Fault.BREAKS_RULE, f"it breaks the rule {rule.text}")
        if standing and standing.value == cell.value:
            return not cell.fault
        if standing and not cell.fault:
            row.withhold(cell.column, finding.fault, finding.cause)
        row.add(cell)
        if not cell.fault and cell.span and not cell.tool and not row.table.column(cell.column).judged:
            text, words = (span.of(self.source.text) for span in (self.source.sentence(cell.span), cell.span))
            self.fixes.append(
                Pattern(fault=finding.fault, field=cell.column, revision=finding.revision, text=text, words=words)
            )
        return not cell.fault

    def finished(self) -> Extraction:
        """A value that still breaks a rule across fields is withheld."""
        if self.checked:
            withhold_broken(self.root, self.model)
        root = self.root if self.is_read or not self.problems else None
        return Extraction(root, self.problems, self.findings, self.fixes)
