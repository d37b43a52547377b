"""Extraction as a DSPy user meets it: our program as a plain module, and their module within our checks."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dspy

from tabwright.checks.source import Source
from tabwright.core.errors import DocumentError, TabwrightError
from tabwright.core.extraction import Candidate, Extraction
from tabwright.core.records import record_of
from tabwright.core.schema import Schema
from tabwright.core.span import Span
from tabwright.llm.predict import configured_model
from tabwright.memory.recall import Recall
from tabwright.modules.judging import FindJudged, undecided, with_judged
from tabwright.modules.pipeline import Pipeline
from tabwright.modules.program import Program
from tabwright.modules.replies import read_row
from tabwright.tools.resources import Resources

_judged: dict[str, bool] = {}
_judging = threading.Lock()


class ExtractionProgram(dspy.Module):
    """Takes a `text`, and predicts its `record`. The `extraction` has the evidence."""

    def __init__(self, schema: Schema, pipeline: Pipeline) -> None:
        super().__init__()
        self.schema, self.pipeline = replace(schema, root=schema.root.extracted), pipeline

    def forward(self, text: str) -> dspy.Prediction:
        with configured_model():
            with _judging, dspy.context(trace=None):
                if fields := [field for field in undecided(self.schema) if field not in _judged]:
                    _judged.update(FindJudged()(fields).judged)
            extraction = self.pipeline(text, with_judged(self.schema, _judged)).extraction
        return prediction_of(extraction, self.schema)

    def export(self, out: str | Path, overwrite: bool = False) -> Path:
        """Saves it as a folder that `--program` takes."""
        return Program.of(self.pipeline).export(Path(out).expanduser(), overwrite)


class OwnReading(Pipeline):
    """The user's module, from a `text` to a `record` or to the fields by name. Its values are checked like ours."""

    def __init__(self, module: dspy.Module) -> None:
        super().__init__(rounds=0)
        self.module = module

    def forward(
        self,
        text: str | Source,
        schema: Schema,
        recall: Recall | None = None,
        resources: Resources | None = None,
        candidates: Sequence[Candidate] = (),
    ) -> dspy.Prediction:
        whole = text if isinstance(text, str) else text.text
        try:
            found = self.module(text=whole)
            record = _plain(found.get("record") or found.toDict() if isinstance(found, dspy.Prediction) else found)
            candidate = read_row(schema.root, record, [Span(0, len(whole))])
        except TabwrightError:
            raise
        except Exception as error:  # It is the user's code, and may raise anything.
            if isinstance(error.__cause__, TabwrightError):
                raise error.__cause__ from None
            cause = str(error) if isinstance(error, DocumentError) else f"{type(error).__name__}: {error}"
            return dspy.Prediction(
                extraction=Extraction(None, [f"the program failed: {cause}"[:400]], interrupted=True)
            )
        return super().forward(text, schema, None, None, [candidate])


def prediction_of(extraction: Extraction, schema: Schema) -> dspy.Prediction:
    return dspy.Prediction(
        record=record_of(extraction.root) if extraction.root else {}, extraction=extraction, schema=schema
    )


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, dict):
        return {name: _plain(member) for name, member in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
