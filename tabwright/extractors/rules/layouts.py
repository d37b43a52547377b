"""Group documents by the words that their template prints, and learn each group's rules."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from pydantic import BaseModel

from tabwright.core.extraction import Row
from tabwright.core.fields import Field, flat_tables
from tabwright.core.records import key_of, rows_at, value_of
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span
from tabwright.extractors.rules.familiar import (
    CLEARED,
    Kind,
    Scores,
    cleared_by_others,
    line_digests,
    scores_of,
    summed,
)
from tabwright.extractors.rules.fields import FieldRule, first_cells
from tabwright.extractors.rules.induction import Case, fixed_in, induce
from tabwright.extractors.rules.regions import Region, RegionLearner
from tabwright.extractors.samples import Sample, places_of_value
from tabwright.extractors.trust import Trust, held_out
from tabwright.grounding.indexed import IndexedDocument

FEWEST_MARKS, MOST_MARKS = 3, 60
MOST_GROUPS = 200
MOST_SAMPLES = 200
FOLDS = 8
MOST_KINDS = 2000
"""How many kinds of line a layout remembers."""
USUAL, ALIKE, FITS = 0.8, 0.5, 0.7
LONGEST_SEPARATOR = 8
USUAL_SEPARATORS = (", ", "; ", " and ")
SETTLED_GROUP = 30
"""Once a group has so many documents, the marks by which others join it no longer change."""


class LayoutRules(BaseModel, extra="forbid"):
    """The rules that read the documents of one template, and how far each field's rules are trusted."""

    name: str = "layout"
    labelled: bool = False
    """Whether it was learned from labels, and not from a model's records."""
    marks: list[str]
    """A document with most of these has the layout."""
    samples: int = 0
    fields: dict[str, list[FieldRule]] = {}
    lists: dict[str, list[FieldRule]] = {}
    """The rules for lists of plain values that stand in one line."""
    tables: dict[str, Region] = {}
    trust: Trust = {}
    doubts: dict[Kind, dict[str, float]] = {}
    """For each kind of line that was seen: the fields that it may still change, with the score that each lacks."""
    familiar: list[str] = []
    """Only in format 2: digests of the lines of the samples in which the rules missed no value, right or wrong."""

    def doubted(self, kind: Kind) -> dict[Field, float]:
        """Return the fields that this kind of line may change, with the score that each lacks to be cleared."""
        if kind in self.doubts:
            return {self._fields[name]: lack for name, lack in self.doubts[kind].items() if name in self._fields}
        if self._familiar and self._familiar.issuperset(line_digests(kind)):
            return dict.fromkeys(self._misread_fields, CLEARED)
        return dict.fromkeys(self._fields.values(), CLEARED)

    def add_scores(self, scores: Scores) -> None:
        """Remember how the rules did beside these kinds of line. The kinds that were scored longest ago give way."""
        for kind, by_field in scores.items():
            lacks = {_name(field): lack - by_field.get(field, 0) for field, lack in self.doubted(kind).items()}
            self.doubts.pop(kind, None)
            self.doubts[kind] = {name: lack for name, lack in lacks.items() if lack > 0}
        while len(self.doubts) > MOST_KINDS:
            del self.doubts[next(iter(self.doubts))]

    @cached_property
    def _fields(self) -> dict[str, Field]:
        """The fields that have a held-out record, by their names in `doubts`."""
        return {_name((table, column)): (table, column) for table in self.trust for column in self.trust[table]}

    @cached_property
    def _misread_fields(self) -> list[Field]:
        return [(table, column) for table, column in self._fields.values() if self.trust[table][column].counts[1]]

    @cached_property
    def _familiar(self) -> frozenset[str]:
        return frozenset(self.familiar)

    def fit(self, indexed: IndexedDocument) -> float:
        """Return the share of the layout's marks that a document has."""
        return len(indexed.pieces.marks.intersection(self.marks)) / max(len(self.marks), 1)

    def read(self, indexed: IndexedDocument, root: Table) -> Row:
        """Return all that the rules read in a document, whether or not they are trusted."""
        row = Row(root, [Span(0, len(indexed.text))])
        for column in root.columns:
            for cell in first_cells(self.fields.get(column.name, ()), indexed, indexed.pieces, column):
                row.add(cell)
        for table in flat_tables(root):
            if table.name in self.tables:
                row.children += self.tables[table.name].rows(indexed, table)
            for cell in first_cells(self.lists.get(table.name, ()), indexed, indexed.pieces, table.columns[0]):
                row.children.append(Row(table, list(row.passages), {cell.column: cell}))
        return row


def layout_of(indexed: IndexedDocument, layouts: Sequence[LayoutRules]) -> LayoutRules | None:
    """Return the layout that fits a document best, if any fits. Of two that fit equally, the later one wins."""
    best = max(reversed(layouts), key=lambda layout: layout.fit(indexed), default=None)
    return best if best and best.fit(indexed) >= FITS else None


def grouped(documents: Sequence[IndexedDocument]) -> list[list[IndexedDocument]]:
    """Group the documents that share a template, in their order. A document that shares none is in no group."""
    seen = Counter(mark for indexed in documents for mark in indexed.pieces.marks)
    groups: list[tuple[Counter[str], list[IndexedDocument]]] = []
    cores: list[set[str]] = []
    for indexed in documents:
        marks = {mark for mark in indexed.pieces.marks if seen[mark] > 1}
        if len(marks) < FEWEST_MARKS:
            continue
        scores = [len(marks & core) / len(core) if len(marks & core) >= FEWEST_MARKS else 0 for core in cores]
        if max(scores, default=0) >= ALIKE:
            at = scores.index(max(scores))
        elif len(groups) < MOST_GROUPS:
            at = len(groups)
            groups.append((Counter(), []))
            cores.append(set())
        else:
            continue
        counts, members = groups[at]
        counts.update(marks)
        members.append(indexed)
        if len(members) < SETTLED_GROUP:
            cores[at] = {mark for mark, count in counts.items() if count > len(members) / 2}
    return [members for _, members in groups if len(marks_of(members)) >= FEWEST_MARKS]


def marks_of(documents: Sequence[IndexedDocument]) -> list[str]:
    """Return the labels and first words that most of these documents have, by which their layout is known."""
    counts = Counter(mark for indexed in documents for mark in indexed.pieces.marks)
    usual = [mark for mark, count in counts.items() if count >= max(USUAL * len(documents), 2)]
    return sorted(sorted(usual, key=lambda mark: (-counts[mark], not mark.endswith(":"), mark))[:MOST_MARKS])


def learn_layout(root: Table, samples: Sequence[Sample], marks: list[str]) -> LayoutRules:
    """Learn a layout's rules and its kinds of line, and measure them by reading each sample with those of the others.

    A field counts only where the other samples clear all its document's lines, as elsewhere the model would read it.
    """
    samples = samples[-MOST_SAMPLES:]
    fitted, trials, scores = _learner(root, samples), [], []
    for fold in range(min(FOLDS, len(samples))):
        layout = fitted([sample for at, sample in enumerate(samples) if at % FOLDS != fold])
        for sample in samples[fold::FOLDS]:
            read = layout.read(sample.indexed, root)
            trials.append((read, sample.record))
            scores.append(scores_of(sample.indexed, read, sample.record, sample.asked))
    totals = summed(scores)
    layout = fitted(samples)
    layout.marks, layout.trust = marks, held_out(root, trials, (cleared_by_others(scored, totals) for scored in scores))
    scores = [
        scores_of(sample.indexed, layout.read(sample.indexed, root), sample.record, sample.asked) for sample in samples
    ]
    totals, counts = summed(scores), Counter(kind for scored in scores for kind in scored)
    layout.add_scores({kind: totals[kind] for kind, _ in reversed(counts.most_common(MOST_KINDS))})
    return layout


def _learner(root: Table, samples: Sequence[Sample]) -> Callable[[Sequence[Sample]], LayoutRules]:
    is_fixed = fixed_in([sample.indexed.text for sample in samples])
    fields = {column.name: {sample: _field_case(sample, column) for sample in samples} for column in root.columns}
    tables = flat_tables(root)
    lists = {
        table.name: {sample: _list_case(sample, table) for sample in samples} for table in tables if table.plain_list
    }
    lists = {name: cases for name, cases in lists.items() if _stand_in_one_line(list(cases.values()))}
    regions = {table.name: RegionLearner(table, samples) for table in tables if table.name not in lists}

    def fitted(part: Sequence[Sample]) -> LayoutRules:
        return LayoutRules(
            marks=[],
            samples=len(samples),
            fields={name: induce([cases[sample] for sample in part], is_fixed) for name, cases in fields.items()},
            lists={name: induce([cases[sample] for sample in part], is_fixed) for name, cases in lists.items()},
            tables={name: region for name, learner in regions.items() if (region := learner.region(part))},
        )

    return fitted


def _name(field: Field) -> str:
    return ".".join(field)


def _field_case(sample: Sample, column: Column) -> Case:
    indexed, value = sample.indexed, value_of(sample.record, column)
    stated = key_of(value) is not None
    return Case(
        indexed,
        indexed.pieces,
        column,
        [key_of(value)] * stated,
        places_of_value(indexed, column, value) if stated else [],
    )


def _list_case(sample: Sample, table: Table) -> Case:
    """Return the case for a list of plain values. Its places are those where the values follow each other."""
    indexed, column, values = sample.indexed, table.columns[0], rows_at(sample.record, table)
    runs = [[span] for span in places_of_value(indexed, column, values[0])] if values else []
    for value in values[1:]:
        spans = places_of_value(indexed, column, value)
        runs = [[*run, span] for run in runs for span in spans if 0 < span.start - run[-1].end <= LONGEST_SEPARATOR]
    runs = [run for run in runs if "\n" not in indexed.text[run[0].start : run[-1].end]]
    between = {indexed.text[left.end : right.start] for run in runs for left, right in pairwise(run)}
    case = Case(
        indexed, indexed.pieces, column, list(map(key_of, values)), [Span(run[0].start, run[-1].end) for run in runs]
    )
    # A few samples may hold no list of two, so the usual separators count unless a value has them.
    within = tuple(usual for usual in USUAL_SEPARATORS if any(usual in str(value) for value in values))
    return replace(
        case, separators=tuple(filter(str.strip, between)), usual_separators=USUAL_SEPARATORS, not_separators=within
    )


def _stand_in_one_line(cases: list[Case]) -> bool:
    longer = [case for case in cases if len(case.values) > 1]
    return sum(bool(case.places) for case in longer) >= len(longer) / 2
