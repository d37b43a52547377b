"""Questions that are put one after another to the same model, as the review page puts them."""

from contextlib import closing

import pytest
from dspy import lm15
from stored import invoice, store

from tabwright.core.errors import CapReachedError, TabwrightError
from tabwright.core.settings import load_settings
from tabwright.llm.hosted.engine import HostedEngine
from tabwright.questions.conversation import Conversation
from tabwright.runs.runtime import Reporter

QUESTION = "What is the highest total?"


@pytest.fixture(autouse=True)
def tables(server, monkeypatch, no_prefect, word_vectors):
    monkeypatch.setattr("tabwright.questions.asking.remembering", lambda model: None)
    monkeypatch.setattr("tabwright.llm.hosted.retries.FIRST_PAUSE", 0)
    store(invoice("a", "Acme", "119.00"), invoice("b", "Birch", "150.00"))
    plan = {"lacking": None, "columns": ["total"], "type": "one number", "steps": ["Take the largest total."]}
    server.answer(plan=plan, code="SELECT max(total) FROM record")


def fail_once(conversation, error, message):
    def refuse(engine, request):
        raise error

    with pytest.MonkeyPatch.context() as patch, pytest.raises(TabwrightError, match=message):
        patch.setattr(HostedEngine, "_in_best_form", refuse)
        conversation.ask(QUESTION)


def test_a_failed_connection_costs_only_its_own_question(server):
    with closing(Conversation((), load_settings(**server.settings), Reporter(), follows=False)) as conversation:
        fail_once(conversation, lm15.TransportError("connection refused"), "cannot be used")
        assert conversation.ask(QUESTION).answer == 150


def test_what_was_spent_before_a_failure_still_counts_against_the_cap(server):
    def answers_until_the_cap(fails):
        settings, answers = load_settings(max_tokens=100, **server.settings), 0
        with closing(Conversation((), settings, Reporter(), follows=False)) as conversation:
            conversation.ask(QUESTION)
            if fails:
                fail_once(conversation, TabwrightError("The server has been down."), "has been down")
            with pytest.raises(CapReachedError):
                while conversation.ask(QUESTION):
                    answers += 1
        return answers

    assert answers_until_the_cap(fails=True) == answers_until_the_cap(fails=False)
