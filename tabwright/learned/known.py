"""Values that scans keep printing, such as a shop's name and address, and that OCR spells in many ways."""

from collections import Counter
from dataclasses import replace

import regex
from pydantic import BaseModel
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from tabwright.checks.constraints import constrained
from tabwright.core.extraction import Cell, Row
from tabwright.core.records import comparable, letters_and_digits
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.learned.samples import IndexedDocument, Sample, values_of
from tabwright.learned.trust import Trust, held_out

FOLDS = 5
MOST_VALUES = 500
_SIGNS_BEFORE, _SIGNS_AFTER = regex.compile(r"[^\w\s]+", regex.REVERSE), regex.compile(r"[^\w\s]+")


class KnownValues(BaseModel):
    values: dict[str, list[str]] = {}
    """By column, the commonest first."""
    trust: Trust = {}

    def read(self, indexed: IndexedDocument, root: Table) -> Row:
        row = Row(root, [Span(0, len(indexed.text))])
        for column in root.columns if indexed.scanned else ():
            cells = (_printed(indexed, column, value) for value in self.values.get(column.name, ()))
            # Of two that fit, the longer says more: a branch's address before the street's.
            best = max(filter(None, cells), key=lambda cell: (cell.sureness**4) * len(cell.value), default=None)
            if best and not constrained(column, best).fault:
                row.add(replace(best, sureness=1))
        return row


def learn_known_values(root: Table, samples: list[Sample]) -> KnownValues | None:
    scans = [sample for sample in samples if sample.indexed.scanned]
    trials = []
    for fold in range(FOLDS):
        known = _collected(root, [sample for at, sample in enumerate(scans) if at % FOLDS != fold])
        trials += [(known.read(sample.indexed, root), sample.record) for sample in scans[fold::FOLDS]]
    trust = held_out(replace(root, children=()), trials)
    return _collected(root, scans).model_copy(update={"trust": trust}) if scans else None


def _collected(root: Table, samples: list[Sample]) -> KnownValues:
    values = {}
    for column in (column for column in root.columns if column.kind == "text" and not column.judged):
        given = (str(values_of(root, sample.record).get(column.name, "")) for sample in samples)
        # Numbers and dates differ by one character and are still others.
        worded = Counter(value for value in given if sum(map(str.isalpha, value)) > len(value) / 2)
        values[column.name] = [value for value, _ in worded.most_common(MOST_VALUES)]
    return KnownValues(values=values)


def _printed(indexed: IndexedDocument, column: Column, value: str) -> Cell | None:
    """Return a cell of the known value if the scan prints it, apart from letters that OCR misread."""
    near, letters = indexed.nearly(value), letters_and_digits(value)
    if not near or not _is_misreading(near[1], letters):
        return None
    if _signs(_whole_words(indexed.text, near[0])) != _signs(value):
        return None
    likeness = fuzz.ratio(near[1], letters) / 100
    support, method = ("quoted", "exact") if likeness == 1 else ("derived", "fuzzy")
    return Cell(column.name, value, near[0], support, method, "rule", tool="known", sureness=likeness)  # type: ignore[arg-type]


def _whole_words(text: str, span: Span) -> str:
    """Return the words of the span, with the signs that are attached to its ends."""
    before, after = _SIGNS_BEFORE.match(text, 0, span.start), _SIGNS_AFTER.match(text, span.end)
    return text[before.start() if before else span.start : after.end() if after else span.end]


def _signs(text: str) -> list[str]:
    return [char for char in comparable(text) if not char.isalnum()]


def _is_misreading(printed: str, known: str) -> bool:
    """OCR takes a digit for a letter. Another digit, or one more or less, is another value."""
    for edit in Levenshtein.editops(known, printed):
        was = known[edit.src_pos] if edit.tag != "insert" else ""
        now = printed[edit.dest_pos] if edit.tag != "delete" else ""
        if (was + now).isdigit():
            return False
    return True
