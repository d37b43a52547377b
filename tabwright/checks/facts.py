"""Turn loose facts from sample documents into typed columns."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from tabwright.checks import cues
from tabwright.checks.dates import read_date
from tabwright.checks.numbers import find_numbers
from tabwright.checks.request import typed
from tabwright.checks.source import Source
from tabwright.core.span import Span

MAX_COLUMNS = 7
_AROUND_NUMBER = re.compile(r"[\s$€£¥%]*([^\W\d]+)?\.?")


@dataclass(frozen=True)
class Fact:
    name: str
    kind: str


def checked_fact(source: Source, passages: list[Span], name: str, value: str) -> Fact | None:
    """None unless the document bears it out."""
    name = " ".join(re.sub(r"[\W_]+", " ", name).lower().split())
    if not cues.name_stems(name) or len(name) > 40 or len(name.split()) > 3:  # A longer one is a value.
        return None
    if cues.as_yes_no(value) is not None or cues.name_stems(value) == cues.name_stems(name):
        return Fact(name, "boolean") if source.find(name, passages) else None
    numbers = find_numbers(value)
    if len(numbers) == 1 and not source.find(value, passages):
        # "4" for "four"
        stated = any(number.sizes & numbers[0].sizes for number in source.numbers_in(passages))
        return Fact(name, _kind(value)) if stated and _kind(value) != "text" else None
    return Fact(name, _kind(value)) if source.find(value, passages) else None


def common_columns(rows: list[list[Fact]]) -> dict[str, Any]:
    """The facts that recur, under their commonest name and with a type that fits all their values."""
    facts = [fact for row in rows for fact in dict.fromkeys(row)]
    groups: dict[str, list[Fact]] = {}
    for name, _ in Counter(fact.name for fact in facts).most_common():
        named = [fact for fact in facts if fact.name == name]
        home = next((known for known, group in groups.items() if _same_thing(group[0], named[0])), name)
        groups.setdefault(home, []).extend(named)
    ranked = sorted(groups.items(), key=lambda item: -len(item[1]))
    recurring = [item for item in ranked if len(item[1]) > 1]
    chosen = recurring if len(recurring) >= 4 else ranked
    return {name: typed(_widest({fact.kind for fact in group})) for name, group in chosen[:MAX_COLUMNS]}


def _same_thing(first: Fact, second: Fact) -> bool:
    mine, theirs = cues.name_stems(first.name), cues.name_stems(second.name)
    if first.kind == second.kind == "boolean":
        return bool(mine & theirs)
    return mine == theirs or ("text" in (first.kind, second.kind) and (mine <= theirs or theirs <= mine))


def _kind(value: str) -> str:
    if re.search(r"\d{4}", value) and read_date(value[:40], None):
        return "date"
    numbers = find_numbers(value)
    if len(numbers) != 1 or re.match(r"0\d", numbers[0].digits):
        return "text"
    before, after = value[: numbers[0].span.start], value[numbers[0].span.end :]
    number = numbers[0].value(decimal_comma=False)
    if number is None or before.strip("$€£¥ ") or not _AROUND_NUMBER.fullmatch(after):
        return "text"
    if re.search(r"[$€£¥]", value):
        return "money"
    return "integer" if number == number.to_integral_value() and "." not in numbers[0].digits else "number"


def _widest(kinds: set[str]) -> str:
    if len(kinds) > 1 and kinds <= {"integer", "number", "money"}:
        return "money" if "money" in kinds else "number"
    return kinds.pop() if len(kinds) == 1 else "text"
