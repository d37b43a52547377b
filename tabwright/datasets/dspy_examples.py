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

Metric = Callable[..., Any]


def as_dspy(example: Example, labels: Labels) -> dspy.Example:
    """`scoring` has what a metric cannot tell from one label alone."""
    fields = {"text": example.document.text, "record": example.record, "scoring": labels.scoring}
    return dspy.Example(**fields).with_inputs("text")


def exact_f1(example: dspy.Example, prediction: dspy.Prediction) -> float:
    scoring = example.get("scoring")
    schema: Schema | None = prediction.get("schema")
    if not schema and not scoring:
        raise UsageError("The metric needs an example from tabwright.examples, or a prediction of tabwright.program.")
    record = prediction.get("record") or ({} if "record" in prediction else prediction.toDict())
    record = record.model_dump(mode="json", by_alias=True) if hasattr(record, "model_dump") else record
    return cell_scores(*Labels.from_scoring(scoring, schema, example.record).paired(example.record, record), exact)[
        ALL
    ]["f1"]


def own_score(metric: Metric, example: dspy.Example, prediction: dspy.Prediction) -> tuple[float, str]:
    """The user's metric's, with its feedback if it gives any."""
    name = getattr(metric, "__name__", type(metric).__name__)
    try:
        result = metric(example, prediction)
        score, feedback = float(result), str(getattr(result, "feedback", ""))
    except Exception as error:  # It is the user's code, and may raise anything.
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        raise UsageError(f"The metric {name} failed on the text {example.text[:40]!r}: {cause}.") from error
    if not math.isfinite(score):
        raise UsageError(f"The metric {name} gave {score} for the text {example.text[:40]!r}.")
    return score, feedback
