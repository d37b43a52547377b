"""A page's blocks in the order in which a person reads them."""

from collections import Counter
from statistics import median

from tabwright.core.layout import Box
from tabwright.readers.layout.parts import Block, PrintedTable, PrintedWord, Rules, WordRun, rows_of, runs_of
from tabwright.readers.layout.ruled import joined_rules, ruled_tables
from tabwright.readers.layout.unruled import with_tables

PROSE_CHARACTERS = 24
PROSE_LINES = 3
SLACKS_PER_HEIGHT = 3
"""Rules may miss each other by the height of the text divided by this."""
INSETS_PER_HEIGHT = 4
"""A gutter lies left of its column by the height of the text divided by this."""
LOWER_CASE_SHARE = 0.6
"""More than this share of a line of prose is in lower case."""
EAST_ASIAN_SHARE = 0.7
"""A line with more than this share of East Asian characters is prose at half the length."""
PROSE_SHARE, RUNNING_SHARE = 0.5, 0.3
"""The least share of a column's items that are prose, and of those lines that begin in mid-sentence."""

Item = WordRun | PrintedTable


def page_blocks(words: list[PrintedWord], rules: Rules) -> list[Block]:
    """Gather a page's words into rows and tables, in reading order. Sideways text and overlays come last."""
    overlays: list[Block] = [[WordRun([word])] for word in words if word.overlay]
    words = [word for word in words if not word.overlay]
    if not words:
        return overlays
    size = median(word.size for word in words)
    rules = joined_rules(rules, size / SLACKS_PER_HEIGHT)
    tables, free = ruled_tables(words, rules, size / SLACKS_PER_HEIGHT)
    runs = runs_of(free, [rule for rule in rules.upright if rule.end - rule.start > size])
    margins: list[Block] = [[run] for run in runs if run.words[0].sideways]
    items: list[Item] = [*tables, *(run for run in runs if not run.words[0].sideways)]
    return [block for region in _regions(items, size) for block in _blocks(region)] + margins + overlays


def _blocks(items: list[Item]) -> list[Block]:
    blocks: list[Block] = []
    runs = [item for item in items if isinstance(item, WordRun)]
    for table in sorted((item for item in items if isinstance(item, PrintedTable)), key=lambda table: table.box.top):
        top = table.box.top
        blocks += [*with_tables(rows_of(run for run in runs if run.box.middle < top)), table]
        runs = [run for run in runs if run.box.middle >= top]
    return blocks + with_tables(rows_of(runs))


def _regions(items: list[Item], size: float) -> list[list[Item]]:
    """Cut a page into regions at its gutters.

    A gutter is an upright strip that nothing crosses for a stretch, with running text on both sides.
    """
    placed = sorted(((item.box, item) for item in items), key=lambda pair: pair[0].top)
    prose = {id(item) for item in items if _is_prose(item)}
    starts = Counter(round(box.left / size) for box, item in placed if id(item) in prose)
    for start in sorted(at for at, count in starts.items() if count + starts[at + 1] >= PROSE_LINES):
        gutter = (
            min(box.left for box, item in placed if id(item) in prose and round(box.left / size) == start)
            - size / INSETS_PER_HEIGHT
        )
        for stretch in _uncrossed(placed, gutter):
            left = [item for box, item in stretch if box.right <= gutter]
            right = [item for box, item in stretch if box.right > gutter]
            if _is_column(left, prose) and _is_column(right, prose):
                top, taken = stretch[0][0].top, {id(item) for _, item in stretch}
                above = [item for box, item in placed if id(item) not in taken and box.top <= top]
                below = [item for box, item in placed if id(item) not in taken and box.top > top]
                return [region for part in (above, left, right, below) for region in _regions(part, size)]
    return [items] if items else []


def _uncrossed(placed: list[tuple[Box, Item]], gutter: float) -> list[list[tuple[Box, Item]]]:
    stretches: list[list[tuple[Box, Item]]] = [[]]
    for box, item in placed:
        if box.left < gutter < box.right:
            stretches.append([])
        else:
            stretches[-1].append((box, item))
    return stretches


def _is_prose(item: Item) -> bool:
    if isinstance(item, PrintedTable):
        return False
    text = item.text
    return (len(text) >= PROSE_CHARACTERS and sum(map(str.islower, text)) > LOWER_CASE_SHARE * len(text)) or (
        len(text) > PROSE_CHARACTERS // 2 and sum(char > "\u2e80" for char in text) > EAST_ASIAN_SHARE * len(text)
    )


def _is_column(items: list[Item], prose: set[int]) -> bool:
    lines = [item for item in items if isinstance(item, WordRun) and id(item) in prose]
    # Labels and table cells begin with a capital; wrapped sentences mostly do not.
    running = sum(not line.text[0].isupper() and not line.text[0].isdigit() for line in lines)
    return len(lines) >= max(PROSE_LINES, PROSE_SHARE * len(items)) and running >= RUNNING_SHARE * len(lines)
