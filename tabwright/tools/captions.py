"""Names, addresses and other text, found from the caption that announces them."""

from collections.abc import Iterator
from itertools import islice

import regex

from tabwright.checks.sense import Sense
from tabwright.checks.vocabulary import terms
from tabwright.core.layout import Line
from tabwright.core.span import Span
from tabwright.tools.labels import ABOVE, LONGEST_LABEL, Offer, wording
from tabwright.tools.parties import LEGAL_FORM, address_offer, bare_name, is_caption, is_name
from tabwright.tools.printed import Printed


def captioned_values(printed: Printed, sense: Sense) -> Iterator[Offer]:
    for line in printed.layout.lines:
        text = printed.text(line)
        caption, colon, rest = text.partition(":")
        if len(caption.split()) > 2 * LONGEST_LABEL or not sense.terms & {*terms(caption), *_unspaced(caption)}:
            continue
        caption = wording(caption)
        if sense.fit(caption, printed.paper) <= 0:
            continue
        if colon and rest.strip():
            found = [(line, Span(line.span.end - len(rest.lstrip()), line.span.end), 0.0)]
        else:
            found = list(_announced(printed, line, sense))
        for home, span, doubt in found:
            if sense.form == "address":
                yield (
                    Offer(span, caption, doubt, None) if home is line else address_offer(printed, home, caption, doubt)
                )
            elif sense.form != "party":
                yield Offer(_with_wrapped(printed, home, span), caption, doubt)
            elif is_name(span.of(printed.source.text)):
                legal = bool(LEGAL_FORM.search(span.of(printed.source.text)))
                yield Offer(bare_name(printed, span), caption, doubt - 0.15 * legal)


def _unspaced(caption: str) -> tuple[str, ...]:
    return terms(caption.replace(" ", "")) if regex.fullmatch(r"(\p{L} )+\p{L} ?", caption) else ()


def _announced(printed: Printed, caption: Line, sense: Sense) -> Iterator[tuple[Line, Span, float]]:
    """The value to the right of a caption and the one below it. One in the caption's own type is likely a caption."""

    def may_be_value(line: Line) -> bool:
        is_limit = printed.is_figure(line) and "limit" not in sense.terms and printed.is_limit(line)
        return printed.text(line) != ":" and not is_limit

    right = list(filter(may_be_value, printed.beside(caption, 1)))[:1]
    below = list(islice(filter(may_be_value, printed.stacked(caption, 1)), 4 if sense.form == "party" else 1))
    heads_figures = caption.cell and below and printed.is_figure(below[0]) and not any(map(printed.is_figure, right))
    for lines, doubt in ((right, 2 * ABOVE * bool(heads_figures)), (below, ABOVE)):
        for line in lines:
            label, _, rest = printed.text(line).partition(":")
            if terms(label) == ("name",) and sense.form == "party":
                named = Span(line.span.end - len(rest.lstrip()), line.span.end)
                yield from [(line, named, 0.0)] if rest.strip() else _announced(printed, line, sense)
                break
            if is_caption(printed, line) or (sense.form == "party" and not is_name(printed.text(line).lstrip(": "))):
                continue
            alike = bool(line.style) and line.style == caption.style and not printed.text(caption).endswith(":")
            far = -line.box.shared_width(caption.box) > 25 * caption.box.height
            start = line.span.end - len(printed.text(line).lstrip(": "))
            yield line, Span(start, line.span.end), doubt + 0.15 * alike + 0.15 * far
            break


def _with_wrapped(printed: Printed, line: Line, span: Span) -> Span:
    """The rest of its table cell, and lines that run on in lower case."""
    if line.cell and printed.layout.grids[line.cell[0]].ruled:
        cells = printed.layout.grids[line.cell[0]].cells
        cell = next(cell.span for cell in cells if cell.span.contains(line.span))
        return Span(span.start, cell.end) if ":" not in printed.source.text[span.end : cell.end] else span
    for below in printed.stacked(line, 1, 0.5):
        if printed.source.text[span.end : below.span.start] != "\n" or not printed.text(below)[0].islower():
            break
        span = Span(span.start, below.span.end)
    return span
