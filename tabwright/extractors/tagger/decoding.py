"""Turn the tagger's scores for one document into rows of cells."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from tabwright.core.extraction import Cell, Row
from tabwright.core.fields import flat_tables, name_of
from tabwright.core.records import key_of
from tabwright.core.schema import NUMERIC, Column, Table
from tabwright.core.span import Span
from tabwright.extractors.tagger.heads import LONGEST_VALUE, Heads
from tabwright.extractors.tagger.mentions import link_scores, mentions
from tabwright.extractors.tagger.tokens import Tokens
from tabwright.grounding import cues
from tabwright.grounding.indexed import IndexedDocument

LIKELY = 0.35
"""Below this, the tagger takes it that the document does not state the value."""
CONSIDERED = 0.02
"""A place that is less likely than this adds nothing to the likelihood of its value."""
HIGHEST_SCORE = 50
"""Scores are capped here, so that their exponentials cannot overflow."""


class TagDecoder:
    """Reads the rows of one document out of the network's output for its tokens."""

    def __init__(self, heads: Heads, indexed: IndexedDocument, tokens: Tokens, output: np.ndarray) -> None:
        self.heads, self.indexed, self.tokens = heads, indexed, tokens
        self.parts = np.split(output, np.cumsum(heads.sizes)[:-1], axis=1)
        self.starts = np.exp(np.minimum(self.parts[0].astype(np.float64), HIGHEST_SCORE))

    def record(self, root: Table) -> Row:
        """Return the document's root row, with the rows of its flat tables below it."""
        record = self._only_row(root)
        for table in flat_tables(root):
            rows = self._rows(table) if table.name in self.heads.named_by else [self._only_row(table)]
            record.children += [row for row in rows if row.cells and row.cells.keys() >= set(table.key)]
        return record

    def _only_row(self, table: Table) -> Row:
        """Return the row of a table that a document fills once, with the likeliest value of each column."""
        row = Row(table, [Span(0, len(self.indexed.text))])
        for column in table.columns:
            slots = self.heads.fields.get((name_of(table), column.name), [])
            chances = self.starts[:, slots] / (1 + self.starts[:, slots].sum())
            if column.choices:
                best = int(chances.sum(0).argmax()) if chances.size else None
                found = [] if best is None else [(int(chances[:, best].argmax()), best, chances[:, best].sum())]
            else:
                found = [(first, at, chances[first, at]) for first, at in np.argwhere(chances > CONSIDERED)]
            # A value that stands in several places is as likely as they are together.
            by_value: dict[Hashable, list[Cell]] = defaultdict(list)
            for first, at, chance in found:
                if (chance >= LIKELY or not column.choices) and (cell := self._cell(column, slots[at], first, chance)):
                    by_value[key_of(cell.value)].append(cell)
            cells = max(by_value.values(), key=lambda cells: sum(cell.sureness for cell in cells), default=[])
            if (sureness := sum(cell.sureness for cell in cells)) >= LIKELY:
                row.add(replace(max(cells, key=lambda cell: cell.sureness), sureness=min(sureness, 1)))
        return row

    def _rows(self, table: Table) -> list[Row]:
        """Return a row for each name that was tagged, with the values that are linked to it."""
        named_by, cells = self.heads.named_by[table.name], list(self._repeated(table))
        names = [cell for _, cell in cells if cell.column == named_by and cell.span]
        rows: dict[Hashable, Row] = {}
        for cell in sorted(names, key=lambda cell: (-len(str(cell.value)), -cell.sureness)):
            whole = Row(table, [Span(0, len(self.indexed.text))], {named_by: cell})
            rows.setdefault(self._identity(table, cell, names), whole)
        places = [(cell.span, self._identity(table, cell, names)) for cell in names if cell.span]
        found = mentions(self.indexed.source, places) if table.key else places
        values = [(first, cell) for first, cell in cells if cell.column != named_by]
        if found and values:
            named = np.array([self.tokens.covering(span)[0] for span, _ in found])
            scores = np.add(*link_scores(self.parts, self.tokens, np.array([first for first, _ in values]), named))
            weights = np.exp(scores - scores.max(1, keepdims=True))
            for (_, cell), chances in zip(values, weights / weights.sum(1, keepdims=True), strict=True):
                for identity, row in rows.items():
                    sureness = cell.sureness * float(chances[[mentioned == identity for _, mentioned in found]].sum())
                    if sureness >= max(LIKELY, row.cells[cell.column].sureness if cell.column in row.cells else 0):
                        row.add(replace(cell, sureness=sureness))
        # A name that nothing is said about is no row.
        stated = [row for row in rows.values() if len(row.cells) > 1 or len(table.columns) == 1]
        return sorted(stated, key=lambda row: row.spans[named_by])

    def _identity(self, table: Table, name: Cell, names: list[Cell]) -> Hashable:
        """Return what tells a name's row from the others. `Okafor` is the row of `Ada Okafor`, if no other ends so."""
        if not table.key:
            return key_of(name.value) if table.plain_list else name.span
        longer = {key_of(other.value) for other in names if str(other.value).endswith(f" {name.value}")}
        return longer.pop() if len(longer) == 1 else key_of(name.value)

    def _repeated(self, table: Table) -> Iterator[tuple[int, Cell]]:
        """Yield each likely value of a table with several rows, with its first token, in the order of the text."""
        slots = self.heads.repeated
        chances = self.starts[:, slots] / (1 + self.starts[:, slots].sum(1, keepdims=True))
        columns, taken = {column.name: column for column in table.columns}, -1
        for first, at in np.argwhere((chances >= LIKELY) & (chances == chances.max(1, keepdims=True))):
            slot = self.heads.slots[slots[at]]
            if slot.table == table.name and slot.column in columns and self.tokens.spans[first].start >= taken:
                cell = self._cell(columns[slot.column], slots[at], first, chances[first, at])
                if cell and cell.span:
                    taken = cell.span.end
                    yield int(first), cell

    def _cell(self, column: Column, slot: int, first: int, chance: float) -> Cell | None:
        source, ends = self.indexed.source, self.parts[1][first : first + LONGEST_VALUE, slot]
        span = self.tokens.between(first, first + int(ends.argmax()))
        if column.choices:
            cell = self._option(column, self.heads.slots[slot].option, self.tokens.between(first, first))
        elif column.kind == "text":
            cell, chance = self.indexed.cell(column, span), chance / np.exp(ends - ends.max()).sum()
        else:
            whole = (number.span for number in source.numbers) if column.kind in NUMERIC else source.dates
            touched = [other for other in whole if other.overlaps(self.tokens.spans[first])]
            cell = (
                self.indexed.cell(column, min(touched, key=lambda other: abs(other.end - span.end)))
                if touched
                else None
            )
        return cell and replace(cell, producer="tagger", sureness=float(chance))

    def _option(self, column: Column, option: object, word: Span) -> Cell | None:
        if option not in column.choices:
            return None
        source = self.indexed.source
        clause = cues.clause(source, word)
        spelled = [
            span for named, span in cues.option_mentions(source, [source.sentence(word)], column) if named == option
        ]
        if spelled:
            return Cell(column.name, option, min(spelled, key=word.gap), method="option")
        return Cell(column.name, option, clause, "derived", "judged")
