"""The probability that a model gave each value of its reply."""

import json
import math

import dspy
import pytest
from dspy import lm15
from support import logprobs_of

from tabwright.modules.replies import read_claim, scored


def reply_of(value, logprobs):
    return scored(dspy.Prediction(record=value, logprobs=logprobs), "record")


def test_each_value_gets_the_probability_of_its_own_tokens():
    chances = [('{"', 1), ("a", 1), ('":', 1), (' "', 0.9), ("Zo", 0.5), ("ë", 0.8), ('",', 1), (' "b":', 1)]
    chances += [(" null", 0.6), (', "c": "', 1), ("Zo", 0.2), ('"', 0.5), ("}", 0.1)]
    tokens = [lm15.TokenLogprob(token=token, logprob=math.log(chance)) for token, chance in chances]
    found = reply_of({"a": "Zoë", "b": None, "c": "Zo"}, tokens)
    assert [own.value for own in found.values()] == ["Zoë", None, "Zo"]
    assert [own.sureness for own in found.values()] == pytest.approx([0.36, 0.6, 0.1])
    assert [own.stated for own in found.values()] == pytest.approx([0.45, 0.6, 0.2])


@pytest.mark.parametrize("before", ["", 'Perhaps "Ben", or 7? '])
def test_keys_escapes_and_reasoning_do_not_shift_the_values(before):
    value = {"Ada": 'said "null": \\', "rows": [{"n": "Cy"}, {"n": "Di"}], "none": []}
    found = reply_of(value, logprobs_of(before + json.dumps({"record": value}), {"said": 0.3, "Di": 0.5, "Ben": 0.1}))
    assert [own.sureness for own in (found["Ada"], *(row["n"] for row in found["rows"]))] == pytest.approx(
        [0.3, 1, 0.5]
    )


def test_an_option_counts_the_choice_against_null_and_not_the_words_that_show_it():
    chances = [
        ('{"a":', 1),
        (' {"', 0.6),
        ('value": "', 1),
        ("Yes", 0.5),
        ('", "quote": "', 1),
        ("dogs", 0.1),
        ('"}}', 1),
    ]
    tokens = [lm15.TokenLogprob(token=token, logprob=math.log(chance)) for token, chance in chances]
    claim = read_claim(reply_of({"a": {"value": "Yes", "quote": "dogs"}}, tokens)["a"])
    assert (claim.quote, claim.value, claim.stated) == ("dogs", "Yes", pytest.approx(0.3))


@pytest.mark.parametrize("text", ["", '{"a": "x"'])
def test_without_tokens_for_every_value_the_reply_stays_as_it_is(text):
    assert reply_of({"a": "x", "b": "y"}, logprobs_of(text, {"x": 0.1})) == {"a": "x", "b": "y"}
