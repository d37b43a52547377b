"""What two pages of one file show by themselves of whether a new document begins between them."""

import re
from itertools import pairwise
from typing import NamedTuple

MARGIN_LINES = 8
_COUNTER = re.compile(r"(?<![\d.,:/-])(\d{1,3})(?= ?(?:/|\(|[^\W\d]{1,5}) ?(\d{1,3})(?![\d/]|[.,:-]\d))")
_ALONE = re.compile(r"\W*(\d{1,3})\W*")


class PageText(NamedTuple):
    lines: list[str]
    fonts: frozenset[int]
    """Empty for a scan."""

    @property
    def numbers(self) -> set[tuple[int, int | None]]:
        """What may be its page number, as in `2 / 5` or `2 of 5` with the total, or alone on its first or last line."""
        margins = " ".join(self.lines[:MARGIN_LINES]), " ".join(self.lines[-MARGIN_LINES:])
        pairs = {(int(number), int(total)) for text in margins for number, total in _COUNTER.findall(text)}
        alone = {(int(found[1]), None) for line in (self.lines[0], self.lines[-1]) if (found := _ALONE.fullmatch(line))}
        return {(number, total) for number, total in pairs if 0 < number <= total} | alone


def plain_borders(pages: list[PageText]) -> list[bool | None]:
    """For each page but the first, whether it begins a document. None where only its meaning can tell."""
    numbers = [page.numbers for page in pages]
    counted = [
        {(number, total) for number, total in numbers[at] if (number + 1, total) in numbers[at + 1]}
        for at in range(len(pages) - 1)
    ]
    found: list[bool | None] = []
    for at, (before, page) in enumerate(pairwise(pages)):
        was_last = at and any(number + 1 == total for number, total in counted[at - 1])
        is_first = at + 1 < len(counted) and any(number == 1 for number, _ in counted[at + 1])
        has_other_fonts = before.fonts and page.fonts and before.fonts.isdisjoint(page.fonts)
        if counted[at]:
            found.append(False)
        elif was_last or is_first or has_other_fonts:
            found.append(True)
        else:  # A sentence that runs on, or the second page of a document whose first has no number.
            runs_on = page.lines[0][:1].islower() and " " in page.lines[0]
            found.append(False if runs_on or (2, None) in numbers[at + 1] else None)
    return found
