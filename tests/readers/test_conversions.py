"""A data file's columns are read by the parsers that read documents."""

from datetime import date, datetime

import duckdb
import pytest

from tabwright.core.conventions import conventions_of
from tabwright.readers.data.files import tables_of_file


@pytest.mark.parametrize(
    ("texts", "locale", "values"),
    [
        (["- $12.50", "$64.15 CR", "$1,200.00", "($3.00)"], None, [-12.5, -64.15, 1200, -3]),
        (["48,3 Mio. €", "1,9 Mrd. €", "45,- €"], None, [48_300_000, 1_900_000_000, 45]),
        (["1 234,50 Kč", "-0,125 Kč", "7 Kč"], None, [1234.5, -0.125, 7]),
        (["12,34,567.50", "1,234", "0.125"], None, [1234567.5, 1234, 0.125]),
        (["1.234", "12"], "de_DE", [1234, 12]),
        (["4. März 2026", "17. Oktober 2025"], None, [date(2026, 3, 4), date(2025, 10, 17)]),
        (["2026年3月4日", "令和7年12月1日"], None, [date(2026, 3, 4), date(2025, 12, 1)]),
        (["Wed, 04-Mar-26", "Mon, 23-Aug-54"], None, [date(2026, 3, 4), date(1954, 8, 23)]),
        (["26/03/04", "25/12/01"], "ja_JP", [date(2026, 3, 4), date(2025, 12, 1)]),
        (
            ["3/13/2026 9:40 PM EST", "3/4/2026 12:05 AM", "3/4/2026 10:00:30 +0100"],
            None,
            [datetime(2026, 3, 14, 2, 40), datetime(2026, 3, 4, 0, 5), datetime(2026, 3, 4, 9, 0, 30)],
        ),
        (["1.2.3", "1.10.2"], None, ["1.2.3", "1.10.2"]),
        (["3-5", "1/2", "10:30"], None, ["3-5", "1/2", "10:30"]),
    ],
)
def test_a_column_is_read_as_a_document_would_be(tmp_path, texts, locale, values):
    (tmp_path / "t.csv").write_text("id\tv\n" + "".join(f"a\t{text}\n" for text in texts), "utf-8")
    [table] = tables_of_file(tmp_path / "t.csv", tmp_path, conventions_of(locale))
    assert [value for _, value in duckdb.execute(table.select).fetchall()] == values


def test_a_form_that_the_sample_lacks_is_read_too(tmp_path):
    (tmp_path / "t.csv").write_text("id\tv\n" + "".join(f"a\t{n}.50\n" for n in range(20_000)) + "b\t(1,000.50)\n")
    [table] = tables_of_file(tmp_path / "t.csv", tmp_path, conventions_of(None))
    assert table.columns[1].low == -1000.5
