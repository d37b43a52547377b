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
from tabwright.modules.predictors import predictor
from tabwright.modules.replies import read_claim, scored

AT_ONCE = 24
SURE = 0.7
"""A field that is wrongly taken for judged gets invented values, so doubt leaves it quoted."""


class TellOrigins(dspy.Signature):
    """Each numbered field is to be filled in from a document. Say where its value comes from, as one JSON object.
    "found": it is a fact or words that the document gives. "composed": the reader makes it up after reading, as with
    a rating on a scale, advice, a reply, a summary or a translation."""

    columns: str = dspy.InputField()
    origins: Any = dspy.OutputField()


class FindJudged(dspy.Module):
    """Returns `judged`: for each field that the model answered for, as `undecided` words it, whether it is judged."""

    def __init__(self) -> None:
        super().__init__()
        self.tell = predictor(TellOrigins, ORIGINS)

    def forward(self, fields: list[str]) -> dspy.Prediction:
        parts = in_parallel(self._told, (fields[at : at + AT_ONCE] for at in range(0, len(fields), AT_ONCE)))
        return dspy.Prediction(judged={field: is_judged for part in parts for field, is_judged in part.items()})

    def _told(self, fields: list[str]) -> dict[str, bool]:
        numbered = {str(number): field for number, field in enumerate(fields, 1)}
        shape = shapes.object_of(dict.fromkeys(numbered, shapes.one_of(["found", "composed"])))
        listed = "\n".join(f"- {number}. {field}" for number, field in numbered.items())
        try:
            told = scored(
                self.tell(columns=listed, config={"shape": shape, "max_tokens": 40 + 20 * len(fields)}), "origins"
            )
            claims = {
                field: read_claim(told.get(n)) if isinstance(told, dict) else None for n, field in numbered.items()
            }
        except DocumentError:
            return {}
        return {field: bool(own and own.quote == "composed" and own.stated >= SURE) for field, own in claims.items()}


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
