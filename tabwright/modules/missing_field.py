"""Find what a question needs that the tables lack, and define the field that would hold it."""

import re
from collections.abc import Sequence
from typing import Any

import dspy

from tabwright.core.errors import DocumentError, MalformedReplyError
from tabwright.core.json_schema import spaced
from tabwright.core.schema import Kind
from tabwright.modules import shapes
from tabwright.modules.predictors import current_profile, predictor, with_second_try

KINDS: dict[str, Kind] = {"yes or no": "boolean", "words": "text", "number": "number", "date": "date"}
REPLY_TOKENS, LONGEST_NAME = 120, 60
_FLATS, _VOYAGES = "flats(name, town, rent)", "voyages(vessel, captain, departure)"
_EXAMPLES = [
    (_FLATS, "How many flats in Graz allow pets?", "pets", "allows_pets", "yes or no", "Whether pets are allowed"),
    ("", "Who owns the cheapest flat?", "owner", "owner", "words", "Who owns the flat"),
    ("", "How many flats are above the third floor?", "floor", "floor", "number", "The floor that the flat is on"),
    (_VOYAGES, "Which logs speak of a storm?", "storm", "storm", "yes or no", "Whether the text speaks of a storm"),
    ("", "Which vessels carried timber?", "timber", "cargo", "words", "What the vessel carried"),
    ("", "When did the Aurora arrive?", "arrival", "arrival", "date", "The day on which the vessel arrived"),
]


NO_COLUMN, MOST_NEEDS = "no column", 3
_NEEDS = [
    (
        _FLATS,
        "town = 'Graz'",
        "Who owns the cheapest flat in Graz?",
        {"owner": NO_COLUMN, "price": "rent", "city": "town"},
    ),
    ("", "", "How many flats have a balcony?", {"balcony": NO_COLUMN}),
    ("", "", "Which city is the dearest on average?", {"city": "town", "price": "rent"}),
    ("", "name = 'Elm Court'", "How large is Elm Court?", {"size": NO_COLUMN, "flat": "name"}),
    (_VOYAGES, "", "How many trips did each skipper make?", {"skipper": "captain"}),
    ("", "vessel = 'Aurora'", "Which cargo did the Aurora carry?", {"cargo": NO_COLUMN, "ship": "vessel"}),
    ("", "vessel = 'Aurora'", "How many logs are about the Aurora?", {"ship": "vessel"}),
    ("", "", "Which ship is mentioned most often?", {"ship": "vessel"}),
    ("", "", "How many logs mention fog?", {"fog": NO_COLUMN}),
    ("", "captain = 'Moe'", "When did Moe last set sail?", {"day of sailing": "departure", "person": "captain"}),
]


class MatchFacts(dspy.Signature):
    """List the facts that one must know of each row to answer the question, beginning with the one that it asks about.
    For each, give the column that holds that very fact, or "no column" if none does. How many rows there are,
    or how often something occurs, is counted, and is no such fact."""

    tables: str = dspy.InputField(default="")
    named_values: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    needs: Any = dspy.OutputField()


class FindMissingFacts(dspy.Module):
    """Predicts the facts that a question needs and that are `missing` from the columns, or None if the reply is no use.

    A small model's plan seldom says that something is lacking. It does better once it has named each fact.
    """

    def __init__(self) -> None:
        super().__init__()
        demos = [
            dspy.Example(
                tables=tables,
                named_values=values,
                question=question,
                needs=[{"fact": fact, "column": column} for fact, column in needs.items()],
            )
            for tables, values, question, needs in _NEEDS
        ]
        self.match = predictor(MatchFacts, demos)

    def forward(self, tables: str, named_values: str, question: str, columns: Sequence[str]) -> dspy.Prediction:
        need = shapes.object_of({"fact": shapes.TEXT, "column": shapes.one_of([*columns, NO_COLUMN])})
        shape = shapes.bounded_list_of(need, current_profile(), maxItems=MOST_NEEDS)
        config = {"shape": shape, "max_tokens": 2 * REPLY_TOKENS}
        try:
            needs = self.match(tables=tables, named_values=named_values, question=question, config=config).needs
            missing = [shapes.plain_text(str(need["fact"])) for need in needs if need["column"] == NO_COLUMN]
        except (DocumentError, KeyError, TypeError):  # The plan is then the only judge.
            return dspy.Prediction(missing=None)
        return dspy.Prediction(missing=missing)


class DefineField(dspy.Signature):
    """The tables were extracted from documents, and lack something that the question needs. Define the one field to
    read from each document: a short `description` that fits every document, its `type`, and its `name`. It is a fact
    that one document states, and not the question's answer."""

    tables: str = dspy.InputField(default="")
    question: str = dspy.InputField()
    lacking: str = dspy.InputField()
    new_field: Any = dspy.OutputField()


class DefineMissingField(dspy.Module):
    """Predicts the `name`, `kind` and `description` of the field that a question needs."""

    def __init__(self) -> None:
        super().__init__()
        demos = [
            dspy.Example(
                tables=tables,
                question=question,
                lacking=lacking,
                new_field={"description": description, "type": kind, "name": name},
            )
            for tables, question, lacking, name, kind, description in _EXAMPLES
        ]
        self.define = predictor(DefineField, demos)

    def forward(self, tables: str, question: str, lacking: str) -> dspy.Prediction:
        shape = shapes.object_of({"description": shapes.TEXT, "type": shapes.one_of(list(KINDS)), "name": shapes.TEXT})
        config = {"shape": shape, "max_tokens": REPLY_TOKENS}

        def call() -> dspy.Prediction:
            field = self.define(tables=tables, question=question, lacking=lacking, config=config).new_field
            try:
                [first, *words] = re.findall(r"[^\W_]+", spaced(field["name"]))
                about = " ".join(shapes.plain_text(field["description"]).split())
                name = "_".join([first, *words])[:LONGEST_NAME]
                return dspy.Prediction(name=name, kind=KINDS[field["type"]], description=about)
            except (AttributeError, KeyError, TypeError, ValueError):
                raise MalformedReplyError("the model's reply is no field") from None

        return with_second_try(call)
