"""Which cells the model looks at again, and what comes of its answers."""

import pytest
from support import INTEGER, NUMBER, TEXT, Raw, extracted, numbered, record, rows, table, unsure, values

from tabwright.core.extraction import Fault, Pattern
from tabwright.core.settings import load_settings
from tabwright.memory.recall import Recall

TRIP = record(origin=TEXT, goal=TEXT)
TEXT_OF_TRIP = "We sailed from Oslo to Leeds."


def reviewed(reply, answer, text=TEXT_OF_TRIP, schema=TRIP, **options):
    asked = []
    return extracted(
        text, schema, record=reply, answers=numbered(answer), asked=asked, **{"wary": True} | options
    ), asked


def test_a_right_reply_costs_one_call():
    found, asked = reviewed(unsure({"origin": "Oslo", "goal": None}, Oslo=0.99, null=0.99), "none")
    assert (values(found.root), found.findings, len(asked)) == ({"origin": "Oslo"}, [], 1)


def test_by_default_the_models_own_doubt_costs_no_call():
    found, asked = reviewed(unsure({"origin": "Oslo", "goal": None}, Oslo=0.05, null=0.05), "none", wary=False)
    assert values(found.root) == {"origin": "Oslo"}
    assert len(asked) == 1


@pytest.mark.parametrize(("field", "kept"), [("origin", {"origin": "Oslo"}), ("goal", {"goal": "Oslo"}), ("none", {})])
def test_a_value_that_the_model_was_unsure_of_stays_moves_or_goes(field, kept):
    found, asked = reviewed(unsure({"origin": "Oslo", "goal": None}, Oslo=0.05), field)
    assert (values(found.root), len(asked)) == (kept, 2)


@pytest.mark.parametrize(("words", "kept"), [("Leeds", "Leeds"), ("Paris", None), (None, None)])
def test_an_empty_cell_that_the_model_was_unsure_of_is_asked_for(words, kept):
    found, asked = reviewed(unsure({"origin": "Oslo", "goal": None}, null=0.05), words)
    assert (values(found.root).get("goal"), len(asked)) == (kept, 2)


@pytest.mark.parametrize(("mode", "kept"), [("judged", {"ran": True}), ("copied", {})])
def test_a_yes_that_a_description_gives_to_silence_needs_no_words_in_the_critique(mode, kept):
    reply = unsure({"ran": {"value": "Yes", "quote": "sailed"}}, Yes=0.4)
    found, asked = reviewed(reply, None, schema=record(ran={"type": "boolean", "x-mode": mode}))
    assert (values(found.root), len(asked)) == (kept, 2)


@pytest.mark.parametrize("label", ["Goal", "Bound for"])
def test_an_empty_cell_whose_name_or_synonym_is_in_the_text_is_asked_for(label):
    schema = record(goal=TEXT | {"x-synonyms": ["bound for"]})
    assert values(reviewed({"goal": None}, "Leeds", f"{label}: Leeds", schema)[0].root) == {"goal": "Leeds"}


@pytest.mark.parametrize(("rounds", "expected"), [(0, {}), (2, {"total": 1250})])
def test_a_refused_value_goes_round_again_with_the_cause(rounds, expected):
    found, asked = reviewed(
        {"total": "1,250.99"}, "1,250.00", "Pay 1,250.00", record(total=NUMBER), rounds=rounds, wary=False
    )
    assert values(found.root) == expected
    assert ["1,250.99" in question.prompt for question in asked] == [False] + [True] * bool(rounds)


def test_a_worse_answer_is_not_kept_and_the_loop_ends():
    reply, schema = {"city": "Oslo", "fare": "41"}, record(city=TEXT, fare=INTEGER)
    found, asked = reviewed(reply, "42", "From Oslo, fare 40.", schema, rounds=10)
    assert (values(found.root), len(asked)) == ({"city": "Oslo"}, 2)


@pytest.mark.parametrize("reply", [Raw("Sorry."), Raw('{"1": "go', "length"), ["origin"], {"9": "goal"}])
def test_a_bad_reply_to_the_critique_changes_nothing(reply):
    found = extracted(TEXT_OF_TRIP, TRIP, record=unsure({"origin": "Oslo"}, Oslo=0.05), answers=reply, wary=True)
    assert (found.status, values(found.root)) == ("done", {"origin": "Oslo"})


def test_a_question_about_a_row_names_the_row():
    schema = record(ships=table("ship", ship=TEXT, crew=INTEGER))
    reply = {"ships": [{"ship": "Aurora", "crew": None}, {"ship": "Finch", "crew": None}]}
    text = "The Aurora has 9 crew. The Finch has 4 crew."
    found, asked = reviewed(reply, lambda question: "9" if "Aurora" in question.item else "4", text, schema)
    assert (rows(found), len(asked)) == ([{"ship": "Aurora", "crew": 9}, {"ship": "Finch", "crew": 4}], 2)


def test_the_memorys_advice_reaches_the_question_and_a_fix_that_worked_is_kept(word_vectors):
    recall = Recall(load_settings(), pytest.fail)
    recall.learn_patterns(
        [
            Pattern(fault=Fault.UNSUPPORTED, field="goal", revision="Look after to.", text="Off to Cork", words="Cork"),
            Pattern(fault=Fault.UNSUPPORTED, field="price", revision="Mind the cents."),
        ]
    )
    found, asked = reviewed({"origin": "Oslo", "goal": "Paris"}, "Leeds", recall=recall)
    assert [words in asked[1].prompt for words in ("Look after to.", "Off to Cork", "cents")] == [True, True, False]
    assert [(fix.field, fix.text, fix.words) for fix in found.fixes] == [("goal", TEXT_OF_TRIP, "Leeds")]
