"""Seeded properties of values, spans, merging and the store."""

import re
import tempfile
import unicodedata
from datetime import date, datetime
from pathlib import Path

import babel.dates
import babel.numbers
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import BOOLEAN, DATE, INTEGER, NUMBER, TEXT, extracted, record, rows, table, values

from tabwright.core.document import Document
from tabwright.core.extraction import Cell, Extraction, Row
from tabwright.core.json_schema import parse_schema
from tabwright.core.profile import ModelProfile
from tabwright.core.span import Span
from tabwright.grounding.passages import pack, sentences
from tabwright.grounding.source import Source
from tabwright.grounding.words import keys
from tabwright.store import adopting, database, reader, writer
from tabwright.store.meta import stored_schema
from tabwright.store.rows import stored_rows

MONEY = NUMBER | {"format": "money"}
LOCALES = st.sampled_from(["en_US", "en_GB", "en_IN", "de_DE", "de_CH", "fr_FR", "es_ES", "it_IT", "nl_NL", "pt_BR"])
WORDS = st.sampled_from(
    ["Zoë", "Zoe\u0308", "cat", "category", "12", "1,250.00", "北", "京", "👩‍👩‍👧", "ﬁn", "đã", "ß"]
)
GAPS = st.sampled_from([" ", "  ", "\n", ", ", " - ", "\xa0"])


def stored_value(text, column, quote, **options):
    return values(extracted(text, record(field=column), record={"field": quote}, rounds=0, **options).root).get("field")


@given(st.decimals(0, 10**9, places=2), st.booleans(), st.booleans(), LOCALES)
def test_an_amount_reads_as_its_locale_writes_it(size, negative, told, locale):
    amount = -size if negative and size else size
    written = babel.numbers.format_decimal(amount, locale=locale, decimal_quantization=False)
    if not told:  # Cents leave no doubt, whatever the locale.
        written = babel.numbers.format_decimal(amount, "#,##0.00", locale=locale)
    assert stored_value(f"Sum: {written} in all", MONEY, written, locale=locale if told else None) == amount


@given(st.dates(date(1975, 1, 1), date(2045, 1, 1)), st.sampled_from(["short", "medium", "long"]), LOCALES)
def test_a_date_reads_as_its_locale_writes_it(day, length, locale):
    written = babel.dates.format_date(day, length, locale=locale)
    assert stored_value(f"Due: {written}, at the latest", DATE, written, locale=locale) == day


@given(st.dates(date(1975, 1, 1), date(2045, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%y"]))
def test_without_a_locale_a_date_is_right_or_null(day, form):
    written = day.strftime(form)
    is_ambiguous = day.day <= 12 and day.day != day.month
    assert stored_value(f"Due {written}", DATE, written) == (None if is_ambiguous else day)


@given(st.decimals(1, 10**7, places=2), st.decimals(1, 10**7, places=2))
def test_a_number_that_the_text_lacks_is_never_stored(stated, claimed):
    assert stored_value(f"Total {stated:,}", MONEY, f"{claimed:,}") == (stated if claimed == stated else None)


@given(st.lists(st.tuples(WORDS, GAPS), min_size=1, max_size=30), st.data())
def test_a_quote_is_found_at_every_place_that_has_its_words_and_at_no_other(parts, data):
    text = "".join(word + gap for word, gap in parts)
    source = Source(text + "end")
    first = data.draw(st.integers(0, len(source.words) - 1))
    chosen = source.words[first : first + data.draw(st.integers(1, 4))]
    quote = unicodedata.normalize("NFC", Span(chosen[0].span.start, chosen[-1].span.end).of(source.text)).upper()
    runs = (source.words[at : at + len(chosen)] for at in range(len(source.words)))
    wanted = [(run[0].span.start, run[-1].span.end) for run in runs if tuple(w.key for w in run) == keys(quote)]
    assert source.find(quote, [Span(0, len(source.text))]) == wanted
    assert (chosen[0].span.start, chosen[-1].span.end) in wanted


@given(st.lists(st.sampled_from(["Word ", "x" * 700, ". ", "\n", "\n\n", "| a | 1 |\n", "。"])), st.integers(50, 900))
def test_passages_leave_out_nothing(parts, size):
    text = "".join(parts)
    covered = {at for passage in pack(text, sentences(text), size) for span in passage for at in range(*span)}
    assert covered >= {at for at, char in enumerate(text) if not char.isspace()}


@settings(max_examples=settings.default.max_examples // 3)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=25), st.integers(60, 400), st.sampled_from([" ", "\n", "\n\n"]))
def test_rows_merge_to_the_same_table_wherever_the_passages_end(scores, size, gap):
    people = [{"name": f"Player{chr(97 + at)}", "score": score} for at, score in enumerate(scores)]
    text = gap.join(f"{own['name']} came in. She scored {own['score']}." for own in people)

    def reading(question):
        found = re.findall(r"(Player\w) came in\.(?:\s+She scored (\d))?", question.text)
        return {"people": [{"name": name, "score": score or None} for name, score in found]}

    schema = record(people=table("name", name=TEXT, score=INTEGER))
    extraction = extracted(text, schema, rounds=0, profile=ModelProfile(passage_size=size), record=reading)
    assert rows(extraction) == people
    assert len({row.spans["score"] for row in extraction.root.children if not row.empty}) == len(people)


def saved(db, schema, name, extraction):
    with database.writing(db) as connection:
        adopting.adopt_schema(connection, schema, None, db)
        writer.save_documents(connection, schema, [(Document(name, name, "x"), extraction)], "", 1, {})
    return database.reading(db)


KINDS = [
    (TEXT, st.text(min_size=1)),
    (INTEGER, st.integers(1 - 2**63, 2**63 - 1)),
    (NUMBER | {"format": "double"}, st.floats(allow_nan=False, allow_infinity=False)),
    (MONEY, st.decimals(1 - 10**18, 10**18 - 1, places=6)),
    (BOOLEAN, st.booleans()),
    (DATE, st.dates()),
    ({"format": "date-time"}, st.datetimes(datetime(1, 1, 1))),
]
AWKWARD = [
    "select",
    "Name",
    "name",
    "a.b",
    '"',
    "'; DROP TABLE _cells; --",
    "_row",
    "_DOCUMENT",
    "rowid",
    "É",
    "é",
    "?",
]
NAMES = st.sampled_from([*AWKWARD, "_cells", "$1", "*"]) | st.text(min_size=1, max_size=6).filter(
    lambda name: name.isprintable() and name.strip()
)


@settings(max_examples=settings.default.max_examples // 5, phases=[Phase.generate])
@given(NAMES, st.dictionaries(NAMES, st.sampled_from(KINDS), min_size=1, max_size=6), st.text(min_size=1), st.data())
def test_any_names_and_values_come_back_from_the_store(title, columns, name, data):
    schema = parse_schema(record(**{title: table(**{own: kind for own, (kind, _) in columns.items()})}))
    records = data.draw(st.lists(st.fixed_dictionaries({own: kind[1] for own, kind in columns.items()}), max_size=3))
    [own] = schema.tables
    children = [Row(own, cells={n: Cell(n, value, Span(0, 1)) for n, value in row.items()}) for row in records]
    extraction = Extraction(Row(schema.root, children=children))
    with tempfile.TemporaryDirectory() as folder, saved(Path(folder, "db"), schema, name, extraction) as connection:
        assert stored_schema(connection) == schema
        [line] = reader.records(connection, schema)
        assert (line["id"], line["record"]) == (name, {title: records})
        assert list(map(values, stored_rows(connection, schema, [name])[name].children)) == records


def test_a_number_of_thousands_of_digits_is_refused_and_stored_with_its_reason():
    digits, schema = "9" * 5000, parse_schema(record(field=INTEGER))
    extraction = extracted(digits, schema.source, record={"field": digits}, rounds=0)
    with saved(Path("db"), schema, "a", extraction) as connection:
        assert connection.sql("SELECT fault FROM _cells").fetchall() == [("breaks_rule",)]
