"""A text value is the document's own words, at the place that a model quotes."""

import pytest
from test_number_cells import cell, read


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("本日は東京都渋谷区で開催します", "渋谷区"),
        ("新しいコンピューターを買った", "コンピュータ"),
        ("サーバーABCを停止", "ABC"),
        ("ｶﾞｽﾒｰﾀｰ交換", "ﾒｰﾀｰ"),
        ("甲方为北京华远科技有限公司", "北京华远"),
        ("บริษัทตั้งอยู่ที่กรุงเทพมหานคร", "กรุงเทพ"),
        ("บริษัทตั้งอยู่ที่นี่", "ตั้งอยู"),
        ("서울에서 만나요", "서울"),
        ("Ask O'Brien-Smith's office", "O'Brien"),
        ("Rooms 12,13,14 are free", "13"),
        ("Release v2.14.3 is out", "v2.14"),
        ("17,2026-03-04,5", "2026-03-04"),
    ],
)
def test_a_quote_is_found_where_no_space_bounds_it(text, quote):
    assert read(text, quote, kind="text") == quote


@pytest.mark.parametrize(("text", "quote"), [("A category", "cat"), ("Sum 1,250.00", "1,250"), ("No. 12345", "234")])
def test_a_part_of_a_word_or_number_is_no_quote(text, quote):
    assert read(text, quote, kind="text") is None


TABLE = "| 1 | Steel bolt | | 4 | 9.50 |\n| | | | | |\n| Ada | Quill | A\\|B |\n| | Long brass | |\n| | hinge | |"


@pytest.mark.parametrize(
    ("quote", "value"),
    [
        ("| Steel bolt | |", "Steel bolt"),
        ("Ada | Quill", "Ada Quill"),
        ("Long brass hinge", "Long brass hinge"),
        ("A\\|B", "A|B"),
    ],
)
def test_a_value_holds_no_table_markup(quote, value):
    found = cell(TABLE, quote, kind="text")
    assert (found.value, found.fault) == (value, None)
    assert "|" not in (TABLE[found.span.start], TABLE[found.span.end - 1])


def test_a_quote_of_several_fields_of_a_row_is_withheld():
    assert cell(TABLE, "Steel bolt | | 4 | 9.50", kind="text").reason == "it runs over several cells of a table"


def test_a_bar_outside_a_table_is_the_documents_own():
    assert read("Title: Home | Quill", "Home | Quill", kind="text") == "Home | Quill"


def test_only_a_label_with_a_colon_is_cut_from_a_quote():
    assert read("Route: +A 7", "Route: +A 7", kind="text", name="route") == "+A 7"
    assert read("Take Route 66 west", "Route 66", kind="text", name="route") == "Route 66"
