"""Hold a learned extractor against the model on a few documents, and find where the two begin to differ.

The model errs too, and more often than an extractor learned from labels. So it counts against a field only once it has
been seen to agree on that field, and only when it then differs too often in a row for chance.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tabwright.core.extraction import Row
from tabwright.core.fields import ROWS, Field, flat_tables, name_of
from tabwright.extractors.samples import same
from tabwright.extractors.trust import Trust, paired
from tabwright.grounding.record import Record

BY_CHANCE = 0.01
SHORTEST_RUN = 3
ALWAYS_FROM = 20
"""Of at least so many documents, the last is audited whatever the share, so that none is stored after a drift."""
LOT_DIGITS = 8
"""So many hexadecimal digits of a document's digest decide whether it is audited."""

Ask = Callable[[list[Record]], list[Row | None]]


@dataclass(frozen=True)
class Drift:
    """The position of the first record from which an extractor and the model differ, and the fields concerned."""

    start: int
    fields: set[Field]


class Auditor:
    """Compares learned extractors with the model on a share of the documents, and remembers how they agreed."""

    def __init__(self, share: float) -> None:
        self.share, self.audited = share, 0
        self._history: dict[str, dict[Field, Counter[bool]]] = defaultdict(lambda: defaultdict(Counter))

    def begin(self, maker: str, trust: Trust) -> None:
        """Start the history of an extractor that was learned from the model, with its held-out records as audits."""
        self._history.pop(maker, None)
        for table, columns in trust.items():
            for column, held in columns.items():
                right, wrong = held.counts
                self._history[maker][table, column].update({True: right + held.blanks[0], False: wrong})

    def disputed(self) -> list[tuple[str, Field, Counter[bool]]]:
        """Return each extractor and field on which the model has mostly differed, with the counts."""
        counts = ((maker, field, seen) for maker, fields in self._history.items() for field, seen in fields.items())
        return [(maker, field, seen) for maker, field, seen in counts if seen[False] > max(seen[True], 1)]

    def drift(self, maker: str, records: Sequence[Record], ask: Ask, to_the_end: bool) -> Drift | None:
        """Audit some of the records, and return where the model begins to differ from the extractor, if it does."""
        history, verdicts = self._history[maker], dict[int, dict[Field, bool]]()

        def differing(positions: Sequence[int], fields: set[Field]) -> set[Field]:
            new = [at for at in positions if at not in verdicts]
            for at, answer in zip(new, ask([records[at] for at in new]) if new else (), strict=True):
                found = agreement(records[at].root, answer) if answer else {}
                verdicts[at] = {field: agrees for field, agrees in found.items() if field in records[at].makers[maker]}
            self.audited += len(new)
            return {field for field in fields if all(verdicts[at].get(field) is False for at in positions)}

        positions, passed = self._positions(records, to_the_end, first=not history), -1
        differing(positions, set())
        for at in positions:
            suspects = differing([at], {field for field, seen in history.items() if seen[True] > seen[False]})
            needed = min((_telling_run(history[field]) for field in suspects), default=1)
            run = sorted(range(passed + 1, len(records)), key=lambda other: (other < at, abs(other - at)))[:needed]
            for part in (run[:2], run):  # Most suspicions end with the next document.
                suspects = differing(part, suspects) if suspects and len(run) == needed else set()
            if suspects:
                failed = min(run)
                while failed - passed > 1:
                    middle = (passed + failed) // 2
                    passed, failed = (passed, middle) if differing([middle], suspects) else (middle, failed)
                del self._history[maker]
                return Drift(failed, suspects)
            for field, agrees in verdicts[at].items():
                history[field][agrees] += 1
            passed = at
        return None

    def _positions(self, records: Sequence[Record], to_the_end: bool, first: bool) -> list[int]:
        """Choose the records to audit. They are drawn by their documents' digests, so a rerun draws the same ones."""
        lots, count = (
            (int(record.indexed.document.digest[:LOT_DIGITS], 16) / 16**LOT_DIGITS for record in records),
            len(records),
        )
        chosen = {at for at, lot in enumerate(lots) if lot < self.share}
        if self.share and to_the_end and count >= ALWAYS_FROM:
            chosen |= {0, count - 1} if first else {count - 1}
        return sorted(chosen)


def agreement(read: Row, answer: Row) -> dict[Field, bool]:
    """Return, for each field that the model filled, whether the extractor agrees. Over rows, most cells decide."""
    votes: dict[Field, int] = Counter()

    def compare(row: Row, values: dict[str, object]) -> None:
        for name, value in values.items():
            votes[name_of(row.table), name] += 1 if same(row.cells.get(name), value) else -1

    def values_in(row: Row) -> dict[str, object]:
        return {name: cell.value for name, cell in row.cells.items()}

    compare(read, values_in(answer))
    for table in flat_tables(read.table):
        theirs = [values_in(row) for row in answer.rows_of(table) if row.cells]
        for row, values in paired(table, read.rows_of(table), theirs):
            if values:
                votes[table.name, ROWS] += 1 if row else -1
            if row:
                compare(row, values)
    return {field: count >= 0 for field, count in votes.items()}


def _telling_run(seen: Counter[bool]) -> int:
    """Return how many disagreements in a row are too many for chance, given a field's history."""
    rate = (seen[False] + 1) / (seen.total() + 2)
    return max(math.ceil(math.log(BY_CHANCE) / math.log(rate)), SHORTEST_RUN)
