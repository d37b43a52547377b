"""What speaks for and against each cell, as named numbers that a calibration weighs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tabwright.checks import cues
from tabwright.checks.cross import holds, rules_of
from tabwright.checks.source import Source
from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Extraction, Fault, Row, Signals
from tabwright.core.records import written

CERTAIN = 0.999


def attach_signals(document: Document, extraction: Extraction, source: Source | None = None) -> Extraction:
    """`source` is given where the model has read the document; indexing it for learned cells would slow them down."""
    critique: dict[tuple[Row, str], list[str]] = defaultdict(list)
    for finding in extraction.findings:
        critique[finding.row, finding.target].append(finding.cause)
    for row in extraction.root.walk() if extraction.root else ():
        for name, cell in row.cells.items():
            if not cell.rated:
                said = "; ".join(dict.fromkeys(critique.get((row, name), ()))) or None
                signals = {**cell.signals, "questioned": bool(said), **dict(_signals(document, row, cell, source))}
                row.cells[name] = replace(cell, signals=_tidied(signals), critique=said, rated=True)
    return extraction


def doubt(probability: float) -> float:
    """0 for a certainty, 1 for an even chance. On a log scale, since 0.99 and 0.9 are far apart."""
    return max(math.log((1 - min(probability, CERTAIN)) / (1 - CERTAIN)) / math.log(0.5 / (1 - CERTAIN)), 0)


def _signals(document: Document, row: Row, cell: Cell, source: Source | None) -> Iterator[tuple[str, float]]:
    column = row.table.column(cell.column)
    place = f"{row.table.name}.{column.name}"
    yield from ((name, 1) for name in ("always", f"by {cell.producer}", f"in {place}"))
    yield f"tool {cell.tool}", bool(cell.tool)
    yield f"in {place} as {written(cell.value)}", bool(column.choices)
    yield f"match {cell.method}", cell.method in ("fuzzy", "judged", "negation", "read", "unit")
    yield f"{cell.producer} unsure", doubt(cell.sureness)
    refused = [other for other in row.withheld if other.column == cell.column]
    yield "rival value", any(other.fault == Fault.CONFLICT for other in refused)
    yield "earlier value refused", any(other.fault != Fault.CONFLICT for other in refused)
    yield "rules hold", any(cell.column in rule.fields and holds(rule, row) for rule in rules_of(row.table))
    if not cell.span:
        yield "no evidence", 1
        return
    yield "shares its words", any(name != cell.column and cell.span.overlaps(at) for name, at in row.spans.items())
    lines = document.layout.lines_in(cell.span) if document.layout else []
    if scores := [line.confidence for line in lines if line.confidence is not None]:
        yield "OCR unsure", doubt(min(scores))
        # Each character of a scan is one more that can be misread.
        yield "long in a scan", math.log10(cell.span.length) if column.kind == "text" else 0
    if source:
        yield "named in the text", cues.affinity(source, cell.span, column)


def _tidied(signals: Signals) -> Signals:
    return {name: round(float(value), 2) for name, value in signals.items() if round(value, 2)}
