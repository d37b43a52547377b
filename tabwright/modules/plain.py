"""One plain call per document: the baseline, and the extraction that has no schema to go by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dspy

from tabwright.core.errors import CutOffError, DocumentError, MalformedReplyError, TooLongError
from tabwright.core.extraction import Candidate, Extraction, Proposal
from tabwright.core.json_schema import parse_schema
from tabwright.core.schema import Column, Schema
from tabwright.core.span import Span
from tabwright.grounding.ground import as_stated
from tabwright.grounding.record import Record
from tabwright.grounding.request import table_schema, typed
from tabwright.grounding.source import Source
from tabwright.modules import shapes
from tabwright.modules.predictors import predictor
from tabwright.modules.replies import read_row

REPLY_TOKENS = 900
SHORTEST_CUT = 1000
"""A text of fewer characters is not cut when it is too long for the model."""
KEPT_SHARE = 0.75
"""The share of a text that is kept each time that it is cut."""
SPARE_TOKENS = 60
"""The tokens that a list of things may take beyond one for each character of the text."""
_FACTS = shapes.list_of(shapes.list_of(shapes.TEXT, minItems=2, maxItems=2), maxItems=20)
_THING = shapes.object_of({"kind": shapes.TEXT, "name": shapes.TEXT, "facts": _FACTS})


class FillRecord(dspy.Signature):
    """Extract the fields from the text, as one JSON object. Write dates as YYYY-MM-DD.
    Use null for whatever the text does not state."""

    field_list: str = dspy.InputField()
    text: str = dspy.InputField()
    record: Any = dspy.OutputField()


class ListThings(dspy.Signature):
    """List the things that the request asks about, each an object with its kind, its name, and its facts as
    [attribute, value] pairs. Copy the values from the text."""

    request: str = dspy.InputField()
    text: str = dspy.InputField()
    things: Any = dspy.OutputField()


class PlainCall(dspy.Module):
    """Extracts from a text in one call to the model, with no check of what it replies."""

    def __init__(self) -> None:
        super().__init__()
        self.fill_record = predictor(FillRecord)
        self.list_things = predictor(ListThings)

    def forward(self, text: str, wanted: Schema | str) -> dspy.Prediction:
        """Read a text for a schema or an open request.

        The prediction has the `candidate`, its `schema`, and the unchecked `extraction`.
        """
        try:
            schema, record = (
                (wanted, self._record(text, wanted)) if isinstance(wanted, Schema) else self._free(text, wanted)
            )
            candidate: Candidate = read_row(schema.root, record, [Span(0, len(text))])
        except DocumentError as error:
            return dspy.Prediction(candidate=None, schema=None, extraction=Extraction(None, [str(error)]))
        return dspy.Prediction(
            candidate=candidate, schema=schema, extraction=Extraction(as_stated(Source(text), candidate))
        )

    def _record(self, text: str, schema: Schema) -> Any:
        config = {"shape": shapes.shape_of(schema.root, _typed_shape), "max_tokens": REPLY_TOKENS}
        try:
            return self.fill_record(
                field_list=shapes.describe(schema.root, _described), text=text, config=config
            ).record
        except TooLongError as error:
            if isinstance(error, CutOffError) or len(text) < SHORTEST_CUT:
                raise
            return self._record(text[: int(len(text) * KEPT_SHARE)], schema)  # As much of its start as the model takes.

    def _free(self, text: str, request: str) -> tuple[Schema, Any]:
        """List the things that a request asks about, and return a schema that fits them, with their record."""
        # A text cannot hold many more tokens of facts than it has characters; the bound ends a loop.
        config = {
            "shape": shapes.list_of(_THING, minItems=1),
            "max_tokens": min(SPARE_TOKENS + len(text), REPLY_TOKENS),
        }
        record: dict[str, list[dict[str, Any]]] = {}
        try:
            for thing in self.list_things(request=request, text=text, config=config).things:
                facts = {shapes.label(name): value for name, value in thing["facts"] if shapes.label(name)}
                record.setdefault(shapes.label(thing["kind"]) or "thing", []).append(facts | {"name": thing["name"]})
        except (KeyError, TypeError, ValueError, AttributeError):
            raise MalformedReplyError("the model's reply is no list of things") from None
        tables = {
            kind: table_schema({name: typed("text") for row in rows for name in row}, ["name"])
            for kind, rows in (record or {"thing": [{"name": None}]}).items()
        }
        return parse_schema({"type": "object", "properties": tables}), record


@dataclass(frozen=True)
class Given:
    """An extractor that proposes a reading that was already made."""

    candidate: Candidate

    def propose(self, records: Sequence[Record]) -> list[Proposal]:
        return [Proposal([self.candidate], set(record.open)) for record in records]


def _typed_shape(column: Column, nullable: bool) -> shapes.Shape:
    if column.choices:
        return {"anyOf": [shapes.one_of(list(map(shapes.option_text, column.choices))), {"type": "null"}]}
    return {"type": [{"integer": "integer", "number": "number", "money": "number"}.get(column.kind, "string"), "null"]}


def _described(column: Column) -> str:
    notes = [" ".join(column.description.split()), " | ".join(map(shapes.option_text, column.choices))]
    return f"{column.name}: {'; '.join(filter(None, notes))}".removesuffix(": ")
