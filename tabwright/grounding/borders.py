"""What two pages of one file show by themselves of whether a new document begins between them."""

import re

MARGIN_LINES = 8
_COUNTER = re.compile(r"(?<![\d.,:/-])(\d{1,3})(?= ?(?:/|\(|[^\W\d]{1,5}) ?(\d{1,3})(?![\d/]|[.,:-]\d))")
_ALONE = re.compile(r"\W*(\d{1,3})\W*")


def _page_numbers(lines: list[str]) -> set[tuple[int, int | None]]:
    """Find what may be a page's number: with the total, as in `2 of 5`, or alone on its first or last line."""
    margins = " ".join(lines[:MARGIN_LINES]), " ".join(lines[-MARGIN_LINES:])
    pairs = {(int(number), int(total)) for text in margins for number, total in _COUNTER.findall(text)}
    alone = {(int(found[1]), None) for line in (lines[0], lines[-1]) if (found := _ALONE.fullmatch(line))}
    return {(number, total) for number, total in pairs if 0 < number <= total} | alone


def plain_borders(pages: list[list[str]]) -> list[bool | None]:
    """Tell from their lines whether each page but the first begins a document. None is where only meaning can tell."""
    numbers = [_page_numbers(page) for page in pages]
    counted = [
        {(number, total) for number, total in numbers[at] if (number + 1, total) in numbers[at + 1]}
        for at in range(len(pages) - 1)
    ]
    found: list[bool | None] = []
    for at, page in enumerate(pages[1:]):
        was_last = at and any(number + 1 == total for number, total in counted[at - 1])
        is_first = at + 1 < len(counted) and any(number == 1 for number, _ in counted[at + 1])
        if counted[at]:
            found.append(False)
        elif was_last or is_first:
            found.append(True)
        else:  # A sentence that runs on, or the second page of a document whose first has no number.
            runs_on = page[0][:1].islower() and " " in page[0]
            found.append(False if runs_on or (2, None) in numbers[at + 1] else None)
    return found
