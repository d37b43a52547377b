"""Tell from a field's description whether its value is printed in documents, or is a reader's own judgement."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dspy

from tabwright.core.errors import DocumentError
from tabwright.core.schema import Column, Schema, Table
from tabwright.core.threads import in_parallel
from tabwright.modules import shapes
from tabwright.modules.examples import ORIGINS
from tabwright.modules.predictors import predictor, sureness

SURE = 0.85
"""A field that is wrongly taken for judged gets invented values, so doubt leaves it quoted."""


class TellOrigin(dspy.Signature):
    """A field is to be filled in from a document. Answer "copy" if its value is words or a fact that the document
    gives. Answer "write" if no document has it, and the reader must think it up: a rating, advice, a reply, a summary
    or a translation."""

    field: str = dspy.InputField()
    origin: Any = dspy.OutputField()


class FindJudged(dspy.Module):
    """Returns `judged`: for each field, as `undecided` words it, whether it is judged."""

    def __init__(self) -> None:
        super().__init__()
        self.tell = predictor(TellOrigin, ORIGINS)

    def forward(self, fields: list[str]) -> dspy.Prediction:
        # One at a time: in a list, a small model's answer for a field is swayed by its neighbours.
        return dspy.Prediction(judged=dict(zip(fields, in_parallel(self._is_judged, fields), strict=True)))

    def _is_judged(self, field: str) -> bool:
        try:
            reply = self.tell(field=field, config=shapes.choice(["copy", "write"]))
        except DocumentError:
            return False
        return reply.origin == "write" and sureness(reply) >= SURE


def undecided(schema: Schema) -> list[str]:
    """The fields of which only the description can tell, as the model is shown them."""
    tables = schema.root.walk()
    return list(dict.fromkeys(_worded(own) for table in tables for own in table.columns if _is_open(table, own)))


def with_judged(schema: Schema, judged: Mapping[str, bool]) -> Schema:
    def marked(table: Table, column: Column) -> Column:
        return replace(column, summary=True) if _is_open(table, column) and judged.get(_worded(column)) else column

    return replace(schema, root=schema.root.with_columns(marked))


def _is_open(table: Table, column: Column) -> bool:
    return column.undecided and column.name not in table.key


def _worded(column: Column) -> str:
    return f"{column.name}: {' '.join(column.description.split())}"
