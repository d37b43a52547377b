"""A date is read from the document at the place that a model quotes."""

import random
from datetime import UTC, date, datetime, timedelta

import babel.dates
import pytest
from test_number_cells import LOCALES, cell, read


@pytest.mark.parametrize(
    "written",
    [
        "4 March 2026", "March 4th, 2026", "Wed, 04-Mar-26", "04MAR26", "4 Mar 26", "the 4th day of March, 2026",
        "March fourth, 2026", "4. März 2026", "4. Mrz. 2026", "4 de marzo de 2026", "4 marca 2026 r.", "4 MARS 2026",
        "2026年3月4日", "２０２６年３月４日", "令和8年3月4日", "二〇二六年三月四日", "民國115年3月4日",
        "2026년 3월 4일",
        "4 มีนาคม 2569", "ngày 4 tháng 3 năm 2026", "20260304", "2026/3/4", "4. 3. 2026", "2026-03-04T23:30:00-05:00",
    ],
)  # fmt: skip
def test_a_date_in_any_spelling(written):
    for value in (None, "2026-03-04"):
        assert read(f"Signed: {written}; filed later", written, value, "date") == date(2026, 3, 4)


@pytest.mark.parametrize(
    ("written", "quote", "utc"),
    [
        ("March 3, 2026 9:40 PM EST", "March 3, 2026 9:40 PM", "03-04 02:40"),
        ("March 3, 2026 at 9:40 p.m. (PST)", "March 3, 2026", "03-04 05:40"),
        ("9 PM ET on Friday, July 3, 2026", "July 3, 2026", "07-04 01:00"),
        ("July 3, 2026, 9:40 am Pacific Time", "9:40 am", "07-03 16:40"),
        ("July 3, 2026, 2:00-3:30 PM CDT", "July 3, 2026, 2:00", "07-03 19:00"),
        ("3 July 2026 09:00-10:00", "3 July 2026", "07-03 09:00"),
        ("3. Juli 2026 um 14.30 Uhr MESZ", "3. Juli 2026", "07-03 12:30"),
        ("3 juillet 2026 à 14h30 (Europe/Paris)", "3 juillet 2026", "07-03 12:30"),
        ("2026-07-03 14:30 UTC+5:30", "2026-07-03 14:30", "07-03 09:00"),
        ("Fri, 3 Jul 2026 14:30:00 -0700", "3 Jul 2026", "07-03 21:30"),
        ("2026-07-03T14:30:00Z", "2026-07-03T14:30:00Z", "07-03 14:30"),
        ("2026年7月3日 午後2時30分 JST", "2026年7月3日", "07-03 05:30"),
        ("3 July 2026 14:30 IST in Pune, India", "3 July 2026", "07-03 09:00"),
        ("3 July 2026 at noon London time", "3 July 2026", "07-03 11:00"),
        ("| 3 July 2026 | 9:40 PM UTC |", "3 July 2026 | 9:40 PM", "07-03 21:40"),
        ("3 July 2026 14:30 CASH", "3 July 2026", "07-03 14:30"),
    ],
)
def test_a_time_with_a_zone_becomes_utc(written, quote, utc):
    moment = datetime.fromisoformat(f"2026-{utc}")
    for own, value in ((quote, None), (written, None), (quote, f"{moment.isoformat()}Z")):
        assert read(f"Start: {written}\nEnd: open", own, value, "datetime") == moment


@pytest.mark.parametrize("zone", ["IST", "XQT", "Lunar Base Time"])
def test_a_zone_that_is_unknown_or_names_several_withholds_a_time_but_no_date(zone):
    text = f"Start: 3 July 2026 14:30 {zone}"
    assert cell(text, "3 July 2026 14:30", kind="datetime").reason == f"the time zone {zone!r} is not understood"
    assert read(text, "3 July 2026", kind="date") == date(2026, 7, 3)


def test_a_reading_may_choose_among_the_zones_of_one_name():
    text = "3 July 2026 14:30 IST"
    assert read(text, text, "2026-07-03T14:30+05:30", "datetime") == datetime(2026, 7, 3, 9)
    assert read(text, text, "2026-07-03T14:30-05:00", "datetime") is None


def test_a_time_apart_from_its_date_is_found_or_withheld():
    text = "Date: 3 March 2026\nRoom: 4\nTime: 2:30 pm"
    for quote in ("3 March 2026", "2:30 pm"):
        assert read(text, quote, "2026-03-03T14:30", "datetime") == datetime(2026, 3, 3, 14, 30)
    assert cell(text, "3 March 2026", "2026-03-03T16:00", "datetime").reason == "its time is not understood"


def test_the_century_of_a_short_year():
    year = date.today().year

    def century(ahead, value=None):
        written = f"23/08/{(year + ahead) % 100:02}"
        return read(f"Day: {written}", written, value, "date").year - year

    assert [century(28), century(5), century(0)] == [-72, 5, 0]
    assert [century(28, f"{year + 28}-08-23"), century(5, f"{year - 95}-08-23")] == [28, -95]


@pytest.mark.parametrize(
    ("text", "options", "month"),
    [
        ("Due 03/04/2027", {}, None),
        ("Due 03/04/2027", {"value": "2027-03-04"}, 3),
        ("Due 03/04/2027", {"value": "2027-03-04", "others": ["Due 25/04/2027"]}, 4),
        ("Due 03/04/2027", {"others": ["Due 25/04/2027"]}, 4),
        ("Due 03/04/2027, sent 02/25/2027", {"others": ["Due 25/04/2027"]}, 3),
        ("Please pay the sum of $40.00 by 03/04/2027", {}, None),
        ("Please pay the sum of £40.00 by 03/04/2027", {}, 4),
        ("Dayton, OH 45402. Pay $40.00 by 03/04/2027", {}, 3),
        ("Cette facture est à régler avant le 03/04/2027", {}, 4),
    ],
)
def test_day_and_month_are_settled_by_document_and_collection(text, options, month):
    assert read(text, "03/04/2027", kind="date", **options) == (month and date(2027, month, 7 - month))


def test_a_year_that_the_model_adds_must_be_in_the_document():
    text = "Programme for 2027. We open on March 3."
    assert read(text, "March 3", "2027-03-03", "date") == date(2027, 3, 3)
    assert read(text, "March 3", "2028-03-03", "date") is read(text, "March 3", None, "date") is None


@pytest.mark.parametrize("written", ["2025/13/01", "31 February 2026", "1.2.3"])
def test_an_impossible_date_is_withheld(written):
    assert cell(f"Due {written}", written, kind="date").reason == "it is not one whole date"


@pytest.mark.parametrize("locale", LOCALES)
def test_dates_read_as_their_locale_writes_them(locale):
    draw = random.Random(locale)
    for _ in range(15):
        moment = datetime(1975, 1, 1) + timedelta(minutes=draw.randrange(65 * 365 * 24 * 60))
        for length in ("short", "medium", "long", "full"):
            written = babel.dates.format_date(moment, length, locale=locale)
            assert read(f"| Σ | {written} |", written, kind="date", locale=locale) == moment.date(), written
        clock = babel.dates.format_time(moment, "short", UTC, locale)
        written = f"{babel.dates.format_date(moment, 'medium', locale)} {clock}"
        assert read(f"| Σ | {written} |", written, kind="datetime", locale=locale) == moment, written
