"""Labelled documents as DSPy takes them, and the metrics that score its predictions."""

import math
from collections.abc import Callable
from typing import Any

import dspy

from tabwright.core.errors import UsageError
from tabwright.core.schema import Schema
from tabwright.datasets.cells import Labels
from tabwright.datasets.examples import Example
from tabwright.datasets.metrics import ALL, cell_scores, exact

SHOWN_CHARACTERS = 40
"""An error message quotes this much of an example's text."""
Metric = Callable[..., Any]


def as_dspy(example: Example, labels: Labels) -> dspy.Example:
    """Turn a labelled document into a DSPy example.

    Its `scoring` field holds what a metric cannot tell from one label alone.
    """
    fields = {"text": example.document.text, "record": example.record, "scoring": labels.scoring}
    return dspy.Example(**fields).with_inputs("text")


def exact_f1(example: dspy.Example, prediction: dspy.Prediction) -> float:
    """Score a prediction by the F1 of its cells, which must match the label's exactly."""
    scoring = example.get("scoring")
    schema: Schema | None = prediction.get("schema")
    if not schema and not scoring:
        raise UsageError("The metric needs an example from tabwright.examples, or a prediction of tabwright.program.")
    record = prediction.get("record") or ({} if "record" in prediction else prediction.toDict())
    record = record.model_dump(mode="json", by_alias=True) if hasattr(record, "model_dump") else record
    gold, predicted = Labels.from_scoring(scoring, schema, example.record).paired(example.record, record)
    return cell_scores(gold, predicted, exact)[ALL]["f1"]


def own_score(metric: Metric, example: dspy.Example, prediction: dspy.Prediction) -> tuple[float, str]:
    """Call the user's metric, and return its score with its feedback, if it gives any."""
    name = getattr(metric, "__name__", type(metric).__name__)
    try:
        result = metric(example, prediction)
        score, feedback = float(result), str(getattr(result, "feedback", ""))
    except Exception as error:  # It is the user's code, and may raise anything.
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        raise UsageError(
            f"The metric {name} failed on the text {example.text[:SHOWN_CHARACTERS]!r}: {cause}."
        ) from error
    if not math.isfinite(score):
        raise UsageError(f"The metric {name} gave {score} for the text {example.text[:SHOWN_CHARACTERS]!r}.")
    return score, feedback
