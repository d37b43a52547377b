"""Read a form with a small model: code finds labelled values and tables, and the model settles what words leave open.

Its questions hold labels and headings but no values, so a collection of one layout asks each of them once.
"""

from dataclasses import replace
from itertools import permutations, product
from typing import Any

import dspy

from tabwright.checks.cross import holds, implied_rules, rules_of
from tabwright.checks.vocabulary import terms
from tabwright.core.errors import DocumentError
from tabwright.core.extraction import Cell, Fault, Row
from tabwright.core.rules import Rule
from tabwright.core.schema import Column, Table
from tabwright.core.threads import in_parallel
from tabwright.modules import examples, shapes
from tabwright.modules.predictors import predictor, sureness
from tabwright.tools.copying import copied_rows
from tabwright.tools.fields import Fields, Ranked
from tabwright.tools.listings import Listing, free_headings, grid_listings, match
from tabwright.tools.printed import Printed
from tabwright.tools.rebuild import best_listings, priced_lines, subject_of
from tabwright.tools.ticks import ticked

PLAIN, POSSIBLE, CLOSE = 0.35, 0.1, 0.04
MOST_OFFERED, MOST_HEADINGS = 4, 12
SURE = 0.6
NONE = "none"


class ChooseLabel(dspy.Signature):
    """A form has these labels. Answer with the one that stands for the field, or "none" if none does."""

    field: str = dspy.InputField()
    labels: str = dspy.InputField()
    label: Any = dspy.OutputField()


class ReadForm(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        self.choose_label = predictor(ChooseLabel, examples.LABELS)

    def forward(self, fields: Fields, root: Row, tables: bool = True) -> dspy.Prediction:
        """Adds to `root` what the labels and tables give. `problems` says what could not be asked."""
        problems: list[str] = []
        for column in (column for column in root.table.columns if column.choices):
            if cell := ticked(fields.printed, column):
                root.add(cell)
        columns = [column for column in root.table.columns if not column.summary and column.name not in root.cells]
        ranked = {column.name: fields.ranked(column) for column in columns}
        for cell in in_parallel(lambda column: self._field(column, ranked[column.name], problems), columns):
            if cell and cell.value is not None:
                root.add(cell)
        _share_out(root, ranked)
        for table in root.table.children if tables else ():
            if not table.children and not table.plain_list:
                root.children += self._rows(fields, table, problems)
        for rule in [*implied_rules(root.table), *rules_of(root.table)] if fields.checked else ():
            _reconcile(rule, root, ranked)
        return dspy.Prediction(problems=problems)

    def _field(self, column: Column, ranked: list[Ranked], problems: list[str]) -> Cell | None:
        if not ranked or ranked[0].score < POSSIBLE:
            return None
        plain = ranked[0].score >= PLAIN
        rivals = [
            offer for offer in ranked[:MOST_OFFERED] if offer.score >= (ranked[0].score - CLOSE if plain else POSSIBLE)
        ]
        by_label = {offer.label: offer.cell for offer in reversed(rivals) if offer.label}
        if plain and (len(by_label) < 2 or not ranked[0].label):
            return ranked[0].cell
        if chosen := self._chosen(column, sorted(by_label), problems):
            return replace(by_label[chosen], producer="model")
        return ranked[0].cell if plain else None

    def _chosen(self, column: Column, labels: list[str], problems: list[str]) -> str | None:
        if not labels:
            return None
        question = {"field": shapes.field_of(column, narrow=True), "labels": " | ".join(labels)}
        try:
            reply = self.choose_label(**question, config=shapes.choice([*labels, NONE]))
        except DocumentError as error:
            problems.append(f"{column.name}: {error}")
            return None
        return str(reply.label) if reply.label in labels and sureness(reply) >= SURE else None

    def _rows(self, fields: Fields, table: Table, problems: list[str]) -> list[Row]:
        printed = fields.printed
        listings = (
            best_listings(printed, table)
            or self._foreign(printed, table, problems)
            or list(priced_lines(printed, table))
        )
        rows: list[Row] = []
        for listing in listings:
            self._complete(printed, listing, table, problems)
            rows += copied_rows(fields, table, listing)
        return rows

    def _foreign(self, printed: Printed, table: Table, problems: list[str]) -> list[Listing]:
        """No heading is worded like the schema, so the model is shown those of the largest table."""
        grid = max(printed.layout.grids, key=lambda grid: len(grid.cells), default=None)
        listing = grid and match(next(grid_listings(printed, grid)), table, printed.source.text)
        if not listing or not 2 <= len(table.columns) <= len(listing.headings) <= MOST_HEADINGS:
            return []
        self._complete(printed, listing, table, problems)
        return [listing] if len(listing.columns) == len(table.columns) else []

    def _complete(self, printed: Printed, listing: Listing, table: Table, problems: list[str]) -> None:
        for column in (column for column in table.columns if column.name not in listing.columns):
            free = free_headings(listing, column, printed.source.text)
            if chosen := self._chosen(column, list(free)[:MOST_HEADINGS], problems):
                listing.columns[column.name] = free[chosen]


def left_to_read(printed: Printed, root: Row, tables: bool) -> Table:
    """The part of the schema that is for the model to read through the text: all the rest, unless this is a form."""
    columns, said = root.table.columns, {term for line in printed.layout.lines for term in terms(printed.text(line))}
    # Read through, a form whose labels are unknown gives a small model's guesses.
    is_spread = sum(len(row) > 1 for row in printed.rows) >= max(0.4 * len(printed.rows), 10)
    is_form = bool(root.children) or len(root.cells) >= (1 if is_spread else max(len(columns) / 2, 2))
    return replace(
        root.table,
        columns=tuple(c for c in columns if c.name not in root.cells and (c.judged or not is_form)),
        children=tuple(
            table
            for table in root.table.children
            if not root.rows_of(table) and (not is_form or not tables or subject_of(table) <= said)
        ),
    )


def _share_out(root: Row, ranked: dict[str, list[Ranked]]) -> None:
    """One date or code is not two fields: it stays with the one that its label fits better."""
    scores = {
        name: offer.score
        for name, span in root.spans.items()
        for offer in ranked.get(name, [])
        if offer.cell.span == span
    }
    spans = root.spans
    for name, other in permutations(scores, 2):
        if name in root.cells and spans[name] == spans[other] and scores[name] < scores[other] - CLOSE:
            root.withhold(name, Fault.WRONG_COLUMN, f"these words are the value of {other}")


def _reconcile(rule: Rule, root: Row, ranked: dict[str, list[Ranked]]) -> None:
    """Where the first choices do not bear a rule out, take the likeliest values that do."""
    if holds(rule, root) or len(rule.fields) > MOST_OFFERED:
        return
    options = [
        [
            offer
            for offer in ranked.get(name, [])[: 2 * MOST_OFFERED]
            if offer.score >= POSSIBLE and not offer.cell.fault
        ]
        for name in rule.fields
    ]
    for chosen in sorted(product(*options), key=lambda offers: -sum(offer.score for offer in offers)):
        if holds(rule, root, {offer.cell.column: offer.cell.value for offer in chosen}):
            for offer in chosen:
                root.add(offer.cell)
            return
