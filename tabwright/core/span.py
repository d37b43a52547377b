"""A place in a text."""

from typing import NamedTuple


class Span(NamedTuple):
    """Code points from `start` up to, but not including, `end`."""

    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    def of(self, text: str) -> str:
        """Return the part of a text that the span covers."""
        return text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def gap(self, other: "Span") -> int:
        """Count the code points between two spans. It is 0 if they touch or overlap."""
        return max(other.start - self.end, self.start - other.end, 0)
