"""What the modules share in building and calling their predictors."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dspy

from tabwright.core.errors import MalformedReplyError
from tabwright.core.profile import ModelProfile
from tabwright.llm.predict import Predict

Parsed = TypeVar("Parsed")


def predictor(signature: Any, examples: Sequence[dspy.Example] = ()) -> dspy.Predict:
    result = Predict(signature)
    result.demos = list(examples)
    return result


def current_profile() -> ModelProfile:
    """That of the model in DSPy's context."""
    profile: ModelProfile = dspy.settings.get("profile") or ModelProfile()
    return profile


def sureness(reply: dspy.Prediction) -> float:
    """The reply's probability; 1 for a model that reports none."""
    return math.exp(sum(token.logprob for token in reply.get("logprobs") or ()))


def with_second_try(call: Callable[[], Parsed]) -> Parsed:
    try:
        return call()
    except MalformedReplyError:
        return call()
