"""The validate module: rules first, and the model only for a reading that no rule settles."""

from dataclasses import replace
from typing import Any

import dspy

from tabwright.checks import cues
from tabwright.checks.columns import check_columns
from tabwright.checks.constraints import constrained
from tabwright.checks.ground import as_stated, ground, ground_claim
from tabwright.checks.judged import option_named, possible_options
from tabwright.checks.rows import absorb, check_rows
from tabwright.checks.source import Source
from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Cell, Claim, Draft, Fault, Finding, Row
from tabwright.core.schema import Column
from tabwright.core.threads import in_parallel
from tabwright.modules import examples, hints, predictors, shapes
from tabwright.modules.predictors import predictor, with_second_try

# A small model finds an option for nearly any words, but less surely when they are beside the point.
SURE, LIKELY = 0.85, 0.5


class ChooseOption(dspy.Signature):
    """Answer with the option that the passage states or clearly implies for the field.
    Answer "none" when no option fits, or the passage is about something else."""

    field: str = dspy.InputField()
    options: str = dspy.InputField()
    passage: str = dspy.InputField()
    option: Any = dspy.OutputField()


class Validate(dspy.Module):
    """When not `enabled`, it takes what the model said unchecked. That serves only to measure what it is worth."""

    def __init__(self, narrow: bool, enabled: bool = True) -> None:
        super().__init__()
        self.narrow, self.enabled = narrow, enabled
        self.choose = predictor(ChooseOption, examples.CHOICES)

    def forward(self, source: Source, root: Row, drafts: list[Draft]) -> dspy.Prediction:
        """Adds what the drafts say to `root`: grounded, typed, checked and merged."""
        problems: list[str] = []
        if not self.enabled:
            for draft in drafts:
                absorb(source, root, as_stated(source, draft))
            return dspy.Prediction(problems=problems)
        records = [ground(source, draft) for draft in drafts]
        rows = [row for record in records for row in record.walk()]
        for row in rows:
            check_columns(source, row, strict=self.narrow)
        open_cells = [(row, cell) for row in rows for cell in row.cells.values() if cell.value is None]
        settled = in_parallel(lambda pair: self._settled(source, *pair, problems), open_cells)
        for (row, _), cell in zip(open_cells, settled, strict=True):
            del row.cells[cell.column]
            row.add(cell)
        for record in records:
            absorb(source, root, record)
        check_rows(source, root)
        return dspy.Prediction(problems=problems)

    def revised_cell(self, source: Source, finding: Finding, claim: Claim) -> Cell | None:
        """The cell that a new claim gives. The row itself is left as it is."""
        cell = ground_claim(source, finding.row, finding.target, claim, finding.passages)
        cell = cell and self.fitted(source, finding.row, cell)
        if cell and not cell.fault and cell.value is None:
            return self._settled(source, finding.row, cell, [])
        return replace(cell, producer="rule") if cell and claim is finding.suggestion else cell

    def fitted(self, source: Source, row: Row, cell: Cell) -> Cell:
        """The cell as the row would hold it. It is withheld if the row would lose another cell by it."""
        if cell.fault or not self.enabled:
            return cell
        trial = Row(row.table, row.passages, {**row.cells, cell.column: cell})
        check_columns(source, trial, strict=self.narrow)
        if cell.column not in trial.cells:
            return next(refused for refused in trial.withheld if refused.column == cell.column)
        if lost := row.cells.keys() - trial.cells.keys():
            return cell.withheld(Fault.WRONG_COLUMN, f"these words are the value of {min(lost)}")
        return trial.cells[cell.column]

    def prefers(self, column: Column, value: str, rival: str | None, passage: str) -> bool:
        """Whether the model takes the value for the column, whichever of the two it is offered first."""
        orders = [[value, rival], [rival, value]] if rival else [[value]]

        def chosen(options: list[str]) -> Any:
            question = shapes.choice_question(column, options, passage) | {"options": " | ".join([*options, "none"])}
            return self.choose(**question, config=shapes.choice([*options, "none"])).option

        try:
            return all(option == value for option in in_parallel(chosen, orders))
        except DocumentError:
            return False

    def _settled(self, source: Source, row: Row, cell: Cell, problems: list[str]) -> Cell:
        assert cell.span
        column, words = row.table.column(cell.column), " ".join(cell.span.of(source.text).split())
        options, unread = possible_options(source, column, cell.span), replace(cell, value=words)
        try:
            option, sureness = self._chosen(column, options, words)
            if option is not None and sureness < SURE:
                # What the model answers to the bare name of the field is its habit, not a reading.
                habit, _ = self._chosen(column, options, column.name)
                if option == habit or (sureness < LIKELY and not cues.label(source, cell.span, column)):
                    option = None
            if option is None and cues.label(source, cell.span, column) and hints.lessons():
                # The words name the column, so they do state it; labelled examples may show how to read them.
                option, sureness = self._chosen(column, options, words, recalled=True)
                option = option if sureness >= LIKELY else None
        except DocumentError as error:
            problems.append(f"{column.name}: {error}")
            return unread.withheld(Fault.WRONG_TYPE, str(error))
        if option is None:
            return unread.withheld(Fault.WRONG_VALUE, "these words do not give one of the column's options")
        return constrained(column, replace(cell, value=option, sureness=cell.sureness * sureness))

    def _chosen(self, column: Column, options: list[Any], passage: str, recalled: bool = False) -> tuple[Any, float]:
        config = shapes.choice([*map(shapes.option_text, options), "none"])
        question = shapes.choice_question(column, options, passage)
        demos = hints.demos(self.choose, lambda lesson: lesson.choice_demo(column)) if recalled else self.choose.demos
        reply = with_second_try(lambda: self.choose(**question, demos=demos, config=config))
        return option_named(column, shapes.option_text(reply.option)), predictors.sureness(reply)
