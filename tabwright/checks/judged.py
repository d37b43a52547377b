"""Rules for values that are read from a passage rather than copied: options, yes or no, summaries."""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

from tabwright.checks import cues
from tabwright.checks.source import Source
from tabwright.checks.words import keys, stem
from tabwright.core.extraction import Cell, Claim, Fault
from tabwright.core.schema import NUMERIC, Column
from tabwright.core.span import Span

_PLAIN_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,9})?")
_ANSWERS = re.compile(r"[^,;.(]*?\b(yes|no|true|false|y|n)\b(?! [a-z])", re.IGNORECASE)  # Not "insured, no doubt".


def judged_cell(source: Source, column: Column, claim: Claim, span: Span) -> Cell:
    """The cell that the passage supports. Its value is None where only a model can tell."""
    if column.summary:
        return _summary(source, column, claim.value or claim.quote, span)
    if claim.value is not None:
        return _checked_reading(source, column, claim.value, span)
    by_rule = _yes_no(source, column, span) if cues.yes_no(column) else _spelled_option(source, column, span)
    if by_rule:
        return by_rule
    denial = cues.negation(source, span)
    return Cell(column.name, None, Span(denial.start if denial else span.start, span.end), "derived", "judged")


def option_named(column: Column, name: str) -> Any:
    answer = cues.as_yes_no(name)
    if answer is not None and cues.yes_no(column):
        return cues.yes_no(column)[answer]
    exact = [option for option in column.choices if str(option) == name]
    loose = [option for option in column.choices if keys(str(option)) == keys(name)]
    return exact[0] if exact else loose[0] if len(loose) == 1 else None


def _numerals(found: Iterable[str]) -> set[str]:
    return {word for word in found if word[:1].isdigit()}


def _summary(source: Source, column: Column, text: str, span: Span) -> Cell:
    cell = Cell(column.name, text.strip(), span, "derived", "judged")
    if column.kind in NUMERIC:
        if not _PLAIN_NUMBER.fullmatch(cell.value) or (column.kind == "integer" and Decimal(cell.value) % 1):
            return cell.withheld(Fault.WRONG_TYPE, f"it is no {column.kind} value")
        number = Decimal(cell.value)
        return replace(cell, value={"integer": int(number), "number": float(number)}.get(column.kind, number))
    invented = _numerals(keys(text)) - {stem(word.key) for word in source.words}
    return cell.withheld(Fault.UNSUPPORTED, f"the document has no {min(invented)}") if invented else cell


def _checked_reading(source: Source, column: Column, value: str, span: Span) -> Cell:
    option = option_named(column, value)
    if option is None:
        return Cell(column.name, value, span).withheld(Fault.WRONG_TYPE, "it is not one of the column's options")
    spelled = [mentioned for mentioned, _ in cues.option_mentions(source, [span], column)]
    if option in spelled:
        return Cell(column.name, option, span, method="option")
    return Cell(column.name, option, span, "derived", "judged")


def _spelled_option(source: Source, column: Column, span: Span) -> Cell | None:
    mentions = cues.option_mentions(source, [span], column)
    # Options such as A+ and A- differ only in what words leave out.
    literal = [m for m in mentions if source.text.startswith(str(m[0]), m[1].start)]
    if len({place for _, place in mentions}) == 1 < len(mentions) and literal:
        option, place = max(literal, key=lambda mention: len(str(mention[0])))
        mentions = [(option, Span(place.start, place.start + len(str(option))))]
    if len({option for option, _ in mentions}) != 1:
        return None
    option, place = mentions[0]
    return Cell(column.name, option, place, method="option")


def _yes_no(source: Source, column: Column, span: Span) -> Cell | None:
    """Settles `Insured: no` and `not insured`. A text that uses other words goes to the model."""
    options = cues.yes_no(column)
    answer = cues.as_yes_no(span.of(source.text))
    if answer is not None:
        if cues.label(source, span, column, steps=(-1,)):
            return Cell(column.name, options[answer], span, method="option")
        return Cell(column.name, options[answer], span).withheld(Fault.UNSUPPORTED, "the word is about something else")
    named = cues.name_mentions(source, [span], column)
    if not named:
        return None
    phrase = Span(named[0].start, named[-1].end)
    rest = source.words_in(Span(phrase.end, source.sentence(phrase).end))
    after = next((word for word in rest if stem(word.key) not in cues.name_stems(column.name)), None)
    if after and (answer := cues.as_yes_no(after.key)) is not None and _ANSWERS.match(source.text, phrase.end):
        return Cell(column.name, options[answer], Span(phrase.start, after.span.end), method="option")
    if denial := cues.negation(source, phrase):
        start = source.words[max(source.word_range(denial).start - (denial.length == 1), 0)].span.start  # isn't
        return Cell(column.name, options[False], Span(start, phrase.end), "derived", "negation")
    return None
