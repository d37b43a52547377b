"""Turn one claim into typed cells: one for each place in the source that bears it out."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from tabwright.checks import cues
from tabwright.checks.constraints import matches
from tabwright.checks.date_cells import date_cells
from tabwright.checks.judged import judged_cell
from tabwright.checks.number_cells import number_cells
from tabwright.checks.passages import touching
from tabwright.checks.source import Source
from tabwright.checks.words import stem
from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.schema import NUMERIC, Column
from tabwright.core.span import Span

_NOTHING = re.compile(
    r"null|none|n/?a|nil|unknown|-*|not (stated|specified|mentioned|given|provided|available|applicable)"
)
_SIGNS = re.compile(r"^[-+#=@<{]+|[-+#>}]+$")
_COLON = re.compile(r" ?[:：]\s*(?=\S)")
_TABLE_ROW = re.compile(r"^ *\|", re.MULTILINE)
_IN_CELL = re.compile(r"(?:\\\||[^|\s])++(?:[^\S\n]++(?:\\\||[^|\s])++)*+")
_FIGURE = re.compile(r"\W*(?:\d{1,3}|[\d.,' ]*\d[.,]\d+)\W*")
MOST_CELLS = 4
_NOT_FOUND = "the document does not say this"


def candidates(source: Source, column: Column, claim: Claim, passages: Sequence[Span]) -> list[Cell]:
    """Empty if the claim only says that there is no value; one withheld cell if nothing bears it out."""
    stated = claim.value or claim.quote
    if column.judged:
        places = _places(source, claim.quote, passages)
        # A judgement need not rest on any few words, and then rests on all that was read.
        whole = [Span(passages[0].start, passages[-1].end)] if column.summary and passages else []
        cells = [judged_cell(source, column, claim, span) for span in [span for span, _ in places] or whole]
    elif column.kind in NUMERIC:
        cells = number_cells(source, column, claim, passages)
    elif column.kind in ("date", "datetime"):
        cells = date_cells(source, column, claim, passages)
    else:
        cells = _texts(source, column, stated, passages)

    if _NOTHING.fullmatch(stated.strip().lower()):
        # "None" is a value only where the document itself writes it beside the column's name.
        return [cell for cell in cells if cell.span and not cell.fault and stated.strip("- ")
                and cues.affinity(source, cell.span, column)]  # fmt: skip
    if not cells:
        return [Cell(column.name, stated).withheld(Fault.UNSUPPORTED, _NOT_FOUND)]
    context = sorted(source.find(claim.quote, passages))
    quoted = [cell for cell in cells if cell.span and touching(context, cell.span)]
    return quoted or cells


def _places(source: Source, quote: str, passages: Sequence[Span]) -> list[tuple[Span, str]]:
    if exact := source.find(quote, passages):
        # Words compare without their signs, but a quote of A+ does not mean the A- beside it.
        signed = [span for span in exact if _SIGNS.findall(span.of(source.text)) == _SIGNS.findall(quote.strip())]
        return [(span, "exact") for span in signed or exact]
    inexact = source.find_inexact(quote, passages)
    return [(inexact, "fuzzy")] if inexact else []


def _texts(source: Source, column: Column, stated: str, passages: Sequence[Span]) -> list[Cell]:
    cells = []
    for span, method in _places(source, stated, passages):
        span = _without_label(source, column, span)
        if column.pattern and not matches(column.pattern, span.of(source.text)):
            # "ID 00417" for the pattern ^\d+$
            inner = [Span(*m.span()) for m in re.compile(r"\S*\w").finditer(source.text, *span)]
            fitting = [part for part in inner if matches(column.pattern, part.of(source.text))]
            span = fitting[0] if len(fitting) == 1 else span
        if cell := _without_markup(source, Cell(column.name, "", span, method=method)):
            cells.append(cell)
    return cells


def _without_markup(source: Source, cell: Cell) -> Cell | None:
    """The cell with the words of its span. In a table, the bars between cells are not the document's words."""
    assert cell.span
    text, (start, end) = source.text, cell.span
    if "|" not in text[start:end] or not _TABLE_ROW.search(text, text.rfind("\n", 0, start) + 1, end):
        return replace(cell, value=" ".join(text[start:end].split()))
    parts = [Span(*part.span()) for part in _IN_CELL.finditer(text, start, end) if part.group().strip("-:")]
    if not parts:
        return None
    pieces = [" ".join(part.of(text).replace("\\|", "|").split()) for part in parts]
    cell = replace(cell, value=" ".join(pieces), span=Span(parts[0].start, parts[-1].end))
    breaks = ["\n" in text[left.end : right.start] for left, right in pairwise(parts)]
    if all(breaks):  # One cell, or one that is wrapped over several rows.
        return cell
    # A name or an address may fill a few cells of a row. Figures beside it are other fields.
    has_figures = any(_FIGURE.fullmatch(piece) for piece in pieces[1:])
    if any(breaks) or len(parts) > MOST_CELLS or has_figures:
        return cell.withheld(Fault.WRONG_VALUE, "it runs over several cells of a table")
    return cell


def _without_label(source: Source, column: Column, span: Span) -> Span:
    """`Author: Ada` as `Ada`, for a column Author. `Route 66` stays whole."""
    present, name = source.words_in(span), cues.name_stems(column.name)
    count = len(name)
    if not 0 < count < len(present) or {stem(word.key) for word in present[:count]} != name:
        return span
    colon = _COLON.match(source.text, present[count - 1].span.end, span.end)
    return Span(colon.end(), span.end) if colon else span
