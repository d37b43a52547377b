"""The few lines of a long page that are likeliest to hold its own fields."""

from dataclasses import replace

import regex

from tabwright.checks import cues
from tabwright.checks.names import listed_names
from tabwright.checks.source import Source
from tabwright.checks.words import keys
from tabwright.core.extraction import Cell, Claim, Draft
from tabwright.core.json_schema import spaced
from tabwright.core.schema import Column, Table
from tabwright.core.span import Span

LONGEST_LINE = 400
UNDER_HEADING = 2
AMONG_LABELS = 2
_LINE = regex.compile(r"\S(?:[^\n]*\S)?")
# To the end of its line or cell, or one word that the next label follows.
_VALUE = regex.compile(r":[ \xa0]+([^\s:|]+(?= [^\s:|]+:\s)|[^:|]*[^\s:|](?=\s*(?:\||$)))")
_LABEL = regex.compile(r"(?:[^\s:|]+ )?[^\s:|]+(?=:\s)")


def likeliest_lines(source: Source, table: Table, size: int) -> list[Span]:
    """Its title, its heading with what follows that, and the lines that label a field. Empty unless several do."""
    text = source.text
    lines = [span for match in _LINE.finditer(text) if (span := Span(*match.span())).length <= LONGEST_LINE]
    names = [cues.name_stems(name) for column in table.columns for name in (column.name, *column.synonyms)]
    named, chosen, previous = set(), set(), None
    for at, line in enumerate(lines):
        for label in _LABEL.finditer(text, line.start, line.end + 1):
            whole = cues.name_stems(label.group())
            last = cues.name_stems(label.group().split()[-1]) or whole
            # `Date:` may be the delivery date, and `Buyer company:` the buyer.
            if fitting := {name for name in names if name and last and (last <= name or name <= whole)}:
                named |= fitting
                # What stands between two known labels may be a field under another name.
                start = previous if previous is not None and at - previous <= AMONG_LABELS + 1 else at
                chosen.update(lines[start : at + 1 + (label.end() + 1 == line.end)])
                previous = at
    if len(named) < max(2, len(table.columns) / 3):
        return []
    title = keys(lines[0].of(text))
    headings = (at for at, line in enumerate(lines) if at and _begins_alike(keys(line.of(text)), title))
    heading = next(headings, 0)
    chosen |= {lines[0], *lines[heading : heading + 1 + UNDER_HEADING]}
    return sorted(chosen) if sum(line.length for line in chosen) <= size else []


def labelled_claims(source: Source, table: Table, lines: list[Span]) -> tuple[Draft, list[Span]]:
    """Values that follow their field's very name and plainly end; and the lines without them."""
    draft, left = Draft(table, []), []
    names = {keys(spaced(name)): column for column in table.columns for name in (column.name, *column.synonyms)}
    for line in lines:
        start = line.start
        for value in _VALUE.finditer(source.text, *line):
            before = source.words_in(Span(start, value.start()))
            for name, column in names.items():
                label = before[len(before) - len(name) :]
                begins = label and not source.text[line.start : label[0].span.start].strip("| ")
                # In a run of labels, `Date` may be the end of `Delivery Date`.
                if tuple(word.key for word in label) == name and (begins or len(name) > 1) and not column.judged:
                    draft.claims.setdefault(column.name, Claim(value.group(1), by_rule=True))
                    draft.passages.append(Span(*value.span(1)))
                    left.append(Span(start, label[0].span.start))
                    start = value.end(1)
                    break
        left.append(Span(start, line.end))
    return draft, [span for span in left if source.words_in(span)]


def with_lists_as_fields(table: Table) -> Table:
    """Asked for a list by itself, a small model lists everything that it sees."""
    lists = [child for child in table.children if child.plain_list and child.columns[0].kind == "text"]
    fields = [Column(own.name, own.name, own.path, description=own.description) for own in lists]
    return replace(table, columns=(*table.columns, *fields), children=(), rules=())


def listed(table: Table, cell: Cell, lines: list[Span]) -> list[Draft]:
    """The rows of a list that was read as one field. If the model joined it in its own way, each is sought alone."""
    parts = listed_names(cell.value)
    parts = (
        regex.split(r"[;,] ", cell.value) if len(parts) == 1 and (";" in cell.value or cell.value.islower()) else parts
    )
    passages = [cell.span] if cell.span else lines
    return [Draft(table, passages, {table.columns[0].name: Claim(part, sureness=cell.sureness)}) for part in parts]


def _begins_alike(line: tuple[str, ...], title: tuple[str, ...]) -> bool:
    """A web page's title is its heading, with the site's name or more added."""
    return bool(line) and line[0] == title[0] and set(line) <= set(title) if title else False
