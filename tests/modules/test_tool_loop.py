"""The agent's loop, with a scripted model that must keep to the shape that it is given."""

import json
from datetime import date
from typing import Literal

import jsonschema
import pytest
from dspy import lm15
from pydantic import BaseModel
from support import FINISH

from tabwright.core.errors import BudgetSpentError, DocumentError
from tabwright.core.settings import Settings
from tabwright.llm.embedded.grammar import grammar_for
from tabwright.llm.gateway import Gateway
from tabwright.modules.agent import Agent
from tabwright.tools.calling import ToolError, TypedTool


def depth(berth: int, unit: Literal["m", "ft"] = "m") -> str:
    """The depth of the water at a berth."""
    return f"{ {17: 9}[berth] } {unit}"


def asking(berth):
    return {"tool": "depth", "arguments": {"berth": berth, "unit": None}}


class Script:
    """A call is held to the request's schema; a string is sent as it is."""

    def __init__(self, replies):
        self.replies, self.prompts = iter(replies), []

    def complete(self, request):
        self.prompts.append(request.messages[-1].text)
        reply = next(self.replies)
        if isinstance(reply, Exception):
            raise reply
        if not isinstance(reply, str):
            jsonschema.validate({"call": reply}, request.config.response_format["schema"])
            reply = json.dumps({"call": reply})
        return lm15.Response(None, request.model, lm15.Message.assistant(reply), "stop", lm15.Usage(1, 1)), 0


def run(*replies, tools=(depth,), steps=4):
    script = Script(replies)
    with Gateway(script, Settings()).in_use():
        return Agent()(task="How deep is berth 17?", tools=tools, steps=steps), script.prompts


def test_a_tool_is_called_with_typed_arguments_and_the_model_sees_its_result():
    outcome, prompts = run(asking(17), FINISH)
    assert (outcome.steps, outcome.failure) == ([("depth", {"berth": 17}, "9 m")], None)
    assert "The depth of the water" in prompts[0] and "9 m" not in prompts[0] and "9 m" in prompts[1]


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (asking(3), "KeyError: 3"),
        ('{"tool": "depth", "arguments": {"berth": "deep"}}', "argument berth of depth is wrong"),
        ('{"tool": "depth", "arguments": {}}', "needs the argument berth"),
        ('{"tool": "depth", "arguments": {"berth": 17, "tide": 1}}', "no argument tide"),
        ('{"tool": "sound"}', "none of the tools"),
        ("It is deep.", "not whole JSON"),
    ],
)
def test_an_error_goes_back_to_the_model_and_is_the_failure_unless_it_is_mended(wrong, told):
    outcome, prompts = run(wrong, asking(17), FINISH)
    assert (len(outcome.steps), outcome.failure, told in prompts[1]) == (1, None, True)
    outcome, _ = run(wrong, FINISH)
    assert outcome.steps == [] and told in outcome.failure


def test_the_loop_ends_with_its_steps_or_when_a_call_is_repeated():
    assert len(run(asking(1), asking(2), asking(3), steps=2)[1]) == 2
    outcome, prompts = run(asking(17), asking(17), asking(17))
    assert (len(outcome.steps), len(prompts), outcome.failure) == (1, 2, None)
    assert run(tools=())[1] == []


def test_a_failed_model_call_is_returned_with_the_steps_before_it():
    outcome, _ = run(asking(17), DocumentError("the model refused"))
    assert (len(outcome.steps), outcome.failure) == (1, "the model refused")


def test_what_ends_the_run_is_not_taken_for_a_tools_error():
    def look() -> str:
        """Ask another model."""
        raise BudgetSpentError("The budget of model calls is spent.")

    with pytest.raises(BudgetSpentError):
        run({"tool": "look", "arguments": {}}, tools=[look])


def test_optimizers_find_one_predictor():
    assert [name for name, _ in Agent().named_predictors()] == ["choose"]


class Stop(BaseModel):
    port: str
    day: date


class Tree(BaseModel):
    branches: list["Tree"]


def test_any_typed_function_has_a_plain_schema():
    def plan(stops: list[Stop], weights: dict[str, float], tree: Tree | None = None) -> list:
        """Plan a voyage."""
        return [stops[0].day, weights["tea"], tree]

    tool, arguments = TypedTool(plan), {"stops": [{"port": "Cork", "day": "2027-03-14"}], "weights": '{"tea": 2}'}
    jsonschema.validate(arguments | {"tree": None}, tool.parameters)
    assert "$ref" not in json.dumps(tool.parameters) and "port" in grammar_for(tool.parameters)
    assert tool(arguments)[1] == '["2027-03-14", 2.0, null]'
    with pytest.raises(ToolError, match="weights"):
        tool(arguments | {"weights": "heavy"})
