"""A real model behind llama.cpp's server, on loopback."""

from contextlib import closing
from pathlib import Path

import pytest
import xllamacpp
from serving_fixtures import ask
from support import TEXT, query, record, unsliced_cells

import tabwright
from tabwright.core.errors import TooLongError
from tabwright.core.settings import load_settings
from tabwright.llm.gateway import open_gateway
from tabwright.modules.agent import Agent

pytestmark = pytest.mark.real_model
CONTEXT = 2048


@pytest.fixture(scope="module")
def llama(tiny_gguf):
    options = xllamacpp.CommonParams()
    options.model.path, options.hostnames, options.port = str(tiny_gguf), ["127.0.0.1"], 0
    options.n_ctx, options.n_predict, options.n_parallel = CONTEXT, 100, 1
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = 1
    return xllamacpp.Server(options)


@pytest.fixture
def served(llama):
    return {"model": "tiny", "base_url": f"{llama.listening_address}/v1", "memory": False}


@pytest.fixture
def gateway(served):
    with closing(open_gateway(load_settings(**served), print)) as gateway:
        yield gateway


def depth(berth: int) -> str:
    """The depth of the water at a berth."""
    return {17: "9 m"}[berth]


def test_the_model_calls_a_users_tool(gateway):
    with gateway.in_use():
        outcome = Agent()(task="Find the depth of the water at berth 17.", tools=[depth], steps=3)
    assert (outcome.steps, outcome.failure) == ([("depth", {"berth": 17}, "9 m")], None)


def test_the_server_gives_its_context_and_log_probabilities(gateway):
    reply = ask(gateway, shape={"type": "string", "enum": ["ebb", "flood"]})
    assert reply.answer in "".join(token.token for token in reply.logprobs)
    assert (gateway.profile.context_tokens, gateway.profile.logprobs, gateway.profile.images) == (CONTEXT, True, False)
    with pytest.raises(TooLongError):
        ask(gateway, "The tide is in. " * CONTEXT)


def test_a_cell_names_the_users_tool_that_filled_it(served, no_prefect):
    def harbour(berth: int) -> str:
        """The town in which a berth lies."""
        return {17: "Hull"}[berth]

    Path("a.txt").write_text("The ship lies at berth 17.")
    schema = record(town=TEXT | {"pattern": "^[A-Z][a-z]{3}$"})  # So that no word of the text will do.
    assert tabwright.extract("a.txt", schema=schema, tools=[harbour], rounds=0, steps=1, **served).done == 1
    assert query("SELECT value, raw, tool FROM _cells WHERE support != 'unsupported'") == [("Hull", "17", "harbour")]
    assert unsliced_cells() == []


def test_a_question_gets_an_answer_or_a_reason(served, monkeypatch):
    monkeypatch.setattr("tabwright.questions.asking.remembering", lambda model: None)
    Path("t.csv").write_text("net price,gross price\n1,2\n3,6\n")
    answer = tabwright.ask("What is the highest price?", "t.csv", strategy="narrow", **served)
    assert bool(answer.reason) != bool(answer.summary)
