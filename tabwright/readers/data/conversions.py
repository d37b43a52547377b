"""Tell from a column's texts that they are numbers, dates or lists, and give the SQL that reads them as such."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from tabwright.checks.dates import puts_day_first
from tabwright.core.catalog import ColumnKind
from tabwright.core.conventions import Conventions
from tabwright.core.duck import literal

MISSING = ("", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "#n/a", "unknown")
FAILED = r"#[A-Z/0]+[!?]|(?i:-?inf(inity)?)"
"""What a calculation leaves where it has no result."""
# Below this share of fitting values, a column stays text.
MOSTLY = 0.8
_GAP = "[ \xa0\u202f'’]"
_POINT = rf"(?:[1-9]\d{{0,2}}(?:(?:,\d\d)*,\d{{3}}|{_GAP}\d{{3}})+|\d+)(?:\.\d*)?|\.\d+"
_COMMA = rf"(?:[1-9]\d{{0,2}}(?:\.\d{{3}}|{_GAP}\d{{3}})+|\d+)(?:,\d*)?|,\d+"
_DIGITS = r"[.,]?\d(?:[\d.,'’ \xa0\u202f]*\d)?".replace(r"\xa0\u202f", "\xa0\u202f")
_EXPONENT = r"[eE][-+]?\d{1,3}"
_SIGNS = "[-+−–( \xa0]*"
_CURRENCY = "[$€£¥₹]|(?:US|R|A|C)[$]|(?:EUR|USD|GBP|CHF|JPY|CAD|AUD|SEK|PLN)"
_NUMBER = re.compile(
    rf"{_SIGNS}({_CURRENCY})?{_SIGNS}({_DIGITS})(?:{_EXPONENT})?-?\s?([$€£¥₹%°]\w?|[A-Za-z][A-Za-z/²³]{{0,7}})?\)?"
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_NAMED = ("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y")
_ISO = re.compile(r"\d{4}-\d\d?-\d\d?([T ]\d\d?:\d\d.{0,20})?")


class Conversion(NamedTuple):
    kind: ColumnKind
    sql: str
    note: str | None = None


def conventions_in(texts: Sequence[str]) -> Conventions:
    """What the values that have only one reading say about the others."""
    digits = [found.group(2) for text in texts if (found := _NUMBER.fullmatch(text))]
    votes = sum(bool(re.fullmatch(_COMMA, one)) - bool(re.fullmatch(_POINT, one)) for one in digits)
    return Conventions(votes > 0 if votes else None, puts_day_first(list(texts)))


def conversion(text: str, texts: Sequence[str], fallbacks: Sequence[Conventions]) -> Conversion | None:
    """`text` is the SQL of the trimmed value, and `texts` are a sample of it."""
    texts = [one for one in texts if one.lower() not in MISSING and not re.fullmatch(FAILED, one)]
    if not texts:
        return None
    known = [conventions_in(texts), *fallbacks]
    comma = next((one.decimal_comma for one in known if one.decimal_comma is not None), None)
    day_first = next((one.day_first for one in known if one.day_first is not None), comma or None)
    if {one.lower() for one in texts} <= {"true", "false"}:
        return Conversion("boolean", f"TRY_CAST({text} AS BOOLEAN)")
    if all(one.startswith("[") and one.endswith("]") for one in texts):
        return Conversion("list", f"TRY_CAST({text} AS VARCHAR[])")
    return _dates(text, texts, day_first) or _numbers(text, texts, comma)


def _numbers(text: str, texts: Sequence[str], comma: bool | None) -> Conversion | None:
    found = [m for one in texts if (m := _NUMBER.fullmatch(one)) and re.fullmatch(f"{_POINT}|{_COMMA}", m.group(2))]
    units = {unit for match in found for unit in (match.group(1), match.group(3)) if unit}
    is_code = any(re.fullmatch(r"0\d+|\d{16,}|\+\d{9,}", match.group()) for match in found)
    # A letter on some values only, as in 12a and 14, makes them names.
    lettered = {bool(match.group(3)) for match in found} == {True, False} and any(
        len(u) == 1 and u.isalpha() for u in units
    )
    if len(found) < MOSTLY * len(texts) or len(units) > 1 or is_code or lettered:
        return None
    unit = f"(?:{re.escape(units.pop())})?" if units else ""
    whole = rf"{_SIGNS}{unit}{_SIGNS}{_DIGITS}(?:{_EXPONENT})?-?[ \xa0]?{unit}\)?".replace(r"\xa0", "\xa0")
    digits, exponent = (f"regexp_extract({text}, {literal(part)})" for part in (_DIGITS, _EXPONENT))
    readings = [
        f"WHEN regexp_full_match({digits}, {literal(_POINT)}) THEN regexp_replace({digits}, '[^0-9.]', '', 'g')",
        f"WHEN regexp_full_match({digits}, {literal(_COMMA)}) "
        f"THEN replace(regexp_replace({digits}, '[^0-9,]', '', 'g'), ',', '.')",
    ]
    size = f"TRY_CAST(CASE {' '.join(reversed(readings) if comma else readings)} END || {exponent} AS DOUBLE)"
    sign = rf"CASE WHEN regexp_matches({text}, '^\D*[-−–(]|\d-\D*$') THEN -1 ELSE 1 END"
    sql = f"CASE WHEN regexp_full_match({text}, {literal(whole)}) THEN {sign} * {size} END"
    if not comma:  # Most values are plain, and this is far quicker.
        sql = rf"CASE WHEN regexp_full_match({text}, '-?\d+(\.\d+)?') THEN CAST({text} AS DOUBLE) ELSE {sql} END"
    either = next((m.group(2) for m in found if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", m.group(2))), None)
    unsure = either and comma is None
    return Conversion("number", sql, f"{either} is read with a decimal point; set --locale if not" if unsure else None)


def _dates(text: str, texts: Sequence[str], day_first: bool | None) -> Conversion | None:
    days = [*_NAMED, "%Y/%m/%d", "%Y.%m.%d"]
    for mark in "/-.":
        order = ("%d", "%m") if day_first or (mark == "." and day_first is None) else ("%m", "%d")
        days += [mark.join((*order, year)) for year in ("%y", "%Y")]
    every, used, fitting = [day + time for day in days for time in _TIMES], list[str](), 0
    sample = texts[:: max(len(texts) // 200, 1)]
    for one in sample:
        if _ISO.fullmatch(one):
            fitting += 1
        elif 5 < len(one) < 35 and re.search(r"\d\W+\w+\W+\d\d|^\w+ \d+,? \d{4}", one):
            form = next((form for form in (*used, *every) if _fits(one, form)), None)
            fitting += bool(form)
            used += [form] if form and form not in used else []
    if fitting < MOSTLY * len(sample):
        return None
    sql = (
        f"CASE WHEN regexp_full_match({text}, {literal(_ISO.pattern)}) THEN TRY_CAST({text} AS TIMESTAMPTZ)::TIMESTAMP"
    )
    forms = ", ".join(map(literal, sorted(used, key=every.index) + [day for day in days if day not in used]))
    unsure = day_first is None and any(form.startswith("%m") for form in used)
    note = "dates are read with the month first; set --locale if not" if unsure else None
    return Conversion("date", f"{sql} ELSE try_strptime({text}, [{forms}]) END", note)


def _fits(text: str, form: str) -> bool:
    with suppress(ValueError):
        return bool(datetime.strptime(text, form))
    return False
