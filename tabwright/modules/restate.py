"""The restate module: puts a follow-up, or a question in another language, as one whole question in English."""

import dspy

from tabwright.grounding.values.locales import language_odds
from tabwright.modules.predictors import predictor, with_second_try
from tabwright.modules.shapes import TEXT, plain_text

ENGLISH_ABOVE = 0.05
"""A question with a higher probability of being English is left as it is."""
SPARE_TOKENS = 40
"""The tokens that a reply may take beyond one for each character of the questions."""
_EXAMPLES = [
    ("", "Wie viele Pakete gingen 2021 nach Köln?", "How many parcels went to Köln in 2021?"),
    ("What is the average rent in Graz?", "and in Linz?", "What is the average rent in Linz?"),
    ("Which bridge is the longest?", "¿Y el más corto?", "Which bridge is the shortest?"),
    ("What were the fees in 2022?", "And a year earlier?", "What were the fees in 2021?"),
    ("How many oaks are there?", "Which town has the most flats?", "Which town has the most flats?"),
]


class Restate(dspy.Signature):
    """Write the question as one complete question in English. If it leans on the earlier one, take from that what it
    leaves out. Keep names and numbers as they are written."""

    earlier_question: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    restated: str = dspy.OutputField()


class RestateQuestion(dspy.Module):
    """Restates a question if it needs that. The prediction has the `question` to answer."""

    def __init__(self) -> None:
        super().__init__()
        demos = [
            dspy.Example(earlier_question=earlier, question=question, restated=restated)
            for earlier, question, restated in _EXAMPLES
        ]
        self.restate = predictor(Restate, demos)

    def forward(self, question: str, earlier: str = "") -> dspy.Prediction:
        if not earlier and language_odds(question)["en"] > ENGLISH_ABOVE:
            return dspy.Prediction(question=question)
        config = {"shape": TEXT, "max_tokens": SPARE_TOKENS + len(earlier) + len(question)}
        reply = with_second_try(lambda: self.restate(earlier_question=earlier, question=question, config=config))
        return dspy.Prediction(question=plain_text(str(reply.restated or question)))
