"""Each parser gives a result or its own plain error, whatever it is fed."""

import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOOLEAN, DATE, INTEGER, NUMBER, TEXT, Raw, extracted, numbered, record, table

from tabwright.core.conventions import Conventions
from tabwright.core.decoding import decoded
from tabwright.core.errors import DocumentError, UsageError
from tabwright.core.json_schema import parse_schema
from tabwright.core.records import as_text
from tabwright.core.rules import parse_rule
from tabwright.core.settings import Settings
from tabwright.datasets.examples import Dataset
from tabwright.datasets.questions import read_questions
from tabwright.grounding.request import schema_from_request
from tabwright.grounding.values.dates import find_dates, read_date
from tabwright.grounding.values.numbers import find_numbers
from tabwright.llm.adapter import parse_json
from tabwright.readers.data.files import tables_of_file
from tabwright.readers.html import html_text
from tabwright.readers.sources import documents_in


def soup(*tokens, most=25):
    """Text made mostly of what a parser cares about, as random characters seldom get past its first line."""
    return st.lists(st.sampled_from(tokens) | st.characters(codec="utf-8"), max_size=most).map("".join) | st.lists(
        st.sampled_from(tokens), max_size=most
    ).map("".join)


FIGURES = soup(
    *"0159.,'-/:() %$€eEkm\xa0\u202f٣²½０", "2025", "000", "million", "two", "hundred", "May", "T", "Z", "年", "+"
)
CELLS = soup(
    *',;\t|"\n\r \0\x1a\ufeff',
    "id",
    "text",
    "due",
    "price",
    "question",
    "sep=",
    "1,234",
    "3/4/2025",
    "Total",
    "a",
    most=40,
)
KEYS = [
    "type",
    "properties",
    "items",
    "enum",
    "$ref",
    "anyOf",
    "x-key",
    "x-rules",
    "title",
    "pattern",
    "format",
    "a",
    "b",
]
LEAVES = ["object", "array", "string", "number", "#", "#/properties/a", "a", "a = b", "", "date", "\0", "\ud800", "("]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(LEAVES),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*KEYS, "minimum", "x-unit"]), inner, max_size=4)
    ),
    max_leaves=10,
)
ORDER = record(a=TEXT, due=DATE, paid=BOOLEAN, b=table("a", a=TEXT, price=NUMBER, count=INTEGER))


@contextmanager
def file_of(name, content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(content, encoding="utf-8", newline="")
        yield Path(folder, name)


@given(
    st.binary()
    | st.sampled_from([b"\xff\xfe", b"<meta charset=", b"\xe4"]).flatmap(lambda head: st.binary().map(head.__add__))
)
def test_any_bytes_become_storable_text(data):
    with suppress(DocumentError):
        assert b"\0" not in decoded(data).encode() and "\r" not in decoded(data)


@given(FIGURES)
def test_numbers_and_dates_lie_within_their_text(text):
    for number in find_numbers(text):
        assert 0 <= number.span.start < number.span.end <= len(text)
        assert all(size >= 0 for size in number.spellings)
    for span in find_dates(text):
        assert len(read_date(span.of(text), None)) <= 2


@given(
    soup(
        "<table>",
        "<tr>",
        "<td>",
        "</td>",
        "<pre>",
        "<p hidden>",
        "<script>",
        "</",
        "<!--",
        "&#0;",
        "&#xD800;",
        "&#1;",
        "<?",
        "a",
    )
)
def test_html_gives_storable_text(markup):
    with suppress(DocumentError):
        assert b"\0" not in html_text(markup).encode()


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@given(CELLS | JSON.map(lambda value: json.dumps({"id": value, "text": value})))
def test_every_row_is_a_text_or_has_a_cause(name, content):
    with file_of(name, content) as file:
        documents = list(documents_in(file, name, Settings.model_construct()))
    assert documents and all(
        own.id.encode() and bool(own.text.strip().encode()) != bool(own.error) for own in documents
    )


@settings(max_examples=settings.default.max_examples // 4)
@given(CELLS)
def test_any_csv_is_a_table_or_has_a_cause(content):
    with file_of("a.csv", content) as file, suppress(DocumentError):
        [found] = tables_of_file(file, file.parent, Conventions())
        assert len({column.name.lower() for column in found.columns}) == len(found.columns)


@pytest.mark.parametrize("name", ["test.csv", "test.jsonl"])
@given(
    CELLS.map("id,text,due,price,question\n".__add__)
    | JSON.map(lambda v: json.dumps({"text": "x", "question": "x", "record": v, "table": v, "answer": v}))
)
def test_labels_and_questions_are_usable_or_have_a_cause(name, content):
    with file_of(name, content) as file:
        file.with_name("schema.json").write_text(json.dumps(ORDER))
        with suppress(UsageError):
            assert all(example.document.text for example in Dataset(file.parent).split("test").examples)
        with suppress(UsageError):
            assert all(question.error or question.text for question in read_questions(file, labelled=True))


@given(
    JSON
    | st.builds(
        lambda a, b, more: {"type": "object", "properties": {"a": a, "b": b}} | more,
        JSON,
        st.just(TEXT),
        st.dictionaries(st.sampled_from(KEYS), JSON, max_size=1),
    )
)
def test_any_json_is_a_storable_schema_or_has_a_cause(source):
    with suppress(UsageError):
        schema = parse_schema(source)
        assert schema.tables and json.dumps(schema.source, ensure_ascii=False).encode()
        assert all(own.stored_name.isprintable() and own.stored_name for own in schema.tables)


@given(
    soup(
        "a",
        "b",
        "`a b`",
        "`",
        "_0",
        "_7",
        " = ",
        "<",
        "+",
        "-",
        "/",
        "0",
        "1e999",
        "sum(",
        ")",
        "(",
        ".",
        " ",
        "\0",
        "'",
        "True",
        most=10,
    )
)
def test_any_rule_is_worked_out_or_has_a_cause(text):
    try:
        rule = parse_rule(text)
    except ValueError:
        return
    assert rule.holds(dict.fromkeys(rule.fields, 0) | {name: [0] for name in rule.columns}) in (True, False, None)


@given(
    soup("for each ", "ship", ": ", ", ", " and ", ";", "(", ")", "integer", "a or b", "name", "the ", "\n", "'", " ")
)
def test_any_request_is_open_or_a_schema_or_has_a_cause(request):
    if named := schema_from_request(request):
        with suppress(UsageError):
            assert parse_schema(named).tables


@given(soup(*'{}[]",: \\1', "```", "json", "<think>", "</think>", "null", "NaN"))
def test_a_reply_is_a_value_or_has_a_cause_and_one_that_is_cut_off_is_never_repaired(reply):
    with suppress(DocumentError):
        parse_json(reply)
    whole = json.dumps({"rows": [reply, 100]})
    assert parse_json(whole) == {"rows": [reply, "100"]}
    for end in range(len(whole)):
        with pytest.raises(DocumentError):
            parse_json(whole[:end])


@given(FIGURES, st.data())
def test_whatever_a_model_says_only_the_documents_words_are_stored(text, data):
    quotes = (
        st.tuples(st.integers(0, 25), st.integers(1, 25)).map(lambda at: text[at[0] : sum(at)]) | st.just(text) | JSON
    )
    line = st.fixed_dictionaries(dict.fromkeys(["a", "due", "paid", "price", "count"], quotes))
    reply = data.draw(st.builds(lambda own, rows: own | {"b": rows}, line, st.lists(line, max_size=2)))
    root = extracted(f"{text} end", ORDER, record=Raw(json.dumps(reply)), answers=numbered(data.draw(quotes))).root
    for row in root.walk() if root else ():
        assert all(cell.span.of(f"{text} end").strip() for cell in row.cells.values())
        assert all(f"{as_text(cell.value)}{cell.reason}".encode() for cell in [*row.cells.values(), *row.withheld])
