"""The agent in an extraction. Scripted models test the flow of control only."""

import base64
import io
from dataclasses import replace

import pytest
from pages import invoice, pdf, picture, read, saved, text_at, write
from PIL import Image
from support import FINISH, NUMBER, TEXT, Raw, answering, extracted, numbered, query, record, values

import tabwright
from tabwright.core.errors import CALL_FAILED, DocumentError
from tabwright.tools.resources import Resources, Tally

NOTE = "Our captain on this trip is Ida Moe. Port code: HUL"
TRIP = record(code=TEXT, town=TEXT)
NET_PLUS_TAX = record(gross=NUMBER, net=NUMBER, tax=NUMBER) | {"x-rules": ["gross = net + tax"]}


def port_name(port_code: str) -> str:
    """The town that a port code stands for."""
    return {"HUL": "Kingston upon Hull", "OSL": "Oslo"}[port_code]


def calling(tool, **arguments):
    """Makes one call, and then finishes."""
    calls = iter([{"tool": tool, "arguments": arguments}])
    return lambda question: next(calls, FINISH)


def from_results(words):
    """Gives the words once a tool has been used, and until then nothing."""
    return numbered(lambda question: words if question.prompt.startswith("Results") else None)


def with_tool(call, words, asked=None, reply=None, **resources):
    resources = Resources(own_tools=[port_name], **resources)
    answers = {"record": reply or {"code": "HUL"}, "call": call, "answers": from_results(words)}
    return extracted(NOTE, TRIP, resources=resources, asked=asked, **answers).root


def test_the_agent_is_not_called_when_nothing_is_lacking():
    asked = []
    with_tool(FINISH, None, asked, {"code": "HUL", "town": "Ida Moe"})
    assert [question.wants for question in asked] == ["record"]


def test_a_users_tool_fills_a_cell_that_names_it_and_cites_its_argument():
    cell = with_tool(calling("port_name", port_code="HUL"), "Kingston upon Hull").cells["town"]
    assert (cell.value, cell.support, cell.tool) == ("Kingston upon Hull", "derived", "port_name")
    assert cell.span.of(NOTE) == "HUL"


@pytest.mark.parametrize(("code", "words"), [("HUL", "Leeds"), ("OSL", "Oslo"), ("XXX", "KeyError")])
def test_a_value_must_come_from_a_result_that_rests_on_the_document(code, words):
    assert values(with_tool(calling("port_name", port_code=code), words)) == {"code": "HUL"}


@pytest.mark.parametrize(("words", "found"), [("Ida Moe", "Ida Moe"), ("Ben Voss", None)])
def test_a_searched_value_must_be_printed(words, found):
    cell = with_tool(calling("search", query="captain"), words).cells.get("town")
    assert (cell and (cell.value, cell.support, cell.tool)) == (found and (found, "quoted", "search"))


def test_the_tool_that_settled_a_field_is_offered_first():
    asked, tally = [], Tally()
    for _ in range(2):
        with_tool(calling("search", query="captain"), "Ida Moe", asked, tally=tally, steps=1)
    shapes = [question.schema["properties"]["call"]["anyOf"] for question in asked if question.wants == "call"]
    assert [offered[0]["properties"]["tool"]["enum"] for offered in shapes] == [["port_name"], ["search"]]


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_the_steps_are_bounded(steps):
    asked = []
    with_tool(Raw("Let me think."), None, asked, steps=steps)
    assert sum(question.wants == "call" for question in asked) == steps


def test_a_tools_value_and_a_tools_failure_are_stored_with_their_cells(server):
    def call(question):
        return {"tool": "port_name", "arguments": {"port_code": "HUL" if "HUL" in question.prompt else "XXX"}}

    server.answer(record=lambda q: {"code": q.text.split()[-1]}, call=call, answers=from_results("Kingston upon Hull"))
    sources = [write("a.txt", b"Bound for HUL"), write("b.txt", b"Bound for XXX")]
    tabwright.extract(sources, schema=TRIP, tools=[port_name], **server.settings)
    assert query("SELECT status FROM _documents ORDER BY id") == [("done",), ("partial",)]
    filled, failed = query("SELECT value, tool, reason FROM _cells WHERE column_name = 'town' ORDER BY document")
    assert filled == ("Kingston upon Hull", "port_name", None)
    assert failed[0] is None and "KeyError: 'XXX'" in failed[2]


@pytest.mark.parametrize("fault", ["tool", "server", "model"])
def test_a_document_whose_agent_failed_is_tried_again(server, no_prefect, fault):
    faults = {fault}

    def town_of(port_code: str) -> str:
        """The town that a port code stands for."""
        if "tool" in faults:
            raise ConnectionError("the register is down")
        return port_name(port_code)

    def call(question):
        if faults & {"server", "model"}:
            return Raw("Let me think.", status=400 if "server" in faults else 200)
        return {"tool": "town_of", "arguments": {"port_code": "HUL"}}

    server.answer(record={"code": "HUL"}, call=call, answers=from_results("Kingston upon Hull"))
    options = {"schema": TRIP, "tools": [town_of], "memory": False, **server.settings}
    source = write("a.txt", b"Bound for HUL")
    assert tabwright.extract(source, **options).partial == 1
    assert "the agent failed" in tabwright.status()["failures"][0]["error"]
    faults.clear()
    again = tabwright.extract(source, retry_failed=fault == "model", **options)
    assert again.records() == [{"code": "HUL", "town": "Kingston upon Hull"}]


def test_a_tool_that_is_down_is_a_failure_even_if_the_agent_goes_on_with_another():
    calls = iter(
        [{"tool": "port_name", "arguments": {"port_code": "XXX"}}, {"tool": "examples", "arguments": {"field": "town"}}]
    )
    answers = {"record": {"code": "HUL"}, "call": lambda question: next(calls, FINISH)}
    extraction = extracted(NOTE, TRIP, resources=Resources(own_tools=[port_name]), **answers)
    assert "KeyError" in extraction.error


def test_a_second_look_that_the_server_does_not_answer_leaves_the_document_partial():
    def see(page, box, question):
        raise DocumentError(f"{CALL_FAILED}: it timed out")

    document = read(pdf([text_at(50, 60, "To pay: 700.00")]))
    layout = replace(document.layout, lines=[replace(line, confidence=0.5) for line in document.layout.lines])
    resources = Resources(layout, see=see)
    assert extracted(document.text, NET_PLUS_TAX, resources=resources, record={"gross": "700.00"}).status == "partial"


def test_a_value_that_breaks_a_rule_is_looked_for_in_the_documents_tables():
    document = read(pdf(invoice()))
    call = calling("sql", query="SELECT amount FROM table_1 WHERE description = 'Oak plank'")
    answers = {"record": {"gross": "119.00", "net": "30.00", "tax": "20.00"}, "answers": from_results("50.00")}
    root = extracted(document.text, NET_PLUS_TAX, resources=Resources(document.layout), call=call, **answers).root
    assert (root.cells["gross"].value, root.cells["gross"].tool) == (50, "sql")


@pytest.mark.parametrize(
    ("seen", "confidence", "gross", "tool"),
    [
        ("100.00.", 0.5, 100, "vision"),
        ("100.00.", 0.99, 700, None),
        ("It is a bar chart of 100.00", 0.5, 700, None),
        ("700.00", 0.5, 700, None),
    ],
)
def test_a_value_that_ocr_is_unsure_of_is_looked_at_again(seen, confidence, gross, tool):
    document = read(pdf([text_at(50, 60, "To pay: 700.00")]))
    layout = replace(document.layout, lines=[replace(line, confidence=confidence) for line in document.layout.lines])
    resources = Resources(layout, see=lambda page, box, question: seen)
    cell = extracted(document.text, NET_PLUS_TAX, resources=resources, record={"gross": "700.00"}).root.cells["gross"]
    assert (cell.value, cell.tool, cell.support) == (gross, tool, "visual" if tool else "quoted")


def test_a_hosted_vision_model_sees_only_an_upright_crop(server, word_vectors):
    image = picture(pdf([text_at(20, 30, "Signed for the goods by")]), 2).crop((0, 0, 900, 700)).rotate(90, expand=True)
    call = calling("vision", near="Signed for", question="Who signed?")
    plain = answering(record={"signer": None}, call=call, answers=from_results("Ida Moe"))
    server.script = lambda question: Raw("It reads Ida Moe.") if isinstance(question.prompt, list) else plain(question)
    options = {"schema": record(signer=TEXT), "tools": [port_name], **server.settings}
    result = tabwright.extract(write("a.png", saved(image)), **options)
    assert query("SELECT value, support, tool, len(box) FROM _cells") == [("Ida Moe", "visual", "vision", 4)]
    parts = [part for request in server.requests for part in request["messages"][-1]["content"]]
    [url] = [part["image_url"]["url"] for part in parts if "image_url" in part]
    crop = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert crop.height < 200 < crop.width
    assert result.model_calls == len(server.requests)
