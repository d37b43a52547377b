"""Boxes that are ticked on a form."""

from collections.abc import Iterator

import regex

from tabwright.checks import cues
from tabwright.checks.judged import option_named
from tabwright.checks.sense import sense_of
from tabwright.core.extraction import Cell
from tabwright.core.schema import Column
from tabwright.core.span import Span
from tabwright.tools.printed import Printed

_BOX = regex.compile(r"([☒☑☐]) *([^☒☑☐]*)")
NAMES_IT = 0.7


def ticked(printed: Printed, column: Column) -> Cell | None:
    """The one option that is ticked, or whether the box that bears the field's name is."""
    answers, found = cues.yes_no(column), []
    for span, is_ticked, caption in _boxes(printed):
        if answers and sense_of(column).fit(caption) >= NAMES_IT:
            found.append((answers[is_ticked], span))
        elif is_ticked and (option := option_named(column, caption)) is not None:
            is_its_question = not answers or cues.name_mentions(printed.source, [printed.source.sentence(span)], column)
            found += [(option, span)] * bool(is_its_question)
    return Cell(column.name, *found[0], "derived", "option", "rule", tool="labels") if len(found) == 1 else None


def _boxes(printed: Printed) -> Iterator[tuple[Span, bool, str]]:
    """A box's caption follows it, or else stands before it."""
    for line in printed.layout.lines:
        for box in _BOX.finditer(printed.source.text, *line.span):
            beside = (printed.beside(line, 1) or printed.beside(line, -1))[:1]
            before = printed.source.text[line.span.start : box.start()]
            caption = box.group(2) or before or "".join(map(printed.text, beside))
            yield Span(*box.span(1)), box.group(1) != "☐", caption.strip(" :")
