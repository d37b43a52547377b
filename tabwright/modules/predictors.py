"""What the modules share in building and calling their predictors."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import dspy

from tabwright.core.errors import MalformedReplyError
from tabwright.core.extraction import Draft

_UNPLAIN = re.compile(r'[^A-Za-z0-9"]')
Parsed = TypeVar("Parsed")


def predictor(signature: Any, examples: Sequence[dspy.Example] = ()) -> dspy.Predict:
    result = dspy.Predict(signature)
    result.demos = list(examples)
    return result


def sureness(reply: dspy.Prediction) -> float:
    """The reply's probability; 1 for a model that reports none."""
    return math.exp(sum(token.logprob for token in reply.get("logprobs") or ()))


def weigh_claims(reply: dspy.Prediction, drafts: Sequence[Draft]) -> None:
    """Gives each claim the probability of its own tokens."""
    tokens, at = _Tokens(reply), 0

    def weigh(draft: Draft) -> None:
        nonlocal at
        for name, claim in draft.claims.items():
            probability, at = tokens.probability(claim.quote, at)
            draft.claims[name] = replace(claim, sureness=probability)
        for child in draft.children:
            weigh(child)

    for draft in drafts:
        weigh(draft)


class _Tokens:
    """Compared by their letters, digits and quotes, as JSON and tokenizers each spell the rest in their own way."""

    def __init__(self, reply: dspy.Prediction) -> None:
        self._tokens = reply.get("logprobs") or ()
        spelled = [_UNPLAIN.sub("", token.token) for token in self._tokens]
        self._text, self._owners = "".join(spelled), [at for at, own in enumerate(spelled) for _ in own]

    def probability(self, quote: str, start: int) -> tuple[float, int]:
        """Also where the quote ends. Its quotation marks count: they chose it over null, and ended it."""
        wanted = _UNPLAIN.sub("", f'"{quote}"')
        if (found := self._text.find(wanted, start)) < 0:
            return 1, start
        end = found + len(wanted)
        own = self._tokens[self._owners[found] : self._owners[end - 1] + 1]
        return math.exp(sum(token.logprob for token in own)), end


def with_second_try(call: Callable[[], Parsed]) -> Parsed:
    try:
        return call()
    except MalformedReplyError:
        return call()
