"""Rules across the fields of a row."""

from datetime import date
from decimal import Decimal

import pytest
from support import NUMBER, extracted, numbered, record, table, values

from tabwright import UsageError
from tabwright.core.json_schema import parse_schema
from tabwright.core.rules import parse_rule

ADDS_UP = record(total=NUMBER, lines=table(amount=NUMBER)) | {"x-rules": ["total = sum(lines.amount)"]}


@pytest.mark.parametrize(("total", "kept"), [("30.00", {"total": 30}), ("35.00", {})])
def test_a_value_that_breaks_a_rule_is_withheld_with_the_reason(total, kept):
    reply = {"total": total, "lines": [{"amount": "10.00"}, {"amount": "20.00"}]}
    result = extracted(f"Oak 10.00\nAsh 20.00\nTotal {total}", ADDS_UP, record=reply)
    assert values(result.root) == kept
    assert [cell.reason for cell in result.root.withheld] == [
        "it breaks the rule total = sum(lines.amount): total is 35.00"
    ] * (not kept)


@pytest.mark.parametrize(
    ("rule", "given", "holds"),
    [
        ("a = b * c", {"a": Decimal("0.33"), "b": 0.111, "c": 3}, True),
        ("a = b * c", {"a": Decimal("0.35"), "b": 0.111, "c": 3}, False),
        ("low <= `a b` <= high", {"low": 1, "a b": 3, "high": 2}, False),
        ("value != spec.max", {"value": 0.2, "spec.max": Decimal("0.20")}, False),
        ("due >= issued", {"due": date(2025, 2, 1), "issued": date(2025, 1, 1)}, True),
        ("n = count(rows.x)", {"n": 2, "rows.x": ["a", "b"]}, True),
        ("a = b + c", {"a": 1, "b": 1}, None),
        ("a = 1 / b", {"a": 1, "b": 0}, None),
    ],
)
def test_rules_are_worked_out(rule, given, holds):
    assert parse_rule(rule).holds(given) is holds


@pytest.mark.parametrize(
    "rule",
    ["total", "total = nothing", "total = sum(total)", "total = open('x')", "total = 2 ** 99", "1 = 1", "total ="],
)
def test_a_bad_rule_is_refused_by_name(rule):
    with pytest.raises(UsageError, match=r"the rule .* cannot be used"):
        parse_schema(ADDS_UP | {"x-rules": [rule]})


@pytest.mark.parametrize(("second", "kept"), [("30.00", {"total": 30}), ("45.00", {})])
def test_a_value_that_breaks_a_rule_gives_way_only_to_one_that_keeps_it(second, kept):
    reply = {"total": "35.00", "lines": [{"amount": "10.00"}, {"amount": "20.00"}]}
    text = "Oak 10.00\nAsh 20.00\nLast month 35.00\nCredit limit 45.00\nTo pay 30.00"
    assert values(extracted(text, ADDS_UP, record=reply, answers=numbered(second)).root) == kept
