"""A spreadsheet's value as text: with all its digits, and with the currency or unit that its format shows."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import regex

_TOKEN = regex.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(General|[Ee][+-])|(.)', regex.DOTALL)


def cell_text(value: Any, form: str, with_unit: bool = True) -> str:
    """Write a cell's value as text. `form` is its number format, whose currency or unit `with_unit` keeps."""
    if form == ";;;":  # The format that shows nothing.
        return ""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        clock = f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}"
        return f"{clock}:{seconds:02}" if seconds or "s" in form.lower() else clock
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    before, digits, after = _parts(form)
    if re.fullmatch(r"0[0 ()/-]*0", digits) and value == int(value) and 0 <= value < 10 ** digits.count("0"):
        figures = iter(f"{int(value):0{digits.count('0')}d}")  # A code or a telephone number.
        text = re.sub("0", lambda _: next(figures), digits)
    else:
        is_money = with_unit and regex.search(r"\p{Sc}|[A-Z]{3}", before + after)
        text = _number(abs(value), "%" in digits, len(re.sub(r"^[^.]*\.?|[^0]", "", digits)) if is_money else 0)
    # Commas at the end show thousands or millions, and then the unit is not that of the whole number.
    before, after = (before, "" if digits.endswith(",") else after) if with_unit else ("", "")
    return f"{'-' * (value < 0)}{before}{text}{after}".strip()


def stored_number(number: float, form: str) -> str:
    """Write a number as text, or as a date or time if its format says that it is a count of days."""
    from openpyxl.styles.numbers import is_date_format, is_timedelta_format
    from openpyxl.utils.datetime import from_excel

    return cell_text(from_excel(number, timedelta=is_timedelta_format(form)) if is_date_format(form) else number, form)


def _number(value: float, is_share: bool, decimals: int) -> str:
    number = (Decimal(f"{value:.15g}") * (100 if is_share else 1)).normalize()
    text = f"{number:f}" if len(f"{number:f}".partition(".")[2]) >= decimals else f"{number:.{decimals}f}"
    # 1.234 would be a thousand and more in a document with decimal commas.
    return text + "0" * bool(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text)) + "%" * is_share


@lru_cache(maxsize=256)
def _parts(form: str) -> tuple[str, str, str]:
    """Split the format for positive numbers into the words before the digits, their pattern, and the words after."""
    before = digits = after = ""
    for quoted, escaped, currency, keyword, char in _TOKEN.findall(form):
        if char == ";":
            break
        if keyword or (char and char in "0#?.,%@"):
            digits, after = digits + (after if char == "0" else "") + (keyword or char), after * (char in "%,")
        elif digits:
            after += quoted + escaped + currency + char
        else:
            before += quoted + escaped + currency + char
    if not digits or before.strip() == "(":
        return "", digits, ""
    return before.lstrip() + " " * bool(re.fullmatch("[A-Z]{3}", before)), digits, after.rstrip()
