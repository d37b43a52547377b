"""The plan module: the type of a question's answer, the columns that it needs, and what the tables lack."""

from collections.abc import Sequence
from typing import Any

import dspy

from tabwright.core.answer import AnswerType
from tabwright.core.errors import MalformedReplyError
from tabwright.core.profile import ModelProfile
from tabwright.modules import shapes
from tabwright.modules.predictors import predictor, with_second_try

TYPES: dict[str, AnswerType] = {
    "true or false": "boolean",
    "one name": "category",
    "one number": "number",
    "list of names": "list[category]",
    "list of numbers": "list[number]",
    "table": "table",
}
TYPE_WORDS: dict[str, str] = {kind: words for words, kind in TYPES.items()}
MOST_COLUMNS = 4
_FLATS = "flats(name, town, rooms, area, rent, listed_on, balcony)"
_PARCELS = "parcels(id, sent, courier, dest, kg, fee, status)"
_EXAMPLES = [
    (_FLATS, "Is the largest flat in Graz?", None, ["area", "town"], "true or false"),
    ("", "Who owns the cheapest flat?", "owner", ["rent"], "one name"),
    ("", "What are the top 3 prices?", None, ["rent"], "list of numbers"),
    ("", "What is the most frequent city?", None, ["town"], "one name"),
    ("", "What is the average heating bill?", "heating bill", [], "one number"),
    (_PARCELS, "How many lost packages were fragile?", "fragile", ["status"], "one number"),
    ("", "Which are the top 2 carriers with the highest average weight?", None, ["courier", "kg"], "list of names"),
    ("", "What is the highest charge?", None, ["fee"], "one number"),
    ("", "Show the income for each month.", None, ["fee", "sent"], "table"),
]


class Plan(dspy.Signature):
    """Plan a query. If the question is about something that no column holds, and that cannot be worked out from the
    columns, name it in `lacking`; otherwise that is null. Then give the `columns` that are needed, the `type` of the
    answer, and any `steps` that are asked for, of one operation each."""

    tables: str = dspy.InputField()
    named_values: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    plan: Any = dspy.OutputField()


class PlanQuery(dspy.Module):
    def __init__(self) -> None:
        super().__init__()
        plans = (dict(zip(("lacking", "columns", "type"), own[2:], strict=True)) for own in _EXAMPLES)
        demos = [dspy.Example(tables=e[0], question=e[1], plan=plan) for e, plan in zip(_EXAMPLES, plans, strict=True)]
        self.plan = predictor(Plan, demos)

    def forward(self, columns: Sequence[str], profile: ModelProfile, **inputs: str) -> dspy.Prediction:
        bounds = {"maxItems": MOST_COLUMNS} if profile.spans else {}
        parts = {"lacking": shapes.MAYBE_TEXT}
        parts["columns"] = shapes.list_of(shapes.one_of(columns), **bounds)
        parts["type"] = shapes.one_of(list(TYPES))
        parts |= {"steps": shapes.list_of(shapes.TEXT)} if profile.steps else {}
        config = {"shape": shapes.object_of(parts), "max_tokens": 500}
        return with_second_try(lambda: _read(self.plan(**inputs, config=config).plan))


def _read(plan: Any) -> dspy.Prediction:
    try:
        return dspy.Prediction(
            type=TYPES.get(plan["type"]),
            columns=list(map(str, plan["columns"])),
            lacking=shapes.plain_text(str(plan.get("lacking") or "")),
            steps=shapes.plain_text("\n".join(f"- {step}" for step in plan.get("steps") or ())),
        )
    except (KeyError, TypeError, AttributeError):
        raise MalformedReplyError("the model's reply is no plan") from None
