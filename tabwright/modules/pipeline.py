"""The way of one document: the cheap steps, the model's reading with its checks and revisions, then the agent."""

from dataclasses import replace

import dspy

from tabwright.checks import focus
from tabwright.checks.cross import broken_rules
from tabwright.checks.doubts import unread_lines
from tabwright.checks.rows import absorb, check_rows
from tabwright.checks.source import Source
from tabwright.checks.targets import open_targets
from tabwright.core.conventions import Conventions
from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Cell, Draft, Extraction, Fault, Finding, Pattern, Row
from tabwright.core.schema import Schema, Table
from tabwright.core.span import Span
from tabwright.core.threads import in_parallel
from tabwright.memory.recall import Recall
from tabwright.modules import hints, shapes
from tabwright.modules.critique import Critique
from tabwright.modules.executor import Executor
from tabwright.modules.extract import Extract
from tabwright.modules.forms import ReadForm, left_to_read
from tabwright.modules.validate import Validate
from tabwright.modules.wordings import Synonyms, with_synonyms
from tabwright.tools.bench import Bench
from tabwright.tools.fields import Fields
from tabwright.tools.printed import Printed

# Fewer lines than this that still give no row, after a second reading, are headings and totals.
UNFINISHED_LIST = 5


class Pipeline(dspy.Module):
    def __init__(
        self, narrow: bool, rounds: int = 2, conventions: Conventions | None = None, validate: bool = True
    ) -> None:
        super().__init__()
        self.rounds = rounds
        self.conventions = conventions or Conventions()
        self.synonyms: Synonyms = {}
        self.extract = Extract(narrow)
        self.validate = Validate(narrow, validate)
        self.critique = Critique(narrow)
        if narrow:
            self.form = ReadForm()
        self.executor = Executor(narrow, validate)

    def forward(
        self,
        text: str,
        schema: Schema,
        recall: Recall | None = None,
        drafts: list[Draft] | None = None,
        bench: Bench | None = None,
    ) -> dspy.Prediction:
        """`drafts`, if given, stand in for the first reading."""
        source, bench = Source(text, self.conventions), bench or Bench()
        if self.synonyms:
            schema = replace(schema, root=with_synonyms(schema.root, self.synonyms))
        with hints.recalling(recall, schema, text):
            if bench.layout and self.extract.narrow and not drafts:
                result = self._as_form(Printed(source, bench.layout), schema.root, bench.tables)
            elif self.extract.narrow and not drafts and len(text) > self.extract.passage_size:
                result = self._as_page(source, schema.root)
            else:
                result = self._as_text(source, schema.root, drafts)
            if result.root:
                self._settle(source, result.root, bench)
                hints.adopt_letter_case(result.root)
        return dspy.Prediction(extraction=result)

    def _as_form(self, printed: Printed, table: Table, tables: bool) -> Extraction:
        root = Row(table, [Span(0, len(printed.source.text))])
        problems = self.form(Fields(printed, self.validate.enabled), root, tables).problems
        rest = left_to_read(printed, root, tables)
        result = self._as_text(printed.source, rest) if rest.columns or rest.children else Extraction()
        if result.root:
            absorb(printed.source, root, result.root)
        return replace(result, root=root, problems=problems + result.problems)

    def _as_page(self, source: Source, table: Table) -> Extraction:
        """A small model fills every field from every passage, so it reads on only for what the likeliest lines lack."""
        fields = focus.with_lists_as_fields(table)
        lines = focus.likeliest_lines(source, fields, self.extract.passage_size)
        if not lines:
            return self._as_text(source, table)
        labelled, lines = focus.labelled_claims(source, table, lines)
        root = Row(table, [Span(0, len(source.text))])
        self.validate(source, root, [labelled])
        asked = replace(fields, columns=tuple(column for column in fields.columns if column.name not in root.cells))
        first = self._as_text(source, asked, only=lines) if asked.columns and lines else Extraction()
        if first.root:
            refused = {cell.column: cell for cell in reversed(first.root.withheld)}
            lists = {child: first.root.cells.pop(child.name, refused.get(child.name)) for child in table.children}
            first.root.withheld = [cell for cell in first.root.withheld if cell.column not in {c.name for c in lists}]
            absorb(source, root, first.root)
            rows = [row for child, cell in lists.items() if cell for row in focus.listed(child, cell, lines)]
            self.validate(source, root, [Draft(table, [], children=rows)])
        listed = {row.table.name for row in root.children if not row.empty}
        rest = replace(
            table,
            columns=tuple(column for column in table.columns if column.name not in root.cells),
            children=tuple(child for child in table.children if child.name not in listed),
        )
        result = self._as_text(source, rest) if rest.columns or rest.children else Extraction()
        if result.root:
            absorb(source, root, result.root)
        return Extraction(root, result.problems, first.findings + result.findings, first.fixes + result.fixes)

    def _settle(self, source: Source, root: Row, bench: Bench) -> None:
        """Plain text has been read through already, so only a user's tool can find more in it."""
        checked = self.validate.enabled
        targets = open_targets(root, bench.layout, bool(bench.layout or bench.own_tools), checked)
        if targets and bench.steps:
            self.executor(source, root, targets, bench)
        for finding in broken_rules(root) if checked else ():
            finding.row.withhold(finding.target, finding.fault, finding.cause)

    def _as_text(
        self, source: Source, table: Table, drafts: list[Draft] | None = None, only: list[Span] | None = None
    ) -> Extraction:
        first = dspy.Prediction(drafts=drafts, problems=[]) if drafts else self.extract(source, table, only)
        if first.problems and not first.drafts:
            return Extraction(None, first.problems)
        root = Row(table, only or [Span(0, len(source.text))])
        result = Extraction(root, first.problems + self.validate(source, root, first.drafts).problems)

        asked: set[tuple[Row, str, tuple[Span, ...]]] = set()
        for _ in range(self.rounds):
            findings = [f for f in self.critique(source, root).findings if (f.row, f.target, f.passages) not in asked]
            asked |= {(finding.row, finding.target, finding.passages) for finding in findings}
            result.findings += findings
            if not self._revise(source, root, findings, result.fixes):
                break

        for child in table.children:
            if len(lines := unread_lines(source, root, child)) >= UNFINISHED_LIST:
                where = f"the first at character {lines[0].start}"
                result.problems.append(f"{len(lines)} lines look like rows of {child.name} but gave none, {where}")
        return result

    def _revise(self, source: Source, root: Row, findings: list[Finding], fixes: list[Pattern]) -> bool:
        """Whether the record got better. A revision that is no better than what it replaces is not kept."""
        about_cells = [finding for finding in findings if finding.fault != Fault.MISSING_ROWS]
        improved = False
        for finding, cell in zip(
            about_cells, in_parallel(lambda f: self._second_look(source, f), about_cells), strict=True
        ):
            if cell and self._adopt(source, finding, cell):
                improved = True
                fixes += self._lesson(source, finding)
        if self.validate.enabled:
            check_rows(source, root)
        for finding in findings:
            if finding.fault == Fault.MISSING_ROWS:
                before = sum(not row.empty for row in root.children)
                # A model that gave up after so many rows is asked for fewer at once.
                self.validate(
                    source, root, self.extract.missed_rows(source, root.table, finding, min(max(before // 2, 3), 20))
                )
                improved |= sum(not row.empty for row in root.children) > before
        return improved

    def _lesson(self, source: Source, finding: Finding) -> list[Pattern]:
        cell, column = finding.row.cells.get(finding.target), finding.row.table.column(finding.target)
        if not cell or not cell.span or cell.producer != "model" or column.judged:
            return []
        field, text = shapes.field_of(column, self.extract.narrow), source.sentence(cell.span).of(source.text)
        words = cell.span.of(source.text)
        return [Pattern(fault=finding.fault, field=field, revision=finding.revision, text=text, words=words)]

    def _second_look(self, source: Source, finding: Finding) -> Cell | None:
        try:
            claim = self.extract.revise(source, finding)
        except DocumentError:
            return None
        standing = finding.row.cells.get(finding.target)
        if claim is None and standing:
            # The critique and a second reading agree that the text does not state it.
            return standing.withheld(finding.fault, finding.cause)
        return self.validate.revised_cell(source, finding, claim) if claim else None

    def _adopt(self, source: Source, finding: Finding, cell: Cell) -> bool:
        row = finding.row
        standing = row.cells.get(cell.column)
        # Checked again, since another revision may have joined the row meanwhile.
        cell = self.validate.fitted(source, row, cell)
        if standing and standing.value == cell.value and not cell.fault:
            return False
        if standing and (not cell.fault or cell == standing.withheld(finding.fault, finding.cause)):
            row.withhold(cell.column, finding.fault, finding.cause)
        row.add(cell)
        return row.cells.get(cell.column) != standing
