"""Find a reviewed row in a new reading: by its place in the text, or else by its key or all its values."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tabwright.core.records import key_of
from tabwright.core.span import Span
from tabwright.store.decisions.reviewed_rows import ReviewedRow
from tabwright.store.decisions.row_places import TableRows, spans_in


class Match(NamedTuple):
    """What a new reading has of a reviewed row."""

    row: int | None
    is_certain: bool = True
    """If not, the reading has a row that may or may not be the reviewed one."""


MISSING, UNCERTAIN = Match(None), Match(None, is_certain=False)


class RowFinder:
    """Finds reviewed rows in one table of one document. Each row is given out once, or for different cells."""

    def __init__(self, rows: TableRows, text: str) -> None:
        """`text` is empty if the decisions were made on other content, where their places mean nothing."""
        self.rows, self._text = rows, text
        self._values = {row: {name: key_of(values[name]) for name in values} for row, values in rows.values.items()}
        self._claims: dict[int, list[ReviewedRow]] = defaultdict(list)

    def find(self, reviewed: ReviewedRow, parent_row: int | None) -> Match:
        """Find the row for certain, or not at all. `parent_row` is the new number of its parent, if that is known."""
        if reviewed.table.single:
            return Match(next(iter(self._values), None))
        # A run that only adds fields keeps the reviewed rows, and one that is still there was not the one removed.
        barred = self.rows.decided if reviewed.is_removed else ()
        siblings = [row for row, parent in self.rows.parents.items() if parent_row in (None, parent)]
        siblings = [row for row in siblings if row not in barred]
        if (kept := self._kept(reviewed, siblings)) is not None:
            match = Match(kept)
        elif reviewed.is_added:
            match = self._added(reviewed, siblings)
        else:
            at_place = self.rows.citing(reviewed.spans).difference(barred)
            match = self._by_place(reviewed, reviewed.spans, at_place) or self._by_values(
                reviewed, siblings, parent_row
            )
            match = UNCERTAIN if match == MISSING and at_place else match
        return self._claimed(reviewed, match)

    def likeliest(self, reviewed: ReviewedRow) -> Match:
        """Find the row as `find` does, or else take the only one like it. This is for showing to a person."""
        match = self.find(reviewed, None)
        alike = [] if match.is_certain else [row for row in self._free(self._values) if self._is_alike(reviewed, row)]
        return self._claimed(reviewed, Match(alike[0])) if len(alike) == 1 else match

    def _kept(self, reviewed: ReviewedRow, rows: list[int]) -> int | None:
        """Return the row that still has the person's cells, or is still the empty row that they added."""
        decided, free = self.rows.decided, self._free(rows)
        if reviewed.is_added and not any(reviewed.decided.values()):
            return next((row for row in free if not any(self._values[row].values())), None)
        holding = [row for row in free if row in decided and decided[row] & reviewed.decided.keys()]
        at_place = self.rows.citing(reviewed.spans)
        same = [
            row for row in holding if self._is_equal(reviewed, row) and self._has_decided(reviewed, row, decided[row])
        ]
        exact = [row for row in same if decided[row] == reviewed.decided.keys()]
        return self._nearest(reviewed, at_place.intersection(same) or exact or same) if same else None

    def _by_place(self, reviewed: ReviewedRow, spans: Collection[Span], rows: Iterable[int]) -> Match | None:
        """Choose among rows that cite some of the spans. Return None if none of them fits."""
        fitting = [row for row in rows if self._stands_at(reviewed, row, spans)]
        if len(fitting) > 1:
            fitting = [row for row in fitting if self._is_equal(reviewed, row)] or fitting
        if len(fitting) != 1:
            return UNCERTAIN if fitting else None
        if reviewed.is_removed and 0 < sum(self._is_equal(reviewed, row) for row in self._values) < reviewed.twins:
            return MISSING  # It was a double, and the one that is left must stay.
        return Match(fitting[0])

    def _by_values(self, reviewed: ReviewedRow, rows: list[int], parent_row: int | None) -> Match:
        """Find a row that is not at its place, or whose place is not known."""
        # A key tells rows apart only below one parent.
        has_one_parent = parent_row is not None or set(self.rows.parents.values()) <= {None}
        named = [row for row in rows if has_one_parent and self._has_key(reviewed, row)]
        if len(named) == 1 and reviewed.twins == 1:
            return Match(named[0])
        equal = [row for row in rows if self._is_equal(reviewed, row)]
        if 0 < len(equal) < reviewed.twins:
            return MISSING if reviewed.is_removed or reviewed.spans else UNCERTAIN
        if equal:
            is_elsewhere = reviewed.spans and all(self.rows.spans[row] for row in equal)
            free = self._free(equal)
            return (
                Match(self._nearest(reviewed, free))
                if not is_elsewhere and 0 < len(free) <= reviewed.twins
                else UNCERTAIN
            )
        unplaced = [row for row in self._free(rows) if not (reviewed.spans and self.rows.spans[row])]
        return UNCERTAIN if named or any(self._is_alike(reviewed, row) for row in unplaced) else MISSING

    def _added(self, reviewed: ReviewedRow, rows: list[int]) -> Match:
        """Find a row that the person added, which can only be one that the reading lacked then."""
        there_before = spans_in(self._text, reviewed.decisions[0].quotes("others")) if self._text else None
        older = self.rows.citing(there_before or ())
        new = [row for row in self._free(rows) if row not in older and row not in self.rows.decided]
        spans = reviewed.spans | reviewed.pointed
        if match := self._by_place(reviewed, spans, self.rows.citing(spans).intersection(new)):
            return match
        named = [row for row in new if self._has_key(reviewed, row)]
        equal = [row for row in new if any(reviewed.decided.values()) and self._has_decided(reviewed, row)]
        surely_new = [row for row in equal if there_before is not None and self.rows.spans[row]]
        if named or surely_new:
            return Match(self._nearest(reviewed, named or surely_new))
        return UNCERTAIN if equal or any(self._is_alike(reviewed, row) for row in new) else MISSING

    def _claimed(self, reviewed: ReviewedRow, match: Match) -> Match:
        """Give out the row, unless the reading has merged it with another whose decisions say otherwise."""
        if match.row is None:
            return match
        for other in self._claims[match.row]:
            if other.is_removed or reviewed.is_removed or other.decided.keys() & reviewed.decided.keys():
                return UNCERTAIN
        self._claims[match.row].append(reviewed)
        return match

    def _free(self, rows: Iterable[int]) -> list[int]:
        return [row for row in rows if row not in self._claims]

    def _nearest(self, reviewed: ReviewedRow, rows: Iterable[int]) -> int:
        """Choose among rows that nothing else tells apart."""
        return min(rows, key=lambda row: abs(row - (reviewed.decisions[0].row_index or 0)))

    def _telling(self, reviewed: ReviewedRow, row: int) -> list[str]:
        """Return the columns that best tell two rows apart: of those that both fill, the texts, or else all."""
        filled = {name for name, known in reviewed.known_values.items() if any(known) and self._values[row][name]}
        columns = [column for column in reviewed.table.columns if column.stored_name in filled]
        texts = [column for column in columns if column.kind == "text" and column.is_copied]
        return [column.stored_name for column in texts or columns]

    def _stands_at(self, reviewed: ReviewedRow, row: int, spans: Collection[Span]) -> bool:
        """Whether the row stands at these spans, and is not another row that only borrows a value from there."""
        here = {name for name, cited in self.rows.spans[row].items() if any(map(cited.overlaps, spans))}
        telling = set(self._telling(reviewed, row))
        differing = [name for name in telling - here if self._values[row][name] not in reviewed.known_values[name]]
        return not differing or len(telling & here) > len(differing)

    def _is_equal(self, reviewed: ReviewedRow, row: int) -> bool:
        values, known = self._values[row], reviewed.known_values
        return bool(known) and all(values[name] in known[name] for name in known)

    def _has_decided(self, reviewed: ReviewedRow, row: int, columns: Collection[str] | None = None) -> bool:
        """Whether the row has the person's values, in these columns or in all that they decided."""
        names = [name for name in reviewed.decided if columns is None or name in columns]
        return all(self._values[row][name] == key_of(reviewed.decided[name]) for name in names)

    def _has_key(self, reviewed: ReviewedRow, row: int) -> bool:
        values, known = self._values[row], reviewed.known_values
        return bool(reviewed.key) and all(values[name] and values[name] in known.get(name, ()) for name in reviewed.key)

    def _is_alike(self, reviewed: ReviewedRow, row: int) -> bool:
        """Whether half of the telling values are the same, or for text, one is a part of the other."""
        texts = {column.stored_name for column in reviewed.table.columns if column.kind == "text"}

        def is_close(name: str) -> bool:
            value, known = str(self._values[row][name]), filter(None, reviewed.known_values[name])
            return any(value == old or (name in texts and (value in old or old in value)) for old in known)

        telling = self._telling(reviewed, row)
        return bool(telling) and 2 * sum(map(is_close, telling)) >= len(telling)
