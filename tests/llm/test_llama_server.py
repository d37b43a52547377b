"""A real model behind llama.cpp's server, on loopback."""

from contextlib import closing
from pathlib import Path

import huggingface_hub
import pytest
import xllamacpp
from serving_fixtures import ask

from tabwright.core.errors import TooLongError
from tabwright.core.settings import load_settings
from tabwright.llm.gateway import open_gateway
from gguf_file import write_gguf
from tabwright.modules.agent import Agent

pytestmark = pytest.mark.real_model
MODEL, CONTEXT = "HuggingFaceTB/SmolLM2-135M-Instruct", 1024


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = huggingface_hub.snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    write_gguf(Path(folder), file := tmp_path_factory.mktemp("model") / "tiny.gguf")
    options = xllamacpp.CommonParams()
    options.model.path, options.hostnames, options.port = str(file), ["127.0.0.1"], 0
    options.n_ctx, options.n_predict, options.n_parallel = CONTEXT, 100, 1
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = 1
    return xllamacpp.Server(options)


@pytest.fixture
def gateway(llama):
    with closing(open_gateway(load_settings(model="tiny", base_url=f"{llama.listening_address}/v1"), print)) as gateway:
        yield gateway


def test_the_model_calls_a_users_tool(gateway):
    def depth(berth: int) -> str:
        """The depth of the water at a berth."""
        return {17: "9 m"}[berth]

    with gateway.in_use():
        outcome = Agent()(task="Find the depth of the water at berth 17.", tools=[depth], steps=3)
    assert (outcome.steps, outcome.failure) == ([("depth", {"berth": 17}, "9 m")], None)


def test_the_server_gives_its_context_and_log_probabilities(gateway):
    reply = ask(gateway, shape={"type": "string", "enum": ["ebb", "flood"]})
    assert reply.answer in "".join(token.token for token in reply.logprobs)
    assert (gateway.profile.context_tokens, gateway.profile.logprobs, gateway.profile.images) == (CONTEXT, True, False)
    with pytest.raises(TooLongError):
        ask(gateway, "The tide is in. " * CONTEXT)
