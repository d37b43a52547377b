"""The agent and its tools. Scripted models test the flow of control only."""

import base64
import io
import json
from pathlib import Path

import duckdb
import pytest
from pages import COLUMNS, ITEMS, filled, grid_at, invoice, pdf, picture, read, saved, text_at, write
from PIL import Image
from support import NUMBER, TEXT, Raw, answering, query, record, table, values

import tabwright
from tabwright.checks.source import Source
from tabwright.core.errors import DocumentError
from tabwright.core.json_schema import parse_schema
from tabwright.sandbox.running import select
from tabwright.tools.bench import Bench, Tally
from tabwright.tools.own import load_tools
from tabwright.tools.toolbox import Toolbox

NOTE = pdf(
    [
        text_at(
            50,
            50,
            "Order no: PO-7",
            "Buyer: Elm Park Joinery",
            "Our captain on this trip is Ida Moe.",
            "Port code: HUL",
        )
    ]
)
WANTED = {"order_number": TEXT, "buyer": TEXT}


def port_name(port_code: str) -> str:
    """The town that a port code stands for."""
    return {"HUL": "Kingston upon Hull"}[port_code]


def toolbox(data, schema=None, **bench):
    document = read(data)
    root = parse_schema(schema or record(total=NUMBER)).root
    return Toolbox(Source(document.text), root, Bench(document.layout, **bench), lambda column: [])


def test_the_agent_is_not_called_when_labels_settle_every_field():
    def never(question):
        raise AssertionError(question.prompt)

    root = filled(NOTE, record(**WANTED), words=never, label=never, rows=never).root
    assert values(root) == {"order_number": "PO-7", "buyer": "Elm Park Joinery"}


@pytest.mark.parametrize(
    ("words", "verdict", "found"), [("Ida Moe", "yes", "Ida Moe"), ("Ida Moe", "no", None), ("Ben Voss", "yes", None)]
)
def test_a_searched_value_must_be_printed_and_pass_the_judge(words, verdict, found):
    root = filled(NOTE, record(**WANTED, captain=TEXT), words=words, verdict=verdict).root
    assert values(root).get("captain") == found
    assert not found or root.cells["captain"].tool == "search"


def test_a_users_tool_derives_a_value_from_printed_words():
    schema, bench = record(**WANTED, town=TEXT), {"own_tools": [port_name]}
    cell = filled(
        NOTE, schema, bench=bench, arguments={"port_code": "HUL"}, words="Kingston upon Hull", verdict="yes"
    ).root.cells["town"]
    assert (cell.value, cell.support, cell.tool) == ("Kingston upon Hull", "derived", "port_name")
    assert cell.span.of(read(NOTE).text) == "HUL"
    assert (
        "town"
        not in filled(NOTE, schema, bench=bench, arguments={"port_code": "XXX"}, words="Hull", verdict="yes").root.cells
    )


def test_the_tool_that_settled_a_field_is_tried_first_and_the_steps_are_bounded():
    schema = record(**WANTED, captain=TEXT)
    answers = {"arguments": {"port_code": "HUL"}, "words": "Ida Moe", "verdict": "yes"}
    bench = {"own_tools": [port_name], "tally": Tally()}
    assert "captain" not in filled(NOTE, schema, bench=bench | {"steps": 1}, **answers).root.cells
    assert "captain" in filled(NOTE, schema, bench=bench | {"steps": 2}, **answers).root.cells
    assert "captain" in filled(NOTE, schema, bench=bench | {"steps": 1}, **answers).root.cells


@pytest.mark.parametrize(("seen", "total"), [("100.00.", 100), ("It is a bar chart of 100.00", None), ("190.00", None)])
def test_a_scanned_value_that_breaks_a_rule_is_looked_at_again(seen, total):
    page = pdf([text_at(50, 60, "Total: 700.00"), grid_at(80, COLUMNS, ITEMS[:2] + ITEMS[1:2], ruled=True)])
    schema = record(total=NUMBER, lines=table(description=TEXT, amount=NUMBER)) | {
        "x-rules": ["total = sum(lines.amount)"]
    }
    root = filled(page, schema, bench={"see": lambda page, box, question: seen}).root
    assert values(root).get("total") == total
    assert not total or (root.cells["total"].support, root.cells["total"].tool) == ("visual", "vision")


def test_sql_rebuild_and_knowledge_show_what_the_document_and_schema_hold():
    box = toolbox(pdf(invoice()), record(total={**NUMBER, "x-unit": "EUR", "x-synonyms": ["Sum"]}))
    assert box.table_list().startswith("table_1(description, qty, unit_price, amount)")
    assert (
        box.sql("WITH t AS (FROM table_1) SELECT amount FROM t WHERE description = 'a;b' OR qty = '10'")
        == "amount\n30.00"
    )
    assert box.rebuild(["Description", "Amount"]).splitlines()[2] == "Brass hinge | 10 | 3.00 | 30.00"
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


def as_agent(server, *calls, seen="", **answers):
    """The server makes these tool calls in turn, and gives the other answers as usual."""
    left, plain = list(calls), answering(**answers)

    def script(question):
        if isinstance(question.prompt, list):
            return Raw(seen)
        if "You are an Agent" not in question.system:
            return plain(question)
        name, arguments = left.pop(0)
        return Raw(json.dumps({"next_thought": "", "tool_calls": {"tool_calls": [{"name": name, "args": arguments}]}}))

    server.script = script
    return left


def submit(words):
    return "submit", {"answers": [{"number": 0, "words": words}]}


def test_a_strong_model_uses_tools_and_hears_why_an_answer_was_refused(server):
    look_up = "sql", {"query": "SELECT amount FROM table_1 WHERE description = 'Brass hinge'"}
    left = as_agent(server, submit("31.00"), look_up, submit("30.00"), record={"hinges": None}, verdict="yes")
    tabwright.extract(write("a.pdf", pdf(invoice())), schema=record(hinges=NUMBER), rounds=0, **server.settings)
    assert not left
    assert query("SELECT raw, tool, support, page FROM _cells") == [("30.00", "sql", "quoted", 1)]
    assert "'31.00' was refused: no tool showed these words" in json.dumps(server.requests)


def test_a_hosted_vision_model_sees_only_an_upright_crop(server):
    image = picture(pdf([text_at(20, 30, "Signed for the goods by")]), 2).crop((0, 0, 900, 700)).rotate(90, expand=True)
    look = "vision", {"near": "Signed for", "question": "Who signed?"}
    as_agent(server, look, submit("Ida Moe"), seen="The signature reads Ida Moe.", record={"signer": None})
    result = tabwright.extract(write("a.png", saved(image)), schema=record(signer=TEXT), rounds=0, **server.settings)
    assert query("SELECT value, support, tool, len(box) FROM _cells") == [("Ida Moe", "visual", "vision", 4)]
    [url] = [
        part["image_url"]["url"]
        for r in server.requests
        for part in r["messages"][-1]["content"]
        if "image_url" in part
    ]
    crop = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert crop.height < 200 < crop.width
    assert result.model_calls == len(server.requests)


def test_a_database_without_the_tool_column_gains_it_and_keeps_its_cells(server):
    server.answer(record={"name": "Ida"})
    tabwright.extract(write("a.txt", b"Ida came."), schema=record(name=TEXT), **server.settings)
    with duckdb.connect("tabwright.duckdb") as connection:
        connection.execute("ALTER TABLE _cells DROP COLUMN tool")
    assert tabwright.status()["documents"]["done"] == 1
    tabwright.extract(write("b.txt", b"Ida left."), schema=record(name=TEXT), **server.settings)
    assert query("SELECT document, value, tool FROM _cells ORDER BY 1") == [
        ("a.txt", "Ida", None),
        ("b.txt", "Ida", None),
    ]
