"""Which stored values fit another type."""

import pytest

from tabwright.store.casting import cast


@pytest.mark.parametrize(
    ("value", "before", "after", "expected"),
    [
        ("12", "integer", "money", "12"),
        ("12.00", "money", "integer", "12"),
        ("2.5", "number", "integer", None),
        ("1.234", "number", "money", "1.234"),
        ("0.1234567", "number", "money", None),
        ("9007199254740993", "integer", "number", None),
        ("1e300", "number", "integer", None),
        ("12.50", "text", "money", "12.50"),
        ("1.234", "text", "number", None),
        ("007", "text", "integer", None),
        ("true", "boolean", "integer", None),
        ("1", "integer", "boolean", None),
        ("2027-03-14", "text", "date", "2027-03-14"),
        ("20270314", "integer", "date", None),
        ("2027-03-14", "date", "datetime", None),
        ("2027-03-14T00:00:00", "datetime", "date", "2027-03-14"),
        ("2027-03-14T09:30:00", "datetime", "date", None),
        ("2027-03-14T09:30:00+02:00", "text", "datetime", None),
    ],
)
def test_a_value_is_cast_only_if_nothing_is_lost_or_guessed(value, before, after, expected):
    assert cast(value, before, after) == expected
