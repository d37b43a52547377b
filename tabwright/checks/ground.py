"""Tie a model's rows to the source. Where a value occurs twice, each row cites its own."""

from collections.abc import Sequence
from dataclasses import replace

from tabwright.checks import cues
from tabwright.checks.constraints import constrained
from tabwright.checks.judged import option_named
from tabwright.checks.source import Source
from tabwright.checks.values import candidates
from tabwright.core.extraction import Candidate, Cell, Claim, Row
from tabwright.core.span import Span

Cited = set[tuple[str, str, Span | None]]
SHORTLIST = 12


def ground(source: Source, candidate: Candidate, cited: Cited | None = None, parent: Sequence[Span] = ()) -> Row:
    """`cited` holds the places that earlier rows of the same reply have taken."""
    cited = set() if cited is None else cited
    table = candidate.table
    row = Row(table, list(candidate.passages), blanks=dict(candidate.blanks))
    options = {
        name: candidates(source, table.column(name), claim, candidate.passages)
        for name, claim in candidate.claims.items()
    }
    options = {name: cells for name, cells in options.items() if cells}

    # The key, or else the rarest value, fixes where the row is; the other cells gather round it.
    order = sorted(options, key=lambda name: (name not in table.key, len(options[name])))
    anchors = list(parent)
    for position, name in enumerate(order):
        is_anchor = not table.single and not row.cells
        if is_anchor and not parent:
            anchors = [cell.span for other in order[position + 1 :][:1] for cell in options[other] if cell.span]
        cell = _best(source, row, options[name], anchors, cited, before=is_anchor and not parent)
        claim = candidate.claims[name]
        cell = replace(cell, sureness=claim.sureness, stated=claim.stated)
        row.add(constrained(table.column(name), cell))
        cited.add((table.name, name, cell.span))
        if is_anchor and cell.span:
            mentions = [other.span for other in options[name] if other.span]
            anchors = mentions if table.key == (name,) else [cell.span]
    here = [] if table.single else list(row.spans.values())[:1]
    row.children = [ground(source, child, cited, here) for child in candidate.children]
    return row


def ground_claim(source: Source, row: Row, name: str, claim: Claim, passages: Sequence[Span]) -> Cell | None:
    """One more cell for a row that is already placed."""
    column = row.table.column(name)
    cells = candidates(source, column, claim, passages)
    anchors = [] if row.table.single else list(row.spans.values())
    cell = _best(source, row, cells, anchors, set()) if cells else None
    return cell and constrained(column, replace(cell, sureness=claim.sureness, stated=claim.stated))


def as_stated(source: Source, candidate: Candidate) -> Row:
    """The row exactly as the model gave it, for comparisons. A cell has a span only if its words can be found."""
    row = Row(
        candidate.table, list(candidate.passages), children=[as_stated(source, child) for child in candidate.children]
    )
    for name, claim in candidate.claims.items():
        column, stated = candidate.table.column(name), claim.value or claim.quote
        places = [cell.span for cell in candidates(source, column, claim, candidate.passages) if cell.span]
        option = option_named(column, stated)
        row.add(Cell(name, stated if option is None else option, places[0] if places else None))
    return row


def _best(source: Source, row: Row, cells: list[Cell], anchors: list[Span], cited: Cited, before: bool = False) -> Cell:
    if len(cells) == 1:
        return cells[0]
    column = row.table.column(cells[0].column)

    def distance(span: Span) -> int:
        # A value mostly follows the name that it belongs to.
        return min((span.gap(a) * (1 if (span.start >= a.start) != before else 3) for a in anchors), default=0)

    def taken(cell: Cell) -> bool:
        in_row = any(cell.span and cell.span.overlaps(other) for other in row.spans.values())
        return in_row or (row.table.name, cell.column, cell.span) in cited

    def cost(cell: Cell) -> tuple[bool, bool, bool, float, bool, int]:
        assert cell.span
        sentence = source.sentence(cell.span)
        apart = bool(anchors) and not any(sentence.overlaps(anchor) for anchor in anchors)
        affinity = 0 if before else cues.affinity(source, cell.span, column)
        # A sentence before the row is first named is about the row before it, however near.
        is_early = apart and not before and cell.span.end <= min(anchors).start
        away = 0 if before and not apart else distance(cell.span)
        return bool(cell.fault), apart, taken(cell), -affinity, is_early, away

    if anchors and not before:
        cells = sorted(cells, key=lambda cell: distance(cell.span) if cell.span else 0)[:SHORTLIST]
    return min(cells, key=cost)
