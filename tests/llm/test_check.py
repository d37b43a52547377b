"""`tabwright check`"""

import json

import pytest
from provider_servers import Anthropic, Ollama, OpenAI, Reply, Vllm
from serving_fixtures import MODELS, ask

from tabwright.cli.check import command
from tabwright.core.errors import TabwrightError

FEATURES = ("schemas", "tools", "images", "logprobs", "context_tokens")


def able(asked):
    if asked.schema:
        return Reply(
            json.dumps({name: shape.get("enum", ["yes"])[0] for name, shape in asked.schema["properties"].items()})
        )
    return Reply(call=(asked.tools[0], {})) if asked.tools else Reply("Green" if asked.images else "I see none.")


def checked(capsys, model):
    command(model=model, as_json=True)
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (OpenAI, (True, True, True, True, 128_000)),
        (Anthropic, (True, True, True, False, 200_000)),
        (Ollama, (True, False, False, True, 16_384)),
        (Vllm, (True, False, False, True, 4096)),
    ],
)
def test_it_finds_what_the_model_can_do(serving, capsys, kind, expected):
    serving.server(kind).script = able
    found = checked(capsys, MODELS[kind])
    assert tuple(found[name] for name in FEATURES) == expected and found["model_calls"] <= 4
    assert ("larger" in str(found["advice"]), "prompt_price" in str(found["advice"])) == (kind is Vllm, not expected[1])


def test_a_later_run_knows_what_it_found_and_a_later_check_finds_it_anew(serving, capsys):
    server = serving.server(Vllm)
    assert not checked(capsys, MODELS[Vllm])["schemas"]  # The server takes a schema, and ignores it.
    ask(serving.gateway(MODELS[Vllm]))
    assert "response_format" not in server.calls[-1] and "JSON Schema" in server.calls[-1]["messages"][0]["content"]
    server.script = able
    command(model=MODELS[Vllm])
    assert "Reply schemas: yes" in capsys.readouterr().out


def test_a_model_that_answers_nothing_is_an_error(serving):
    server = serving.server(Vllm)
    server.faults = [server.invalid("The engine is dead")] * 9
    with pytest.raises(TabwrightError, match="The engine is dead"):
        command(model=MODELS[Vllm])
