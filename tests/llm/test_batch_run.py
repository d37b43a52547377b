"""A whole run with the setting `batch`."""

import json
from pathlib import Path

import pytest
from provider_servers import OpenAI, Reply
from serving_fixtures import MODELS
from support import TEXT, query, record, write_jsonl

import tabwright
from tabwright.llm.hosted import batch_api, batches


def fitting(schema, text):
    """The simplest reply of a schema, with the text for each string."""
    schema = schema.get("anyOf", [schema])[0]
    if "properties" in schema:
        return {name: fitting(value, text) for name, value in schema["properties"].items()}
    return [fitting(schema["items"], text)] if "items" in schema else schema.get("enum", [text])[0]


def test_a_run_that_stops_while_it_waits_is_finished_by_the_next_and_pays_once(serving, monkeypatch):
    server = serving.server(OpenAI)
    server.script = lambda asked: Reply(json.dumps(fitting(asked.schema, "Ida Moe")))
    write_jsonl("in.jsonl", [{"text": f"Voyage {number} was made under Ida Moe."} for number in range(60)])
    settings = {"model": MODELS[OpenAI], "batch": True, "rounds": 0, "memory": False}
    monkeypatch.setattr(batches, "FIRST_POLL_SECONDS", 0.001)

    def stop(*arguments):
        raise tabwright.TabwrightError("Stopped.")

    with monkeypatch.context() as patch, pytest.raises(tabwright.TabwrightError, match="Stopped"):
        patch.setattr(batch_api.BatchApi, "status", stop)
        tabwright.extract("in.jsonl", schema=record(captain=TEXT), **settings)
    result = tabwright.extract("in.jsonl", schema=record(captain=TEXT), **settings)
    assert (result.done, result.model_calls, server.calls) == (60, len(server.answered), [])
    assert len({json.dumps(body) for body in server.answered}) == len(server.answered)
    assert query("SELECT captain, count(*) FROM record GROUP BY ALL") == [("Ida Moe", 60)]
    assert result.cached_tokens > 0 and list(Path().glob("*.replies*")) == []
