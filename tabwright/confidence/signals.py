"""What speaks for and against each cell, as named numbers that a calibration weighs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tabwright.confidence.calibration import EMPTY, NO_PROBABILITY
from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Extraction, Fault, Row, Signals
from tabwright.core.records import key_of, written
from tabwright.core.span import Span
from tabwright.grounding import cues
from tabwright.grounding.cross import holds, rules_of
from tabwright.grounding.rows import row_key
from tabwright.grounding.source import Source

CERTAIN = 0.999
SURELY_EMPTY = 0.98
EVEN_CHANCE = 0.5
SIGNAL_DECIMALS = 2
BLANKS = 5
"""So many spaces set a value off as a mark does."""
LEFT_EMPTY = "the model was not sure that the document lacks it"
_LOOKALIKES = re.compile(r"[A-Za-z]{2}[01]\b|\b[015][A-Za-z]{3}|[A-Za-z][01][A-Za-z]|\d\d[OIl]\b|[a-z]I[a-z]")


def attach_signals(
    document: Document, extraction: Extraction, source: Source | None = None, guesses: Sequence[Row] = ()
) -> Extraction:
    """Give each cell its signals. `guesses` are other extractors' readings of the same document.

    `source` is given where the model has read the document; indexing it for learned cells would slow them down.
    """
    if extraction.root and (len(guesses) > 1 or (guesses and source)):
        _compare(extraction.root, guesses)
    critique: dict[tuple[Row, str], list[str]] = defaultdict(list)
    for finding in extraction.findings:
        critique[finding.row, finding.target].append(finding.cause)
    for row in extraction.root.walk() if extraction.root else ():
        for name, cell in row.cells.items():
            if not cell.rated:
                said = "; ".join(dict.fromkeys(critique.get((row, name), ()))) or None
                signals = {**cell.signals, "questioned": bool(said), **dict(_signals(document, row, cell, source))}
                row.cells[name] = replace(cell, signals=tidied(signals), critique=said, rated=True)
        if row is extraction.root or not row.empty:
            _rate_empty(row)
    return extraction


def _compare(root: Row, guesses: Sequence[Row]) -> None:
    """Note where another extractor read the same field of the same row."""
    others = defaultdict(list)
    for row in (row for guess in guesses for row in guess.walk() if row.table.single or row.table.key):
        for cell in row.cells.values():
            others[row.table.name, row_key(row), cell.column].append(cell)
    for row in root.walk():
        for name, cell in row.cells.items():
            rivals = (other for other in others[row.table.name, row_key(row), name] if other is not cell)
            verdicts = ("agree" if key_of(other.value) == key_of(cell.value) else "differ" for other in rivals)
            if signals := {f"extractors {verdict}": 1.0 for verdict in verdicts}:
                row.cells[name] = replace(cell, signals=cell.signals | signals)


def _rate_empty(row: Row) -> None:
    """Give signals to each empty cell that may have a value after all: on a withheld value, or on a mark of its own."""
    for name in sorted((row.blanks.keys() | {cell.column for cell in row.withheld}) - row.cells.keys()):
        refused = [cell for cell in row.withheld if cell.column == name]
        chance = row.blanks.get(name, EVEN_CHANCE)
        if any(EMPTY in cell.signals or cell.producer == "person" for cell in refused) or (
            not refused and chance >= SURELY_EMPTY
        ):
            continue
        signals = {EMPTY: 1, "empty unsure": doubt(chance), "empty after a refusal": bool(refused)}
        rated = refused[0] if refused else Cell(name, None).withheld(Fault.MISSING_VALUE, LEFT_EMPTY)
        row.withheld = [replace(rated, signals=tidied(signals)), *(cell for cell in row.withheld if cell is not rated)]


def doubt(probability: float) -> float:
    """Turn a probability into doubt: 0 for a certainty, 1 for an even chance, and 2 at most.

    It is measured in log-odds, since 0.99 and 0.9 are far apart.
    """
    bounded = min(max(probability, 1 - CERTAIN), CERTAIN)
    return 1 - math.log(bounded / (1 - bounded)) / math.log(CERTAIN / (1 - CERTAIN))


def _signals(document: Document, row: Row, cell: Cell, source: Source | None) -> Iterator[tuple[str, float]]:
    """Yield the name and the strength of each signal of a cell that has a value."""
    column = row.table.column(cell.column)
    place = f"{row.table.name}.{column.name}"
    yield from ((name, 1) for name in ("always", f"by {cell.producer}", f"in {place}"))
    yield f"tool {cell.tool}", bool(cell.tool)
    yield f"in {place} as {written(cell.value)}", bool(column.choices)
    yield f"match {cell.method}", cell.method not in ("exact", "number", "date", "option")
    yield f"{cell.producer} unsure", doubt(cell.sureness)
    yield f"in {place} unsure", doubt(cell.sureness)
    if cell.producer == "model":
        yield "model unsure that it is stated", doubt(cell.stated)
        yield NO_PROBABILITY, cell.sureness == 1
        yield "in a row", not row.table.single
    refused = [other for other in row.withheld if other.column == cell.column]
    yield "rival value", any(other.fault == Fault.CONFLICT for other in refused)
    yield "earlier value refused", any(other.fault != Fault.CONFLICT for other in refused)
    yield "rules hold", any(cell.column in rule.fields and holds(rule, row) for rule in rules_of(row.table))
    if not cell.span:
        yield "no evidence", 1
        return
    yield "shares its words", any(name != cell.column and cell.span.overlaps(at) for name, at in row.spans.items())
    if source and cell.producer == "model":
        yield "named in the text", cues.affinity(source, cell.span, column)
    words, lines = cell.span.of(document.text), document.layout.lines_in(cell.span) if document.layout else []
    if column.kind == "text" and column.is_copied:
        # A column's values mostly look alike, which a calibration can learn.
        yield f"in {place} from {_shape(words[0])}", 1
        yield "many words", math.log(len(words.split()) or 1) * (cell.producer == "model")
        yield "set off", _set_off(document.text, cell.span) * (cell.producer == "model")
        yield "ends in mid-phrase", words.endswith((",", ";", "-", "/", "("))
    elif column.kind == "money":
        yield "stated twice", document.text.count(words) > 1
    if scores := [line.confidence for line in lines if line.confidence is not None]:
        yield "OCR unsure", doubt(math.prod(scores))
        if column.kind == "text":
            yield "long in a scan", math.log10(len(words))  # Each character is one more that can be misread.
            yield "letters like digits", bool(_LOOKALIKES.search(words))


def _set_off(text: str, span: Span) -> float:
    """Return the share of a span's two ends at which a line ends or a mark stands.

    Among words, its extent is a choice.
    """
    beside = (
        text[max(span.start - BLANKS, 0) : span.start].rstrip(" ")[-1:],
        text[span.end : span.end + BLANKS].lstrip(" ")[:1],
    )
    return sum(not character.isalnum() for character in beside) / 2


def _shape(character: str) -> str:
    return "A" if character.isupper() else "a" if character.isalpha() else "0" if character.isdigit() else "."


def tidied(signals: Signals) -> Signals:
    """Return the signals as they are stored: rounded, and without those that are 0."""
    return {name: round(float(value), SIGNAL_DECIMALS) for name, value in signals.items() if value}
