"""Tell from a column's texts that they are numbers, dates or lists, and give the SQL that reads them as such.

A column has many values in few forms. The parsers of `grounding` read one example of each form, and the SQL does the
same to the others.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import NamedTuple

from tabwright.core.catalog import ColumnKind, Doubt
from tabwright.core.conventions import Conventions
from tabwright.core.duck import literal
from tabwright.core.span import Span
from tabwright.grounding.values.dates import YEARS_AHEAD, Date, dates_in, shows_day_first
from tabwright.grounding.values.numbers import Number, find_numbers, outermost, uses_decimal_comma
from tabwright.grounding.values.origin import Origin

MISSING = ("", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "#n/a", "unknown")
FAILED = r"#[A-Z/0]+[!?]|(?i:-?inf(inity)?)"
"""What a calculation leaves where it has no result."""
# Below this share of fitting values, a column stays text.
MOSTLY = 0.8
LONGEST_VALUE, PARSED_VALUES = 70, 200
DATE_FIELDS = 3
_DIGITS = "[.,]?\\d(?:[\\d.,'’ \xa0\u202f]*\\d)?"
_UNIT = re.compile(r"[%°]\w?|[A-Za-z][A-Za-z/²³]{0,7}|")
_CODE = re.compile(r"0\d+|\d{16,}|\+\d{9,}")
_ISO = r"\d{4}-\d\d?-\d\d?([T ]\d\d?:\d\d[\d:.]*(Z|[-+][\d:]+)?)?"

Examples = Callable[[str], dict[str, list[str]]]
"""A function that takes the SQL of a value's form, and returns the column's forms with some values of each."""


class Conversion(NamedTuple):
    """The SQL that reads a column as one kind of value, with any doubts about that reading."""

    kind: ColumnKind
    sql: str
    note: str | None = None
    doubts: tuple[Doubt, ...] = ()


class _Quantity(NamedTuple):
    number: Number
    unit: str
    """Its currency, or what else stands after it."""


def conventions_in(texts: Sequence[str]) -> Conventions:
    """Work out how a column writes numbers and dates, from the values that have only one reading."""
    marked = [text for text in texts if len(text) <= LONGEST_VALUE and re.search(r"\d[-/.,] ?\d", text)]
    origin = Origin("")
    numbers = [found.number for text in marked if not re.search(r"\d[-/]", text) and (found := _quantity(text, origin))]
    dates = [day for text in marked if not re.fullmatch(r"\d*[.,]\d+|\d{4}-.*", text) and (day := _date(text))]
    return Conventions(uses_decimal_comma(numbers), shows_day_first(dates))


def conversion(
    text: str, texts: Sequence[str], fallbacks: Sequence[Conventions], examples: Examples
) -> Conversion | None:
    """Return the conversion that fits a column of texts, or None if it stays text.

    `text` is the SQL of the trimmed value, and `texts` are a sample of it.
    """
    texts = [value for value in texts if value.lower() not in MISSING and not re.fullmatch(FAILED, value)]
    if not texts:
        return None
    if {value.lower() for value in texts} <= {"true", "false"}:
        return Conversion("boolean", f"TRY_CAST({text} AS BOOLEAN)")
    if all(value.startswith("[") and value.endswith("]") for value in texts):
        return Conversion("list", f"TRY_CAST({text} AS VARCHAR[])")
    comma = next((fallback.decimal_comma for fallback in fallbacks if fallback.decimal_comma is not None), None)
    day_first = next((fallback.day_first for fallback in fallbacks if fallback.day_first is not None), comma or None)
    year_first = any(fallback.year_first for fallback in fallbacks)
    sample = texts[:: max(len(texts) // PARSED_VALUES, 1)]
    if sum(bool(_date(value)) for value in sample) >= MOSTLY * len(sample):
        return _dates(text, examples, day_first, year_first)
    origin = Origin(" ".join(sample), next((fallback.locale for fallback in fallbacks if fallback.locale), None))
    found = [quantity for value in sample if (quantity := _quantity(value, origin))]
    units = {quantity.unit for quantity in found}
    # A letter on some values only, as in 12a and 14, makes them names.
    is_lettered = "" in units and any(len(unit) == 1 and unit.isalpha() for unit in units)
    if len(found) < MOSTLY * len(sample) or len(units - {""}) > 1 or is_lettered or any(map(_CODE.fullmatch, texts)):
        return None
    either = next((number.digits for number, _ in found if number.is_ambiguous and comma is None), None)
    cause = f"{either} can be read with a decimal point or a decimal comma; set --locale"
    doubts = (Doubt("decimal_comma", _numbers(text, examples, True, units, origin), cause),) if either else ()
    return Conversion("number", _numbers(text, examples, bool(comma), units, origin), doubts=doubts)


def _quantity(text: str, origin: Origin) -> _Quantity | None:
    """Return the number that is all of a cell, but for its unit."""
    if len(text) > LONGEST_VALUE or not re.search(r"\d", text):
        return None
    cell = f"| {text} |"
    numbers = outermost(find_numbers(cell, origin))
    if len(numbers) != 1 or numbers[0].doubt or numbers[0].is_worked_out or not numbers[0].sizes:
        return None
    [number] = numbers
    span = number.mark or number.span
    percent = "%" if "%" in span.of(cell) else ""
    before, after = (
        part.replace(number.currency or "", "", 1).strip("+ \xa0\u202f")
        for part in (cell[1 : span.start], cell[span.end : -1])
    )
    after = after.lstrip(".,-– ") if number.currency or abs(number.factor) != 1 else after  # Mio. €, and 45,- €
    if before or not _UNIT.fullmatch(after):
        return None
    return _Quantity(number, (number.currency or "") + after + percent)


def _numbers(text: str, examples: Examples, comma: bool, units: set[str], origin: Origin) -> str:
    digits = f"regexp_extract({text}, {literal(_DIGITS)})"
    grouping = f"regexp_replace(regexp_replace({digits}, '\\B\\d', '9', 'g'), '[1-8]', '9', 'g')"
    sizes = {}
    for form in examples(grouping):
        if (found := _quantity(form, origin)) and (size := found.number.size(comma)) is not None:
            mark = re.findall("[.,]", form)[-1] if int(size.as_tuple().exponent) < 0 else ""
            kept = f"regexp_replace({digits}, '[^0-9{mark}]', '', 'g')"
            sizes[form] = f"replace({kept}, ',', '.')" if mark == "," else kept
    frame = f"regexp_replace({text}, {literal(_DIGITS)}, '1.5')"
    factors = {
        form: found.number.factor
        for form in examples(frame)
        if (found := _quantity(form, origin)) and found.unit in {"", *units}
    }
    signs = _by_form(frame, {form: "'-'" if factor < 0 else "''" for form, factor in factors.items()})
    powers = _by_form(frame, {form: f"'e{factor.adjusted()}'" for form, factor in factors.items()})
    sql = f"TRY_CAST({signs} || {_by_form(grouping, sizes)} || {powers} AS DOUBLE)"
    plain = r"-?\d+" if comma else r"-?\d+(\.\d+)?"  # Most values are, and this is far quicker.
    return f"CASE WHEN regexp_full_match({text}, '{plain}') THEN CAST({text} AS DOUBLE) ELSE {sql} END"


def _date(text: str) -> Date | None:
    """Return the date that is all of a cell, but for a word such as its weekday."""
    found = dates_in(text, loosely=not text.isdigit()) if len(text) <= LONGEST_VALUE else []
    if len(found) != 1 or not found[0].days():
        return None
    rest = text[: found[0].span.start] + text[found[0].span.end :]
    return found[0] if re.fullmatch(r"\W*[^\W\d]{0,12}\W*", rest) else None


def _dates(text: str, examples: Examples, day_first: bool | None, year_first: bool) -> Conversion:
    offset = f"regexp_extract({text}, ':\\d\\d( ?[A-Z]*[-+][\\d:]+)$', 1)"
    form = f"regexp_replace({text}, '\\d', '9', 'g') || {offset}"
    moments, unsure = {}, False
    for key, values in examples(form).items():
        example, written = next(((value, found) for value in values if (found := _date(value))), ("", None))
        if written and not re.fullmatch(_ISO, example):
            is_open = not written.is_ordered and written.mark != "." and day_first is None
            order = written.order
            if not written.is_ordered:
                is_short = len(written.fields[2]) <= 2
                order = "ymd" if year_first and is_short else "mdy" if is_open or day_first is False else "dmy"
            unsure |= is_open
            moments[key] = _moment(text, example, written, order)
    iso = f"regexp_full_match({text}, {literal(_ISO)})"
    sql = f"CASE WHEN {iso} THEN TRY_CAST({text} AS TIMESTAMPTZ)::TIMESTAMP ELSE {_by_form(form, moments)} END"
    cause = "its dates can be read with the day first or the month first; set --locale"
    doubts = (Doubt("day_first", _dates(text, examples, True, year_first).sql, cause),) if unsure else ()
    return Conversion("date", sql, doubts=doubts)


def _moment(text: str, example: str, written: Date, order: str) -> str:
    """Return the SQL that reads values of the example's form."""
    day = written.days()[0]
    moment = written.moment(day, Origin(""))
    runs = [Span(*run.span()) for run in re.finditer(r"\d+", example)]
    clock = written.time
    of_clock = [run for run in runs if clock and clock.span.contains(run)]
    of_day = [run for run in runs if run not in of_clock]
    order = order if len(of_day) == DATE_FIELDS else order.replace("m", "")
    has_summer_time = moment and moment.tzinfo and moment.tzinfo.utcoffset(None) is None
    if not moment or has_summer_time or (clock and not of_clock) or len(of_day) != len(order):
        return "NULL"

    def number(run: Span) -> str:
        return f"regexp_extract_all({text}, '\\d+')[{runs.index(run) + 1}]::INTEGER"

    parts = {"m": str(day.month)} | dict(zip(order, map(number, of_day), strict=True))
    year = of_day[order.index("y")].of(example)
    if len(year) == 2 and len(written.fields[0]) <= 2:
        latest = date.today().year + YEARS_AHEAD
        parts["y"] = f"{latest} - ({latest} - {parts['y']}) % 100"
    else:  # Another era counts from another year.
        parts["y"] += f" + {day.year - int(year)}"
    stated = [
        run for run in of_clock if not (clock and clock.zone and run.start >= clock.zone.end - len(clock.zone.name))
    ]
    hour, minute, second = [*map(number, stated[:3]), "0", "0", "0"][:3]
    if clock and clock.is_afternoon is not None:
        hour = f"{hour} % 12 + {12 * clock.is_afternoon}"
    shift = moment.utcoffset()
    local = f"try(make_timestamp({parts['y']}, {parts['m']}, {parts['d']}, {hour}, {minute}, {second}))"
    return f"{local} - to_seconds({shift.total_seconds():.0f})" if shift else local


def _by_form(form: str, readings: dict[str, str]) -> str:
    """Return the SQL that gives each form's reading, and NULL for any other form."""
    forms: dict[str, list[str]] = defaultdict(list)
    for key, reading in readings.items():
        forms[reading].append(key)
    cases = " ".join(f"WHEN {form} IN ({_listed(keys)}) THEN {reading}" for reading, keys in forms.items())
    return f"CASE {cases} END" if cases else "NULL"


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, sorted(texts)))
