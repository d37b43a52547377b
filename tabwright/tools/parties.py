"""Names and addresses: where one ends, and whose it is when no caption says."""

from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile

import regex

from tabwright.checks.sense import Sense
from tabwright.checks.vocabulary import CONTACTS, GENERAL, KNOWN, PAPERS, terms
from tabwright.core.layout import Line
from tabwright.core.span import Span
from tabwright.tools.labels import Offer
from tabwright.tools.printed import Printed, spanning

ISSUERS = frozenset({"seller", "manufacturer", "company"})
MOST_ADDRESS_LINES = 6
LEGAL_FORM = regex.compile(
    r"(?i)(?<=[\p{L}\d).,&] ?)(?<!\p{L})(?:(?:gmbh|ltd|limited|llc|llp|plc|inc|corp|corporation|pty|pvt|pte"
    r"|sdn|bhd|berhad|sarl|sas|srl|kg|ohg|enterprises?|trading|& co"
    r"|(?-i:AG|SE|AB|AS|BV|NV|SA|Oy)|(?<!\b\p{L}\.)[abns]\.[alsşv]|s\.p\.a|s/b)(?!\p{L})[.,]? ?)+"
)
_POSTCODE = regex.compile(
    r"(?<![\d(+/-])(?:\d{5,6}|\d{4} ?[A-Z]{2}|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2})(?![\d/)]|-\w|\.\d)"
)
_REGISTER_NUMBER = regex.compile(r" ?\(?(?:\p{L}{1,3}[ .:]*){0,3}\d{4,}[- ]?\p{L}?\)?\.?$")
_NOT_ADDRESS = CONTACTS | {"registration", "tax", "date", "invoice", "receipt"}


def letterhead(printed: Printed, sense: Sense) -> Iterator[Offer]:
    """Whoever issues a paper puts their name and address at its top, with no caption."""
    if sense.form not in ("party", "address") or sense.terms & {"recipient", "delivery", "carrier"}:
        return
    name = _issuer(printed)
    if "buyer" in sense.terms:
        if name and sense.form == "party":
            yield from islice((Offer(line.span, "", -0.45) for line in _addressees(printed, name[-1])), 1)
    elif sense.form == "address":
        if first := _address_start(printed, name):
            yield address_offer(printed, first, "", -0.6)
    elif name and sense.terms & ISSUERS:
        lead = regex.match(r"(?i).*(:|\bby\b) *", printed.text(name[0]))
        span = Span(name[0].span.start + (lead.end() if lead else 0), name[-1].span.end)
        scattered = printed.scattered(name)
        yield Offer(span if scattered else bare_name(printed, span), "", -0.6, scattered)


def _issuer(printed: Printed) -> list[Line]:
    """The first name with a legal form, or else the first one that has an address below it."""
    lines = [line for line in printed.head if not _is_addressed(printed, line)]
    for line in lines:
        if form := LEGAL_FORM.search(printed.text(line).rpartition(":")[2]):
            above = next(printed.stacked(line, -1, 0.8), None)
            is_rest = len(printed.text(line)[: form.start()].split()) < 2 or printed.text(line)[0] in "(&"
            return [above, line] if is_rest and above and _is_plain_name(printed, above) else [line]
    for line in lines:
        below = [other for other in islice(printed.stacked(line, 1), 3) if _in_address(printed, other)]
        has_street = any(regex.search(r"\d.*\p{L}{3}|\p{L}{3}.*\d", printed.text(other)) for other in below)
        if _is_plain_name(printed, line) and has_street:
            return [line]
    return []


def _is_plain_name(printed: Printed, line: Line) -> bool:
    text = regex.sub(r" ?\(.*\)$", "", printed.text(line))
    return is_name(text) and not regex.search(r"\d{3}|[:,]", text) and not set(terms(text)) & (PAPERS | _NOT_ADDRESS)


def _address_start(printed: Printed, name: list[Line]) -> Line | None:
    def belongs(line: Line) -> bool:
        return line not in name and _in_address(printed, line)

    for line in printed.head:
        if _POSTCODE.search(printed.text(line)) and belongs(line) and not _is_addressed(printed, line):
            return [line, *takewhile(belongs, islice(printed.stacked(line, -1, 1.5), MOST_ADDRESS_LINES - 1))][-1]
    below = islice(printed.stacked(name[-1], 1), MOST_ADDRESS_LINES) if name else ()
    lines = list(takewhile(belongs, dropwhile(lambda line: not belongs(line), below)))
    return lines[0] if regex.search(r"\d", " ".join(map(printed.text, lines))) else None


def is_name(text: str) -> bool:
    letters = len(regex.findall(r"\p{L}", text))
    return letters >= 3 and letters > 1.5 * len(regex.findall(r"\d", text)) and not regex.search(r"@|://|www\.", text)


def bare_name(printed: Printed, span: Span) -> Span:
    """Without a register number, or an address that follows the legal form."""
    text = span.of(printed.source.text)
    forms = list(LEGAL_FORM.finditer(text))
    if forms and regex.search(r"\d|\p{L} \p{L}", text[forms[-1].end() :]):
        text = text[: forms[-1].end()]
    text = regex.sub(r" ?\([^()]*\d{3}[^()]*\)$", "", text).rstrip(" ,")
    return Span(span.start, span.start + len(text))


def is_caption(printed: Printed, line: Line) -> bool:
    text, found = printed.text(line), set(terms(printed.text(line)))
    following = printed.beside(line, 1)[:1]
    if regex.search(r"^[^:\d]+:( |$)", text) or any(printed.text(other).startswith(":") for other in following):
        return True
    return bool(found) and found <= KNOWN and not regex.search(r"\d", text)


def _is_addressed(printed: Printed, line: Line) -> bool:
    captions = [printed.text(line).rpartition(":")[0], *map(printed.text, islice(printed.stacked(line, -1, 1), 1))]
    return any({"buyer", "recipient", "address"} & set(terms(caption)) for caption in captions)


def _addressees(printed: Printed, issuer: Line) -> Iterator[Line]:
    """A letter's window: a name at the left under no caption, then a street with its number, then a postcode."""
    sender = printed.text(issuer)
    for line in printed.head:
        below = [printed.text(other) for other in islice(printed.stacked(line, 1), 3)]
        at_left = line.box.centre < printed.layout.pages[line.page].upright_size[0] / 2
        uncaptioned = all(sender in printed.text(other) for other in islice(printed.stacked(line, -1, 1), 1))
        is_other = _is_plain_name(printed, line) and printed.text(line) not in sender
        has_street = len(below) > 1 and regex.search(r"\d", below[0]) and _POSTCODE.search(" ".join(below[1:]))
        if at_left and uncaptioned and is_other and has_street:
            yield line


def _in_address(printed: Printed, line: Line) -> bool:
    text = printed.text(line)
    found = set(terms(text))
    has_long_number = regex.search(r"\d{6}-?\p{L}\b|\d{7}|\d{2,4}[- ]\d{3,4}[- ]?\d{4}|@|\p{L}\.com", text)
    return not (
        found & _NOT_ADDRESS
        or has_long_number
        or _REGISTER_NUMBER.fullmatch(text)
        or (found and found <= PAPERS | GENERAL)
    )


def address_offer(printed: Printed, first: Line, caption: str, doubt: float) -> Offer:
    """As far as the postcode, and a town or country after it."""
    lines = [first]
    for line in islice(printed.stacked(first, 1, 1.5), MOST_ADDRESS_LINES):
        coded = [at for at, earlier in enumerate(lines) if _POSTCODE.search(printed.text(earlier))]
        ended = printed.text(lines[-1]).endswith(".") or bool(coded and len(lines) - coded[0] > 2)
        if (
            not _in_address(printed, line)
            or is_caption(printed, line)
            or (coded and (ended or regex.search(r"[\d(:]", printed.text(line))))
        ):
            break
        if coded and -line.box.shared_height(lines[-1].box) > 0.8 * line.box.height:
            break
        lines.append(line)
    return Offer(spanning(lines), caption, doubt, printed.scattered(lines))
