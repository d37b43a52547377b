"""The agent's tools, each on its own."""

import json
from pathlib import Path

import pytest
from pages import invoice, pdf, read, write
from support import NUMBER, record

import tabwright
from tabwright.core.errors import DocumentError
from tabwright.core.json_schema import parse_schema
from tabwright.grounding.source import Source
from tabwright.sandbox.running import select
from tabwright.tools.own import load_tools
from tabwright.tools.resources import Resources
from tabwright.tools.toolbox import Toolbox


def test_search_sql_and_knowledge_show_what_the_document_and_schema_hold():
    document, schema = read(pdf(invoice())), record(total={**NUMBER, "x-unit": "EUR", "x-synonyms": ["Sum"]})
    box = Toolbox(Source(document.text), parse_schema(schema).root, Resources(document.layout), lambda column: [])
    assert box.table_list().startswith("table_1(description, qty, unit_price, amount)")
    query = "WITH t AS (FROM table_1) SELECT amount FROM t WHERE description = 'a;b' OR qty = '10'"
    assert box.sql(query) == "amount\n30.00"
    assert "13 April 2025" in box.search("when it is due")
    assert json.loads(box.knowledge("total")) == {"type": "number", "unit": "EUR", "synonyms": ["Sum"]}


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT * FROM read_text('{}')", "disabled"),
        ("COPY t TO '{}'", "only one SELECT"),
        ("SELECT 1; DROP TABLE t", "only one SELECT"),
        ("SELECT count(*) FROM range(1000000000000) a, range(1000000) b WHERE a.range + b.range < 0", "too long"),
    ],
)
def test_a_models_sql_reaches_nothing_but_its_tables(sql, cause):
    secret = Path(write("secret.txt", b"kept")).absolute()
    with pytest.raises(DocumentError, match=cause):
        select(sql.format(secret), {"t": {"a": ["1"]}}, seconds=3 if cause == "too long" else 30)
    assert secret.read_text() == "kept"


def test_bad_tools_are_refused():
    def untyped(code):
        """Has a docstring."""

    write("tools.py", b"def silent(code: str): ...")
    for tool, cause in [
        (untyped, "needs a type"),
        ("tools.py:silent", "docstring"),
        ("tools.py:other", "no function"),
        ("x", "--tool takes"),
    ]:
        with pytest.raises(tabwright.UsageError, match=cause):
            load_tools([tool])
